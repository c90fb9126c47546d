"""One or more learners on the same game or account, as one summary, one table and one report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from leaderlab.analysis.luck import Evidence, Luck, NotAsked, Untested
from leaderlab.api import recording
from leaderlab.api.result import OnPrices, Result
from leaderlab.api.shown import Front, Plots, Plotted
from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_TRIALS
from leaderlab.learners import Learner, distinct_learners
from leaderlab.report.document import Document
from leaderlab.report.run_data import Contest

_IN_PYTHON = NotAsked("Give compare luck=True")


@dataclass(frozen=True, repr=False)
class Comparison(Plotted):
    """What `compare` returns. `results` holds each learner's own result."""

    results: Sequence[Any]
    _with_luck: bool = False
    """Whether the summary has the luck tests."""
    _trials: int | None = None
    _seed: int = 0
    _progress: bool = False
    _found: list[Evidence] = field(default_factory=list, init=False)
    _title = "Learners compared"

    @property
    def _first(self) -> Result:
        first: Result = self.results[0]
        return first

    @cached_property
    def _untested(self) -> Contest[Any]:
        return replace(self._first._contest(self.results[1:]), command=self._command_of(self.results))

    def _tested(self, progress: bool = False) -> Contest[Any]:
        if not self._found:
            how = {"seed": self._seed, "progress": progress or self._progress}
            self._found.extend(self._first._evidence(self.results[1:], self._trials, **how))
        return replace(self._untested, evidence=self._found)

    def _command_of(self, results: Sequence[Result]) -> str | None:
        command = results[0]._command([each.learner for each in results])
        is_tested = isinstance(self._first, OnPrices)
        return recording.with_luck(command, self._trials, self._seed, self._with_luck) if is_tested else command

    def summary(self) -> dict[str, Any]:
        """The first learner's summary. With several, it adds every one's as `learners`, and `walk_forward`.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> [each["learner"] for each in both.summary()["learners"]]
        ['ftl', 'uniform']
        """
        summaries = [each.summary() | {"command": self._command_of([each])} for each in self.results]
        walk = self._untested.walk.as_dict() if self._untested.walk else {}
        for summary, luck in zip([*summaries, walk], self._tested().evidence if self._with_luck else [], strict=False):
            if isinstance(luck, Untested):
                raise InputError(luck.reason)
            if isinstance(luck, Luck):
                summary["luck"] = luck.as_dict()
        if len(summaries) == 1:
            return dict(summaries[0])
        chosen = {"walk_forward": walk} if walk else {}
        return {**summaries[0], "command": self._untested.command, "learners": summaries, **chosen}

    @property
    def steps(self) -> pd.DataFrame:
        """The runs step by step, as in steps.csv. With several learners, a first column tells them apart."""
        return pd.concat(self._step_tables(), ignore_index=True).copy()

    def _step_tables(self) -> list[pd.DataFrame]:
        tables = [each._step_table() for each in self.results]
        for place, table in enumerate(tables if len(tables) > 1 else []):
            learner = pd.Series(self.results[place].learner.spec, table.index, "category", "learner")
            tables[place] = pd.concat([learner, table], axis=1)
        return tables

    def _front(self, untested: NotAsked | None = _IN_PYTHON) -> Front:
        """With `untested`, prices are tested for luck only if the summary has that."""
        if untested and isinstance(self._first, OnPrices) and not self._with_luck:
            return self._first._front_of(replace(self._untested, evidence=[untested] * len(self.results)))
        return self._first._front_of(self._tested())

    def _document(self, progress: bool) -> Document:
        return self._first._pages(self.results[1:], self._tested(progress))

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
