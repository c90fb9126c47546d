"""What a study found: its estimates with 95% intervals, its tables, and its summary. NaN is what paths cannot say."""

import math
import shlex
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtrit

from leaderlab.core import outputs
from leaderlab.core.arrays import Floats
from leaderlab.engine.loop import BEST_GAIN, BREACH, COSTS, GAIN, REGRET, REGRET_BOUND, THEOREM_REGRET, VOLUME
from leaderlab.markets.fbm.prices import generator_used
from leaderlab.studies.blocks import FIGURES, Outcome, marks
from leaderlab.studies.plan import Plan

_PATH_FIGURES = {"gain": GAIN, "best_gain": BEST_GAIN, "regret": REGRET, "regret_bound": REGRET_BOUND, "volume": VOLUME}
QUANTILES = {"gain_q05": 0.05, "gain_q25": 0.25, "gain_median": 0.5, "gain_q75": 0.75, "gain_q95": 0.95}


def mean_interval(values: Floats) -> tuple[float, float]:
    """Student's interval."""
    if len(values) < 2:
        return math.nan, math.nan
    reach = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values))
    return values.mean() - reach, values.mean() + reach


def gain_interval(gains: Floats, tail: float) -> tuple[float, float]:
    """Student's, widened for the paths that are too rare to be drawn, if gains have a lognormal `tail` of that σ."""
    low, high = mean_interval(gains)
    if not tail or len(gains) < 2:
        return low, high
    seen = ndtr(ndtri(1 - 1 / len(gains)) - tail)  # the part of a lognormal's mean that so many draws reach
    size, sides = np.abs(gains).mean(), (np.maximum(side * gains, 0).mean() for side in (-1, 1))
    with np.errstate(all="ignore"):  # where hardly any path loses, the rare ones will not either
        down, up = (min(size, 4 * side) * (1 - seen) / seen for side in sides)
    return (low - down, high + up) if math.isfinite(down + up) else (math.nan, math.nan)


def ratio_of_means(top: Floats, bottom: Floats) -> float:
    return float(top.mean() / bottom.mean()) if bottom.mean() > 0 else math.nan


def ratio_interval(top: Floats, bottom: Floats) -> tuple[float, float]:
    """Fieller's interval: the ratios r at which top − r·bottom may have mean 0. It needs a clearly positive bottom."""
    if not mean_interval(bottom)[0] > 0:
        return math.nan, math.nan
    ratio = ratio_of_means(top, bottom)
    spread = np.cov((top - ratio * bottom) / bottom.mean(), bottom / bottom.mean())
    (residual, cross), (_, relative) = spread * stdtrit(len(top) - 1, 0.975) ** 2 / len(top)
    reach = math.sqrt(cross**2 + (1 - relative) * residual)
    return ratio - (cross + reach) / (1 - relative), ratio - (cross - reach) / (1 - relative)


def chance_interval(count: int, trials: int) -> tuple[float, float]:
    """Wilson's interval."""
    z2 = ndtri(0.975) ** 2
    middle, reach = count + z2 / 2, math.sqrt(z2 * (count * (trials - count) / trials + z2 / 4))
    return max(0.0, (middle - reach) / (trials + z2)), min(1.0, (middle + reach) / (trials + z2))


def outlier_share(values: Floats) -> float:
    """The share of the variance that comes from one value. Where it is large, the mean has not settled."""
    squares = (values - values.mean()) ** 2
    return float(squares.max() / squares.sum()) if squares.any() else math.nan


def common_figures(record: Floats) -> dict[str, float]:
    """From paths × figures, at any one step."""
    gain, best, regret, bound, volume = (record[:, at] for at in (GAIN, BEST_GAIN, REGRET, REGRET_BOUND, VOLUME))
    return {
        "gain": gain.mean(),
        **dict(zip(QUANTILES, np.quantile(gain, list(QUANTILES.values())), strict=True)),
        "best_gain": best.mean(),
        "share": ratio_of_means(gain, best),
        "regret": regret.mean(),
        "regret_bound": bound.mean(),
        "volume": volume.mean(),
        "regret_over_bound": ratio_of_means(record[:, THEOREM_REGRET], bound),
        "regret_over_volume": ratio_of_means(regret, volume),
    }


def cell_figures(record: Floats, tail: float) -> dict[str, float]:
    """From paths × figures, at the last step."""
    gain, losses = record[:, GAIN], int(np.count_nonzero(record[:, GAIN] < 0))
    intervals = {
        "gain": gain_interval(gain, tail),
        "share": ratio_interval(gain, record[:, BEST_GAIN]),
        "loss_chance": chance_interval(losses, len(gain)),
    }
    if tail and not intervals["gain"][0] * intervals["gain"][1] > 0:  # a share must not settle what the gain cannot
        intervals["share"] = math.nan, math.nan
    means = common_figures(record) | {"costs": record[:, COSTS].mean(), "loss_chance": losses / len(gain)}
    figures = {}
    for key, value in means.items():
        figures[key] = value
        if key in intervals:
            figures[f"{key}_low"], figures[f"{key}_high"] = intervals[key]
    return figures | {
        "outlier_share": outlier_share(gain),
        "broken_bounds": int(np.count_nonzero(record[:, BREACH] > 0)),
        "worst_path": int(gain.argmin()),
        "worst_gain": gain.min(),
    }


