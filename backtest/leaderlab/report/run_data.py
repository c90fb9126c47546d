"""All that a run's plots and pages show, ready to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pandas as pd

from leaderlab.analysis.fee_sweep import FeeSweep
from leaderlab.analysis.ledger import Booked
from leaderlab.analysis.luck import Evidence
from leaderlab.analysis.performance import History
from leaderlab.analysis.sampled_runs import SampledRuns
from leaderlab.analysis.summary import Figures, Summary
from leaderlab.analysis.walk_forward import WalkForward
from leaderlab.core.arrays import Floats
from leaderlab.engine.run import Run

_Figures = TypeVar("_Figures", bound=Figures)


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
    weights: Floats
    sampled: Callable[[], SampledRuns]
    baselines: dict[str, Floats]
    """The gains on each step of rules that learn nothing."""


@dataclass(frozen=True)
class Prices:
    bars: Timeline
    closes: Floats
    first_fill: int
    trades: Any
    """`Blotter.trades`, whose bars count from the first fill."""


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

    asset: str
    prices: Prices
    positions: Floats
    ledger: Booked | str
    sweep: FeeSweep
    memory: Memory | str
    months: pd.DataFrame | None
    exits: pd.DataFrame
    """Those to place next."""
    last_ready: str
    """The expert with the longest warm-up."""


@dataclass(frozen=True)
class Contest(Generic[_Figures]):
    """One learner or several, on the same game or account."""

    summaries: list[_Figures]
    walk: WalkForward | None
    histories: Sequence[History] = ()
    """Of several accounts, and last of the walk-forward choice. In a later part, all start from the first's equity."""
    evidence: Sequence[Evidence] = ()
    """On each learner. With a walk-forward choice, the last holds for that."""
    command: str | None = None

    @property
    def first(self) -> _Figures:
        return self.summaries[0]


@dataclass(frozen=True)
class RunData:
    """The courses are every learner's. The rest is the first one's."""

    contest: Contest[Summary]
    courses: list[Course]
    ranking: pd.DataFrame
    year_basis: str
    trading: TradingData | None = None
    forecasts: Forecasts | None = None
