"""The result of a study."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaderlab import outputs
from leaderlab.markets.batches.prices import generator_used
from leaderlab.studies.blocks import Outcome
from leaderlab.studies.estimates import cell_figures, common_figures
from leaderlab.studies.plan import Plan
from leaderlab.studies.record import BREACH, COSTS, FIGURES, GAIN, marks


class Study:
    """A cell is a Hurst value, a learner and a fee. Every table that it hands out is a copy."""

    def __init__(self, plan: Plan, outcome: Outcome, like: dict[str, Any] | None) -> None:
        self.plan, self._outcome, self._like = plan, outcome, like

    @cached_property
    def _keys(self) -> pd.DataFrame:
        return pd.DataFrame(self.plan.cells(), columns=["hurst", "learner", "fees"])

    @property
    def paths(self) -> pd.DataFrame:
        """A row for each path of each cell, as in paths.csv."""
        count, finals = self.plan.paths, self._outcome.finals.reshape(-1, len(FIGURES))
        hurst, learner, fees = (column.array.repeat(count) for _, column in self._keys.items())
        table = {"hurst": hurst, "learner": learner, "path": np.tile(np.arange(count), len(self._keys))}
        table |= {name: finals[:, place].copy() for place, name in enumerate(FIGURES[:COSTS])}
        table |= {"fees": fees, "costs": finals[:, COSTS].copy(), "bound_broken": finals[:, BREACH] > 0}
        return pd.DataFrame(table, copy=False)

    @cached_property
    def _cells(self) -> pd.DataFrame:
        return self._keys.join(pd.DataFrame([cell_figures(record) for record in self._outcome.finals]))

    @property
    def cells(self) -> pd.DataFrame:
        """A row for each cell, as in cells.csv."""
        return self._cells.copy()

    @property
    def horizons(self) -> pd.DataFrame:
        """Each cell's figures after various numbers of steps, over its first 1,000 paths."""
        steps = marks(self.plan.steps_played())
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
        """The settings and every cell's figures, as `--json` prints them."""
        plan, cells = self.plan, self._cells.to_dict("records")
        used = {market.regime.label: generator_used(market) for market in plan.markets()}
        for cell in cells:
            cell["generator"] = used[cell["hurst"]]
            cell["worst_command"] = plan.replay(cell["hurst"], cell["learner"], cell["fees"], cell["worst_path"])
        figures = {
            "experts": list(plan.setups()[0].pool),
            "steps_played": plan.steps_played(),
            "traced_paths": self._outcome.traces.shape[1],
            "like": self._like,
            "broken_bounds": self._cells["broken_bounds"].sum(),
            "command": plan.command(),
            "cells": cells,
        }
        return dict(outputs.strict(asdict(plan) | figures))

    def report(self, path: outputs.PathLike) -> Path:
        """Write the PDF."""
        from leaderlab.report.study import study_pdf

        return outputs.write_file(path, study_pdf(self))

    def __repr__(self) -> str:
        return f"<Study: {len(self._keys):,} × {self.plan.paths:,} paths of {self.plan.steps:,} steps>"
