"""Accounts with all of the broker's terms, deposits, a benchmark and exits, beside the same accounts with none."""

from functools import partial

import numpy as np
import pandas as pd
import vectorbt as vbt

import leaderlab as ll
from invest import market
from timing import best_seconds

TERMS = {"fees": {"*": 0.0005, "A0": 0.0001}, "fee_per_share": 0.005, "min_fee": 1, "lot": 1, "min_order": 100}
TERMS |= {"deposit": 1_000, "benchmark": "A0", "capital": 1e7}
EXITS = "trend with stop=2atr,target=10%,trail=8%,max_bars=100"


def with_range(close):
    generator = np.random.default_rng(0)
    opens = close.shift().fillna(close) * np.exp(generator.normal(0, 0.003, len(close)))
    up, down = np.exp(np.abs(generator.normal(0, 0.004, (2, len(close)))))
    high, low = np.maximum(opens, close) * up, np.minimum(opens, close) / down
    return pd.DataFrame({"open": opens, "high": high, "low": low, "close": close})


def beside_plain(assets, bars):
    closes = market(assets, bars)
    whole = {name: with_range(close) for name, close in closes.items()}
    monthly = partial(ll.allocate, closes, strategies=["equal", "inverse-vol"], every="month")
    pairs = {
        "invest, the broker": (partial(ll.invest, whole), partial(ll.invest, whole, **TERMS)),
        "invest, with exits too": (partial(ll.invest, whole), partial(ll.invest, whole, pool=EXITS, **TERMS)),
        "allocate, every bar": (partial(ll.allocate, closes), partial(ll.allocate, closes, **TERMS)),
        "allocate, monthly": (monthly, partial(monthly, **TERMS)),
    }
    for name, jobs in pairs.items():
        plain, full = best_seconds(*jobs, repeats=3)
        summaries = best_seconds(*(lambda job=job: job().summary() for job in jobs), repeats=2)
        print(
            f"{assets} × {bars:,} {name}: {1e3 * full:.1f} ms, {1e9 * full / assets / bars:.0f} ns a price, "
            f"{full / plain:.2f} times the plain one; with summary() {summaries[1] / summaries[0]:.2f}"
        )


def beside_vectorbt(bars):
    prices = with_range(market(1, bars)["A0"])
    gap = prices["close"].rolling(10).mean() - prices["close"].rolling(20).mean()
    signals = (gap > 0) & (gap.shift() <= 0), (gap < 0) & (gap.shift() >= 0)
    stops = {"entries": signals[0], "exits": signals[1], "sl_stop": 0.05, "tp_stop": 0.1, "fees": 0.001}
    ours, theirs = best_seconds(
        lambda: ll.invest(prices, ll.with_exits(signals, 0.05, 0.1), fees=0.001, risk=None).trades(),
        lambda: vbt.Portfolio.from_signals(**prices, **stops).trades.records_readable,
    )
    print(f"A stop, a target and the trades on {bars:,} bars: {1e3 * ours:.1f} ms, {ours / theirs:.2f} of vectorbt's")


def main():
    for size in ((2, 1_000), (20, 5_000), (200, 5_000), (20, 50_000)):
        beside_plain(*size)
    for bars in (5_000, 50_000):
        beside_vectorbt(bars)


if __name__ == "__main__":
    main()
