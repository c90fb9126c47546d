"""vectorbt keeps a second set of books, from the positions alone. They must agree with ours.

Its rows carry the bars' numbers until `with_times`: for every result that it hands out, vectorbt would turn each
time that has a time zone into a Python object.
"""

from collections.abc import Container
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.analysis.fills import Fills
from leaderlab.analysis.performance import History
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError, LedgerError
from leaderlab.core.text import amount
from leaderlab.engine.account import Books, Terms
from leaderlab.engine.trading import Costs, Trades
from leaderlab.kernels.compiled import import_cached
from leaderlab.markets.inputs import time_text
from leaderlab.markets.universe import Universe

# vectorbt takes amounts within these of each other, as a share and outright, to be equal.
_RELATIVE, _ABSOLUTE = 1e-9, 1e-12
# Whatever is not passed, vectorbt takes from the caller's `vbt.settings`.
_TERMS = {
    "size_type": "targetamount",
    "direction": "both",
    "val_price": np.inf,
    "fixed_fees": 0.0,
    "min_size": 0.0,
    "max_size": np.inf,
    "size_granularity": np.nan,
    "reject_prob": 0.0,
    "lock_cash": False,
    "allow_partial": False,
    "raise_reject": True,
    "log": False,
    "cash_sharing": False,
    "call_seq": "default",
    "ffill_val_price": True,
    "update_value": False,
    "fillna_close": True,
}


def obstacle(trades: Trades, times: pd.Index) -> str | None:
    """Why vectorbt cannot book these trades, if it cannot."""
    if (bad := np.flatnonzero(trades.prices <= 0)).size:
        price, time = trades.prices[bad[0]], time_text(times[bad[0]])
        return f"vectorbt accepts only positive prices, and the price at {time} is {price:g}"
    held = np.abs(trades.position[: len(trades.run.step_costs)])
    if 0 < min(held.max(), (held * trades.prices[:-1]).max()) < 1e3 * _ABSOLUTE * len(held):
        return "vectorbt rounds amounts below 1e-12 to zero, and these positions are not far above that"
    return None


def capital_needed(trades: Trades) -> float:
    """The least capital whose equity pays for every fill and covers the value then held, long or short."""
    gain = np.cumsum(trades.run.step_gains)
    held = trades.position[: len(gain)]
    at_fill = np.append(0.0, gain[:-1]) + np.append(trades.carried, held[:-1]) * (trades.fills - trades.prices[:-1])
    needed = (np.abs(held * trades.fills) + trades.run.step_costs - at_fill).max()
    return float(max(needed, -gain.min(), abs(trades.carried) * trades.prices[0]))


def book(
    trades: Trades, times: pd.Index, costs: Costs, periods_per_year: float, capital: float | None, earned: float = 0.0
) -> Any:
    """The `vectorbt.Portfolio` of these trades, checked bar by bar. With no capital, it gets twice what it needs.

    A part starts with the capital and what was `earned` before it.
    """
    if reason := obstacle(trades, times):
        raise InputError(f"There is no ledger: {reason}. The backtest's own figures stand.")
    # The check has its own cash: enough for every order to fill, and not so much that it drowns the gain.
    needed = capital_needed(trades)
    portfolio = _from_orders(trades, costs, periods_per_year, 2 * needed or 1.0)
    _check(portfolio, trades, times)
    if capital is None:
        return portfolio
    if capital + earned < needed * (1 - 1e-12):
        enough = Context(prec=3, rounding=ROUND_CEILING).create_decimal(repr(needed - earned))
        raise InputError(
            f"A capital of {amount(capital)} cannot fund these orders without borrowing. Give a capital of "
            f"{amount(float(enough))} or more, or make the positions smaller with a stake."
        )
    return _from_orders(trades, costs, periods_per_year, capital + earned)


def with_times(portfolio: Any, times: pd.Index) -> Any:
    rows = portfolio.wrapper.index
    index = times[: len(rows)] if rows.is_unique else times.take(rows)  # a slice keeps the frequency
    return portfolio.replace(wrapper=portfolio.wrapper.replace(index=index), close=portfolio.close.set_axis(index))


def _row_numbers(bars: int, has_opening_row: bool) -> Ints:
    return np.arange(-has_opening_row, bars).clip(0)


def _by_bar(trades: Trades, by_step: Floats, idle: float) -> Floats:
    """A step's trade falls in the bar that it starts from or, at the next open, in the one that it ends with."""
    return np.append(idle, by_step) if trades.strategy.at_open else np.append(by_step, idle)


