"""`invest` beside vectorbt's books alone, its growth with the assets, and with `--large` 500 assets and their PDF."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import vectorbt as vbt

import leaderlab as ll
from timing import best_seconds, python_process

BARS = 8_000


def market(assets, bars=BARS, step="B"):
    generator = np.random.default_rng(0)
    moves = generator.normal(0, 0.01, (bars, assets)) + generator.normal(0, 0.005, (bars, 1))
    times = pd.date_range("1990-01-01", periods=bars, freq=step, name="date")
    return pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), times, [f"A{i}" for i in range(assets)])


def in_vectorbt(closes, weights):
    shared = {"group_by": True, "cash_sharing": True, "call_seq": "auto"}
    return vbt.Portfolio.from_orders(closes, weights, size_type="targetpercent", fees=0.0005, **shared).value()


def main():
    closes = market(20)
    weights = np.sign(closes.diff(20)).fillna(0) / 20
    ours, theirs = best_seconds(lambda: ll.invest(closes).equity, lambda: in_vectorbt(closes, weights), repeats=9)
    print(f"20 assets × {BARS:,} bars × 20 rules: {ours:.3f} s, {ours / theirs:.2f} of vectorbt's {theirs:.3f} s")
    counts = (24, 96, 384)
    times = best_seconds(*(partial(ll.invest, market(count)) for count in counts), repeats=2)
    for count, seconds in zip(counts, times, strict=True):
        print(f"{count} assets: {1e3 * seconds / count:.2f} ms each")
    if "--large" in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            market(500).to_csv(file := Path(folder, "prices.csv"), float_format="%.6g")
            seconds, megabytes = python_process("-m", "leaderlab", "invest", file, "--out", Path(folder, "out"))
        print(f"500 assets, from the file to the PDF: {seconds:.0f} s, {megabytes:,.0f} MB")


if __name__ == "__main__":
    main()
