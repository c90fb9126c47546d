"""Would the whole pipeline gain as much on prices that nothing can predict, or on prices that only drift?

A copy of the prices keeps the size of every move and draws its sign. The makers of copies take the draws, a row for
each copy, so that several assets can share them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np

from leaderlab.analysis.summary import Summary
from leaderlab.core import outputs
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.replays import Replays
from leaderlab.engine.trading import Trades, typical_holding
from leaderlab.kernels import sqrt, step_kernel, where
from leaderlab.kernels.lanes import Row, Table, in_lanes
from leaderlab.learners import Learner
from leaderlab.stats import significance
from leaderlab.stats.significance import LEVEL

_CELLS_TO_RERUN = 60_000_000
_PRICES_AT_ONCE = 1 << 16
# A steady long position gains almost the same on every copy that keeps the drift, and must not win by a hair.
_TIMING_TIE_IN_STANDARD_ERRORS = 0.1


class Doubt(StrEnum):
    """A reason to claim no edge."""

    RUIN = "ruin"
    NO_GAIN = "no_gain"
    LUCK = "luck"
    DRIFT = "drift"
    INTERVAL = "interval"
    FEW_BARS = "few_bars"
    LOOKAHEAD = "lookahead"
    NO_MEMORY = "no_memory"
    LATE_CLOSES = "late_closes"
    SAME_CLOSE = "same_close"


@dataclass(frozen=True)
class ExpertTests:
    """None with too few steps."""

    best_alone_p_value: float | None
    best_beats_cash_p_value: float | None
    best_beats_holding_p_value: float | None


@dataclass(frozen=True)
class Luck:
    """Both p-values allow for the choice among `learners_compared`."""

    doubts: list[Doubt]
    p_value: float
    timing_p_value: float
    gain_interval: tuple[float, float] | None
    trials: int
    seed: int
    learners_compared: int
    copy_gains: Floats
    timing_copy_gains: Floats
    experts: ExpertTests

    @property
    def edge(self) -> bool:
        return not self.doubts

    def copies_as_good(self, p_value: float) -> int:
        return round(p_value * (1 + self.trials)) - 1

    def as_dict(self) -> dict[str, Any]:
        figures = asdict(self)
        figures |= figures.pop("experts") | {"doubts": [doubt.value for doubt in self.doubts]}
        return dict(outputs.strict({"edge": self.edge, **figures, "copies_as_good": self.copies_as_good(self.p_value)}))


@dataclass(frozen=True)
class TableLuck:
    """All that can be asked of a table, which has no prices to copy. The interval widens with the learners compared."""

    gain_interval: tuple[float, float] | None
    learners_compared: int

    @classmethod
    def of(cls, gains: Floats, learners_compared: int) -> Self:
        return cls(significance.gain_interval(gains, LEVEL / learners_compared), learners_compared)


@dataclass(frozen=True)
class Untested:
    """The tests stopped: a user's expert may fail on prices that it was not written for."""

    reason: str


Evidence = Luck | TableLuck | Untested | None


def default_trials(cells: int) -> int:
    """199 copies. A very large run gets 99 or 39, which still can reach the 5% level."""
    return next((trials for trials in (199, 99) if trials * cells <= _CELLS_TO_RERUN), 39)


def needs_same_close(sharpe: float | None, late_sharpe: float | None) -> bool:
    """Whether over half of a positive Sharpe ratio is lost when every decision comes one bar late."""
    if sharpe is None or sharpe <= 0:
        return False
    return late_sharpe is None or late_sharpe < sharpe / 2


def no_edge_copies(prices: Floats, draws: Floats) -> Floats:
    """Martingales. A uniform draw below about a half makes its step a rise."""
    moves = _moves(prices)
    # A rise of a log return is worth more than its fall, so at even odds holding would have an edge.
    odds = (1 - np.tanh(np.abs(moves) / 2)) / 2 if prices.min() > 0 else 0.5
    return _paths(prices, np.copysign(moves, odds - draws))