def _from_orders(trades: Trades, costs: Costs, periods_per_year: float, cash: float) -> Any:
    """vectorbt starts flat, so shares that a part carries in are bought at no cost, on an opening row."""
    vectorbt = import_cached("vectorbt")

    year = pd.Timedelta(days=365)  # vectorbt's year
    closes, fills = trades.prices, _by_bar(trades, trades.fills, trades.prices[-1])
    sizes = _by_bar(trades, trades.position[: len(trades.fills)], np.nan)
    if trades.carried:
        closes = np.append(closes[0], closes)
        sizes, fills = np.append(trades.carried, sizes), np.append(closes[0], fills)
    is_charged = np.arange(len(closes)) > 0 if trades.carried else 1.0
    try:
        return vectorbt.Portfolio.from_orders(
            pd.Series(closes, _row_numbers(len(trades.prices), bool(trades.carried)), copy=True),
            size=sizes,
            fees=costs.fees * is_charged,
            slippage=costs.slippage * is_charged,
            init_cash=cash,
            freq=year / max(periods_per_year, 0.01),
            **_TERMS | {"price": fills},
        )
    except vectorbt.portfolio.enums.RejectedOrderError as error:
        raise LedgerError(f"vectorbt rejected an order: {error}.") from error


def _check(portfolio: Any, trades: Trades, times: pd.Index) -> None:
    held, gain, cash = (
        trades.position[: len(trades.run.step_costs)],
        np.cumsum(trades.run.step_gains),
        portfolio.init_cash,
    )
    turnover = np.abs(np.diff(trades.prices)).sum()
    checks = {
        "position": (
            portfolio.assets().to_numpy()[-len(times) :][trades.strategy.at_open :][: len(held)],
            held,
            _RELATIVE * np.abs(held).max() + _ABSOLUTE,
        ),
        "gain": (
            portfolio.value().to_numpy()[-len(held) :]
            - cash
            + np.append(trades.run.step_costs[1:], 0.0) * (not trades.strategy.at_open),
            gain,
            _RELATIVE * (np.abs(trades.run.step_gains).sum() + cash) + _ABSOLUTE * (turnover + len(held)),
        ),
    }
    for what, (theirs, ours, tolerance) in checks.items():
        if (wrong := np.flatnonzero(~(np.abs(theirs - ours) <= 2 * tolerance))).size:
            step = wrong[0]
            raise LedgerError(
                f"vectorbt's {what} is {theirs[step]:.12g} on the step from {time_text(times[step])}, and ours "
                f"is {ours[step]:.12g}. Do not trust this run, and please report it."
            )


@dataclass(frozen=True)
class TradeStatistics:
    """From vectorbt's records. A round trip runs from opening a position to closing or reversing it."""

    profit: float
    orders: int
    value_traded: float
    fees_paid: float
    round_trips: int
    win_rate: float | None
    profit_factor: float | None
    best_trip: float | None
    worst_trip: float | None
    open_trip: float


def trade_statistics(portfolio: Any, carries_in: bool = False) -> TradeStatistics:
    trips = portfolio.positions.values
    closed = trips[trips["status"] == 1]
    wins, losses = closed["pnl"][closed["pnl"] > 0], closed["pnl"][closed["pnl"] < 0]
    orders = portfolio.orders.values[carries_in:]
    return TradeStatistics(
        profit=float(portfolio.value().iloc[-1] - portfolio.init_cash),
        orders=len(orders),
        value_traded=float((orders["size"] * orders["price"]).sum()),
        fees_paid=float(orders["fees"].sum()),
        round_trips=len(closed),
        win_rate=len(wins) / len(closed) if len(closed) else None,
        profit_factor=float(wins.sum() / -losses.sum()) if len(losses) else None,
        best_trip=float(closed["pnl"].max()) if len(closed) else None,
        worst_trip=float(closed["pnl"].min()) if len(closed) else None,
        open_trip=float(trips["pnl"][trips["status"] == 0].sum()),
    )


def book_account(universe: Universe, history: History, terms: Terms) -> Any:
    """The account's shares as one `vectorbt.Portfolio` with shared cash, checked bar by bar.

    vectorbt neither lends nor pays interest. It starts with the capital and the most that the account ever borrowed,
    and the check works out the interest from its books. An opening row buys a part's carried shares at no cost.
    """
    books, fills = history.books, Fills.of(universe, history.books, terms)
    bars, closes = len(fills.held), fills.closes
    capital, financing = books.equity[0], books.financing[:bars]
    of_halts, undone_fees, riders = _undone_sales(fills, books, terms)
    # The equity is taken before a close's trades, and after those of the open.
    late = (terms.costs.of_trades(fills.prices, fills.changes) * fills.at_close).sum(axis=1) + undone_fees
    unbooked = np.cumsum(financing + of_halts[:bars])
    gain = books.equity[:bars] - late - unbooked - capital
    borrowed = max(((fills.held * closes).sum(axis=1) - gain).max(), fills.opening @ closes[0]) - capital
    size = np.maximum.accumulate(books.equity[:bars] * np.maximum(books.long + books.short, 1)[:bars])
    cash = capital + (borrowed if borrowed > 1e-12 * size[-1] else 0.0)
    portfolio = _from_fills(fills, riders, universe.names, terms.costs, cash, history.bars_a_year)
    holdings, their_gain = portfolio.assets().to_numpy()[-bars:], portfolio.value().to_numpy()[-bars:] - cash
    # vectorbt drops an order within a part in 1e9 of the holding or 1e-12 shares, and the gap earns on.
    tolerance = 100 * (_RELATIVE * size + _ABSOLUTE * np.maximum.accumulate(closes.sum(axis=1)))

    halted = holdings * ~universe.listed[len(universe.times) - len(history.times) :][:bars]  # these count as sold
    values = (holdings - halted) * closes
    spare = capital + their_gain + unbooked - values.sum(axis=1)
    rates, fees = history.carry.interest[: bars - 1], terms.borrow * history.carry.years[: bars - 1]
    interest = np.append(0.0, spare[:-1] * rates + np.minimum(values[:-1], 0).sum(axis=1) * fees)
    gaps = {
        "holdings": ((np.abs(holdings - fills.held) * closes).sum(axis=1), tolerance),
        "equity": (np.abs(their_gain - gain), tolerance),
        "interest": (np.abs(interest - financing), tolerance * np.append(0.0, np.abs(rates) + fees)),
    }
    for what, (gap, allowed) in gaps.items():
        if (wrong := np.flatnonzero(~(gap <= allowed))).size:
            raise LedgerError(
                f"vectorbt's books differ from ours in the {what}, by {gap[wrong[0]]:.6g} at "
                f"{time_text(history.times[wrong[0]])}. Do not trust this run, and please report it."
            )
    return portfolio


