"""How often the luck test alarms, and how well the Hurst estimate and its interval do, on simulated paths."""

import numpy as np
import pandas as pd

import leaderlab as ll
from leaderlab.text import columns, percent
from leaderlab.trading.luck import rerun_on_copies


def alarm_rate(hurst, paths, **terms):
    """`Backtest.luck`'s p-value, without the bootstrap tests that it also runs."""
    alarms = 0
    for path in range(paths):
        run = ll.backtest(ll.simulate(hurst, 600, 1, path=path), **terms)
        found = rerun_on_copies(run.source.values[:, 0], run.source.index, run.setup, run.played.actual, 99, path)
        alarms += found["p_value"] <= 0.05
    rate = alarms / paths
    return f"{percent(rate, 1)} ± {percent(1.96 * np.sqrt(rate * (1 - rate) / paths), 1)}"


pool = {"pool": "trend", "stake": 10_000, "fees": 0.0005}
rows = [("Luck test, 600 steps, 99 copies", "Paths", "Alarms at the 5% level")]
for hurst, paths, terms in ((0.5, 2000, {}), (0.5, 500, pool), (0.8, 1000, {})):
    experts = "trend pool with fees" if terms else "default pair"
    rows.append((f"H = {hurst}, {experts}", paths, alarm_rate(hurst, paths, **terms)))
print(columns(rows), end="\n\n", flush=True)

rows = [("Hurst estimate, 1,000 paths", "Steps", "Bias", "Standard deviation", "Interval covers H")]
for steps in (250, 2520):
    for hurst in (0.1, 0.3, 0.5, 0.7, 0.9):
        found = pd.DataFrame([ll.hurst(ll.simulate(hurst, steps, 1, path=path)) for path in range(1000)])
        covered = (found["low"] <= hurst) & (hurst <= found["high"])
        figures = f"{found['hurst'].mean() - hurst:+.4f}", f"{found['hurst'].std():.3f}", percent(covered.mean(), 1)
        rows.append((f"H = {hurst}", steps, *figures))
print(columns(rows))
