"""A whole backtest of twenty rules, against vectorbt valuing their twenty finished position columns."""

import numpy as np
import pandas as pd
import vectorbt as vbt

import leaderlab as ll
from leaderlab.core.text import columns
from leaderlab.experts import as_pool
from leaderlab.markets.bars import Bars
from timing import best_seconds

FEES = 0.0005
prices = ll.simulate(0.5, 4999, 1).set_axis(pd.bdate_range("2005-01-03", periods=5000))
pool = as_pool(pool="trend")
held = {name: expert.positions(Bars(prices.index, prices.to_numpy())) for name, expert in pool.items()}
positions = pd.DataFrame(held, index=prices.index).fillna(0.0)


def ledger(engine):
    terms = {"size_type": "targetamount", "fees": FEES, "init_cash": 1e6, "engine": engine}
    return lambda: vbt.Portfolio.from_orders(prices, positions, **terms).value()


jobs = {
    "vectorbt, Rust engine": ledger("rust"),
    "vectorbt, numba engine": ledger("numba"),
    "ll.backtest": lambda: ll.backtest(prices, pool="trend", fees=FEES),
    "ll.backtest and its summary": lambda: ll.backtest(prices, pool="trend", fees=FEES).summary(),
}
times = best_seconds(*jobs.values(), repeats=50)
rows = ((name, f"{t * 1e3:.1f}", f"{t / np.min(times[:2]):.2f}") for name, t in zip(jobs, times, strict=True))
print(columns([("20 experts × 5,000 bars", "ms", "Ratio to the faster vectorbt"), *rows]))
