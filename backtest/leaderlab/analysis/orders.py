"""The orders to place after an account's last close."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.engine.account import Books, Targets, Terms, next_shares
from leaderlab.markets.holdings import as_holdings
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


def unpriced_assets(universe: Universe) -> Any:
    """Which are still open, and have no price on the last row."""
    return universe.listed[-1] & (np.isnan(universe.closes[-1]) | (universe.unpriced_end is not None))


def next_orders(
    universe: Universe,
    targets: Targets,
    terms: Terms,
    books: Books,
    not_yet: str,
    holdings: Any,
    lot: float | None,
    equity: float | None,
) -> NextOrders:
    """`not_yet` is the note for an asset that may not be held yet."""
    prices = universe.last_closes[-1]
    lot = None if lot is None else checks.number("lot", lot, above=0)
    held, cash = (books.shares[-1].copy(), None) if holdings is None else as_holdings(holdings, universe.names)
    if equity is not None and cash is not None:
        raise InputError("Both the equity and a holding of cash are given. Give one.")
    basis = "the backtest's equity" if equity is None and cash is None else "your equity"
    equity = equity if cash is None else cash + float(held @ prices)
    worth = float(books.equity[-1]) if equity is None else checks.number("The equity", equity, above=0)
    notes = np.full(len(held), "", dtype=object)
    if books.ruin is not None:
        target, notes[:] = 0 * held, "the account is ruined"
    elif universe.unpriced_end is not None:
        target = held
    else:
        target = next_shares(universe, targets, terms, held, worth, lot)
    notes[targets.joined >= len(universe.times)] = not_yet
    for place in np.flatnonzero((unpriced := unpriced_assets(universe)) | ~universe.listed[-1]):
        since = f"no price since {time_text(universe.times[universe.rows[place][-1]])}"
        notes[place] = since + (": no new target" if unpriced[place] else f": closed after {IDLE_BARS} bars")
    order = target - held
    if lot is not None:  # so that a lot of 0.1 gives 0.3, and not 0.30000000000000004
        order = np.where(target == 0, order, np.round(order, 12))
    columns = {"held": held, "target": target, "order": order, "price": prices, "note": notes}
    return NextOrders(pd.DataFrame(columns, pd.Index(universe.names, name="asset")), worth, basis, holdings is None)
