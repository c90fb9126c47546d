"""One or more learners on the same game or account, as one summary, one table and one report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from leaderlab.analysis.luck import Evidence, Luck, NotAsked, Untested
from leaderlab.api import recording
from leaderlab.api.result import IN_PYTHON, OnPrices, Result
from leaderlab.api.shown import Front, Plots, Plotted
from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_TRIALS
from leaderlab.learners import Learner, distinct_learners
from leaderlab.report.run_data import Contest


@dataclass(frozen=True, repr=False)
class Comparison(Plotted):
    """What `compare` returns. `results` holds each learner's own result.

    >>> import leaderlab as ll
    >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
    >>> [game.summary()["gain"] for game in both.results]
    [0.5, 3.0]
    """

    results: Sequence[Any]
    with_luck: bool = False
    """Whether the summary has the luck tests."""
    trials: int | None = None
    seed: int = 0
    progress: bool = False
    _evidence: list[Evidence] = field(default_factory=list, init=False)
    _title = "Learners compared"

    @property
    def _first(self) -> Result:
        first: Result = self.results[0]
        return first

    @cached_property
    def _contest(self) -> Contest[Any]:
        return replace(self._first.contest(self.results[1:]), command=self._command(self.results))

    def _tested(self, progress: bool = False) -> Contest[Any]:
        if not self._evidence:
            how = {"seed": self.seed, "progress": progress or self.progress}
            self._evidence.extend(self._first.evidence(self.results[1:], self.trials, **how))
        return replace(self._contest, evidence=self._evidence)

    def _command(self, results: Sequence[Result]) -> str | None:
        command = results[0].command([each.learner for each in results])
        is_tested = isinstance(self._first, OnPrices)
        return recording.with_luck(command, self.trials, self.seed, self.with_luck) if is_tested else command

    def summary(self) -> dict[str, Any]:
        """The first learner's summary. With several, it adds every one's as `learners`, and `walk_forward`.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> [each["learner"] for each in both.summary()["learners"]]
        ['ftl', 'uniform']
        """
        summaries = [each.summary() | {"command": self._command([each])} for each in self.results]
        walk = self._contest.walk.as_dict() if self._contest.walk else {}
        for summary, luck in zip([*summaries, walk], self._tested().evidence if self.with_luck else [], strict=False):
            if isinstance(luck, Untested):
                raise InputError(luck.reason)
            if isinstance(luck, Luck):
                summary["luck"] = luck.as_dict()
        if len(summaries) == 1:
            return dict(summaries[0])
        chosen = {"walk_forward": walk} if walk else {}
        return {**summaries[0], "command": self._contest.command, "learners": summaries, **chosen}

    @property
    def steps(self) -> pd.DataFrame:
        """The runs step by step, as in steps.csv. With several learners, a first column tells them apart.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.steps["learner"].tolist()[2:4]
        ['ftl', 'uniform']
        """
        return pd.concat(self.step_tables(), ignore_index=True).copy()

    def step_tables(self) -> list[pd.DataFrame]:
        tables = [each.step_table() for each in self.results]
        for place, table in enumerate(tables if len(tables) > 1 else []):
            learner = pd.Series(self.results[place].learner.spec, table.index, "category", "learner")
            tables[place] = pd.concat([learner, table], axis=1)
        return tables

    def front(self, untested: NotAsked | None = IN_PYTHON) -> Front:
        """With `untested`, prices are tested for luck only if the summary has that."""
        if untested and isinstance(self._first, OnPrices) and not self.with_luck:
            return self._first.front_of(replace(self._contest, evidence=[untested] * len(self.results)))
        return self._first.front_of(self._tested())

    def pdf(self, progress: bool = False) -> bytes:
        return self._first._pdf(self.results[1:], self._tested(progress))

    def _plots(self) -> Plots:
        return self._first._plots(self.results[1:])

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(each.learner.spec for each in self.results)}>"


def compare(result: Result, *learners: str | Learner, luck: bool = False, trials: int | None = None) -> Comparison:
    """Play other learners on a result's game or account, with the walk-forward choice among them all.

    result: of `backtest`, `play`, `combine`, `invest` or `allocate`, or a part of one. Its learner comes first.
    learners: specs such as "adahedge", or `Learner`s.
    luck: add the luck tests on prices to the summary. They allow for picking the best learner. The PDF always has them.
    trials: the copies of the prices in each test.

    >>> import leaderlab as ll
    >>> run = ll.backtest(ll.simulate(0.7, 600, seed=1))
    >>> [year["year"] for year in ll.compare(run, "ftl", "tracker").summary()["walk_forward"]["years"]]
    [1, 2, 3]
    """
    if not isinstance(result, Result):
        raise InputError(
            "compare takes a result of backtest, play, combine, invest or allocate, and then the other learners."
        )
    named = [each for given in learners for each in (given if isinstance(given, list | tuple) else [given])]
    _, *others = distinct_learners([result.learner, *named])
    copies = None if trials is None else checks.whole("trials", trials, 1, MAX_TRIALS)
    return Comparison([result, *map(result.with_learner, others)], luck, copies)
