"""Portfolio strategies: finished weights beside vectorbt, growth with their size, twenty functions, and false edges."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import leaderlab as ll
from invest import in_vectorbt, market
from timing import best_seconds, python_process

BARS = 5_000
FUNCTIONS = """
from functools import partial

def rotation(closes, lookback):
    return (closes.pct_change(lookback).rank(axis=1, ascending=False) <= 5) / 5

def parity(closes, lookback):
    inverse = 1 / closes.pct_change().rolling(lookback).std()
    return inverse.div(inverse.sum(axis=1), axis=0)

def timing(closes, lookback):
    return (closes > closes.rolling(lookback).mean()) / closes.shape[1]

GRID = [(rotation, range(60, 260, 25)), (parity, range(20, 140, 20)), (timing, range(50, 350, 50))]
STRATEGIES = {f"{rule.__name__} {n}": partial(rule, lookback=n) for rule, lookbacks in GRID for n in lookbacks}
"""


def monthly_rotation(closes):
    """A tenth of the assets on each month's first bar, and rows of NaN between."""
    top = closes.shape[1] // 10
    weights = (closes.pct_change(252).rank(axis=1, ascending=False) <= top) / top
    weights[np.append(False, np.diff(closes.index.month) == 0)] = np.nan
    return weights


def equity(closes, strategies):
    return ll.allocate(closes, strategies=strategies).equity


def claims_an_edge(seed, drift):
    generator = np.random.default_rng(seed)
    returns = generator.normal(np.linspace(0, drift, 6), 0.01, (2_520, 6)) + generator.normal(0, 0.005, (2_520, 1))
    strategies = [{"0": 0.6, "1": 0.4}, "inverse-vol", "timing", "rotation"]
    return ll.allocate((1 + returns).cumprod(axis=0), strategies=strategies).luck(39)["edge"]


def main():
    # First, as a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder:
        market(50, BARS).to_csv(prices := Path(folder, "prices.csv"), float_format="%.6g")
        (file := Path(folder, "twenty.py")).write_text(FUNCTIONS)
        seconds, megabytes = python_process(
            "-m", "leaderlab", "allocate", prices, "--strategy", file, "--out", Path(folder, "out")
        )
    print(f"20 functions on 50 assets, from the file to the PDF: {seconds:.0f} s, {megabytes:,.0f} MB")

    closes = market(500, BARS)
    weights = monthly_rotation(closes)
    whole, trades, theirs = best_seconds(
        partial(equity, closes, weights),
        partial(equity, closes, weights.dropna()),
        partial(in_vectorbt, closes, weights),
    )
    print(f"Monthly rotation on 500 assets × {BARS:,} bars takes vectorbt {theirs:.3f} s")
    for name, seconds in ("a row for each bar", whole), ("only the days of trades", trades):
        print(f"  from {name}: {seconds:.3f} s, {theirs / seconds:.1f} times as fast")

    def grid(count):
        return f"rotation:lookback={','.join(map(str, range(100, 100 + count)))}"

    for assets, count in (50, 10), (500, 10), (5_000, 10), (50, 100), (50, 1_000):
        [seconds] = best_seconds(partial(equity, market(assets, BARS), grid(count)), repeats=2)
        print(
            f"{assets:,} assets × {count:,} strategies: {seconds:.3f} s, {1e6 * seconds / assets / count:.0f} µs each"
        )

    for name, drift in ("no drift", 0.0), ("drifts from 0 to 0.001", 0.001):
        claims = np.mean([claims_an_edge(seed, drift) for seed in range(400)])
        print(f"An edge is claimed on {claims:.1%} of 400 markets with {name}")


if __name__ == "__main__":
    main()
