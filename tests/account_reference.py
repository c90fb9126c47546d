"""The account's recipe in plain pandas and Python, and markets to try it on."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import leaderlab as ll

RULES = ["trend:lookback=5,30", "hold", "cash"]


def market(assets=3, bars=400, seed=0, freq="B", volatility=0.012):
    generator = np.random.default_rng(seed)
    moves = generator.normal(0, 0.7, (bars, assets)) + generator.normal(0, 0.7, (bars, 1))
    moves *= volatility * np.linspace(1.5, 0.7, assets)
    times = pd.date_range("2001-01-01", periods=bars, freq=freq)
    return pd.DataFrame(50 * np.exp(moves.cumsum(axis=0)), times, [f"A{i}" for i in range(assets)])


def ragged(assets=5, bars=400, seed=0):
    """Holidays everywhere, one late listing, one delisting and one long halt."""
    closes = market(assets, bars, seed)
    closes = closes.mask(np.random.default_rng(seed).random(closes.shape) < 0.04)
    closes.iloc[:70, 1] = closes.iloc[-90:, 2] = closes.iloc[200:225, 3] = np.nan
    return closes.dropna(how="all")


def with_opens(closes, seed=0):
    generator, found = np.random.default_rng(seed), {}
    for name, close in closes.items():
        close = close.dropna()
        opens = close.shift().fillna(close) * np.exp(generator.normal(0, 0.005, len(close)))
        high, low = np.maximum(opens, close) * 1.004, np.minimum(opens, close) / 1.004
        found[name] = pd.DataFrame({"open": opens, "high": high, "low": low, "close": close})
    return found


def one_asset(close, fees, risk, long_only):
    """The target and the band of `RULES`, and the learner's game."""
    signals = pd.DataFrame({"a": np.sign(close.diff(5)), "b": np.sign(close.diff(30)), "hold": 1.0, "cash": 0.0})
    squares = close.pct_change() ** 2
    sigma = 0.7 * squares.ewm(span=60).mean() ** 0.5 + 0.3 * squares.ewm(span=2520).mean() ** 0.5
    unit = risk / 252**0.5 / sigma
    held = signals.clip(lower=0 if long_only else None).mul(unit, axis=0).iloc[30:]
    close = close.iloc[30:]
    shares = held.div(close, axis=0)
    costs = fees * (shares - shares.shift(fill_value=0)).abs().mul(close, axis=0)
    gains = (shares.mul(close.diff().shift(-1), axis=0) - costs).iloc[:-1]
    game = ll.play(gains, values="gains")
    weights = np.vstack([game.weights, list(game.summary()["next_weights"].values())])
    return (held * weights).sum(axis=1), (0.5 * (fees / sigma) ** (1 / 3) * unit).iloc[30:], game.summary()


def account(closes, fees=0.0005, risk=0.1, leverage=1.0, long_only=False, band=True):
    """Equity and shares."""
    parts = {name: one_asset(close.dropna(), fees, risk, long_only) for name, close in closes.items()}
    last = closes.ffill()
    listed = closes.notna().rolling(10, min_periods=1).max() > 0
    x, b = (pd.DataFrame({name: part[i] for name, part in parts.items()}).reindex(closes.index).ffill() for i in (0, 1))
    live = listed & x.notna()
    x, b = (each.where(live, 0).div(live.sum(axis=1), axis=0)[live.any(axis=1)] for each in (x, b))
    book = (x.shift() * last.pct_change().loc[x.index]).sum(axis=1).iloc[1:]
    k = (risk / 252**0.5 / (book**2).ewm(span=250, min_periods=60).mean() ** 0.5).reindex(x.index).fillna(1.0)
    k = np.minimum(k, leverage / x.abs().sum(axis=1))
    cash, shares, rows = 100_000.0, np.zeros(closes.shape[1]), []
    for time in x.index:
        price, trades = last.loc[time].fillna(1).to_numpy(), closes.loc[time].notna().to_numpy()
        equity = cash + shares @ price
        if time != x.index[-1]:
            target, width = k[time] * x.loc[time].to_numpy(), band * k[time] * b.loc[time].to_numpy()
            low = np.maximum(target - width, 0 if long_only else -np.inf)
            after = _traded(shares * price, low, target + width, trades, listed.loc[time], equity, fees, leverage)
            cash -= (after - shares * price).sum() + fees * np.abs(after - shares * price).sum()
            shares = after / price
        rows.append([equity, *shares])
    table = pd.DataFrame(rows, x.index)
    return table[0], table.iloc[:, 1:], {name: part[2] for name, part in parts.items()}


def _traded(held, low, high, trades, listed, equity, fees, leverage):
    fixed = np.where(trades | ~listed, 0, held)

    def values(money):
        free = np.where(trades, np.clip(held, money * low, money * high), 0)
        room = max(leverage * money - np.abs(fixed).sum(), 0)
        return fixed + free * min(1, room / (np.abs(free).sum() or 1))

    return values(brentq(lambda money: equity - fees * np.abs(values(money) - held).sum() - money, 0, 2 * equity))