def drifting_copies(prices: Floats, draws: Floats) -> Floats:
    """Copies that end at the real last price: signs are drawn for the moves less their mean."""
    moves = _moves(prices)
    drawn = np.copysign(moves - moves.mean(), 0.5 - draws)
    drawn += moves.mean() - drawn.mean(axis=1, keepdims=True)
    return _paths(prices, drawn)


def _moves(prices: Floats) -> Floats:
    """Log returns where all prices are positive, and differences where they are not."""
    return np.diff(np.log(prices) if prices.min() > 0 else prices)


def _paths(prices: Floats, moves: Floats) -> Floats:
    paths = np.zeros((len(moves), len(prices)))
    np.cumsum(moves, axis=1, out=paths[:, 1:])
    return np.asarray(prices[0] * np.exp(paths, out=paths) if prices.min() > 0 else prices[0] + paths)


@step_kernel
def _t_ratios(shares: Table, first: int, moves: Row, held: Row, ratios: Table) -> None:
    """Each expert's Σedge/√Σedge², over cash and over `held` shares. Before costs, or it would be too easy to beat."""
    for i in range(len(shares)):
        total, squares, total_over, squares_over = 0.0, 0.0, 0.0, 0.0
        for t in range(len(moves)):
            gain, edge = shares[i, first + t] * moves[t], (shares[i, first + t] - held[t]) * moves[t]
            total, squares = total + gain, squares + gain * gain
            total_over, squares_over = total_over + edge, squares_over + edge * edge
        ratios[0, i] = where(squares == 0, 0.0, total / sqrt(squares))
        # An expert that simply holds differs from holding by rounding alone.
        ratios[1, i] = where(squares_over <= 1e-20 * squares, 0.0, total_over / sqrt(squares_over))


def replay(
    copies: Floats, trades: Trades, learners: Sequence[Learner], replays: Replays, rate_experts: bool
) -> tuple[Floats, Floats]:
    """Each learner's gain on each copy, and the t-ratios there: copies × (over cash, over holding) × experts."""
    strategy, orders = trades.strategy, trades.orders
    gains, ratios = np.empty((len(copies), len(learners))), np.zeros((len(copies), 2, len(strategy.pool)))
    found = np.empty((2, len(strategy.pool), replays.width))
    for rows in replays.on_each(copies.T):
        for place, learner in enumerate(learners):
            gains[rows, place] = replays.final_gains(learner, strategy.costs.rates[:, np.newaxis])
        if rate_experts:
            size, unit = typical_holding(replays.closes, replays.shares, orders.warm_up, strategy)
            moves = np.diff(replays.closes[orders.first_fill :], axis=0)
            moves /= trades.run.volume[-1] or 1.0  # a ratio has no unit, and so its squares need not overflow
            _t_ratios(in_lanes(replays.shares), orders.warm_up, in_lanes(moves), in_lanes(size * unit), in_lanes(found))
            ratios[rows] = found[..., : replays.games].transpose(2, 0, 1)
    return gains, ratios


@dataclass(frozen=True)
class Reruns:
    """Copies × learners, and the experts' t-ratios on the no-edge copies, as `replay` gives them."""

    no_edge_gains: Floats
    drifting_gains: Floats
    expert_ratios: Floats


