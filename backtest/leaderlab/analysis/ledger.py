"""vectorbt keeps a second set of books, from the positions alone. They must agree with ours.

Its rows carry the bars' numbers until `with_times`: for every result that it hands out, vectorbt would turn each
time that has a time zone into a Python object.
"""

from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.analysis.performance import History
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError, LedgerError
from leaderlab.core.text import amount
from leaderlab.engine.books import Books
from leaderlab.engine.terms import Terms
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
    "min_size": 0.0,
    "max_size": np.inf,
    "size_granularity": np.nan,
    "reject_prob": 0.0,
    "lock_cash": False,
    "allow_partial": True,
    "raise_reject": False,
    "log": False,
    "call_seq": "auto",
    "ffill_val_price": True,
    "update_value": False,
    "fillna_close": True,
}


class _Rider(NamedTuple):
    """What a halt cost beside its move. vectorbt moves cash only with an order, so one carries this too."""

    fee: float
    in_price: float


@dataclass(frozen=True)
class _Statement:
    """What vectorbt is told. The tables are bars × assets."""

    times: pd.Index
    names: list[str] | None
    """None for a run's one asset."""
    closes: Floats
    holdings: Floats
    """The shares that a part carries in, and then those after each bar's orders."""
    prices: Floats
    """At which those orders filled."""
    costs: Costs
    bars_a_year: float
    riders: dict[tuple[int, int], _Rider] = field(default_factory=dict)

    @cached_property
    def changes(self) -> Floats:
        return np.diff(self.holdings, axis=0)

    def portfolio(self, cash: float) -> Any:
        """vectorbt starts flat, so shares that are carried in are bought at no cost, on an opening row."""
        first = 0 if self.holdings[0].any() else 1
        closes, prices = (np.vstack([self.closes[:1], table]) for table in (self.closes, self.prices))
        is_charged = np.ones(closes.shape if self.riders else (len(closes), 1))
        is_charged[0], fixed_fees = 0.0, np.zeros(is_charged.shape)
        for (bar, asset), rider in self.riders.items():
            order, change = (bar + 1, asset), self.changes[bar, asset]
            is_charged[order], fixed_fees[order] = 0.0, rider.fee + self.costs.of_trades(prices[order], change)
            prices[order] += rider.in_price / change
        is_order = np.vstack([self.holdings[:1], self.changes]) != 0
        tables = {"size": np.where(is_order, self.holdings, np.nan), "price": prices, "fixed_fees": fixed_fees}
        tables |= {key: rate * is_charged for key, rate in vars(self.costs).items()}
        frame = pd.DataFrame(closes[first:], np.arange(first - 1, len(self.closes)).clip(0), self.names)
        return import_cached(
            "vectorbt"
        ).Portfolio.from_orders(
            frame if self.names else frame[0].rename(None),
            init_cash=cash,
            freq=pd.Timedelta(days=365) / max(self.bars_a_year, 0.01),  # vectorbt's year
            max_orders=max(1, np.count_nonzero(is_order)),
            group_by=bool(self.names) or None,
            cash_sharing=bool(self.names),
            **_TERMS | {key: table[first:] if self.names else table[first:, 0] for key, table in tables.items()},
        )

    def checked(self, cash: float, gain: Floats, tolerance: Any, on_holdings: Any) -> tuple[Any, Floats, Floats]:
        """The portfolio, its holdings and its gain. `gain` is ours after each bar's orders. Gaps are in money."""
        portfolio, bars = self.portfolio(cash), len(self.closes)
        held = portfolio.assets().to_numpy()[-bars:].reshape(bars, -1)
        theirs = portfolio.value().to_numpy()[-bars:] - cash
        self.require_near("holdings", (np.abs(held - self.holdings[1:]) * self.closes).sum(axis=1), on_holdings)
        self.require_near("gain", np.abs(theirs - gain), tolerance)
        return portfolio, held, theirs

    def require_near(self, what: str, gap: Floats, allowed: Any) -> None:
        if (wrong := np.flatnonzero(~(gap <= allowed))).size:
            raise LedgerError(
                f"vectorbt's books differ from ours in the {what}, by {gap[wrong[0]]:.6g} at "
                f"{time_text(self.times[wrong[0]])}. Do not trust this run, and please report it."
            )


def with_times(portfolio: Any, times: pd.Index) -> Any:
    rows = portfolio.wrapper.index
    index = times[: len(rows)] if rows.is_unique else times.take(rows)  # a slice keeps the frequency
    return portfolio.replace(wrapper=portfolio.wrapper.replace(index=index), close=portfolio.close.set_axis(index))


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


