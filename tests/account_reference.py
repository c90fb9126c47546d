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


def one_asset(close, fees, risk, leverage, long_only):
    """For `RULES`: the mean signal, the unit, the band and the least order of a whole position. And the game."""
    signals = pd.DataFrame({"a": np.sign(close.diff(5)), "b": np.sign(close.diff(30)), "hold": 1.0, "cash": 0.0})
    signals = signals.clip(lower=0 if long_only else None).iloc[30:]
    squares = close.pct_change() ** 2
    sigma = (0.7 * squares.ewm(span=60).mean() ** 0.5 + 0.3 * squares.ewm(span=2520).mean() ** 0.5).iloc[30:]
    unit = np.minimum(risk / 252**0.5 / sigma, leverage) if risk else 1 + 0 * sigma
    close = close.iloc[30:]
    shares = signals.mul(unit / close, axis=0)
    costs = fees * (shares - shares.shift(fill_value=0)).abs().mul(close, axis=0)
    gains = (shares.mul(close.diff().shift(-1), axis=0) - costs).iloc[:-1]
    game = ll.play(gains, values="gains")
    weights = np.vstack([game.weights, list(game.summary()["next_weights"].values())])
    mean, square = (signals * weights).sum(axis=1), (signals**2 * weights).sum(axis=1)
    band = np.minimum(0.7 * (fees / sigma) ** (1 / 3), 0.5) * np.maximum(square - mean**2, 0) ** 0.5
    return mean, unit, band, 0.15 * square**0.5, game.summary()


def account(closes, fees=0.0005, risk=0.1, leverage=1.0, long_only=False, band=True):
    """Equity and shares."""
    parts = {name: one_asset(close.dropna(), fees, risk, leverage, long_only) for name, close in closes.items()}
    last = closes.ffill()
    listed = closes.notna().rolling(10, min_periods=1).max() > 0
    tables = [pd.DataFrame({name: part[i] for name, part in parts.items()}) for i in range(4)]
    live = listed & tables[0].reindex(closes.index).ffill().notna()
    s, u, b, m = (each.reindex(closes.index).ffill().where(live, 0)[live.any(axis=1)] for each in tables)
    u = u.div(live.sum(axis=1)[s.index], axis=0)
    book = ((s * u).shift() * last.pct_change().loc[s.index]).sum(axis=1).iloc[1:]
    spread = (book**2).ewm(span=250, min_periods=60).mean().reindex(s.index) ** 0.5
    k = np.minimum(((risk or np.nan) / 252**0.5 / spread).fillna(1.0), leverage / (s * u).abs().sum(axis=1))
    whole = u.mul(k, axis=0).clip(upper=leverage)
    x, b, m = (s * u).mul(k, axis=0), b * whole, m * whole
    cash, shares, halted, rows = 100_000.0, np.zeros(closes.shape[1]), {}, []
    for time in x.index:
        price, trades = last.loc[time].fillna(1).to_numpy(), closes.loc[time].notna().to_numpy()
        equity = cash + shares @ price
        for place in [place for place in halted if trades[place]]:  # no two halts overlap
            shares[place], sold_at, part, equity_then = halted.pop(place)
            cash -= shares[place] * sold_at + part * (equity - equity_then)
            equity = cash + shares @ price
        if time != x.index[-1]:
            sold = shares * price * ~listed.loc[time].to_numpy()
            at_work = max(np.abs(shares) @ price, min(leverage, 1) * equity)
            halted |= {i: (shares[i], price[i], abs(sold[i]) / at_work, equity) for i in np.flatnonzero(sold)}
            held, money = shares * price - sold, equity - fees * np.abs(sold).sum()
            goal = x.loc[time].to_numpy()
            if band:
                goal = _banded(held / money, goal, b.loc[time].to_numpy(), m.loc[time].to_numpy(), trades, leverage)
                trades = goal != held / money
            after = _traded(held, goal, trades, money, fees, leverage)
            cash -= (after - shares * price).sum() + fees * np.abs(after - shares * price).sum()
            shares = after / price
        rows.append([equity, *shares])
    table = pd.DataFrame(rows, x.index)
    return table[0], table.iloc[:, 1:], {name: part[4] for name, part in parts.items()}


def _banded(held, x, b, m, trades, leverage):
    """In shares of the equity."""
    for slack in (1, 1 / 2, 1 / 4, 1 / 8, 0):
        narrow = np.where(np.abs(held) > np.abs(x), slack, 1)
        edge = np.clip(held, x - narrow * b, x + narrow * b)
        goal = np.where(trades & (np.abs(edge - held) >= narrow * m), edge, held)
        kept = np.where(goal * held > 0, np.sign(held) * np.minimum(np.abs(goal), np.abs(held)), 0)
        room, added = leverage - np.abs(kept).sum(), np.abs(goal - kept)
        if added.sum() <= room + 1e-12:
            return goal
        cut = kept + (goal - kept) * max(room, 0) / (added.sum() or 1)
        if room > -1e-12 and (np.abs(goal - cut) <= 2 * m).all():
            break
    if room < -1e-12:
        return np.where(trades, kept * max(1 + room / np.abs(kept[trades]).sum(), 0), held)
    return np.where(np.abs(cut - held) < m, kept, cut)


def _traded(held, goal, trades, equity, fees, leverage):
    fixed = np.where(trades, 0, held)

    def values(money):
        free = np.where(trades, money * goal, 0)
        room = max(leverage * money - np.abs(fixed).sum(), 0)
        return fixed + free * min(1, room / (np.abs(free).sum() or 1))

    return values(brentq(lambda money: equity - fees * np.abs(values(money) - held).sum() - money, 0, 2 * equity))
