"""What runs and accounts share: scoring a part, playing another learner, and keeping the luck tests."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from leaderlab.analysis.luck import Luck
from leaderlab.core import checks
from leaderlab.core.limits import MAX_TRIALS
from leaderlab.learners import Learner, as_learner
from leaderlab.markets.periods import Part
from leaderlab.report.run_data import Timeline


class Result(ABC):
    command_name: str
    _part: Part | None = None
    _played: Any = None
    """For a part, the result from the first step to the part's end."""

    @abstractmethod
    def _ends(self) -> Timeline:
        """Where each step ends."""

    @abstractmethod
    def _until(self, steps: int) -> Self:
        """Without its later steps, so that nothing in them can count."""

    @abstractmethod
    def _skip(self, steps: int) -> None:
        """Leave the first steps out of this copy's figures."""

    @abstractmethod
    def _learned_by(self, learner: Learner) -> Self: ...

    @abstractmethod
    def _default_trials(self) -> int: ...

    @abstractmethod
    def command(self, learners: Sequence[Learner] = ()) -> str | None: ...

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

    def _scoring_only(self, part: Part) -> Self:
        scored = self._fresh_copy()
        scored._part, scored._played = part, self
        if part.steps_before:
            scored._skip(part.steps_before)
        return scored

    @property
    def _skipped(self) -> int:
        return self._part.steps_before if self._part else 0

    def _fresh_copy(self) -> Self:
        """A copy that shares the arrays, and has worked out none of its cached properties."""
        fresh = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(fresh, name)
        return fresh

    @cached_property
    def _lucks(self) -> dict[tuple[int, int], Luck]:
        """By trials and seed."""
        return {}

    def _trials(self, trials: int | None) -> int:
        return self._default_trials() if trials is None else checks.whole("trials", trials, 1, MAX_TRIALS)

    def _luck_at_hand(self) -> Luck | None:
        return max(self._lucks.values(), key=lambda found: found.trials, default=None)

    def _trials_to_report(self) -> tuple[int | None, str | None]:
        """Those of a test already run that had more than the default, and the command that repeats the report."""
        larger = (trials for trials, seed in self._lucks if not seed and trials > self._default_trials())
        trials, command = max(larger, default=None), self.command()
        return trials, command and command + f" --trials={trials}" * bool(trials)
