"""An account's record: its fills, its cash flows, and what they came to at each bar."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.halts import Halt
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.rows import copy

DUST = 1e-13
"""A holding or a trade that is this share of the usual one, or less, is only rounding."""
AT_OPEN, IN_BAR, AT_CLOSE = range(3)
REASONS = ("signal", "stop", "target", "time", "delisted", "deposit", "withdrawal", "open")
SIGNAL, STOP, TARGET, TIME, DELISTED, DEPOSIT, WITHDRAWAL, STILL_OPEN = range(len(REASONS))
_PLACED = [("bar", "i4"), ("asset", "i4"), ("shares", "f8"), ("price", "f8")]
FILL = np.dtype([*_PLACED, ("held", "f8"), ("cost", "f8"), ("when", "u1"), ("reason", "u1")])
"""`shares` are those bought, and `held` those that the account then has."""
EXIT = np.dtype([*_PLACED, ("keep", "f8"), ("add", "f8"), ("reason", "u1"), ("touched_both", "?")])
"""A stop, a target or a time limit that closes some rules' part of a holding, by buying `shares`.

A holding that is not quite on its target is multiplied by `keep`, and then gets `add` more shares. The price is NaN
unless it fills inside the bar.
"""
NO_EXITS = np.empty(0, EXIT)


@dataclass(frozen=True)
class Books:
    """It starts at the first bar at which the account may trade. Amounts are in money."""

    debt: float
    """What was owed beyond the capital at ruin."""
    is_behind: bool
    """Whether `lags` call for orders at the last close, even if no trade is due."""
    journal: Any
    """Every FILL in turn, if they were asked for. That includes the sales that were undone later."""
    halts: list[Halt]
    """Those sales. In a later part, one may have come before its first bar."""
    equity: Floats
    """At the close, after its deposit and before its trades. 0 from ruin on."""
    costs: Floats
    financing: Floats
    """Interest earned on the step to this bar, less interest and borrowing fees paid."""
    flows: Floats
    """Paid in at the close, or paid out if negative."""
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
    lags: Floats
    """For each asset, the factor by which cash flows and exits at a close have still to scale its holding."""

    @property
    def capital(self) -> float:
        return float(self.equity[0] - self.flows[0])

    def scaled(self, factor: float) -> "Books":
        """With its money multiplied. Its shares and its journal stay as they are."""
        money = "debt", "equity", "costs", "financing", "flows", "traded", "gains"
        return replace(self, **{name: factor * getattr(self, name) for name in money})

    @cached_property
    def ruin(self) -> int | None:
        """The bar on which the account ended, if it did."""
        return None if self.equity[-1] > 0 else int(np.argmax(self.equity <= 0))

    @property
    def ran_out(self) -> bool:
        """Whether it was a withdrawal that ended it."""
        return self.ruin is not None and bool(self.flows[self.ruin] < 0)

    @property
    def last_bar(self) -> int:
        return len(self.equity) - 1 if self.ruin is None else self.ruin

    @property
    def booked(self) -> int:
        """The number of bars whose fills stand."""
        return len(self.equity) if self.ruin is None else self.ruin + self.ran_out

    @cached_property
    def flow_bars(self) -> Ints:
        """Those after the first on which money came or went."""
        return 1 + np.flatnonzero(self.flows[1:] != 0)

    @property
    def gains_so_far(self) -> Floats:
        return np.asarray(self.equity - self.capital - np.cumsum(self.flows))

    @cached_property
    def returns(self) -> Floats:
        """On each step until ruin. They are time-weighted: money that is paid in is no gain."""
        stop = self.last_bar + 1
        return np.asarray((self.equity[1:stop] - self.flows[1:stop]) / self.equity[: stop - 1] - 1)

    @cached_property
    def growth(self) -> Floats:
        """The equity as it would be at these returns, with nothing paid in or out after the first bar."""
        if not len(self.flow_bars):
            return self.equity
        steps = np.pad(1 + self.returns, (1, len(self.equity) - 1 - len(self.returns)), constant_values=1.0)
        return np.asarray(self.equity[0] * np.cumprod(steps))

    def final_equity_at(self, returns: Floats) -> float:
        """With the same money paid in and out, and other returns on the first steps."""
        later_growth = np.cumprod(np.append(1.0, 1 + returns[::-1]))[::-1]
        return float(self.capital * later_growth[0] + self.flows[: len(later_growth)] @ later_growth)

    @cached_property
    def fills(self) -> Any:
        """Those that stand, until any ruin."""
        fills = self.journal if self.ruin is None else self.journal[self.journal["bar"] < self.booked]
        if not self.halts:
            return fills
        fills = fills.copy()
        for halt in self.halts:
            that_bar = fills[slice(*np.searchsorted(fills["bar"], [halt.closed, halt.closed + 1]))]
            sale = that_bar["asset"] == halt.asset
            that_bar["held"][sale] = halt.shares
            that_bar["shares"][sale] += halt.shares
        return fills[fills["shares"] != 0]

    @property
    def carried(self) -> Floats:
        """The opening shares, with those of the assets that were halted then."""
        opening = self.opening.copy()
        for halt in self.halts:
            opening[halt.asset] += halt.shares * (halt.closed < 0)
        return opening

    def holdings(self) -> Floats:
        """The shares from each close. A halted asset counts as sold."""
        held = holdings_after(self.carried, self.fills, self.fills["bar"], len(self.equity))[1:]
        for halt in self.halts:
            held[max(halt.closed, 0) : halt.reopened, halt.asset] = 0.0
        held[self.booked :] = 0.0
        return held


@kernel
def holdings_after(opening: Floats, fills: Any, rows: Any, bars: int) -> Floats:
    """The opening shares, and those after each row. The fills come in the order of their `rows`."""
    held, done = np.empty((1 + bars, len(opening))), 0
    copy(opening, held[0])
    for bar in range(bars):
        copy(held[bar], held[bar + 1])
        while done < len(fills) and rows[done] == bar:
            held[bar + 1, fills[done]["asset"]] = fills[done]["held"]
            done += 1
    return held
