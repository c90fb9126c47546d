"""What runs and accounts share: their figures, parts, other learners, luck tests, charts and reports."""

import copy
import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from leaderlab.analysis.blotter import Blotter
from leaderlab.analysis.exit_orders import as_table
from leaderlab.analysis.luck import Evidence, Luck, NotAsked, Untested
from leaderlab.api import recording
from leaderlab.api.shown import Front, Plots, Plotted
from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_TRIALS
from leaderlab.learners import Learner, as_learner
from leaderlab.markets.periods import Part
from leaderlab.report.document import Document
from leaderlab.report.run_data import Contest, Timeline

IN_PYTHON = NotAsked("Call .luck()")


class Result(Plotted):
    _command_name: str
    learner: Learner
    _part: Part | None = None
    _played: Any = None
    """For a part, the result from the first step to the part's end."""

    @property
    @abstractmethod
    def _figures(self) -> Any: ...

    @abstractmethod
    def _ends(self) -> Timeline:
        """Where each step ends."""

    @abstractmethod
    def _until(self, steps: int) -> Self:
        """Without its later steps, so that nothing in them can count."""

    @abstractmethod
    def _score(self, part: Part) -> None:
        """Leave the steps before the part out of this copy's figures."""

    @abstractmethod
    def _learned_by(self, learner: Learner) -> Self: ...

    @abstractmethod
    def _words(self, learners: list[str]) -> list[str] | None:
        """The command's, with those for the learners among them. None if something exists only in Python."""

    @abstractmethod
    def _plots(self, rivals: Sequence[Self] = ()) -> Plots: ...

    @abstractmethod
    def _pages(self, rivals: Sequence[Self], contest: Contest[Any]) -> Document: ...

    @abstractmethod
    def _step_table(self) -> pd.DataFrame:
        """As `steps`, but it may share the result's own arrays."""

    @abstractmethod
    def _contest(self, rivals: Sequence[Self]) -> Contest[Any]:
        """With the same result of other learners, before any test for luck."""

    @abstractmethod
    def _evidence(self, rivals: Sequence[Self] = (), trials: int | None = None, **how: Any) -> Sequence[Evidence]:
        """What can be said on luck of this learner and of each rival, allowing for picking the best of them."""

    @abstractmethod
    def _front_of(self, contest: Contest[Any]) -> Front: ...

    @property
    def steps(self) -> pd.DataFrame:
        """A row for each step, as in steps.csv."""
        return self._step_table().copy()

    def summary(self) -> dict[str, Any]:
        """The figures, as `--json` prints them.

        >>> import leaderlab as ll
        >>> ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl").summary()["gain"]
        0.5
        """
        return {**self._figures.as_dict(), "command": self._command()}

    def between(self, start: object = None, end: object = None) -> Self:
        """The result for the steps that end from `start` to `end`. The learner keeps what it had learned before.

        start, end: such as "2014", "2014-03", "2014-03-15" or a timestamp. Both count whole, and None is an open end.
            Without dates, they are rows' numbers.

        Adjacent parts add up to the whole. An account's part starts from the equity and the holdings of that time, so
        its parts' growth multiplies. Only a part that starts at the first step has a regret bound.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.between(None, 1).summary()["gain"], game.between(2).summary()["gain"]
        (-0.5, 1.0)
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.between(2).equity.round().tolist()
        [110000.0, 121000.0]
        """
        whole: Self = self._played or self
        ends = whole._ends()
        part, steps = Part.of(ends.times, ends.first, start, end, self._part)
        return (whole._until(steps) if steps < len(ends.times) else whole)._scoring_only(part)

    def with_learner(self, learner: str | Learner) -> Self:
        """The same game or account with another learner. The data and the experts are not checked again.

        learner: a spec such as "adahedge", or a `Learner`.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.with_learner("uniform").summary()["gain"]
        3.0
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.with_learner("ftl").summary()["learner"]
        'ftl'
        """
        other: Self = (self._played or self)._learned_by(as_learner(learner))
        return other._scoring_only(self._part) if self._part else other

    def _front(self) -> Front:
        return self._front_of(replace(self._contest([]), evidence=[self._evidence_at_hand()]))

    def _document(self, progress: bool) -> Document:
        trials = self._trials_to_report()
        command = recording.with_luck(self._command(), trials)
        evidence = self._evidence([], trials, progress=progress)
        return self._pages([], replace(self._contest([]), evidence=evidence, command=command))

    def _command(self, learners: Sequence[Learner] = ()) -> str | None:
        """The command that repeats this, perhaps with other `learners`. None if something exists only in Python."""
        specs = [each.argument for each in learners or [self.learner]]
        if None in specs or (words := self._words([f"--learner={spec}" for spec in specs])) is None:
            return None
        return shlex.join(["leaderlab", self._command_name, *words, *(self._part.options() if self._part else [])])

    def _trials_to_report(self) -> int | None:
        return None

    def _evidence_at_hand(self) -> Evidence:
        return self._evidence()[0]

    def _scoring_only(self, part: Part) -> Self:
        """A copy that shares the arrays, and has worked out none of its cached properties."""
        scored = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(scored, name)
        scored._part, scored._played = part, self
        scored._score(part)
        return scored

    @property
    def _skipped(self) -> int:
        return self._part.steps_before if self._part else 0


