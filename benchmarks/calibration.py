"""How often the luck tests alarm, and how well the intervals and the Hurst estimate do.

An argument such as 0.1 runs that share of the paths.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from arch.data import sp500
from scipy import signal

import leaderlab as ll
from leaderlab.core.text import columns, percent
from leaderlab.stats.significance import learners_interval

SHARE = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
TESTS = {
    "p_value": "No-edge copies",
    "timing_p_value": "Timing",
    "best_beats_cash_p_value": "Beats cash",
    "best_beats_holding_p_value": "Beats holding",
}
POOL = {"pool": "trend", "stake": 10_000, "fees": 0.0005}
SP500 = sp500.load()["Adj Close"].pct_change().dropna().to_numpy()
generator = np.random.default_rng(1)


def rate(hits):
    mean = np.mean(hits)
    return f"{percent(mean, 1)} ± {100 * 1.96 * np.sqrt(mean * (1 - mean) / len(hits)):.1f}"


def compounded(returns):
    return 100 * np.cumprod(np.append(1, 1 + np.clip(returns, -0.5, 0.5)))


def garch(steps):
    returns, variance = generator.standard_t(6, steps) / 1.5**0.5, 1.0
    for step in range(steps):
        returns[step] *= variance**0.5
        variance = 0.02 + 0.1 * returns[step] ** 2 + 0.88 * variance
    return 0.01 * returns


def fbm(hurst, steps):
    return lambda path: ll.simulate(hurst, steps, 1, path=path)


def unlabelled(market):
    """As an array, so that the verdict cannot know H."""
    return lambda path: market(path).to_numpy()


def random_walk(drift, steps):
    return lambda _: compounded(generator.normal(drift, 0.01, steps))


def drifting_garch(_):
    return compounded(0.001 + garch(1500))


def shuffled_sp500(_):
    return compounded(generator.permutation(SP500))


def smoothed(_):
    return np.convolve(compounded(generator.normal(0, 0.01, 2520)), [0.5, 0.5], "valid")


def bouncing(_):
    return compounded(generator.normal(0, 0.01, 2520)) * (1 + 0.005 * generator.choice([-1, 1], 2521))


def wandering_drift(_):
    """A real edge: the drift has a spread of 0.001 a step, and forgets itself in about 100 steps."""
    drift = signal.lfilter([1], [1, -0.99], generator.normal(0, 0.001 * np.sqrt(1 - 0.99**2), 3020))[500:]
    return compounded(drift + generator.normal(0, 0.01, 2520))


NO_MEMORY, TRACKER = unlabelled(fbm(0.5, 600)), {"learner": "tracker"}
MARKETS = {
    "No drift, 2,520 steps": random_walk(0, 2520),
    "A drift of 0.0005, 2,520 steps": random_walk(0.0005, 2520),
    "GARCH with drift, 1,500 steps": drifting_garch,
    "A wandering drift, 2,520 steps": wandering_drift,
    "H = 0.6, 2,520 steps": fbm(0.6, 2520),
}
rows = [("Alarms at the 5% level, 99 copies", "Paths", "Edge claimed", *TESTS.values())]
for name, market, paths, terms in (
    ("H = 0.5, 600 steps, default pair", NO_MEMORY, 2000, {}),
    ("H = 0.5, 600 steps, default pair, tracker", NO_MEMORY, 1000, TRACKER),
    ("H = 0.5, 600 steps, trend pool", NO_MEMORY, 500, POOL),
    ("GARCH with drift, 1,500 steps, default pair", drifting_garch, 1000, {}),
    ("GARCH with drift, 1,500 steps, default pair, tracker", drifting_garch, 1000, TRACKER),
    ("GARCH with drift, 1,500 steps, trend pool", drifting_garch, 1000, POOL),
    ("GARCH with drift, 1,500 steps, hold and cash", drifting_garch, 1000, {"experts": ["hold", "cash"]}),
    ("GARCH with drift, 1,500 steps, hold", drifting_garch, 500, {"experts": "hold"}),
    ("GARCH with drift, 1,500 steps, hold with a stake", drifting_garch, 500, {"experts": "hold", "stake": 10_000}),
    ("Shuffled S&P 500, default pair", shuffled_sp500, 500, {}),
    ("Shuffled S&P 500, trend pool", shuffled_sp500, 200, POOL),
    ("Means of two closes, 2,520 steps, trend pool", smoothed, 200, POOL),
    ("A bid-ask bounce, 2,520 steps, trend pool", bouncing, 200, POOL),
    ("H = 0.3, 2,520 steps, default pair", fbm(0.3, 2520), 200, {}),
    ("H = 0.3, 2,520 steps, default pair, tracker", fbm(0.3, 2520), 200, TRACKER),
    ("H = 0.7, 2,520 steps, default pair", fbm(0.7, 2520), 200, {}),
    ("H = 0.7, 2,520 steps, default pair, tracker", fbm(0.7, 2520), 200, TRACKER),
    ("A wandering drift, 2,520 steps, trend pool", wandering_drift, 200, POOL),
):
    runs = (ll.backtest(market(path), jumps="keep", **terms) for path in range(round(SHARE * paths)))
    lucks = pd.DataFrame([run.luck(99, seed) for seed, run in enumerate(runs)])
    rows.append((name, len(lucks), rate(lucks["edge"]), *(rate(lucks[test] <= 0.05) for test in TESTS)))
print(columns(rows), end="\n\n", flush=True)

ACCOUNTS = {"Account": {}, "Account, even prior": {"prior": "even"}}
paths = round(SHARE * 400)
rows = [(f"An edge is claimed, {paths:,} paths, 39 copies", *ACCOUNTS)]
for name, market in MARKETS.items():
    markets, claims = [market(path) for path in range(paths)], []
    for terms in ACCOUNTS.values():
        accounts = (ll.invest(prices, jumps="keep", **terms) for prices in markets)
        claims.append([account.luck(39, seed)["edge"] for seed, account in enumerate(accounts)])
    rows.append((name, *map(rate, claims)))
print(columns(rows), end="\n\n", flush=True)

paths = round(SHARE * 400)
rows = [(f"The walk-forward choice, {paths:,} paths, 39 copies", "Edge claimed", *list(TESTS.values())[:2])]
for kind, play in {"Run": partial(ll.backtest, **POOL), "Account": ll.invest}.items():
    for drift in (0, 0.0005):
        results = (play(compounded(np.random.default_rng(path).normal(drift, 0.01, 1500))) for path in range(paths))
        compared = (ll.compare(each, "ftl", "adahedge", luck=True, trials=39) for each in results)
        lucks = pd.DataFrame(
            [replace(each, _seed=i).summary()["walk_forward"]["luck"] for i, each in enumerate(compared)]
        )
        alarms = (rate(lucks[test] <= 0.05) for test in list(TESTS)[:2])
        rows.append((f"{kind}, a drift of {drift}", rate(lucks["edge"]), *alarms))
print(columns(rows), end="\n\n", flush=True)


def step_gains(returns, **terms):
    return ll.backtest(compounded(returns), jumps="keep", **terms)._run.step_gains


# Each has an expected gain of zero.
GAINS = {
    "Default pair, normal returns": lambda steps: step_gains(generator.normal(0, 0.01, steps)),
    "Default pair, GARCH": lambda steps: step_gains(garch(steps)),
    "Default pair, Student's t with 3 degrees": lambda steps: step_gains(0.006 * generator.standard_t(3, steps)),
    "Trend pool without fees, GARCH": lambda steps: step_gains(garch(steps + 250), pool="trend", stake=10_000),
    "Gains with an autocorrelation of 0.3": lambda steps: signal.lfilter([1], [1, -0.3], generator.normal(size=steps)),
}
LENGTHS, paths = (60, 250, 1000), round(SHARE * 10_000)
rows = [(f"The 95% interval covers the expected gain, {paths:,} paths", *(f"{steps:,} steps" for steps in LENGTHS))]
for name, gains in GAINS.items():
    intervals = np.array([[learners_interval(gains(steps)) for _ in range(paths)] for steps in LENGTHS])
    rows.append((name, *map(rate, (intervals[..., 0] <= 0) & (intervals[..., 1] >= 0))))
print(columns(rows), end="\n\n", flush=True)


def accounts_interval(prices, **terms):
    account = ll.invest(prices, jumps="keep", **terms)
    return account._history.sharpe, *account.luck(1)["sharpe_interval"]


def runs_interval(prices, **terms):
    gains = ll.backtest(prices, jumps="keep", **terms)._run.step_gains
    return gains.sum(), *learners_interval(gains)


INTERVALS = {
    **{name: partial(accounts_interval, **terms) for name, terms in ACCOUNTS.items()},
    "Run, trend pool": partial(runs_interval, **POOL),
    "Run, default pair": runs_interval,
}
paths = round(SHARE * 2000)
rows = [(f"The 95% interval covers the mean over {paths:,} paths", *INTERVALS)]
for name, market in MARKETS.items():
    markets, covered = [market(path) for path in range(paths)], []
    for interval in INTERVALS.values():
        figure, low, high = np.transpose([interval(prices) for prices in markets])
        covered.append((low <= figure.mean()) & (figure.mean() <= high))
    rows.append((name, *map(rate, covered)))
print(columns(rows), end="\n\n", flush=True)

count = round(SHARE * 2000)
rows = [(f"A study's 95% interval covers the mean gain, {count:,} studies of 1,000 paths", "In shares", "With a stake")]
for volatility in (0.3, 0.85, 1.874):
    settings = {"hurst": 0.5, "steps": 250, "market": "driftless", "volatility": volatility}
    found = (
        pd.concat([ll.study(**settings, stake=stake, seed=seed).cells for seed in range(count)])
        for stake in (None, 1000)
    )
    rows.append((f"σ = {volatility}", *(rate((each["gain_low"] <= 0) & (each["gain_high"] >= 0)) for each in found)))
print(columns(rows), end="\n\n", flush=True)

paths = round(SHARE * 1000)
rows = [(f"Hurst estimate, {paths:,} paths", "Steps", "Bias", "Standard deviation", "Interval covers H")]
for steps in (250, 2520):
    for hurst in (0.1, 0.3, 0.5, 0.7, 0.9):
        found = pd.DataFrame([ll.hurst(ll.simulate(hurst, steps, 1, path=path)) for path in range(paths)])
        covered = (found["low"] <= hurst) & (hurst <= found["high"])
        figures = f"{found['hurst'].mean() - hurst:+.4f}", f"{found['hurst'].std():.3f}", percent(covered.mean(), 1)
        rows.append((f"H = {hurst}", steps, *figures))
print(columns(rows), end="\n\n", flush=True)

generator = np.random.default_rng(1)
GRID, paths = "crossover:fast=2..40:2,slow=50..240:10", round(SHARE * 400)
rows = [
    (f"The best of 400 settings, {paths:,} paths, 39 copies", "Edge claimed", "Tested alone", "Deflated", "Overfit")
]
for name, market, terms in (
    *((name, market, {}) for name, market in MARKETS.items()),
    ("A drift of 0.0005, long only", random_walk(0.0005, 2520), {"long_only": True}),
    ("A drift of 0.0005, with exits", random_walk(0.0005, 2520), {"experts": f"{GRID} with stop=3%,target=10%"}),
    ("Shuffled S&P 500", shuffled_sp500, {}),
    ("H = 0.55, 2,520 steps", fbm(0.55, 2520), {}),
    ("H = 0.7, 2,520 steps", fbm(0.7, 2520), {}),
):
    found = []
    for path in range(paths):
        swept = ll.sweep(market(path), jumps="keep", **{"experts": GRID} | terms)
        edges, summary = (each.luck(39, path)["edge"] for each in (swept, swept.account())), swept.summary()
        found.append((*edges, summary["deflated_sharpe"] >= 0.95, summary["overfit_probability"]))
    *claims, overfit = np.transpose(found)
    rows.append((name, *map(rate, claims), percent(overfit.mean(), 0)))
print(columns(rows))
