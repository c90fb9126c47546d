"""Fills, and the trades that they make up. A trade runs from flat to flat, or to a change of side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats
from leaderlab.engine.books import REASONS, STILL_OPEN, Books
from leaderlab.engine.trades import Trades
from leaderlab.kernels import inlined
from leaderlab.kernels.compiled import kernel
from leaderlab.markets.universe import Universe

_TRADE = np.dtype(
    [(name, "i4") for name in ("asset", "side", "entry", "exit", "reason")]
    + [(name, "f8") for name in ("entry_price", "exit_price", "gain")]
)


@dataclass(frozen=True)
class TradeFigures:
    """Of the trades that are closed, in money and after their costs."""

    count: int
    win_rate: float | None
    profit_factor: float | None
    mean_gain: float | None
    mean_win: float | None
    mean_loss: float | None
    best: float | None
    worst: float | None
    mean_bars: float | None
    reasons: dict[str, int]
    open_count: int
    open_gain: float


@dataclass(frozen=True)
class Blotter:
    times: pd.Index
    names: list[str]
    fills: Any
    opening: Floats
    """The shares that a later part carries in. Their trades count from its first close."""
    first_closes: Floats
    last_closes: Floats
    last_bar: int

    @classmethod
    def of_account(cls, universe: Universe, times: pd.Index, books: Books) -> Self:
        closes, last = universe.last_closes[-len(times) :], books.last_bar
        return cls(times, universe.names, books.fills, books.carried, closes[0], closes[last], last)

    @classmethod
    def of_run(cls, trades: Trades, times: pd.Index, name: str = "asset") -> Self:
        prices = trades.prices
        return cls(times, [name], trades.journal, np.array([trades.carried]), prices[:1], prices[-1:], len(prices) - 1)

    @cached_property
    def trades(self) -> Any:
        """In the order of their entries. One that is still open is valued at the last close."""
        trades = np.empty(len(self.fills) + len(self.names), _TRADE)
        closes = np.array([self.first_closes, self.last_closes])
        return trades[: _note_trades(self.opening, self.fills, closes, self.last_bar, trades)]

    def _labels(self, records: Any, **columns: Any) -> dict[str, Any]:
        names = {"asset": self.names, "reason": REASONS}
        return {key: pd.Index(words).take(records[key]) for key, words in names.items()} | columns

    def fill_table(self) -> pd.DataFrame:
        fills = self.fills
        columns = self._labels(fills, time=self.times.to_flat_index().take(fills["bar"]))
        order = "time", "asset", "shares", "price", "cost", "reason"
        return pd.DataFrame({key: columns[key] if key in columns else fills[key] for key in order})

    def trade_table(self) -> pd.DataFrame:
        trades, times = self.trades, self.times.to_flat_index()
        columns = self._labels(trades, entry_time=times.take(trades["entry"]), exit_time=times.take(trades["exit"]))
        columns["side"] = pd.Index(["short", "", "long"]).take(trades["side"] + 1)
        order = "asset", "side", "entry_time", "exit_time", "entry_price", "exit_price", "gain", "reason"
        return pd.DataFrame({key: columns[key] if key in columns else trades[key] for key in order})

    def figures(self) -> TradeFigures:
        trades = self.trades
        is_open = trades["reason"] == STILL_OPEN
        gains, bars = trades["gain"][~is_open], (trades["exit"] - trades["entry"])[~is_open]
        wins, losses = gains[gains > 0], gains[gains < 0]
        counts = np.bincount(trades["reason"], minlength=len(REASONS))[:STILL_OPEN].tolist()

        def of(figure: Any, values: Any) -> float | None:
            return float(figure(values)) if len(values) else None

        return TradeFigures(
            count=len(gains),
            win_rate=len(wins) / len(gains) if len(gains) else None,
            profit_factor=float(wins.sum() / -losses.sum()) if len(losses) else None,
            mean_gain=of(np.mean, gains),
            mean_win=of(np.mean, wins),
            mean_loss=of(np.mean, losses),
            best=of(np.max, gains),
            worst=of(np.min, gains),
            mean_bars=of(np.mean, bars),
            reasons={reason: count for reason, count in zip(REASONS, counts, strict=False) if count},
            open_count=int(is_open.sum()),
            open_gain=float(trades["gain"][is_open].sum()),
        )


@inlined
def _enter(trade: Any, asset: Any, bar: int, shares: float, price: float, cost: float) -> None:
    trade["asset"], trade["side"], trade["entry"], trade["entry_price"] = asset, np.sign(shares), bar, price
    trade["gain"] = -shares * price - cost


@inlined
def _leave(trade: Any, bar: int, shares: float, price: float, cost: float, reason: int) -> None:
    trade["exit"], trade["exit_price"], trade["reason"] = bar, price, reason
    trade["gain"] += shares * price - cost


@kernel
def _note_trades(opening: Floats, fills: Any, closes: Floats, last_bar: int, trades: Any) -> int:
    """Returns their number. A fill that changes the side shares its cost between two trades, by their shares."""
    held, latest, count = opening.copy(), np.zeros(len(opening), np.int64), 0
    for i in np.flatnonzero(held):
        _enter(trades[count], i, 0, held[i], closes[0, i], 0.0)
        latest[i], count = count, count + 1
    for fill in fills:
        i, bar, price, after = fill["asset"], fill["bar"], fill["price"], fill["held"]
        if np.sign(held[i]) == np.sign(after):
            trades[latest[i]]["gain"] -= fill["shares"] * price + fill["cost"]
        else:
            cost = fill["cost"] / (abs(held[i]) + abs(after))
            if held[i]:
                _leave(trades[latest[i]], bar, held[i], price, cost * abs(held[i]), fill["reason"])
            if after:
                _enter(trades[count], i, bar, after, price, cost * abs(after))
                latest[i], count = count, count + 1
        held[i] = after
    for i in np.flatnonzero(held):
        _leave(trades[latest[i]], last_bar, held[i], closes[1, i], 0.0, STILL_OPEN)
    return count