class _Rider(NamedTuple):
    """What a halt cost beside its move. vectorbt moves cash only with an order, so one carries this too."""

    fee: float
    in_price: float


def _undone_sales(fills: Fills, books: Books, terms: Terms) -> tuple[Floats, Floats, dict[tuple[int, int], _Rider]]:
    """vectorbt never sells a halted asset. By bar: the money that it has not booked, and the sales' fees.

    The riders carry that money into its books.
    """
    unbooked, fees, riders = np.zeros(len(books.equity)), np.zeros(len(fills.held)), dict[tuple[int, int], _Rider]()
    for halt in books.halts:
        fee = 0.0
        if halt.closed >= 0:
            fee = float(terms.costs.of_trades(fills.closes[halt.closed, halt.asset], np.asarray(-halt.shares)))
            unbooked[halt.closed] -= fee
            fees[halt.closed] += fee
        unbooked[halt.reopened] -= halt.earned
        if order := _order_to_carry(fills, halt.reopened, rider := _Rider(fee, halt.earned), riders):
            riders[order] = rider
            unbooked[order[0]] += fee + halt.earned
    return unbooked, fees, riders


def _order_to_carry(
    fills: Fills, first_bar: int, rider: _Rider, taken: Container[tuple[int, int]]
) -> tuple[int, int] | None:
    """The bar and the asset of the next order whose price it raises, or else of the last."""
    bars = len(fills.held)
    for bar in chain(range(first_bar, bars), reversed(range(min(first_bar, bars)))):
        values = fills.changes[bar] * fills.prices[bar]
        least = np.maximum(2 * rider.fee, 100 * _RELATIVE * np.abs(fills.held[bar]) * fills.prices[bar])
        suitable = np.flatnonzero((values * rider.in_price >= 0) & (np.abs(values) > least))
        if free := [asset for asset in suitable.tolist() if (bar, asset) not in taken]:
            return bar, max(free, key=lambda asset: abs(values[asset]))
    return None


def _from_fills(
    fills: Fills, riders: dict[tuple[int, int], _Rider], names: list[str], costs: Costs, cash: float, bars_a_year: float
) -> Any:
    vectorbt = import_cached("vectorbt")

    bars, carries_in = len(fills.held), bool(fills.opening.any())
    prices, shape = fills.prices.copy(), fills.prices.shape if riders else (bars, 1)
    is_charged, fixed_fees = np.ones(shape), np.zeros(shape)
    for order, rider in riders.items():
        is_charged[order], fixed_fees[order] = 0.0, rider.fee + costs.of_trades(prices[order], fills.changes[order])
        prices[order] += rider.in_price / fills.changes[order]

    def opened_with(first: Floats | float, rest: Floats) -> Floats:
        return np.vstack([np.broadcast_to(first, rest.shape[1]), rest]) if carries_in else rest

    own = {"price": opened_with(fills.closes[0], prices), "fixed_fees": opened_with(0.0, fixed_fees)}
    own |= {key: rate * opened_with(0.0, is_charged) for key, rate in vars(costs).items()}
    shared = {"group_by": True, "cash_sharing": True, "call_seq": "auto", "allow_partial": True, "raise_reject": False}
    return vectorbt.Portfolio.from_orders(
        pd.DataFrame(opened_with(fills.closes[0], fills.closes), _row_numbers(bars, carries_in), names),
        size=opened_with(fills.opening, np.where(fills.changes != 0, fills.held, np.nan)),
        init_cash=cash,
        freq=pd.Timedelta(days=365) / max(bars_a_year, 0.01),
        max_orders=max(1, np.count_nonzero(fills.changes) + np.count_nonzero(fills.opening)),
        **_TERMS | shared | own,
    )
