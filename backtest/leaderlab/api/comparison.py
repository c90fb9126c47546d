"""One or more learners on the same game, as one summary, one table and one report."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

import numpy as np
import pandas as pd

from leaderlab.analysis.account_luck import in_sharpe_terms, judge_together
from leaderlab.analysis.luck import Evidence, Luck, Untested
from leaderlab.analysis.orders import NextOrders
from leaderlab.analysis.walk_forward import Picks, WalkForward
from leaderlab.api.account import Account
from leaderlab.api.game import Game
from leaderlab.api.plotting import Plots, draw
from leaderlab.core import checks, outputs
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_TRIALS
from leaderlab.engine.account import Targets
from leaderlab.learners import Learner, distinct_learners
from leaderlab.report import account_words, notebook, verdict
from leaderlab.report.run_data import Rivals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Result = TypeVar("_Result", Game, Account)


@dataclass(frozen=True, repr=False)
class Comparison(ABC, Generic[_Result]):
    """What `compare` returns. `results` holds each learner's own result.

    >>> import leaderlab as ll
    >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
    >>> [game.summary()["gain"] for game in both.results]
    [0.5, 3.0]
    """

    results: Sequence[_Result]
    with_luck: bool = False
    """Whether the summary has the luck tests."""
    trials: int | None = None

    @property
    @abstractmethod
    def _evidence(self) -> Sequence[Evidence]:
        """Each learner's, allowing for the choice among them."""

    @property
    @abstractmethod
    def _walk(self) -> WalkForward | None: ...

    @abstractmethod
    def _command(self, results: Sequence[_Result]) -> str | None: ...

    @abstractmethod
    def _step_table(self, result: _Result) -> pd.DataFrame: ...

    @abstractmethod
    def _plots(self) -> Plots: ...

    def _luck_figures(self, luck: Luck) -> dict[str, Any]:
        return luck.as_dict()

    def _luck_options(self) -> str:
        return " --luck" * self.with_luck + f" --trials={self.trials}" * (self.trials is not None)

    def summary(self) -> dict[str, Any]:
        """The first learner's summary. With several, it adds every one's as `learners`, and `walk_forward`.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> [each["learner"] for each in both.summary()["learners"]]
        ['ftl', 'uniform']
        """
        summaries = [each.summary() | {"command": self._command([each])} for each in self.results]
        for summary, luck in zip(summaries, self._evidence if self.with_luck else [], strict=False):
            if isinstance(luck, Untested):
                raise InputError(luck.reason)
            if isinstance(luck, Luck):
                summary["luck"] = self._luck_figures(luck)
        if len(summaries) == 1:
            return summaries[0]
        walk = {"walk_forward": self._walk.as_dict()} if self._walk else {}
        return {**summaries[0], "command": self._command(self.results), "learners": summaries, **walk}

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
        """The parts of `steps`. They share the runs' own arrays, and so must not be changed.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> [len(table) for table in both.step_tables()]
        [3, 3]
        """
        tables = [self._step_table(each) for each in self.results]
        if len(tables) > 1:
            for place, (table, each) in enumerate(zip(tables, self.results, strict=True)):
                learner = pd.Series(each.figures.learner, table.index, "category", "learner")
                tables[place] = pd.concat([learner, table], axis=1)
        return tables

    @abstractmethod
    def pdf(self) -> bytes:
        """The report itself.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.pdf()[:4]
        b'%PDF'
        """

    def report(self, path: outputs.PathLike) -> Path:
        """Write the PDF, and return its path.

        path: the file to write. Its name must end in .pdf.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.report("both.pdf").name
        'both.pdf'
        """
        return outputs.write_pdf(path, self.pdf)

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a curve for each learner and for the walk-forward choice, and return the matplotlib Axes.

        kind: "gain" (the default) or "regret". For accounts, "equity".
        ax: the axes to draw on, in your own style. By default, those of a new figure.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.plot().get_xlabel()
        'step'
        """
        return draw(self._plots(), kind, ax)

    @abstractmethod
    def verdict(self, untested: bool = False) -> list[str]:
        """The verdict's paragraphs.

        untested: leave out the luck tests, which rerun a backtest hundreds of times.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.verdict()[0].startswith("Of the 2 learners, uniform did best")
        True
        """

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(each.figures.learner for each in self.results)}>"


class GameComparison(Comparison[Game]):
    @cached_property
    def _evidence(self) -> list[Evidence]:
        return self.results[0].evidence(self.results[1:], self.trials)

    @cached_property
    def _walk(self) -> WalkForward | None:
        return self.results[0]._walk_forward(self.results[1:])

    def _command(self, results: Sequence[Game]) -> str | None:
        base = results[0].command([game.player.learner for game in results])
        return base and base + self._luck_options() * bool(results[0].figures.trading)  # a table has no luck tests

    def _step_table(self, result: Game) -> pd.DataFrame:
        return result.step_table()

    def _plots(self) -> Plots:
        from leaderlab.report import plots

        courses = [game._course() for game in self.results]
        kinds = {"gain": plots.learners_gains, "regret": plots.learners_regrets}
        return {name: partial(each, courses, walk=self._walk) for name, each in kinds.items()}

    def pdf(self) -> bytes:
        from leaderlab.report.runs import run_pdf

        return run_pdf(self.results[0].report_data(self.results[1:], self._evidence, self._command(self.results)))

    def verdict(self, untested: bool = False) -> list[str]:
        figures = [game.figures for game in self.results]
        return verdict.on_several(figures, [None] * len(figures) if untested else self._evidence, self._walk)

    def _repr_html_(self) -> str:
        first, table = self.results[0].figures, verdict.learner_table([game.figures for game in self.results])
        sentences = self.verdict(untested=bool(first.trading) and not self.with_luck)
        return notebook.html("Learners compared", verdict.subject(first), table, sentences, first.data["notes"])


@dataclass(frozen=True, repr=False)
class AccountComparison(Comparison[Account]):
    """What `compare` returns for an account.

    >>> import leaderlab as ll
    >>> both = ll.compare(ll.invest([100, 110, 121], "hold", fees=0, risk=None), "ftl")
    >>> [round(each["final_equity"]) for each in both.summary()["learners"]]
    [121000, 121000]
    """

    seed: int = 0
    progress: bool = False
    orders: NextOrders | None = None
    """For the report, in place of those of the first account's own holdings."""

    @cached_property
    def _evidence(self) -> Sequence[Luck | Untested]:
        alone = [account.evidence(self.trials, self.seed, self.progress) for account in self.results]
        lucks = [each for each in alone if isinstance(each, Luck)]
        if len(lucks) < len(alone):  # the choice among them cannot be allowed for
            return [next(each for each in alone if isinstance(each, Untested))] * len(alone)
        return judge_together(lucks)

    @cached_property
    def _rivals(self) -> Rivals | None:
        first, *others = self.results
        if not others:
            return None
        summaries, wholes = [each.figures for each in self.results], [each._played or each for each in self.results]
        histories = [first._history(each.targets, each.terms) for each in self.results]
        rivals = Rivals(summaries, histories, None, None, [None] * len(summaries))
        gains = [np.diff(each.history.books.equity) for each in wholes]
        if (picks := Picks.of(gains, wholes[0].times[1:], first.year.bars)) is None:
            return rivals
        followed = first._history(Targets.spliced([each.targets for each in wholes], picks.places), first.terms)
        cost = picks.extra_costs([each.history for each in wholes], followed, first.terms.fill == "next-open")
        walk = picks.scored([each.learner for each in summaries], np.diff(followed.books.equity), cost)
        return replace(rivals, walk=walk, followed=followed)

    @property
    def _walk(self) -> WalkForward | None:
        return self._rivals.walk if self._rivals else None

    def _tested_rivals(self) -> Rivals | None:
        return self._rivals and replace(self._rivals, evidence=self._evidence)

    def _command(self, results: Sequence[Account]) -> str | None:
        base = results[0].command([account.learner for account in results])
        return base and base + self._luck_options() + f" --seed={self.seed}" * bool(self.seed)

    def _step_table(self, result: Account) -> pd.DataFrame:
        return result.steps

    def _luck_figures(self, luck: Luck) -> dict[str, Any]:
        return in_sharpe_terms(luck)

    def _plots(self) -> Plots:
        from leaderlab.report.account_plots import equity

        return dict.fromkeys(("equity", "gain"), partial(equity, self.results[0]._course(), rivals=self._rivals))

    def pdf(self) -> bytes:
        from leaderlab.report.tear_sheet import tear_sheet

        first = self.results[0]
        data = first.report_data(self._evidence[0], self.orders or first.next_orders(), self._command(self.results))
        return tear_sheet(replace(data, rivals=self._tested_rivals()))

    def verdict(self, untested: bool = False) -> list[str]:
        if untested:
            return account_words.sentences(self.results[0].figures, None, self._rivals)
        return account_words.sentences(self.results[0].figures, self._evidence[0], self._tested_rivals())

    def headline_table(self) -> list[list[str]]:
        """The verdict's table as text: a header, each learner, the walk-forward choice and the benchmarks.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.invest([100, 110, 121], "hold", fees=0, risk=None), "ftl")
        >>> both.headline_table()[2][:2]
        ['ftl', '121,000']
        """
        return account_words.headline_table(self.results[0].figures, self._rivals)

    def _repr_html_(self) -> str:
        first, sentences = self.results[0].figures, self.verdict(untested=not self.with_luck)
        notes = [account_words.settings(first), *first.data["notes"]]
        return notebook.html("Learners compared", account_words.subject(first), self.headline_table(), sentences, notes)


@overload
def compare(result: Game, *learners: str | Learner, luck: bool = ..., trials: int | None = ...) -> GameComparison: ...
@overload
def compare(
    result: Account, *learners: str | Learner, luck: bool = ..., trials: int | None = ...
) -> AccountComparison: ...
def compare(
    result: Game | Account, *learners: str | Learner, luck: bool = False, trials: int | None = None
) -> GameComparison | AccountComparison:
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
    if not isinstance(result, Game | Account):
        raise InputError(
            "compare takes a result of backtest, play, combine, invest or allocate, and then the other learners."
        )
    named = [each for given in learners for each in (given if isinstance(given, list | tuple) else [given])]
    _, *others = distinct_learners([result.player.learner if isinstance(result, Game) else result.learner, *named])
    copies = None if trials is None else checks.whole("trials", trials, 1, MAX_TRIALS)
    if isinstance(result, Game):
        return GameComparison([result, *map(result.with_learner, others)], luck, copies)
    return AccountComparison([result, *map(result.with_learner, others)], luck, copies)
