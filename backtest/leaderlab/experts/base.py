"""What an expert is: a rule from bars to the position held from each bar's close."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.specs import Specified
from leaderlab.markets.bars import Bars

PREFIX = "opposite:"
Signals = tuple[Floats, Any]


class Expert(Specified, ABC):
    source: Any = None
    """The user's function or data that it stands for."""
    noun = "expert"
    sees_only_the_past = False
    """Whether it is never handed a later bar than the one that it decides on."""
    exits: Any = None
    """Its `Exits`, which the engine applies to its `signals`."""

    @property
    def reads_bars(self) -> bool:
        return False

    @abstractmethod
    def positions(self, bars: Bars) -> Floats:
        """One position for each price. Leading NaNs are warm-up."""

    def signals(self, bars: Bars) -> Signals:
        """The positions, and which bars have an entry signal: after an exit, that opens the position again."""
        return self.positions(bars), False

    def fill(self, bars: Bars, closes: Floats, paths: int, out: Floats) -> None:
        """The positions on other closes for the same bars. Both tables are bars × lanes, and `paths` lanes count."""
        for lane in range(paths):
            out[:, lane] = self.positions(bars.with_closes(closes[:, lane].copy()))
        out[:, paths:] = 0.0

    def as_signal(self) -> "Expert":
        """The rule as an account plays it, where a position of 1 is a whole one."""
        return self

    def holds_data(self, rows: int) -> bool:
        """Whether it is seen to keep a series of at least this length, besides the prices that it is given."""
        return False

    def untouched(self) -> Self:
        """A copy that shares no memory with it."""
        return self


class Wrapper(Expert):
    """Stands for another expert, under its name with a `prefix`."""

    prefix = ""

    def __init__(self, inner: Expert) -> None:
        self.inner, self.source, self.file, self.noun = inner, inner.source, inner.file, inner.noun
        self.exits, self._given, self.left_out = inner.exits, inner.given, inner.left_out

    @property
    def spec(self) -> str:
        return self.prefix + self.inner.spec

    @property
    def argument(self) -> str | None:
        return self.inner.argument and self.prefix + self.inner.argument

    @property
    def is_built_in(self) -> bool:
        return self.inner.is_built_in

    @property
    def reads_bars(self) -> bool:
        return self.inner.reads_bars

    def holds_data(self, rows: int) -> bool:
        return self.inner.holds_data(rows)

    def as_signal(self) -> Expert:
        return self.around(self.inner.as_signal())

    def untouched(self) -> Self:
        return self.around(self.inner.untouched())

    def around(self, inner: Expert) -> Self:
        twin = copy.copy(self)
        twin.inner = inner
        return twin


class Opposite(Wrapper):
    prefix = PREFIX

    def __init__(self, inner: Expert) -> None:
        if inner.exits:
            raise InputError(f"{inner.spec!r} has exits. Turn the rule around first, and then give it its exits.")
        super().__init__(inner)

    def signals(self, bars: Bars) -> Signals:
        positions, entries = self.inner.signals(bars)
        return -positions, entries

    def positions(self, bars: Bars) -> Floats:
        return -self.inner.positions(bars)

    def fill(self, bars: Bars, closes: Floats, paths: int, out: Floats) -> None:
        self.inner.fill(bars, closes, paths, out)
        np.negative(out, out=out)
