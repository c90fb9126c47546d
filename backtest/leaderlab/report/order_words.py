"""The evening's orders, and the exits to place."""

import pandas as pd

from leaderlab.analysis.orders import NextOrders
from leaderlab.analysis.performance import AccountSummary
from leaderlab.core.text import amount, counted, listed, shorten, told_apart
from leaderlab.report import phrases
from leaderlab.report.document import Lines, Table, Verdict
from leaderlab.report.phrases import moment, rate


def stale(summary: AccountSummary) -> str | None:
    if summary.unpriced_end:
        return (
            f"NO NEW ORDERS: the last row, {moment(summary.unpriced_end)}, has no price. The last one is from "
            f"{moment(summary.end)}. Fill in the row, or remove it to get the orders of that earlier close."
        )
    if (names := summary.unpriced_assets) and not summary.ends_early:
        return f"NO PRICE on the last row, {moment(summary.end)}, and so no new target, for {listed(names, 4, 60)}."
    return None


def old_prices(summary: AccountSummary, orders: NextOrders) -> str | None:
    if not orders.are_old or summary.ends_early or summary.ruined_on:
        return None
    return f"OLD PRICES: they end on {summary.end}, which is long past. Add the later ones before you trade."


def _orders_heading(summary: AccountSummary, orders: NextOrders) -> str:
    if summary.ruined_on:
        ended = "ran out" if summary.performance.ran_out else "was ruined"
        return f"There is no next target: the account {ended} on {moment(summary.ruined_on)}."
    if summary.unpriced_end:
        return stale(summary) or ""
    count = int((orders.table["order"] != 0).sum())
    when = "at" if summary.fill == "close" else "for the open after"
    text = (
        f"{counted(count, 'order') if count else 'No orders'} {when} "
        f"the close of {moment(summary.end)}, for {orders.basis} of {amount(orders.equity)}"
    )
    if summary.ends_early:
        return f"{phrases.OUT_OF_DATE} {text}."
    if orders.are_indices:
        text += " and the backtest's holdings" * orders.are_simulated
        text += ". The prices are returns compounded from 100, not real ones: hold the money that each target is worth"
    elif orders.are_simulated:
        text += " and the backtest's holdings. Give yours with --holdings"
    elif "backtest" in orders.basis:
        text += ". If yours differs, give --equity, or list your cash among the holdings"
    idle = None
    if summary.choosing and (mixing := summary.allocating) and mixing.last_decision != summary.end:
        then = moment(mixing.last_decision)
        idle = f"No rebalancing is due at this close, so the targets are the weights of {then}, as they have drifted."
    return " ".join(filter(None, [phrases.old_series(summary.data), orders.reading, f"{text}.", idle]))


def next_orders(summary: AccountSummary, orders: NextOrders, most: int) -> list[Lines | Table]:
    """The largest orders come first, and then the other holdings."""
    table = orders.table[
        (orders.table["held"] != 0) | (orders.table["target"] != 0) | (orders.table["wanted_weight"].abs() >= 5e-4)
    ]
    table = table.iloc[(-(table["order"] * table["price"]).abs()).argsort(kind="stable")]

    rows = [
        [
            shorten(str(name), 30),
            note or ("buy" if order > 0 else "sell" if order < 0 else "keep"),
            _shares(held),
            _shares(target),
            "+" * (order > 0) + _shares(order),
            rate(held * price / orders.equity) if orders.equity > 0 else "",
            "" if pd.isna(wanted) else rate(wanted),
            f"{price:,.6g}",
            moment(time),
        ]
        for name, held, target, order, price, note, wanted, time, *_ in table.head(most).itertuples()
    ]
    header = ["Asset", "", "Held", "Target", "Order", "Weight now", "Model wants", "Last price", "Its date"]
    rows += [[f"and {len(table) - most:,} more", "see orders.csv", *[""] * 7]] * (len(table) > most)
    said = list(filter(None, [old_prices(summary, orders), _orders_heading(summary, orders)]))
    if not rows or summary.unpriced_end:
        return [Verdict(said)]
    gaps = (table["target"] * table["price"] - table["wanted_weight"] * orders.equity).abs()
    why = "A target differs from what the model wants where the no-trade band or the broker's terms leave a gap."
    return [Verdict(said + [why] * bool((gaps > 0.005 * orders.equity).any())), Table(rows, header, left=2, stretch=1)]


def _shares(count: float) -> str:
    return f"{count:z,.0f}" if count == round(count) else f"{count:z,.2f}" if abs(count) >= 1 else f"{count:.4g}"


def waiting_exits(table: pd.DataFrame | None, fill: str, most: int) -> list[Lines | Table]:
    """The largest first."""
    if table is None or table.empty:
        return []
    table = table.iloc[(-table["shares"].abs() * table["stop"].fillna(table["target"]).abs()).fillna(0).argsort()]
    table = table.assign(expert=told_apart(table["expert"].tolist(), 64))
    rows = [
        [
            shorten(asset, 16),
            expert,
            f"{'buy' if shares > 0 else 'sell'} {_shares(abs(shares))}",
            *("" if pd.isna(level) else f"{level:,.6g}" for level in levels),
        ]
        for asset, expert, shares, *levels in table.head(most).itertuples(index=False)
    ]
    rows += [[f"and {len(table) - most:,} more", "see exits.csv", "", "", "", ""]] * (len(table) > most)
    text = "Exits to place for the next bar. In each row, the first that is met cancels the others."
    text += " For an entry at the next open they count from the last close: move them to your fill." * (fill != "close")
    return [Verdict([text]), Table(rows, ["Asset", "Rule", "Order", "Stop", "Target", "Bars left"], left=2, stretch=1)]
