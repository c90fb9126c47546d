"""Would the whole pipeline have as high a Sharpe ratio on prices that nothing can predict, or that only drift?

A copy of the prices keeps the size of every move and draws its sign. The makers of copies take the draws, a row for
each copy, so that several assets can share them.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from leaderlab.analysis.summary import Summary
from leaderlab.core import outputs
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.replays import Replays
from leaderlab.engine.trading import Trades, trade, typical_holding
from leaderlab.kernels import sqrt, step_kernel, where
from leaderlab.kernels.lanes import Row, Table, in_lanes
from leaderlab.learners import Learner
from leaderlab.stats import risk, significance
from leaderlab.stats.significance import LEVEL

_CELLS_TO_RERUN = 60_000_000
_PRICES_AT_ONCE = 1 << 16
_ROUNDING = 1e-9
_STALE_GAP = 0.2  # of the move from close to close. From 1999 to 2018 the S&P 500's is 0.12, and the NASDAQ's 0.5
# Holding does almost the same on every copy that keeps the drift, so a near tie counts against the strategy.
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

    best_alone_p_value: float | None = None
    best_beats_cash_p_value: float | None = None
    best_beats_holding_p_value: float | None = None


@dataclass(frozen=True)
class Score:
    """What a run or an account did on the real prices."""

    gain: float
    sharpe: float
    interval: tuple[float, float] | None
    """Of a run's gain, or of an account's Sharpe ratio."""
    timing_tie: float
    """A copy that keeps the drift does as well if its Sharpe ratio falls short by less than this."""
    doubts: set[Doubt]
    """Those that need no copies."""
    is_simulated: bool
    late_sharpe: float | None = None
    """With every decision one bar late, where that is tested."""

    @classmethod
    def of_run(cls, summary: Summary, trades: Trades) -> Self:
        trading, year, gains = summary.trading, summary.risk.periods_per_year, trades.run.step_gains
        assert trading and year
        sharpe = float(risk.sharpes(gains, year))
        # Shares that are only held have no timing, yet their risk differs with the levels that a copy wanders to.
        only_holds = np.ptp(trades.position[: len(gains)]) == 0
        is_later = trading.delay or not fill_at_same_close(trades.prices, trades.fills)
        is_exempt = only_holds or summary.is_simulated or is_later
        late = None if is_exempt else _late_sharpe(trades, year)
        found = {
            Doubt.RUIN: summary.ruined_on is not None,
            Doubt.NO_GAIN: summary.standing.gain <= 0,
            Doubt.FEW_BARS: summary.concentration.decisive_steps,
            Doubt.LOOKAHEAD: trading.lookahead_unchecked,
            Doubt.NO_MEMORY: summary.memoryless,
            Doubt.SAME_CLOSE: late is not None and needs_same_close(sharpe, late),
        }
        return cls(
            gain=summary.standing.gain,
            sharpe=sharpe,
            interval=significance.learners_interval(gains),
            timing_tie=np.inf if only_holds else timing_tie(len(gains), year),
            doubts={doubt for doubt, applies in found.items() if applies},
            is_simulated=summary.is_simulated,
            late_sharpe=late,
        )


@dataclass(frozen=True)
class Luck:
    """Both p-values allow for the choice among `learners_compared`. Only a run has copies' gains and `experts`."""

    score: Score
    p_value: float
    timing_p_value: float
    seed: int
    learners_compared: int
    copy_sharpes: Floats
    timing_copy_sharpes: Floats
    copy_gains: Floats | None = None
    timing_copy_gains: Floats | None = None
    experts: ExpertTests = field(default_factory=ExpertTests)

    @property
    def doubts(self) -> list[Doubt]:
        failed = {
            Doubt.LUCK: self.p_value > LEVEL,
            Doubt.DRIFT: self.timing_p_value > LEVEL,
            Doubt.INTERVAL: self.gain_interval is None or not self.gain_interval[0] > 0,
        }
        return [doubt for doubt in Doubt if failed.get(doubt) or doubt in self.score.doubts]

    @property
    def edge(self) -> bool:
        return not self.doubts

    @property
    def gain_interval(self) -> tuple[float, float] | None:
        return self.score.interval

    @property
    def trials(self) -> int:
        return len(self.copy_sharpes)

    def copies_as_good(self, p_value: float) -> int:
        return round(p_value * (1 + self.trials)) - 1

    def shared_figures(self) -> dict[str, Any]:
        """The keys that runs and accounts both have."""
        return {
            "edge": self.edge,
            "doubts": [doubt.value for doubt in self.doubts],
            "p_value": self.p_value,
            "timing_p_value": self.timing_p_value,
            "trials": self.trials,
            "seed": self.seed,
            "copies_as_good": self.copies_as_good(self.p_value),
            "learners_compared": self.learners_compared,
            "copy_sharpes": self.copy_sharpes,
            "timing_copy_sharpes": self.timing_copy_sharpes,
        }

    def as_dict(self) -> dict[str, Any]:
        """As a run's summary has it."""
        own = {
            "late_sharpe": self.score.late_sharpe,
            "gain_interval": self.gain_interval,
            "copy_gains": self.copy_gains,
            "timing_copy_gains": self.timing_copy_gains,
        }
        return dict(outputs.strict(self.shared_figures() | own | asdict(self.experts)))


