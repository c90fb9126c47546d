"""The orders that an account really filled.

An asset with no price for long is closed at its last one. If prices return, that sale is undone, and so it is no fill.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from leaderlab.core.arrays import Floats
from leaderlab.engine.account import Books, Terms
from leaderlab.markets.universe import Universe


@dataclass(frozen=True)
class Fills:
    """Bars × assets, until any ruin."""

    held: Floats
    """The shares from each close, those of a halted asset included."""
    opening: Floats
    closes: Floats
    prices: Floats
    """At which each bar's orders filled."""
    at_close: NDArray[np.bool_]
    """Whether that was its close."""

    @classmethod
    def of(cls, universe: Universe, books: Books, terms: Terms) -> Self:
        first = len(universe.times) - len(books.equity)
        rows = slice(first, first + len(books.equity[: books.ruin]))
        closes = np.where(universe.last_closes[rows] > 0, universe.last_closes[rows], 1.0)
        held = np.vstack([books.opening, books.shares[: books.ruin]])
        for halt in books.halts:
            held[max(halt.closed + 1, 0) : halt.reopened + 1, halt.asset] = halt.shares
        opens = np.nan if terms.fill == "close" else universe.opens[rows]
        return cls(held[1:], held[0], closes, np.where(np.isnan(opens), closes, opens), np.isnan(opens))

    @cached_property
    def changes(self) -> Floats:
        return np.diff(self.held, axis=0, prepend=self.opening[np.newaxis])

    @property
    def sizes(self) -> Floats:
        """Each order's, in money."""
        is_order = self.changes != 0
        return np.asarray(np.abs(self.changes[is_order] * self.prices[is_order]))
