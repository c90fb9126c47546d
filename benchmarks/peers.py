"""The README's table: three jobs, from prices in memory to final equities, beside vectorbt, bt and backtesting.py.

bt and backtesting.py are no dependencies: `pip install bt backtesting` first.
"""

import warnings
from functools import partial
from itertools import product

import backtesting
import bt
import numpy as np
import pandas as pd
import vectorbt as vbt
from arch.data import sp500

import leaderlab as ll
from invest import market
from timing import best_seconds

BARS, ASSETS, FEES, CAPITAL = sp500.load().iloc[:5000, :4], market(50, 5000), 0.0005, 1e6
ONE, GRID = [(10, 50)], list(product(range(5, 55, 5), range(110, 210, 10)))


def is_above(pairs):
    """Each average is worked out once, and all rules start together."""
    means = {window: BARS["Close"].rolling(window).mean() for window in {*np.ravel(pairs)}}
    table = pd.DataFrame({f"{fast},{slow}": means[fast] > means[slow] for fast, slow in pairs})
    return table.iloc[np.max(pairs) - 1 :]


def rules_here(pairs):
    specs, terms = [f"crossover:fast={f},slow={s}" for f, s in pairs], {"fees": FEES, "capital": CAPITAL}
    if len(pairs) == 1:
        return [ll.invest(BARS, specs, risk=None, long_only=True, **terms).equity.iloc[-1]]
    return ll.sweep(BARS, specs, long_only=True, **terms).table["final_equity"]


def rules_in_vectorbt(pairs):
    above = is_above(pairs)
    return vbt.Portfolio.from_signals(
        BARS["Close"][above.index], above, ~above, fees=FEES, init_cash=CAPITAL
    ).final_value()


def in_bt(closes, *steps):
    strategy = bt.Strategy("", [*steps, bt.algos.Rebalance()])
    costs = {"commissions": lambda shares, price: abs(shares) * price * FEES, "integer_positions": False}
    test = bt.Backtest(strategy, closes, initial_capital=CAPITAL, progress_bar=False, **costs)
    test.run()
    return test.strategy.values.iloc[-1]


def rules_in_bt(pairs):
    above = is_above(pairs)
    changes = (own[own != own.shift()].astype(float).to_frame("Close") for _, own in above.items())
    return [in_bt(BARS.loc[above.index, ["Close"]], bt.algos.WeighTarget(each)) for each in changes]


class Follow(backtesting.Strategy):
    signal = None

    def init(self):
        pass

    def next(self):
        if not self.signal[len(self.data) - 1]:
            self.position.close()
        elif not self.position:
            self.buy()


def rules_in_backtesting(pairs):
    above = is_above(pairs)
    test = backtesting.Backtest(BARS.loc[above.index], Follow, cash=CAPITAL, commission=FEES, trade_on_close=True)
    return [test.run(signal=own.to_numpy())["Equity Final [$]"] for _, own in above.items()]


def monthly_here():
    return [ll.allocate(ASSETS, fees=FEES, capital=CAPITAL, strategies="equal").equity.iloc[-1]]


def monthly_in_vectorbt():
    is_first = np.append(True, np.diff(ASSETS.index.month) != 0)
    weights = np.where(is_first, 1 / ASSETS.shape[1], np.nan)[:, np.newaxis]
    shared = {"group_by": True, "cash_sharing": True, "call_seq": "auto", "init_cash": CAPITAL}
    return [vbt.Portfolio.from_orders(ASSETS, weights, size_type="targetpercent", fees=FEES, **shared).final_value()]


def monthly_in_bt():
    return [in_bt(ASSETS, bt.algos.RunMonthly(), bt.algos.SelectAll(), bt.algos.WeighEqually())]


RULES = {
    "leaderlab": rules_here,
    "vectorbt": rules_in_vectorbt,
    "bt": rules_in_bt,
    "backtesting.py": rules_in_backtesting,
}
JOBS = {
    "One crossover": {name: partial(play, ONE) for name, play in RULES.items()},
    "50 assets, rebalanced monthly": {"leaderlab": monthly_here, "vectorbt": monthly_in_vectorbt, "bt": monthly_in_bt},
    "100 crossovers": {name: partial(play, GRID) for name, play in RULES.items()},
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Some trades remain open")
    for title, jobs in JOBS.items():
        times, own = best_seconds(*jobs.values(), repeats=1 if "100" in title else 9), jobs["leaderlab"]()
        for (name, job), seconds in zip(jobs.items(), times, strict=True):
            gap = np.median(np.abs(np.asarray(job()) / np.asarray(own) - 1))
            print(f"{title}, {name}: {1e3 * seconds:,.1f} ms, {seconds / times[0]:,.1f} times ours. Gap {gap:.1g}")
