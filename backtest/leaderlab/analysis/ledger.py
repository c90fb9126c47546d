"""vectorbt keeps a second set of books, from the fills alone. They must agree with ours.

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

from leaderlab.analysis.blotter import Blotter
from leaderlab.analysis.performance import History
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError, LedgerError
from leaderlab.core.text import amount
from leaderlab.engine.books import AT_CLOSE, DELISTED, IN_BAR, Books, holdings_after
from leaderlab.engine.broker import Broker
from leaderlab.engine.terms import Terms
from leaderlab.engine.trades import Trades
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
    """What vectorbt is told. It takes one order an asset in a row, so a bar with more has several rows."""

    blotter: Blotter
    bar_closes: Floats
    """Bars × assets."""
    broker: Broker
    bars_a_year: float
    shares_cash: bool
    riders: dict[tuple[int, int], _Rider] = field(default_factory=dict)

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        """Each fill's row, and each row's bar. A close's fills come last in it."""
        fills, depths = self.blotter.fills, np.ones(len(self.bar_closes), np.int64)
        bars = fills["bar"].astype(np.int64)
        if not (fills["when"] == IN_BAR).any():
            return bars, np.arange(len(depths))
        turns = pd.Series(bars).groupby(bars * len(self.blotter.names) + fills["asset"]).cumcount().to_numpy()
        np.maximum.at(depths, bars, turns + 1)
        rows = np.cumsum(depths)[bars] - np.where(fills["when"] == AT_CLOSE, 1, depths[bars] - turns)
        return rows, np.repeat(np.arange(len(depths)), depths)

    @property
    def bars(self) -> Ints:
        return self._layout[1]

    @property
    def last_rows(self) -> Any:
        return slice(None) if len(self.bars) == len(self.bar_closes) else np.flatnonzero(np.diff(self.bars, append=-1))

    @cached_property
    def holdings(self) -> Floats:
        """The shares that a part carries in, and then those after each row's orders."""
        fills, rows = self.blotter.fills, self._layout[0]
        order = slice(None) if len(self.bars) == len(self.bar_closes) else np.argsort(rows, kind="stable")
        return holdings_after(self.blotter.opening, fills[order], rows[order], len(self.bars))

    @cached_property
    def changes(self) -> Floats:
        return np.diff(self.holdings, axis=0)

    @cached_property
    def prices(self) -> Floats:
        prices, fills = self.bar_closes[self.bars], self.blotter.fills
        prices[self._layout[0], fills["asset"]] = fills["price"]
        return prices

    @property
    def most_spent(self) -> float:
        """After any row's orders, on them and on all before."""
        fills = self.blotter.fills
        spent = np.bincount(self._layout[0], fills["shares"] * fills["price"] + fills["cost"], len(self.bars))
        for (row, _), rider in self.riders.items():
            spent[row] += sum(rider)
        return float(self.blotter.opening @ self.bar_closes[0] + max(spent.cumsum().max(), 0.0))

    def charges(self, changes: Any, prices: Any, asset: Any) -> tuple[Any, Any]:
        """For such orders: the fees and slippage that vectorbt works out itself, and the rest of the commission."""
        costs, size = self.broker.costs(self.blotter.names), np.abs(changes)
        fees = costs.fees[asset] * size * prices * (1 + np.sign(changes) * costs.slippage[asset])
        commission = np.maximum(fees + self.broker.fee_per_share * size, self.broker.min_fee)
        return fees + costs.slippage[asset] * size * prices, commission - fees

    @cached_property
    def _commissions(self) -> tuple[Floats, Floats]:
        """By fill, the rest of the commission: what vectorbt is told, and what it is not.

        It turns down a sale that brings in less than its fees, as closing a tiny position may.
        """
        fills = self.blotter.fills
        own, rest = self.charges(fills["shares"], fills["price"], fills["asset"])
        told = np.where(fills["shares"] < 0, np.minimum(rest, 0.999 * (-fills["shares"] * fills["price"] - own)), rest)
        return told, rest - told

    def portfolio(self, cash: float) -> Any:
        """vectorbt starts flat, so shares that are carried in are bought at no cost, on an opening row."""
        first, names, broker = 0 if self.holdings[0].any() else 1, self.blotter.names, self.broker
        bars, prices = np.append(0, self.bars), np.vstack([self.bar_closes[:1], self.prices])
        is_charged = np.ones(prices.shape if self.riders or not broker.is_proportional else (len(prices), 1))
        is_charged[0], fixed_fees = 0.0, np.zeros(is_charged.shape)
        if not broker.is_proportional:
            fixed_fees[self._layout[0] + 1, self.blotter.fills["asset"]] = self._commissions[0]
        for (row, asset), rider in self.riders.items():
            order, change = (row + 1, asset), self.changes[row, asset]
            is_charged[order], fixed_fees[order] = 0.0, rider.fee + sum(self.charges(change, prices[order], asset))
            prices[order] += rider.in_price / change
        is_order = np.vstack([self.holdings[:1], self.changes]) != 0
        tables = {"size": np.where(is_order, self.holdings, np.nan), "price": prices, "fixed_fees": fixed_fees}
        rates = vars(broker.costs(names)).items()
        tables |= {key: (rate if np.ptp(rate) else rate[0]) * is_charged for key, rate in rates}
        frame = pd.DataFrame(self.bar_closes[bars[first:]], bars[first:], names)
        terms = _TERMS | {key: table[first:] if self.shares_cash else table[first:, 0] for key, table in tables.items()}
        return import_cached("vectorbt").Portfolio.from_orders(
            frame if self.shares_cash else frame.iloc[:, 0].rename(None),
            init_cash=cash,
            freq=pd.Timedelta(days=365) / max(self.bars_a_year, 0.01),  # vectorbt's year
            max_orders=max(1, np.count_nonzero(is_order)),
            group_by=self.shares_cash or None,
            cash_sharing=self.shares_cash,
            **terms,
        )

    def checked(self, cash: float, gain: Floats, tolerance: Any, on_holdings: Any) -> tuple[Any, Floats, Floats]:
        """The portfolio, its holdings and its gain at each bar. Ours is the `gain` before the close's orders."""
        portfolio, rows, last, fills = self.portfolio(cash), len(self.bars), self.last_rows, self.blotter.fills
        held = portfolio.assets().to_numpy()[-rows:].reshape(rows, -1)[last]
        theirs = portfolio.value().to_numpy()[-rows:][last] - cash
        if not self.broker.is_proportional:
            theirs = theirs - np.bincount(fills["bar"], self._commissions[1], len(gain)).cumsum()
        at_close = np.bincount(fills["bar"], fills["cost"] * (fills["when"] == AT_CLOSE), len(gain))
        gap = (np.abs(held - self.holdings[1:][last]) * self.bar_closes).sum(axis=1)
        self.require_near("holdings", gap, on_holdings)
        self.require_near("gain", np.abs(theirs - gain + at_close), tolerance)
        return portfolio, held, theirs

    def require_near(self, what: str, gap: Floats, allowed: Any) -> None:
        if (wrong := np.flatnonzero(~(gap <= allowed))).size:
            raise LedgerError(
                f"vectorbt's books differ from ours in the {what}, by {gap[wrong[0]]:.6g} at "
                f"{time_text(self.blotter.times[wrong[0]])}. Do not trust this run, and please report it."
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
    before = np.append(trades.carried, trades.left[:-1])
    at_fill = np.append(0.0, gain[:-1]) + before * (trades.fills - trades.prices[:-1])
    needed = (np.abs(held * trades.fills) + trades.run.step_costs - at_fill).max()
    fills = trades.journal if len(trades.exits) else trades.journal[:0]
    spent = trades.carried * trades.prices[0] + np.cumsum(fills["shares"] * fills["price"] + fills["cost"])
    at_exits = (spent - 2 * np.minimum(fills["held"], 0) * fills["price"]).max(initial=0.0)
    return float(max(needed, at_exits, -gain.min(), abs(trades.carried) * trades.prices[0]))


def book(trades: Trades, times: pd.Index, bars_a_year: float, capital: float | None, earned: float = 0.0) -> Any:
    """The `vectorbt.Portfolio` of a run, checked bar by bar. With no capital, it gets twice what it needs.

    A part starts with the capital and what was `earned` before it.
    """
    if reason := obstacle(trades, times):
        raise InputError(f"There is no ledger: {reason}. The backtest's own figures stand.")
    run, closes, broker = trades.run, trades.prices, Broker(**vars(trades.strategy.costs))
    statement = _Statement(Blotter.of_run(trades, times), closes[:, np.newaxis], broker, bars_a_year, False)
    gain, held = np.append(0.0, np.cumsum(run.step_gains)), statement.holdings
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
class Booked:
    """From vectorbt's records."""

    profit: float
    orders: int
    value_traded: float
    fees_paid: float


def booked(portfolio: Any, carries_in: bool) -> Booked:
    orders = portfolio.orders.values[carries_in:]
    return Booked(
        profit=float(portfolio.value().iloc[-1] - portfolio.init_cash),
        orders=len(orders),
        value_traded=float((orders["size"] * orders["price"]).sum()),
        fees_paid=float(orders["fees"].sum()),
    )


def book_account(universe: Universe, history: History, terms: Terms) -> Any:
    """The account's fills as one `vectorbt.Portfolio` with shared cash, checked bar by bar until any ruin.

    vectorbt neither lends, pays interest nor takes deposits. It starts with the capital or the most that the account
    ever spent, and the check works out the interest from its books.
    """
    books, bars = history.books, history.books.booked
    equity, first = books.equity[:bars], len(universe.times) - len(history.times)
    closes = universe.last_closes[first : first + bars]
    blotter = Blotter.of_account(universe, history.times, books)
    statement = _Statement(
        blotter, closes := np.where(closes > 0, closes, 1.0), terms.broker, history.bars_a_year, True
    )
    of_halts, undone_fees = _carry_halts(statement, books)
    unbooked = np.cumsum(books.financing + of_halts + np.append(0.0, books.flows[1:]))[:bars]
    gain = equity - undone_fees - unbooked - equity[0]
    size = np.maximum.accumulate(equity * np.maximum(books.long + books.short, 1)[:bars])
    borrowed = statement.most_spent - equity[0]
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
    unbooked, fees = np.zeros(len(books.equity)), np.zeros(len(statement.bar_closes))
    sales = books.fills[books.fills["reason"] == DELISTED] if books.halts else books.fills
    for halt in books.halts:
        fee = 0.0
        if halt.closed >= 0:
            # Where halts overlap, a part of the sale may stand. That fill has the cost of all of it.
            stands = sales["shares"][(sales["bar"] == halt.closed) & (sales["asset"] == halt.asset)].sum()
            whole, of_rest = (
                sum(statement.charges(sold, statement.bar_closes[halt.closed, halt.asset], halt.asset)) * (sold != 0)
                for sold in (stands - halt.shares, stands)
            )
            unbooked[halt.closed] -= (fee := float(whole - of_rest))
            fees[halt.closed] += fee * (stands == 0)
        unbooked[halt.reopened] -= halt.earned
        first_row = int(np.searchsorted(statement.bars, halt.reopened))
        if order := _order_to_carry(statement, first_row, rider := _Rider(fee, halt.earned)):
            statement.riders[order] = rider
            unbooked[statement.bars[order[0]]] += fee + halt.earned
    return unbooked, fees


def _order_to_carry(statement: _Statement, first_row: int, rider: _Rider) -> tuple[int, int] | None:
    """The row and the asset of the next order whose price it raises, or else of the last."""
    for row in chain(range(first_row, len(statement.bars)), reversed(range(first_row))):
        values = statement.changes[row] * statement.prices[row]
        held = np.abs(statement.holdings[row + 1]) * statement.prices[row]
        is_large = np.abs(values) > np.maximum(2 * (rider.fee + 2 * statement.broker.min_fee), 100 * _RELATIVE * held)
        suitable = np.flatnonzero((values * rider.in_price >= 0) & is_large)
        if free := [asset for asset in suitable.tolist() if (row, asset) not in statement.riders]:
            return row, max(free, key=lambda asset: abs(values[asset]))
    return None
