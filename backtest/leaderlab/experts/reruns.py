"""Running an expert on made-up bars, and comparing its answers with those on the real ones."""

from typing import Any, NamedTuple

import numpy as np

from leaderlab.core.arrays import Floats, Ints, Mask
from leaderlab.core.errors import InputError
from leaderlab.experts.base import Expert
from leaderlab.experts.own import WrongLengthError
from leaderlab.markets.bars import Bars

_ROUNDING = 1e-9


def by_bar(values: Any, combine: Any = np.sum) -> Any:
    """One figure for each bar, where there may be one for each asset."""
    return combine(values, axis=1) if values.ndim > 1 else values


class Fill(NamedTuple):
    """When an order fills, and so which move a position earns."""

    delay: int = 0
    at_open: bool = False

    def prices(self, bars: Bars) -> Floats:
        """The price at which each bar's order fills. The last few bars have none."""
        if self.at_open and bars.open is not None:
            return np.where(np.isnan(bars.open), bars.close, bars.open)[self.delay + 1 :]
        return bars.close[self.delay :]


AT_ONCE = Fill()


class Reruns:
    def __init__(self, name: str, expert: Expert, bars: Bars, stand_in: Expert | None = None) -> None:
        """A `stand_in` answers for the expert on all bars but the real ones."""
        self.title, self.expert, self.bars = f"The {expert.noun} {name!r}", stand_in or expert, bars
        self.positions = expert.positions(bars)
        self.fixed_length = False
        """Whether it has answered other bars with one position for each real bar."""
        self.reacted = False
        """Whether other prices on the real times have changed any position."""
        sizes = np.abs(self.positions[np.isfinite(self.positions)])
        self._noise = _ROUNDING * sizes.mean() if sizes.size else 0.0

    def on(self, bars: Bars) -> Floats | None:
        """None if it fails, as an honest rule may on a few prices or on strange ones."""
        try:
            positions = self.expert.positions(bars)
        except InputError as error:
            self.fixed_length |= isinstance(error, WrongLengthError) and error.found == self.positions.shape
            return None
        if not self.reacted and bars.times is self.bars.times:
            self.reacted = bool(self.changed(positions).any())
        return positions

    def reacts_to(self, bars: Bars) -> bool:
        """Whether it fails on these bars, or takes other positions."""
        return (positions := self.on(bars)) is None or bool(self.changed(positions).any())

    def changed(self, positions: Floats, at: Ints | slice = slice(None)) -> Mask:
        """Which of the positions `at` these bars differ from the real ones."""
        return np.asarray(by_bar(self.differ(self.positions[at], positions[at]), np.any))

    def differ(self, before: Floats, after: Floats) -> Mask:
        different: Mask = (before != after) & ~(np.isnan(before) & np.isnan(after))
        if different.any():
            different &= ~np.isclose(before, after, rtol=_ROUNDING, atol=self._noise)
        return different
