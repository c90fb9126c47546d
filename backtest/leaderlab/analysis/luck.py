"""Would the whole pipeline have as high a Sharpe ratio on prices that nothing can predict, or that only drift?"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from itertools import product
from typing import Any, Self

import numpy as np

from leaderlab.analysis.summary import Figures
from leaderlab.core import outputs
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.progress import progress_bar
from leaderlab.engine.threads import in_threads
from leaderlab.stats import significance
from leaderlab.stats.significance import LEVEL

MOST_THREADS = 4  # each holds a copy of every price, and more would mostly wait for Python
_CELLS_TO_RERUN = 60_000_000
_CELLS_IN_FUNCTIONS = 3_000_000
FEWEST_TRIALS = 19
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
    EXIT_FILLS = "exit_fills"


@dataclass(frozen=True)
class ExpertTests:
    """None with too few steps."""

    best_alone_p_value: float | None = None
    best_beats_cash_p_value: float | None = None
    best_beats_holding_p_value: float | None = None


@dataclass(frozen=True)
class Score:
    """What a run or an account did on the real prices."""

    figures: Figures
    gain: float
    sharpe: float
    interval: tuple[float, float] | None
    """Of a run's gain, or of an account's Sharpe ratio."""
    timing_tie: float
    """A copy that keeps the drift does as well if its Sharpe ratio falls short by less than this."""
    late_sharpe: float | None
    """With every decision one bar late, where that is tested."""
    own_doubts: set[Doubt]
    has_stops: bool
    """Whether a stop or a target filled."""

    @property
    def needs_same_close(self) -> bool:
        """Whether over half of a positive Sharpe ratio is lost one bar late."""
        return self.late_sharpe is not None and self.sharpe > 0 and self.late_sharpe < self.sharpe / 2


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
    rules_compared: int = 1
    """In a sweep, a copy's Sharpe ratio is that of the best of so many."""
    unpicked_sharpes: Floats | None = None
    """And these are the real prices' best rule's, on the no-edge copies."""

    @property
    def doubts(self) -> list[Doubt]:
        score, figures = self.score, self.score.figures
        failed = {
            Doubt.RUIN: figures.ruined_on is not None,
            Doubt.LUCK: self.p_value > LEVEL,
            Doubt.DRIFT: self.timing_p_value > LEVEL,
            Doubt.INTERVAL: score.interval is None or not score.interval[0] > 0,
            Doubt.FEW_BARS: figures.concentration.decisive_steps,
            Doubt.LOOKAHEAD: figures.unchecked,
            Doubt.NO_MEMORY: figures.memoryless,
            Doubt.SAME_CLOSE: score.needs_same_close,
            Doubt.EXIT_FILLS: self.is_flattered,
        }
        return [doubt for doubt in Doubt if failed.get(doubt) or doubt in score.own_doubts]

    @property
    def is_flattered(self) -> bool:
        """Whether exits earn even on the no-edge copies, and enough to matter. Real fills could not."""
        least = max(3 * self.own_sharpes.std() / np.sqrt(self.trials), self.score.sharpe / 4, 0.1)
        return bool(self.score.has_stops and self.trials > 2 and self.own_sharpes.mean() > least)

    @property
    def own_sharpes(self) -> Floats:
        return self.copy_sharpes if self.unpicked_sharpes is None else self.unpicked_sharpes

    @property
    def figure(self) -> str:
        """What the interval is of."""
        return "Sharpe ratio" if self.copy_gains is None else "gain"

    @property
    def edge(self) -> bool:
        return not self.doubts

    @property
    def trials(self) -> int:
        return len(self.copy_sharpes)

    def copies_as_good(self, p_value: float) -> int:
        return round(p_value * (1 + self.trials)) - 1

    def as_dict(self) -> dict[str, Any]:
        own: dict[str, Any] = {"sharpe_interval": self.score.interval}
        if self.copy_gains is not None:
            own = {"late_sharpe": self.score.late_sharpe, "gain_interval": self.score.interval, **asdict(self.experts)}
            own |= {"copy_gains": self.copy_gains, "timing_copy_gains": self.timing_copy_gains}
        shared = {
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
        return dict(outputs.strict(shared | own))


@dataclass(frozen=True)
class TableLuck:
    """All that can be asked of a table, which has no prices to copy. The interval widens with the learners compared."""

    gain_interval: tuple[float, float] | None
    learners_compared: int
    few_rows: bool

    @classmethod
    def of(cls, gains: Floats, learners_compared: int) -> Self:
        interval = significance.learners_interval(gains, LEVEL / learners_compared)
        return cls(interval, learners_compared, bool(significance.decisive_steps(gains)))


@dataclass(frozen=True)
class Untested:
    """The tests stopped: a user's expert may fail on prices that it was not written for."""

    reason: str


@dataclass(frozen=True)
class NotAsked:
    """Prices could be tested, but that takes hundreds of reruns."""

    how_to_ask: str


Evidence = Luck | TableLuck | Untested | NotAsked | None


def default_trials(cells: int, calls: int = 0) -> int:
    """199 copies. A very large run gets 99 or 39, and very much work in users' functions 19. All can reach 5%."""
    if calls > _CELLS_IN_FUNCTIONS:
        return FEWEST_TRIALS
    return next((trials for trials in (199, 99) if trials * (cells + calls) <= _CELLS_TO_RERUN), 39)


def timing_tie(steps: int, bars_a_year: float) -> float:
    return float(_TIMING_TIE_IN_STANDARD_ERRORS * np.sqrt(bars_a_year / steps))


def fill_at_same_close(closes: Floats, fills: Floats) -> bool:
    """Given each step's fill. An index's open is often little more than its last close, and then it is no later."""
    return bool(np.abs(fills - closes[:-1]).sum() <= _STALE_GAP * np.abs(np.diff(closes)).sum())


def null_test(
    statistic: Callable[[bool, range], Floats], trials: int, at_once: int, progress: bool, threads: int = 1
) -> Floats:
    """The statistic on no-edge copies and on those that keep the drift: 2 × copies × its figures.

    `statistic(keep_drift, numbers)` makes the copies with these numbers, and gives a row for each.
    """
    batches = [range(first, min(first + at_once, trials)) for first in range(0, trials, at_once)]
    results, found = in_threads(lambda job: statistic(*job), product((False, True), batches), threads), []
    try:
        with closing(results), progress_bar(2 * trials, "Luck tests", "copies", progress) as bar:
            for rows in results:
                found.append(rows)
                bar.update(len(rows))
    except InputError as error:
        raise InputError(f"The luck test stopped on a copy of the prices. {error}") from error
    return np.concatenate(found).reshape(2, trials, -1)


def judge_learners(scores: Sequence[Score], on_copies: Floats, seed: int) -> list[Luck]:
    """Each learner's tests, from its Sharpe ratios: 2 × copies × learners."""
    no_edge, drifting = on_copies[..., : len(scores)]
    sharpes, ties = np.array([each.sharpe for each in scores]), np.array([each.timing_tie for each in scores])
    chance = significance.p_values_of_several(no_edge, sharpes, np.full(len(scores), _ROUNDING))
    with np.errstate(invalid="ignore"):  # a Sharpe ratio and its tie may both be infinite, and then every copy counts
        timing = significance.p_values_of_several(drifting, sharpes, ties)
    return [
        Luck(score, chance[i], timing[i], seed, len(scores), no_edge[:, i], drifting[:, i])
        for i, score in enumerate(scores)
    ]


def judge_choice(score: Score, followed: Sequence[Luck], on_copies: Floats, seed: int) -> list[Luck]:
    """The walk-forward choice is one procedure, so nothing is allowed for. Its Sharpe ratios are the last column."""
    doubts = {Doubt.FEW_BARS, Doubt.LATE_CLOSES, Doubt.SAME_CLOSE} & {one for each in followed for one in each.doubts}
    score = replace(score, own_doubts=score.own_doubts | doubts, has_stops=any(x.score.has_stops for x in followed))
    return judge_learners([score], on_copies[..., -1:], seed)
