"""An account's record: its fills, its cash flows, and what they came to at each bar."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.engine.halts import Halt
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.rows import copy

FILL = np.dtype(
    [
        ("bar", "i4"),
        ("asset", "i4"),
        ("shares", "f8"),
        ("held", "f8"),
        ("price", "f8"),
        ("cost", "f8"),
        ("at_open", "?"),
    ]
)
"""`shares` are those bought, and `held` those that the account then has."""


@dataclass(frozen=True)
class Books:
    """It starts at the first bar at which the account may trade. Amounts are in money."""

    debt: float
    """What was owed beyond the capital at ruin."""
    journal: Any
    """Every FILL in turn, if they were asked for. That includes the sales that were undone later."""
    halts: list[Halt]
    """Those sales. In a later part, one may have come before its first bar."""
    equity: Floats
    """At the close, before that close's trades. 0 from ruin on."""
    costs: Floats
    financing: Floats
    """Interest earned on the step to this bar, less interest and borrowing fees paid."""
    traded: Floats
    long: Floats
    short: Floats
    """The values held after the bar's trades, as shares of the equity then."""
    peak_leverage: Floats
    """The gross exposure right after each bar's trades, or 0 if it had none, or at an open none that added any."""
    gains: Floats
    """Each asset's, after its costs."""
    opening: Floats
    """The shares before the first close's trades, which only a later part of an account has."""
    closing: Floats

    def scaled(self, factor: float) -> "Books":
        """For a benchmark, which has no journal."""
        amounts = ("equity", "costs", "financing", "traded", "gains", "debt")
        return replace(self, **{name: factor * getattr(self, name) for name in amounts})

    @property
    def ruin(self) -> int | None:
        return None if self.equity[-1] > 0 else int(np.argmax(self.equity <= 0))

    @property
    def returns(self) -> Floats:
        """On each step until ruin."""
        equity = self.equity[: None if self.ruin is None else self.ruin + 1]
        return np.asarray(equity[1:] / equity[:-1] - 1)

    @cached_property
    def fills(self) -> Any:
        """Those that stand, until any ruin."""
        fills = self.journal if self.ruin is None else self.journal[self.journal["bar"] < self.ruin]
        if not self.halts:
            return fills
        fills = fills.copy()
        for halt in self.halts:
            that_bar = fills[slice(*np.searchsorted(fills["bar"], [halt.closed, halt.closed + 1]))]
            sale = that_bar["asset"] == halt.asset
            that_bar["held"][sale] = halt.shares
            that_bar["shares"][sale] += halt.shares
        return fills[fills["shares"] != 0]

    def holdings(self, with_halted: bool) -> Floats:
        """The opening shares, and then those from each close. Without `with_halted`, a halted asset counts as sold."""
        opening, bars = self.opening.copy(), len(self.equity)
        for halt in self.halts:
            opening[halt.asset] += halt.shares * (halt.closed < 0)
        held = _holdings(opening, self.fills, bars)
        for halt in () if with_halted else self.halts:
            held[max(halt.closed + 1, 0) : halt.reopened + 1, halt.asset] = 0.0
        held[1 + (bars if self.ruin is None else self.ruin) :] = 0.0
        return held


@kernel
def _holdings(opening: Floats, fills: Any, bars: int) -> Floats:
    held, done = np.empty((1 + bars, len(opening))), 0
    copy(opening, held[0])
    for bar in range(bars):
        copy(held[bar], held[bar + 1])
        while done < len(fills) and fills[done]["bar"] == bar:
            held[bar + 1, fills[done]["asset"]] = fills[done]["held"]
            done += 1
    return held
