"""One pipeline for every account: experts → learner → sizing → targets → broker → books."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import pandas as pd

from leaderlab.engine.targets import Targets
from leaderlab.engine.terms import NEXT_CLOSE, Carry, Terms
from leaderlab.learners import Learner
from leaderlab.learners.prior import prior_of, with_prior
from leaderlab.markets.universe import Universe

Rerun = Callable[[Sequence[Universe], Carry], Iterator[list[Targets]]]


class Work(NamedTuple):
    """What it takes to rerun a plan."""

    cells: int
    is_compiled: bool
    """Users' Python code is never run in two threads."""
    reads_bars: bool = False
    in_functions: int = 0
    """The further cells that strategies' functions work on."""
    copies_at_once: int = 1
    cells_held: int = 0
    """By each thread, in tables that it uses again."""


@dataclass(frozen=True, eq=False)
class Plan(ABC):
    """The steps up to the targets. With `replace` it becomes a benchmark's, and works everything out anew."""

    universe: Universe
    terms: Terms
    learner: Learner
    not_yet: ClassVar[str]
    """Why an asset may not be held yet."""

    @property
    @abstractmethod
    def experts(self) -> list[str]: ...

    @abstractmethod
    def alone(self) -> Iterator[tuple[Universe, Targets]]:
        """Each expert's targets, had it been the only one from this plan's start, and the assets that they are for."""

    @property
    @abstractmethod
    def targets(self) -> Targets: ...

    @property
    @abstractmethod
    def work(self) -> Work: ...

    @abstractmethod
    def rerun(self, learners: Sequence[Learner]) -> Rerun:
        """How to get each learner's targets on copies of the prices. It serves one thread."""

    @abstractmethod
    def until(self, row: int) -> Self: ...

    @property
    def start(self) -> int:
        return self.targets.start

    @cached_property
    def times(self) -> pd.Index:
        return self.universe.times[self.start :]

    @cached_property
    def carry(self) -> Carry:
        return self.terms.carry(self.times)

    def one_bar_late(self) -> tuple[Targets, str]:
        """The targets and the fill with which every decision comes a bar later."""
        return self.targets, NEXT_CLOSE

    def played_by(self, learner: Learner) -> Self:
        return replace(self, learner=learner)

    def primed(self, learner: Learner) -> Learner:
        """With the prior that it would have in this plan."""
        return with_prior(learner, prior_of(self.learner))
