"""The result of playing a learner against experts."""

import copy
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaderlab import outputs
from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.game.sampled_runs import SampledRuns, sample_runs
from leaderlab.game.scores import Played, keep_score
from leaderlab.inputs import Table, time_text
from leaderlab.learners import Learner
from leaderlab.trading import risk, significance
from leaderlab.trading.calendar import Year, bars_per_year


@dataclass(frozen=True)
class Player:
    learner: Learner
    mode: str
    seed: int | None

    def options(self) -> list[str]:
        return [] if self.mode == "mix" else [f"--mode={self.mode}", f"--seed={self.seed}"]


class Game:
    """A played game. Every table that it hands out is a copy."""

    command_name = "combine"

    def __init__(
        self,
        player: Player,
        played: Played,
        source: Table,
        names: list[str],
        index: pd.Index,
        periods_per_year: float | None = None,
    ) -> None:
        self.player, self.played, self.source, self.names, self.index = player, played, source, names, index
        self.scores = keep_score(played)
        self._periods_per_year = periods_per_year
        if (row := self.scores.first_overflow()) is not None:
            column = names[int(np.argmax(np.abs(played.gains[row])))]
            raise InputError(
                f"The sums overflow at row {row + 1} (index {time_text(index[row])}), column {column!r}. "
                "Rescale the numbers."
            )

    def _by_expert(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values[: len(self.index)], index=self.index, columns=self.names, copy=True)

    @property
    def weights(self) -> pd.DataFrame:
        """The weights that each step was played with. In `sample` and `lazy` they are probabilities."""
        return self._by_expert(self.played.weights)

    @property
    def gains(self) -> pd.DataFrame:
        """Each expert's gain on each step."""
        return self._by_expert(self.played.gains)

    @property
    def steps(self) -> pd.DataFrame:
        """The run step by step, as in steps.csv."""
        count = len(self.index)
        table: dict[str, Any] = {"step": np.arange(1, count + 1), "time": self.index.to_flat_index()}
        table |= self._step_details()
        table["step_gain"] = self.played.actual
        for name in ("gain", "best_gain", "regret", "regret_bound", "volume", "deviation"):
            table[name] = getattr(self.scores, name)
        if self.player.mode != "mix":
            table["followed"] = pd.Categorical.from_codes(
                self.played.followed[:count].argmax(axis=1), pd.Index(self.names)
            )
        for prefix, values in (("weight", self.played.weights), ("gain", self.played.gains)):
            table |= {f"{prefix}:{name}": values[:count, i] for i, name in enumerate(self.names)}
        return pd.DataFrame(table)

    def _step_details(self) -> dict[str, Any]:
        return {}

    def ranking(self) -> pd.DataFrame:
        """The experts, best first, with their mean and next weights."""
        count = len(self.index)
        table = {
            "gain": self.scores.totals,
            "mean_weight": self.played.weights[:count].mean(axis=0),
            "next_weight": self.played.weights[count],
        }
        return pd.DataFrame(table, index=self.names).sort_values("gain", ascending=False, kind="stable")

    @cached_property
    def year(self) -> Year:
        return bars_per_year(self.source.index, self._periods_per_year)

    def sampled_runs(self) -> SampledRuns:
        return sample_runs(self.played.weights, self.played.gains, self.player.seed or 0)

    def evidence(self, trials: int | None = None) -> dict[str, Any] | None:
        """What a verdict can say on luck. A table has no prices to make no-edge copies of."""
        return {"gain_interval": significance.gain_interval(self.played.actual, 0)}

    def summary(self) -> dict[str, Any]:
        """The run's figures, as `--json` prints them."""
        return copy.deepcopy(self._summary)

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return dict(outputs.strict(self._figures()))

    def _figures(self) -> dict[str, Any]:
        scores, count = self.scores, len(self.index)
        best = int(np.argmax(scores.totals))
        floor = self.player.learner.floor(self.played.rounds.state)
        broken = (scores.breaches() > 0).any()
        return {
            "learner": self.player.learner.spec,
            "mode": self.player.mode,
            "seed": self.player.seed,
            "steps": count,
            "experts": dict(zip(self.names, scores.totals, strict=True)),
            "ranking": list(self.ranking().index),
            "best_expert": self.names[best],
            "best_gain": scores.totals[best],
            "gain": scores.gain[-1],
            "expected_gain": scores.gain[-1] - scores.draw_luck[-1],
            "costs": 0.0,
            "regret": scores.regret[-1],
            "regret_bound": scores.regret_bound[-1],
            "bound_held": False if broken else None if np.isnan(scores.regret_bound[-1]) else True,
            "paper_floor": None if floor is None else floor - scores.allowance[-1],
            "volume": scores.volume[-1],
            "deviation": scores.deviation[count // 2 :].max(),
            "sharpe": risk.sharpe(self.played.actual, self.year.bars),
            "periods_per_year": self.year.bars,
            "max_drawdown": risk.drawdowns(scores.gain).max(),
            "next_weights": dict(zip(self.names, self.played.weights[count], strict=True)),
            "command": self.command(),
            "data": self.source.origin[0],
        }

    def _options(self) -> list[str] | None:
        """The command-line words for all but the data and the player, if there are such."""
        return []

    def command(self, learners: Sequence[Learner] = ()) -> str | None:
        """The command that repeats this run. None if the data, an expert or a learner exists only in Python."""
        data, specs = self.source.origin[1], [each.argument for each in learners or [self.player.learner]]
        options = self._options()
        if data is None or options is None or None in specs:
            return None
        seeds = {word for word in (*data, *self.player.options()) if word.startswith("--seed=")}
        if len(seeds) > 1:
            return None
        year = [] if self._periods_per_year is None else [f"--periods-per-year={self._periods_per_year}"]
        player = [word for word in self.player.options() if word not in data]
        words = [*data, *options, *(f"--learner={spec}" for spec in specs), *player, *year]
        return shlex.join(["leaderlab", self.command_name, *words])

    def report(self, path: outputs.PathLike) -> Path:
        """Write the PDF."""
        from leaderlab.report.runs import run_pdf

        return outputs.write_file(path, run_pdf([self]))

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} {self.player.learner.spec}: gain {self.scores.gain[-1]:.6g}, "
            f"best expert {self.scores.best_gain[-1]:.6g}, {len(self.index)} steps>"
        )
