"""The orders to place after an account's last close."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.analysis import exit_orders
from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.books import Books
from leaderlab.engine.exits import has_exits
from leaderlab.engine.investment import Investment
from leaderlab.engine.ordering import next_shares
from leaderlab.engine.plan import Plan
from leaderlab.markets.holdings import Holdings, as_holdings
from leaderlab.markets.inputs import time_text
from leaderlab.markets.universe import IDLE_BARS, Universe


@dataclass(frozen=True)
class NextOrders:
    table: pd.DataFrame
    """By asset: held, target, order, price, note, wanted_weight and price_time."""
    equity: float
    basis: str
    """Whose equity that is, in words."""
    are_simulated: bool
    """Whether the holdings are the backtest's own."""
    are_indices: bool
    """Whether the prices were compounded from returns."""
    are_old: bool
    """Whether the user's own holdings or equity were given, and the last prices are long past."""
    reading: str = ""
    """What was read from a file of holdings, in words."""
    exits: pd.DataFrame | None = None
    """Those to place, if any rule has some."""


def unpriced_assets(universe: Universe) -> Any:
    """Which are still open, and have no price on the last row."""
    return universe.listed[-1] & (np.isnan(universe.closes[-1]) | (universe.unpriced_end is not None))


def next_orders(plan: Plan, books: Books, holdings: Any, lot: float | None, equity: float | None) -> NextOrders:
    universe, targets = plan.universe, plan.targets
    is_own = holdings is None and equity is None
    prices = universe.last_closes[-1]
    lot = plan.terms.broker.lot if lot is None else checks.number("lot", lot, above=0)
    terms = replace(plan.terms, broker=replace(plan.terms.broker, lot=lot))
    held, cash, reading = (
        Holdings(books.closing.copy(), None) if holdings is None else as_holdings(holdings, universe.names)
    )
    if universe.is_compounded and (lot is not None or (holdings is not None and held.any())):
        raise InputError(
            "These prices were compounded from returns, so they cannot value your shares or size a lot. "
            "Give real prices, or give only your equity, to get each asset's target."
        )
    worth, basis = _worth(books, equity, cash, float(held @ prices))
    notes = np.full(len(held), "", dtype=object)
    if books.ruin is not None or universe.unpriced_end is not None:
        target, fate = held, "has run out" if books.ran_out else "is ruined"
        notes[:] = "" if books.ruin is None else f"the account {fate}"
    else:
        # The backtest sells a closed asset at its last price. A user may not be able to, and must not spend that.
        stuck = np.maximum(held, 0) * ~universe.listed[-1] * (holdings is not None)
        free = max(worth - stuck @ prices, 0.0)
        target = next_shares(universe, targets, terms, held - stuck, free, books if is_own else None)
    notes[targets.joined >= len(universe.times)] = plan.not_yet
    _note_unpriced(notes, universe, (held > 0) & (holdings is not None))
    order = target - held
    if lot is not None:  # so that a lot of 0.1 gives 0.3, and not 0.30000000000000004
        order = np.where(target == 0, order, np.round(order, 12))
    columns = {"held": held, "target": target, "order": order, "price": prices, "note": notes}
    columns["wanted_weight"] = _wanted_weights(plan) * (books.ruin is None)
    columns["price_time"] = np.array([time_text(universe.times[rows[-1]]) for rows in universe.rows], object)
    table = pd.DataFrame(columns, pd.Index(universe.names, name="asset"))
    exits = None
    if isinstance(plan, Investment) and has_exits(plan.pool):
        table = _with_levels(table, exits := _waiting_exits(plan, target, worth * (books.ruin is None), lot))
    are_old = not is_own and _is_long_past(universe.times)
    return NextOrders(table, worth, basis, holdings is None, universe.is_compounded, are_old, reading, exits)


def _wanted_weights(plan: Plan) -> Floats:
    """The last targets, within the cap and before the band and lots. NaN where there is no new one."""
    weights = np.where(plan.universe.listed[-1], plan.targets.weights[-1], 0.0)
    weights[unpriced_assets(plan.universe)] = np.nan
    return np.asarray(weights / max(np.nansum(np.abs(weights)) / plan.terms.leverage, 1.0))


def _is_long_past(times: pd.Index) -> bool:
    """By more than a week, and by more than two of the last bars' steps."""
    if not isinstance(times, pd.DatetimeIndex):
        return False
    step = times[-10:].to_series().diff().median()
    return bool(pd.Timestamp.now(times.tz) - times[-1] > max(pd.Timedelta(days=7), 2 * pd.Timedelta(step)))


def _worth(books: Books, equity: float | None, cash: float | None, invested: float) -> tuple[float, str]:
    if equity is None and cash is None:
        return float(books.equity[-1]), "the backtest's equity"
    if equity is not None and cash is not None:
        raise InputError("Both the equity and a holding of cash are given. Give one.")
    return checks.number("The equity", equity if cash is None else cash + invested, above=0), "your equity"


def _waiting_exits(plan: Investment, holdings: Floats, equity: float, lot: float | None) -> pd.DataFrame:
    rows, scale = [], plan.sized.scales[-1] * equity
    assets = zip(plan.universe.names, plan.universe.listed[-1], holdings, plan.games(), strict=True)
    for name, is_listed, held, game in assets:
        if is_listed and len(game.closes) > 1 and game.levels is not None:
            parts = game.weights[-1] * np.maximum(game.signals[-1], plan.terms.least_signal) * game.units[-1]
            rows += exit_orders.waiting(name, plan.experts, scale * parts, game.levels, held, lot)
    return exit_orders.as_table(rows)


def _with_levels(orders: pd.DataFrame, exits: pd.DataFrame) -> pd.DataFrame:
    """Those at which a whole holding is to be closed. The parts of several rules have no one level."""
    whole = exits[exits["shares"].to_numpy() == -orders["target"].reindex(exits["asset"]).to_numpy()]
    whole = whole[~whole["asset"].isin(exits["asset"][exits["asset"].duplicated()])].set_index("asset")
    return orders.assign(stop=whole["stop"], take_profit=whole["target"])


def _note_unpriced(notes: Any, universe: Universe, is_really_held: Any) -> None:
    for place in np.flatnonzero((unpriced := unpriced_assets(universe)) | ~universe.listed[-1]):
        since = f"no price since {time_text(universe.times[universe.rows[place][-1]])}"
        closed = "sell it if you can" if is_really_held[place] else f"closed after {IDLE_BARS} bars"
        notes[place] = f"{since}: {'no new target' if unpriced[place] else closed}"
