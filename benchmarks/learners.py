"""`ll.play` against the same rules as numpy loops, and its cost as steps and experts grow."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

import leaderlab as ll
from leaderlab.core.text import columns
from leaderlab.learners import LEARNERS
from timing import best_seconds

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import reference_rules


def gains(steps, experts):
    return np.random.default_rng(0).normal(size=(steps, experts))


table = gains(5000, 20)
rows = [("20 experts × 5,000 steps", "numpy loop, ms", "ll.play, ms", "Ratio")]
for name in ("poly", "adahedge", "mlpol"):
    loop = partial(getattr(reference_rules, name), table)
    np.testing.assert_allclose(ll.play(table, name).weights, loop()[0], atol=1e-8)
    slow, fast = best_seconds(loop, partial(ll.play, table, name), repeats=15)
    rows.append((name, f"{slow * 1e3:.1f}", f"{fast * 1e3:.2f}", f"{slow / fast:.0f}"))
print(columns(rows), end="\n\n")

sizes = [(10_000, 10), (10_000, 100), (10_000, 1000), (100_000, 10), (1_000_000, 10)]
tables = [gains(*size) for size in sizes]
rows = [("ns per step and expert", *(f"{steps:,} × {experts:,}" for steps, experts in sizes))]
for name in LEARNERS:
    times = best_seconds(*(partial(ll.play, table, name) for table in tables), repeats=2)
    rows.append((name, *(f"{t / table.size * 1e9:.0f}" for t, table in zip(times, tables, strict=True))))
print(columns(rows))