def book(trades: Trades, times: pd.Index, bars_a_year: float, capital: float | None, earned: float = 0.0) -> Any:
    """The `vectorbt.Portfolio` of a run, checked bar by bar. With no capital, it gets twice what it needs.

    A part starts with the capital and what was `earned` before it.
    """
    if reason := obstacle(trades, times):
        raise InputError(f"There is no ledger: {reason}. The backtest's own figures stand.")
    run, closes, at_open = trades.run, trades.prices, trades.strategy.at_open
    # A step's trade falls in the bar that it starts from or, at the next open, in the one that it ends with.
    by_bar = (1, 0) if at_open else (0, 1)
    held = np.pad(np.append(trades.carried, trades.position[: len(trades.fills)]), by_bar, "edge")
    prices = np.pad(trades.fills, by_bar, "edge")
    tables = closes[:, np.newaxis], held[:, np.newaxis], prices[:, np.newaxis]
    statement = _Statement(times, None, *tables, trades.strategy.costs, bars_a_year)
    gain = np.append(0.0, np.cumsum(run.step_gains)) - np.append(run.step_costs, 0.0) * (not at_open)
    # The check has its own cash: enough for every order to fill, and not so much that it drowns the gain.
    cash = 2 * (needed := capital_needed(trades)) or 1.0
    moved = np.abs(np.diff(closes)).sum() + len(closes)
    tolerance = 2 * (_RELATIVE * (np.abs(run.step_gains).sum() + cash) + _ABSOLUTE * moved)
    portfolio, _, _ = statement.checked(
        cash, gain, tolerance, 2 * (_RELATIVE * np.abs(held).max() + _ABSOLUTE) * closes
    )
    if capital is None:
        return portfolio
    if capital + earned < needed * (1 - 1e-12):
        enough = Context(prec=3, rounding=ROUND_CEILING).create_decimal(repr(needed - earned))
        raise InputError(
            f"A capital of {amount(capital)} cannot fund these orders without borrowing. Give a capital of "
            f"{amount(float(enough))} or more, or make the positions smaller with a stake."
        )
    return statement.portfolio(capital + earned)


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
    """The account's fills as one `vectorbt.Portfolio` with shared cash, checked bar by bar until any ruin.

    vectorbt neither lends nor pays interest. It starts with the capital and the most that the account ever borrowed,
    and the check works out the interest from its books.
    """
    books, fills = history.books, history.books.fills
    equity = books.equity[: books.ruin]
    bars, first = len(equity), len(universe.times) - len(history.times)
    closes = universe.last_closes[first : first + bars]
    prices = (closes := np.where(closes > 0, closes, 1.0)).copy()
    prices[fills["bar"], fills["asset"]] = fills["price"]
    held = books.holdings(with_halted=True)[: bars + 1]
    statement = _Statement(history.times, universe.names, closes, held, prices, terms.costs, history.bars_a_year)
    of_halts, undone_fees = _carry_halts(statement, books)
    # The equity is taken before a close's trades, and after those of the open.
    at_close = terms.costs.of_trades(fills["price"], fills["shares"]) * ~fills["at_open"]
    unbooked = np.cumsum(books.financing + of_halts)[:bars]
    gain = equity - np.bincount(fills["bar"], at_close, bars) - undone_fees - unbooked - equity[0]
    borrowed = max(((held[1:] * closes).sum(axis=1) - gain).max(), held[0] @ closes[0]) - equity[0]
    size = np.maximum.accumulate(equity * np.maximum(books.long + books.short, 1)[:bars])
    cash = equity[0] + (borrowed if borrowed > 1e-12 * size[-1] else 0.0)
    # vectorbt drops an order within a part in 1e9 of the holding or 1e-12 shares, and the gap earns on.
    tolerance = 100 * (_RELATIVE * size + _ABSOLUTE * np.maximum.accumulate(closes.sum(axis=1)))
    portfolio, holdings, their_gain = statement.checked(cash, gain, tolerance, tolerance)

    values = holdings * universe.listed[first : first + bars] * closes  # a halted asset counts as sold
    spare = equity[0] + their_gain + unbooked - values.sum(axis=1)
    rates, fees = history.carry.interest[: bars - 1], terms.borrow * history.carry.years[: bars - 1]
    interest = np.append(0.0, spare[:-1] * rates + np.minimum(values[:-1], 0).sum(axis=1) * fees)
    gap = np.abs(interest - books.financing[:bars])
    statement.require_near("interest", gap, tolerance * np.append(0.0, np.abs(rates) + fees))
    return portfolio


def _carry_halts(statement: _Statement, books: Books) -> tuple[Floats, Floats]:
    """vectorbt never sells a halted asset, so give it riders. By bar: the money not yet booked, and the sales' fees."""
    unbooked, fees = np.zeros(len(books.equity)), np.zeros(len(statement.closes))
    for halt in books.halts:
        fee = 0.0
        if halt.closed >= 0:
            fee = float(statement.costs.of_trades(statement.closes[halt.closed, halt.asset], np.asarray(-halt.shares)))
            unbooked[halt.closed] -= fee
            fees[halt.closed] += fee
        unbooked[halt.reopened] -= halt.earned
        if order := _order_to_carry(statement, halt.reopened, rider := _Rider(fee, halt.earned)):
            statement.riders[order] = rider
            unbooked[order[0]] += fee + halt.earned
    return unbooked, fees


def _order_to_carry(statement: _Statement, first_bar: int, rider: _Rider) -> tuple[int, int] | None:
    """The bar and the asset of the next order whose price it raises, or else of the last."""
    bars = len(statement.closes)
    for bar in chain(range(first_bar, bars), reversed(range(min(first_bar, bars)))):
        values = statement.changes[bar] * statement.prices[bar]
        held = np.abs(statement.holdings[bar + 1]) * statement.prices[bar]
        is_large = np.abs(values) > np.maximum(2 * rider.fee, 100 * _RELATIVE * held)
        suitable = np.flatnonzero((values * rider.in_price >= 0) & is_large)
        if free := [asset for asset in suitable.tolist() if (bar, asset) not in statement.riders]:
            return bar, max(free, key=lambda asset: abs(values[asset]))
    return None
