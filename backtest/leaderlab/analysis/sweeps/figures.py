"""A sweep's figures. They serialise to the keys of `summary()`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.analysis.performance import Performance
from leaderlab.analysis.summary import Figures, known
from leaderlab.core.arrays import Floats


@dataclass(frozen=True)
class Surroundings:
    """The settings near the best. It is on a plateau if they keep most of its Sharpe ratio."""

    neighbours: int
    median_sharpe: float | None
    is_plateau: bool | None
    at_edge: list[str]


@dataclass(frozen=True)
class Pick:
    year: int
    """Counted from 1 where there are no dates."""
    expert: str
    return_pct: float


@dataclass(frozen=True)
class Persistence:
    """What the best rule of an earlier period did in a later one."""

    expert: str
    earlier_sharpe: float
    later_sharpe: float | None
    """None if it was ruined."""
    later_rank: int
    correlation: float | None
    """Of all the rules' ranks in the two."""

    @classmethod
    def of(cls, names: pd.Index, earlier: Floats, later: Floats) -> Self | None:
        if len(names) < 2 or np.isnan(earlier).all():
            return None
        best, ranks = int(np.nanargmax(earlier)), pd.DataFrame(np.column_stack([earlier, later])).rank()
        rank, correlation = 1 + int(np.count_nonzero(later > later[best])), ranks.corr().to_numpy()[0, 1]
        return cls(names[best], float(earlier[best]), known(later[best]), rank, known(correlation))


@dataclass(frozen=True, kw_only=True)
class SweepSummary(Figures):
    rules: int
    assets: list[str]
    start: str
    end: str
    years: float
    periods_per_year: float
    warm_up: int
    slowest_expert: str
    best_expert: str
    best_settings: dict[str, Any]
    best: Performance
    median_sharpe: float | None
    rules_ruined: int
    rules_idle: int
    sharpe_by_chance: float | None
    deflated_sharpe: float | None
    overfit_probability: float | None
    surroundings: Surroundings
    halves: Persistence | None
    held_out: Persistence | None
    """In a later part, from the steps before it."""
    choices: dict[str, Performance]
    sharpe_intervals: dict[str, tuple[float, float] | None]
    buy_and_hold: Performance
    regret: float | None
    best_gain: float | None
    """Both on the asset where the learner came closest to its bound."""
    picks: list[Pick]
    changes: int
    _groups = ()

    def _keyed(self, figures: dict[str, Any]) -> dict[str, Any]:
        choices = figures["choices"]
        for key, interval in figures.pop("sharpe_intervals").items():
            choices[key]["sharpe_interval"] = interval
        choices["learner"] |= {key: figures.pop(key) for key in ("best_gain", "regret", "regret_bound", "bound_held")}
        choices["yearly_best"] |= {"changes": figures.pop("changes"), "years": figures.pop("picks")}
        del figures["bound_withheld"], figures["prior"]
        return figures | {"lookahead_checked": list(self.lookahead or {})}
