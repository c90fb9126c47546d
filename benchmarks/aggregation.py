"""`ll.combine` with gradients and `ll.allocate` against the same rules as numpy loops, and their cost as they grow."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import leaderlab as ll
from leaderlab.core.text import columns
from timing import best_seconds

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import reference_rules


def forecasts(rows, count, late=False):
    generator = np.random.default_rng(0)
    truth = generator.normal(size=rows)
    table = truth[:, None] + generator.normal(np.linspace(-1, 2, count), 1, (rows, count))
    if late:  # each joins on a row of its own
        table[np.arange(rows)[:, None] < np.arange(count) * (rows // (2 * count))] = np.nan
    return table, truth


def closes(bars, assets):
    moves = np.random.default_rng(0).normal(0, 0.01, (bars, assets))
    return pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), pd.bdate_range("1800-01-01", periods=bars))


def blend(table, truth, learner):
    return ll.combine(table, truth, learner=learner).predictions


def allocate(table):
    return ll.allocate(table, "hedge:rate=0.05", fees=0.001, capital=1).equity


def row(name, loop, ours):
    np.testing.assert_allclose(ours(), loop(), atol=1e-8)
    slow, fast = best_seconds(loop, ours, repeats=9)
    return name, f"{slow * 1e3:.1f}", f"{fast * 1e3:.2f}", f"{slow / fast:.1f}"


data, prices = forecasts(10_000, 10), closes(5000, 36)
rows = [("", "numpy loop, ms", "leaderlab, ms", "Ratio")]
for name in ("mlpol", "boa"):
    loop = partial(reference_rules.aggregate, name, *data, lambda forecast, outcome: 2 * (forecast - outcome))
    rows.append(row(f"combine, {name}, 10,000 × 10", loop, partial(blend, *data, name)))
loop = partial(reference_rules.allocate, prices.to_numpy(), 0.05, 0.001)
rows.append(row("allocate, 5,000 × 36", loop, partial(allocate, prices)))
print(columns(rows), end="\n\n")

sizes = [(5000, 30), (50_000, 30), (5000, 300)]
jobs = {
    "combine": [partial(blend, *forecasts(*size), "mlpol") for size in sizes],
    "combine, all joining late": [partial(blend, *forecasts(*size, late=True), "mlpol") for size in sizes],
    "allocate": [partial(allocate, closes(*size)) for size in sizes],
}
rows = [("ns a cell", *(f"{count:,} × {width}" for count, width in sizes))]
for name, calls in jobs.items():
    times = best_seconds(*calls, repeats=3)
    rows.append((name, *(f"{time / np.prod(size) * 1e9:.0f}" for time, size in zip(times, sizes, strict=True))))
print(columns(rows))
