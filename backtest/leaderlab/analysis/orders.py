"""The orders to place after an account's last close."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.engine.account import next_shares
from leaderlab.engine.books import Books
from leaderlab.engine.plan import Plan
from leaderlab.markets.holdings import Holdings, as_holdings
from leaderlab.markets.inputs import time_text
from leaderlab.markets.universe import IDLE_BARS, Universe


@dataclass(frozen=True)
class NextOrders:
    table: pd.DataFrame
    """By asset: held, target, order, price and note."""
    equity: float
    basis: str
    """Whose equity that is, in words."""
    are_simulated: bool
    """Whether the holdings are the backtest's own."""
    are_indices: bool
    """Whether the prices were compounded from returns."""
    reading: str = ""
    """What was read from a file of holdings, in words."""


def unpriced_assets(universe: Universe) -> Any:
    """Which are still open, and have no price on the last row."""
    return universe.listed[-1] & (np.isnan(universe.closes[-1]) | (universe.unpriced_end is not None))


def next_orders(plan: Plan, books: Books, holdings: Any, lot: float | None, equity: float | None) -> NextOrders:
    universe, targets = plan.universe, plan.targets
    if not targets.ends_due and holdings is None and equity is None:
        targets = targets._replace(weights=np.full((1, len(universe.names)), np.nan))
    prices = universe.last_closes[-1]
    lot = None if lot is None else checks.number("lot", lot, above=0)
    held, cash, reading = (
        Holdings(books.closing.copy(), None) if holdings is None else as_holdings(holdings, universe.names)
    )
    if universe.is_compounded and (lot is not None or (holdings is not None and held.any())):
        raise InputError(
            "These prices were compounded from returns, so they cannot value your shares or size a lot. "
            "Give real prices, or give only your equity, to get each asset's target."
        )
    if equity is not None and cash is not None:
        raise InputError("Both the equity and a holding of cash are given. Give one.")
    basis = "the backtest's equity" if equity is None and cash is None else "your equity"
    equity = equity if cash is None else cash + float(held @ prices)
    worth = float(books.equity[-1]) if equity is None else checks.number("The equity", equity, above=0)
    notes = np.full(len(held), "", dtype=object)
    if books.ruin is not None or universe.unpriced_end is not None:
        target, notes[:] = held, "" if books.ruin is None else "the account is ruined"
    else:
        # The backtest sells a closed asset at its last price. A user may not be able to, and must not spend that.
        stuck = np.maximum(held, 0) * ~universe.listed[-1] * (holdings is not None)
        target = next_shares(universe, targets, plan.terms, held - stuck, max(worth - stuck @ prices, 0.0), lot)
    notes[targets.joined >= len(universe.times)] = plan.not_yet
    _note_unpriced(notes, universe, (held > 0) & (holdings is not None))
    order = target - held
    if lot is not None:  # so that a lot of 0.1 gives 0.3, and not 0.30000000000000004
        order = np.where(target == 0, order, np.round(order, 12))
    columns = {"held": held, "target": target, "order": order, "price": prices, "note": notes}
    table = pd.DataFrame(columns, pd.Index(universe.names, name="asset"))
    return NextOrders(table, worth, basis, holdings is None, universe.is_compounded, reading)


def _note_unpriced(notes: Any, universe: Universe, is_really_held: Any) -> None:
    for place in np.flatnonzero((unpriced := unpriced_assets(universe)) | ~universe.listed[-1]):
        since = f"no price since {time_text(universe.times[universe.rows[place][-1]])}"
        closed = "sell it if you can" if is_really_held[place] else f"closed after {IDLE_BARS} bars"
        notes[place] = f"{since}: {'no new target' if unpriced[place] else closed}"