def rerun_on_copies(trades: Trades, learners: Sequence[Learner], trials: int, seed: int) -> Reruns:
    """Copies of a run's later part keep the real prices before it."""
    past, prices = np.split(trades.orders.bars.close, [trades.orders.first_fill if trades.skipped else 0])
    strategy, replays = trades.strategy, Replays.of(trades)
    generator = np.random.default_rng([seed, 0x6C75636B])
    at_once, movement = (
        replays.width * max(1, _PRICES_AT_ONCE // (len(past) + len(prices)) // replays.width),
        np.abs(np.diff(prices)).sum(),
    )

    def rerun(make: Callable[[Floats, Floats], Floats], rate_experts: bool) -> Iterator[tuple[Floats, Floats, Floats]]:
        for done in range(0, trials, at_once):
            copies = make(prices, generator.random((min(at_once, trials - done), len(prices) - 1)))
            paths = np.hstack([np.tile(past, (len(copies), 1)), copies]) if len(past) else copies
            try:
                gains, ratios = replay(paths, trades, learners, replays, rate_experts)
            except InputError as error:
                raise InputError(f"The luck test stopped on a copy of the prices. {error}") from error
            # A copy wanders to other price levels, where a share gains more or less for that reason alone.
            own = np.abs(np.diff(copies)).sum(axis=1, keepdims=True) if strategy.stake is None else np.zeros((1, 1))
            yield gains, gains * np.divide(movement, own, out=np.ones_like(own), where=own > 0), ratios

    _, no_edge, ratios = map(np.concatenate, zip(*rerun(no_edge_copies, True), strict=True))
    plain, rescaled, _ = map(np.concatenate, zip(*rerun(drifting_copies, False), strict=True))
    # Rescaled alone, a share that is simply held would seem well timed on some paths.
    return Reruns(no_edge, np.maximum(plain, rescaled), ratios)


def judge_experts(gains: Floats, held: Floats, ratios_on_copies: Floats, seed: int) -> ExpertTests:
    """From the step gains of the experts and of holding."""

    def any_beats(edges: Floats, ratios: Floats) -> float | None:
        # The bootstrap needs stationary gains. Without the copies it would pass momentum three times too often.
        spa = significance.best_beats(edges, seed)
        return spa and max(spa, significance.p_value(ratios.max(axis=1), significance.t_ratios(edges).max()))

    best = [int(np.argmax(gains.sum(axis=0)))]
    return ExpertTests(
        any_beats(gains[:, best], ratios_on_copies[:, 0, best]),
        any_beats(gains, ratios_on_copies[:, 0]),
        any_beats(gains - held[:, np.newaxis], ratios_on_copies[:, 1]),
    )


def judge_learners(
    step_gains: Sequence[Floats], doubts: Sequence[set[Doubt]], reruns: Reruns, experts: ExpertTests, seed: int
) -> list[Luck]:
    """Each learner's tests, from its step gains and the `doubts` that it has before any test."""
    totals = np.array([gains.sum() for gains in step_gains])
    rounding = 1e-9 * np.array([np.abs(gains).sum() for gains in step_gains])
    errors = np.array([np.hypot.reduce(gains, initial=0.0) for gains in step_gains])
    chance = significance.p_values_of_several(reruns.no_edge_gains, totals, rounding)
    timing = significance.p_values_of_several(reruns.drifting_gains, totals, _TIMING_TIE_IN_STANDARD_ERRORS * errors)
    lucks = []
    for i, gains in enumerate(step_gains):
        interval = significance.gain_interval(gains)
        failed = {
            Doubt.NO_GAIN: totals[i] <= 0,
            Doubt.LUCK: chance[i] > LEVEL,
            Doubt.DRIFT: timing[i] > LEVEL,
            Doubt.INTERVAL: interval is None or not interval[0] > 0,
        }
        lucks.append(
            Luck(
                doubts=[doubt for doubt in Doubt if failed.get(doubt) or doubt in doubts[i]],
                p_value=chance[i],
                timing_p_value=timing[i],
                gain_interval=interval,
                trials=len(reruns.no_edge_gains),
                seed=seed,
                learners_compared=len(step_gains),
                copy_gains=reruns.no_edge_gains[:, i],
                timing_copy_gains=reruns.drifting_gains[:, i],
                experts=experts,
            )
        )
    return lucks


def evident_doubts(summary: Summary) -> set[Doubt]:
    """Those that need no test."""
    found = {
        Doubt.RUIN: summary.ruined_on is not None,
        Doubt.FEW_BARS: summary.concentration.decisive_steps,
        Doubt.LOOKAHEAD: summary.trading and summary.trading.lookahead_unchecked,
        Doubt.NO_MEMORY: summary.memoryless,
    }
    return {doubt for doubt, present in found.items() if present}