class Tested(ABC):
    """A result that can be rerun on copies of its prices."""

    @property
    @abstractmethod
    def _usual_trials(self) -> int: ...

    @abstractmethod
    def _test_luck(self, results: Sequence[Self], trials: int, seed: int, progress: bool) -> list[Luck]: ...

    def luck(self, trials: int | None = None, seed: int = 0, progress: bool = False) -> dict[str, Any]:
        """Rerun everything on copies of the prices that nothing can time, and test the Sharpe ratio.

        trials: the copies of each kind. By default 199, or fewer if the run is very large.
        seed: draws the copies.
        progress: show a progress bar.

        "edge" is True only if every test passes. Otherwise "doubts" lists those that failed.

        >>> import leaderlab as ll
        >>> ll.backtest([100, 102, 101, 105], "hold").luck(trials=19)["edge"]
        False
        """
        return self._lucks_with([], trials, checks.seed_or_fresh(seed), progress)[0].as_dict()

    def _evidence(self, rivals: Sequence[Self] = (), trials: int | None = None, **how: Any) -> Sequence[Evidence]:
        try:
            return self._lucks_with(rivals, trials, **how)
        except InputError as reason:
            return [Untested(str(reason))] * (1 + len(rivals))

    def _lucks_with(
        self, rivals: Sequence[Self], trials: int | None, seed: int = 0, progress: bool = False
    ) -> list[Luck]:
        trials = self._usual_trials if trials is None else checks.whole("trials", trials, 1, MAX_TRIALS)
        if rivals:
            return self._test_luck([self, *rivals], trials, seed, progress)
        if (trials, seed) not in self._lucks:
            self._lucks[trials, seed] = self._test_luck([self], trials, seed, progress)[0]
        return [self._lucks[trials, seed]]

    @cached_property
    def _lucks(self) -> dict[tuple[int, int], Luck]:
        return {}

    def _evidence_at_hand(self) -> Evidence:
        return max(self._lucks.values(), key=lambda found: found.trials, default=IN_PYTHON)

    def _trials_to_report(self) -> int | None:
        """Those of a test already run that had more than the default."""
        return max((trials for trials, seed in self._lucks if not seed and trials > self._usual_trials), default=None)

    def _luck_plots(self) -> Plots:
        from leaderlab.report import plots

        def found() -> Luck:
            return known if isinstance(known := self._evidence_at_hand(), Luck) else self._lucks_with([], None)[0]

        return {"luck": lambda ax: plots.luck(found(), False, ax), "timing": lambda ax: plots.luck(found(), True, ax)}


class OnPrices(Tested, Result):
    """A run or an account."""

    @property
    @abstractmethod
    def _blotter(self) -> Blotter: ...

    @abstractmethod
    def _waiting_exits(self) -> pd.DataFrame | None: ...

    def fills(self) -> pd.DataFrame:
        """Every order that filled, as in fills.csv: its time, asset, shares, price, cost and reason.

        Shares that were sold are negative. The price is the market's, and the cost has the fees and the slippage.

        >>> import leaderlab as ll
        >>> ll.backtest([100, 102, 94, 90], "hold with stop=5%").fills()[["shares", "price", "reason"]].values.tolist()
        [[1.0, 100.0, 'signal'], [-1.0, 94.0, 'stop']]
        """
        return self._blotter.fill_table()

    def trades(self) -> pd.DataFrame:
        """Every trade, as in trades.csv. One runs from flat to flat or to a change of side. Its gain is net of costs.

        The prices are those of its first fill and its last. One whose reason is "open" is valued at the last close.

        >>> import leaderlab as ll
        >>> ll.backtest([100, 102, 94, 90], "hold with stop=5%").trades()[["side", "gain", "reason"]].values.tolist()
        [['long', -6.0, 'stop']]
        """
        return self._blotter.trade_table()

    def exit_orders(self) -> pd.DataFrame:
        """The exits to place after the last close, as in exits.csv: a row for each rule with exits that is in an asset.

        `shares` is the order that takes the rule's part out: at the `stop`, at the `target`, or after `bars_left` bars.

        >>> import leaderlab as ll
        >>> ll.backtest([100, 102, 104], "hold with stop=5%").exit_orders()[["shares", "stop"]].values.tolist()
        [[-1.0, 95.0]]
        """
        return as_table([]) if (table := self._waiting_exits()) is None else table.copy()
