"""All that a run's plots and pages show, ready to draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from leaderlab.analysis.fee_sweep import FeeSweep
from leaderlab.analysis.ledger import TradeStatistics
from leaderlab.analysis.luck import Evidence, Luck, Untested
from leaderlab.analysis.orders import NextOrders
from leaderlab.analysis.performance import AccountSummary, History
from leaderlab.analysis.sampled_runs import SampledRuns
from leaderlab.analysis.summary import Summary
from leaderlab.analysis.walk_forward import WalkForward
from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.run import Run


@dataclass(frozen=True)
class Timeline:
    """Rows' labels. Without dates, rows are called `unit` and counted from `first`."""

    times: pd.Index
    unit: str
    first: int = 0


@dataclass(frozen=True)
class Course:
    """One learner's run, step by step."""

    summary: Summary
    ends: Timeline
    """Where each step ends."""
    run: Run
    drawdowns: Floats
    weights: Floats
    expert_gains: Floats
    baselines: dict[str, Floats]
    """The gains on each step of rules that learn nothing."""


@dataclass(frozen=True)
class Prices:
    bars: Timeline
    closes: Floats
    first_fill: int


@dataclass(frozen=True)
class Forecasts:
    rows: Timeline
    predictions: Floats
    outcomes: Floats
    """Those that are known."""


@dataclass(frozen=True)
class Memory:
    overall: dict[str, Any]
    """As `leaderlab.hurst` gives it."""
    rolling: pd.DataFrame


@dataclass(frozen=True)
class TradingData:
    """A text in place of figures says why there are none."""

    prices: Prices
    positions: Floats
    ledger: TradeStatistics | str
    sweep: FeeSweep
    memory: Memory | str
    months: pd.DataFrame | None
    last_ready: str
    """The expert with the longest warm-up."""
    has_own_experts: bool


@dataclass(frozen=True)
class AllocationCourse:
    bars: Timeline
    weights: Floats
    step_ends: Ints
    """The bars at which the regrets and the bounds stand."""
    regrets: Floats
    bounds: Floats


@dataclass(frozen=True)
class AccountCourse:
    """An account bar by bar, as the plots take it."""

    summary: AccountSummary
    history: History
    benchmarks: Mapping[str, History]


@dataclass(frozen=True)
class Rivals:
    """The accounts of several learners. In a later part, all the histories start from the first one's equity."""

    summaries: list[AccountSummary]
    histories: list[History]
    walk: WalkForward | None
    followed: History | None
    """The account that follows the walk-forward choice."""
    evidence: Sequence[Luck | Untested | None]


@dataclass(frozen=True)
class AccountData(AccountCourse):
    evidence: Luck | Untested
    orders: NextOrders
    year_basis: str
    command: str | None
    allocation: AllocationCourse | None = None
    rivals: Rivals | None = None


@dataclass(frozen=True)
class RunData:
    """The courses and the evidence are every learner's. The rest is the first one's."""

    courses: list[Course]
    evidence: list[Evidence]
    command: str | None
    ranking: pd.DataFrame
    sampled: SampledRuns
    year_basis: str
    trading: TradingData | None = None
    forecasts: Forecasts | None = None
    walk: WalkForward | None = None

    @property
    def summaries(self) -> list[Summary]:
        return [course.summary for course in self.courses]