@dataclass(frozen=True)
class Cell:
    """One Hurst value, learner and fee. None stands for what its paths cannot say."""

    hurst: float | str
    learner: str
    fees: float
    gain: float
    gain_low: float | None
    gain_high: float | None
    gain_q05: float
    gain_q25: float
    gain_median: float
    gain_q75: float
    gain_q95: float
    best_gain: float
    share: float | None
    share_low: float | None
    share_high: float | None
    regret: float
    regret_bound: float | None
    volume: float
    regret_over_bound: float | None
    regret_over_volume: float | None
    costs: float
    loss_chance: float
    loss_chance_low: float
    loss_chance_high: float
    outlier_share: float | None
    broken_bounds: int
    worst_path: int
    worst_gain: float
    generator: str
    worst_command: str | None


@dataclass(frozen=True)
class StudySummary:
    plan: Plan
    experts: list[str]
    steps_played: int
    traced_paths: int
    like: dict[str, Any] | None
    """As `leaderlab.hurst` gives it, with the prices' source and notes."""
    lookahead_unchecked: list[str]
    earlier_rules: bool
    """Whether an earlier release played it, by rules that have changed since."""
    broken_bounds: int
    command: str | None
    cells: list[Cell]

    def as_dict(self) -> dict[str, Any]:
        figures = {key: value for key, value in vars(self).items() if key != "plan"}
        figures["code"] = self.plan.code
        return dict(outputs.strict(self.plan.settings() | figures | {"cells": list(map(asdict, self.cells))}))


class Results:
    """A cell is a Hurst value, a learner and a fee. Every table that it hands out is a copy."""

    def __init__(
        self, plan: Plan, outcome: Outcome, like: dict[str, Any] | None, unchecked: list[str], earlier_rules: bool
    ) -> None:
        self._plan, self._outcome, self._like = plan, outcome, like
        self._unchecked, self._earlier_rules = unchecked, earlier_rules

    @cached_property
    def _keys(self) -> pd.DataFrame:
        return pd.DataFrame(self._plan.cells(), columns=["hurst", "learner", "fees"])

    @property
    def paths(self) -> pd.DataFrame:
        """A row for each path of each cell, as in paths.csv."""
        count, finals = self._plan.paths, self._outcome.finals.reshape(-1, FIGURES)
        hurst, learner, fees = (column.array.repeat(count) for _, column in self._keys.items())
        table = {"hurst": hurst, "learner": learner, "path": np.tile(np.arange(count), len(self._keys))}
        table |= {name: finals[:, place].copy() for name, place in _PATH_FIGURES.items()}
        table |= {"fees": fees, "costs": finals[:, COSTS].copy(), "bound_broken": finals[:, BREACH] > 0}
        table["theorem_regret"] = finals[:, THEOREM_REGRET].copy()
        return pd.DataFrame(table, copy=False)

    @cached_property
    def _cells(self) -> pd.DataFrame:
        return self._keys.join(pd.DataFrame([cell_figures(record, self._plan.tail) for record in self._outcome.finals]))

    @property
    def cells(self) -> pd.DataFrame:
        """A row for each cell, as in cells.csv."""
        return self._cells.copy()

    @property
    def horizons(self) -> pd.DataFrame:
        """Each cell's figures after various numbers of steps, over its first 1,000 paths."""
        steps = marks(self._plan.steps_played())
        rows = [
            {"cell": cell, "step": step, **common_figures(traces[:, mark])}
            for cell, traces in enumerate(self._outcome.traces)
            for mark, step in enumerate(steps)
        ]
        return self._keys.join(pd.DataFrame(rows).set_index("cell")).reset_index(drop=True)

    @property
    def percentiles(self) -> pd.DataFrame:
        """Each cell's 1st to 99th percentile of the gain."""
        levels = np.arange(1, 100)
        gains = [np.percentile(record[:, GAIN], levels) for record in self._outcome.finals]
        keys = self._keys.loc[self._keys.index.repeat(len(levels))].reset_index(drop=True)
        return keys.assign(percentile=np.tile(levels, len(gains)), gain=np.concatenate(gains))

    def summary(self) -> dict[str, Any]:
        """The settings and every cell's figures, as `--json` prints them.

        >>> import leaderlab as ll
        >>> study = ll.study(hurst=0.7, paths=20, steps=50, seed=1)
        >>> study.summary()["paths"]
        20
        """
        return self._figures.as_dict()

    @cached_property
    def _figures(self) -> StudySummary:
        plan, cells = self._plan, []
        used = {market.regime.label: generator_used(market) for market in plan.markets()}
        for row in outputs.strict(self._cells.to_dict("records")):
            command = plan.replay(row["hurst"], row["learner"], row["fees"], row["worst_path"])
            cells.append(Cell(**row, generator=used[row["hurst"]], worst_command=command))
        return StudySummary(
            plan=plan,
            experts=list(plan.strategy.pool),
            steps_played=plan.steps_played(),
            traced_paths=self._outcome.traces.shape[1],
            like=self._like,
            lookahead_unchecked=self._unchecked,
            earlier_rules=self._earlier_rules,
            broken_bounds=sum(cell.broken_bounds for cell in cells),
            command=self._repeating_command(),
            cells=cells,
        )

    def _repeating_command(self) -> str | None:
        """With the file of --like, if there is one, in place of the settings that came from it."""
        command, (file, *reading) = self._plan.command(), (self._like or {}).get("arguments") or ["-"]
        if command is None or file == "-":
            return command
        taken = ("--hurst=", "--market=", "--volatility=")
        words = [word for word in shlex.split(command) if not word.startswith(taken)]
        return shlex.join([*words, f"--like={file}", *reading])

    def __repr__(self) -> str:
        return f"<Study: {len(self._keys):,} × {self._plan.paths:,} paths of {self._plan.steps:,} steps>"
