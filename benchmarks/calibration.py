"""How often the luck tests alarm, and how well the Hurst estimate and its interval do, on simulated paths."""

import numpy as np
import pandas as pd

import leaderlab as ll
from leaderlab.text import columns, percent

TESTS = {"p_value": "Learner", "best_beats_cash_p_value": "Beats cash", "best_beats_holding_p_value": "Beats holding"}


def alarm_rates(hurst, paths, **terms):
    runs = (ll.backtest(ll.simulate(hurst, 600, 1, path=path), **terms) for path in range(paths))
    lucks = pd.DataFrame([run.luck(99, seed) for seed, run in enumerate(runs)])
    rates = (lucks[list(TESTS)] <= 0.05).mean()
    return [f"{percent(rate, 1)} ± {percent(1.96 * np.sqrt(rate * (1 - rate) / paths), 1)}" for rate in rates]


pool = {"pool": "trend", "stake": 10_000, "fees": 0.0005}
rows = [("Alarms at the 5% level, 600 steps, 99 copies", "Paths", *TESTS.values())]
for hurst, paths, terms in ((0.5, 2000, {}), (0.5, 500, pool), (0.8, 1000, {})):
    experts = "trend pool with fees" if terms else "default pair"
    rows.append((f"H = {hurst}, {experts}", paths, *alarm_rates(hurst, paths, **terms)))
print(columns(rows), end="\n\n", flush=True)

rows = [("Hurst estimate, 1,000 paths", "Steps", "Bias", "Standard deviation", "Interval covers H")]
for steps in (250, 2520):
    for hurst in (0.1, 0.3, 0.5, 0.7, 0.9):
        found = pd.DataFrame([ll.hurst(ll.simulate(hurst, steps, 1, path=path)) for path in range(1000)])
        covered = (found["low"] <= hurst) & (hurst <= found["high"])
        figures = f"{found['hurst'].mean() - hurst:+.4f}", f"{found['hurst'].std():.3f}", percent(covered.mean(), 1)
        rows.append((f"H = {hurst}", steps, *figures))
print(columns(rows))