@dataclass(frozen=True)
class TableLuck:
    """All that can be asked of a table, which has no prices to copy. The interval widens with the learners compared."""

    gain_interval: tuple[float, float] | None
    learners_compared: int

    @classmethod
    def of(cls, gains: Floats, learners_compared: int) -> Self:
        return cls(significance.learners_interval(gains, LEVEL / learners_compared), learners_compared)


@dataclass(frozen=True)
class Untested:
    """The tests stopped: a user's expert may fail on prices that it was not written for."""

    reason: str


Evidence = Luck | TableLuck | Untested | None


def default_trials(cells: int) -> int:
    """199 copies. A very large run gets 99 or 39, which still can reach the 5% level."""
    return next((trials for trials in (199, 99) if trials * cells <= _CELLS_TO_RERUN), 39)


def timing_tie(steps: int, bars_a_year: float) -> float:
    return float(_TIMING_TIE_IN_STANDARD_ERRORS * np.sqrt(bars_a_year / steps))


def needs_same_close(sharpe: float | None, late_sharpe: float | None) -> bool:
    """Whether over half of a positive Sharpe ratio is lost when every decision comes one bar late."""
    if sharpe is None or sharpe <= 0:
        return False
    return late_sharpe is None or late_sharpe < sharpe / 2


def fill_at_same_close(closes: Floats, fills: Floats) -> bool:
    """Given each step's fill. An index's open is often little more than its last close, and then it is no later."""
    return bool(np.abs(fills - closes[:-1]).sum() <= _STALE_GAP * np.abs(np.diff(closes)).sum())


def _late_sharpe(trades: Trades, bars_a_year: float) -> float:
    """Of the same run with a delay of 1, on the same bars. It misses the run's first step."""
    whole = trades.whole or trades
    late = trade(replace(whole.orders, first_fill=whole.orders.first_fill + 1), replace(whole.strategy, delay=1))
    return float(risk.sharpes(late.run.step_gains[max(trades.skipped - 1, 0) :], bars_a_year))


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


class Reruns(NamedTuple):
    """A run on copies of one kind."""

    gains: Floats
    sharpes: Floats
    """Both are copies × learners."""
    expert_ratios: Floats
    """The t-ratios: copies × (over cash, over holding) × experts. Zeros unless the experts were rated."""


def _replay(
    copies: Floats, trades: Trades, learners: Sequence[Learner], replays: Replays, year: float, rate_experts: bool
) -> Reruns:
    strategy, orders = trades.strategy, trades.orders
    gains, sharpes = np.empty((2, len(copies), len(learners)))
    ratios, found = np.zeros((len(copies), 2, len(strategy.pool))), np.empty((2, len(strategy.pool), replays.width))
    for rows in replays.on_each(copies.T):
        for place, learner in enumerate(learners):
            step_gains = replays.step_gains(learner)
            gains[rows, place], sharpes[rows, place] = step_gains.sum(axis=1), risk.sharpes(step_gains, year)
        if rate_experts:
            size, unit = typical_holding(replays.closes, replays.shares, orders.warm_up, strategy)
            moves = np.diff(replays.closes[orders.first_fill :], axis=0)
            moves /= trades.run.volume[-1] or 1.0  # a ratio has no unit, and so its squares need not overflow
            _t_ratios(in_lanes(replays.shares), orders.warm_up, in_lanes(moves), in_lanes(size * unit), in_lanes(found))
            ratios[rows] = found[..., : replays.games].transpose(2, 0, 1)
    return Reruns(gains, sharpes, ratios)


def rerun_on_copies(
    trades: Trades, learners: Sequence[Learner], bars_a_year: float, trials: int, seed: int
) -> tuple[Reruns, Reruns]:
    """On no-edge copies, and on those that keep the drift. Copies of a later part keep the real prices before it."""
    past, prices = np.split(trades.orders.bars.close, [trades.orders.first_fill if trades.skipped else 0])
    replays, generator = Replays.of(trades), np.random.default_rng([seed, 0x6C75636B])
    at_once = replays.width * max(1, _PRICES_AT_ONCE // (len(past) + len(prices)) // replays.width)

    def rerun(make: Callable[[Floats, Floats], Floats], rate_experts: bool) -> Reruns:
        batches = []
        for done in range(0, trials, at_once):
            copies = make(prices, generator.random((min(at_once, trials - done), len(prices) - 1)))
            paths = np.hstack([np.tile(past, (len(copies), 1)), copies]) if len(past) else copies
            try:
                batches.append(_replay(paths, trades, learners, replays, bars_a_year, rate_experts))
            except InputError as error:
                raise InputError(f"The luck test stopped on a copy of the prices. {error}") from error
        return Reruns(*map(np.concatenate, zip(*batches, strict=True)))

    return rerun(no_edge_copies, True), rerun(drifting_copies, False)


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


def judge_learners(scores: Sequence[Score], no_edge: Floats, drifting: Floats, seed: int) -> list[Luck]:
    """Each learner's tests, from its Sharpe ratios on the two kinds of copies: copies × learners."""
    sharpes, ties = np.array([each.sharpe for each in scores]), np.array([each.timing_tie for each in scores])
    chance = significance.p_values_of_several(no_edge, sharpes, np.full(len(scores), _ROUNDING))
    with np.errstate(invalid="ignore"):  # a Sharpe ratio and its tie may both be infinite, and then every copy counts
        timing = significance.p_values_of_several(drifting, sharpes, ties)
    return [
        Luck(score, chance[i], timing[i], seed, len(scores), no_edge[:, i], drifting[:, i])
        for i, score in enumerate(scores)
    ]
