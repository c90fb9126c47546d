"""Every public call and every command, on a small and a large input. `calls.py WORD` keeps those with that word."""

import sys
import tempfile
import time
from contextlib import chdir

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import leaderlab as ll
from timing import python_process

SIZES = {"small": (700, 4), "large": (70_000, 14)}
STRATEGIES = ["equal", "inverse-vol:lookback=45", "rotation:lookback=90,top=2"]
GRID, STOPPED = "crossover:fast=3..40,slow=50..150:10", "trend:lookback=15,45,135 with stop=3%,trail=4atr"
COMMANDS = [
    "list",
    "inspect bars.csv",
    "run bars.csv --pool trend --fees 0.0005",
    "invest bars.csv --stop 3%",
    "invest closes.csv --holdings holdings.csv --lot 1",
    "allocate closes.csv",
    "allocate closes.csv --strategy " + " --strategy ".join(STRATEGIES),
    f"sweep bars.csv --expert {GRID}",
    "combine gains.csv",
    "combine forecasts.csv --outcome A0",
    "study --steps {rows} --paths 200",
    "verify",
]


def own_rule(prices):
    return np.sign(prices.rolling(12).mean() - prices.rolling(70).mean())


def inputs(rows, assets):
    """Daily or hourly bars with fat tails."""
    generator = np.random.default_rng(rows)
    times = pd.date_range("2011-03-01", periods=rows, freq="h" if rows > 10_000 else "B", name="time")
    gains = pd.DataFrame(generator.standard_t(5, (rows, assets)) / 500, times).add_prefix("A")
    closes = 100 * np.exp(gains.cumsum())
    close, opens = closes["A0"], closes["A0"].shift().bfill() * (1 + gains["A1"] / 5)
    high, low = np.maximum(opens, close) * 1.001, np.minimum(opens, close) / 1.001
    bars = pd.DataFrame({"open": opens, "high": high, "low": low, "close": close})
    tables = {"gains": gains, "closes": closes, "bars": bars, "forecasts": gains.add(close, axis=0)}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv")
    pd.Series({"A0": 10, "cash": 5e4}, name="shares").rename_axis("asset").to_csv("holdings.csv")
    return tables


def online(gains):
    learner = ll.Online("fpl", gains.shape[1])
    for row in gains.to_numpy():
        learner.update(row)
    learner.save("state.json")
    return ll.Online.load("state.json")


def calls(gains, closes, bars, forecasts):
    return {
        "simulate": lambda: ll.simulate(0.6, len(bars), seed=1),
        "hurst": lambda: ll.hurst(bars),
        "read_prices": lambda: ll.read_prices("bars.csv"),
        "read_bars": lambda: ll.read_bars("bars.csv"),
        "read_assets": lambda: ll.read_assets("closes.csv"),
        "read_table": lambda: ll.read_table("gains.csv"),
        "Online": lambda: online(gains),
        "check_learner": lambda: ll.check_learner("fpl"),
        "verify": lambda: ll.verify("fpl"),
        "play": lambda: ll.play(gains),
        "combine": lambda: ll.combine(forecasts, "A0"),
        "backtest": lambda: ll.backtest(bars, pool="trend", fees=0.0005),
        "backtest, own rule": lambda: ll.backtest(bars, [own_rule, "hold"]),
        "invest": lambda: ll.invest(closes),
        "invest, exits": lambda: ll.invest(bars, STOPPED),
        "allocate": lambda: ll.allocate(closes),
        "allocate, strategies": lambda: ll.allocate(closes, strategies=STRATEGIES),
        "sweep": lambda: ll.sweep(bars, GRID),
        "compare": lambda: ll.compare(ll.invest(closes), "adahedge"),
        "study": lambda: ll.study(0.6, 200, len(bars), seed=1),
    }


def timed(job):
    start = time.perf_counter()
    found = job()
    return found, time.perf_counter() - start


def parts_of(result, middle):
    """The seconds of each public method and property, in turn. What one works out, the later ones find ready."""
    arguments = {"between": [middle], "with_learner": ["ftl"], "report": ["report.pdf"], "count": ["pass"]}
    is_result = hasattr(result, "report")
    for name in sorted(dir(result), key=lambda name: (name == "report", name != "summary")) * is_result:
        if name[0] != "_" and hasattr(result, name):
            part, seconds = timed(lambda name=name: getattr(result, name))
            yield name, timed(lambda n=name, p=part: p(*arguments.get(n, [])))[1] if callable(part) else seconds
    plt.close("all")


def main(word):
    for size, (rows, assets) in SIZES.items():
        print(f"\n{size}: {rows:,} rows, {assets} columns")
        tables = inputs(rows, assets)
        middle = tables["bars"].index[rows // 2]
        for line in (line.format(rows=rows) for line in COMMANDS if word in f"leaderlab {line}"):
            ways = [[]] if line.startswith(("list", "inspect")) else [["--no-report"], ["--no-report"], []]
            times = [python_process("-m", "leaderlab", *line.split(), *way)[0] for way in ways][-2:]
            print(f"leaderlab {line}: {' s, with the PDF '.join(f'{each:.1f}' for each in times)} s", flush=True)
        for name, call in calls(**tables).items():
            if word in f"ll.{name}":
                list(parts_of(call(), middle)) if size == "small" else call()  # compiles
                result, seconds = timed(call)
                slow = [f"{part} {1e3 * own:,.0f}" for part, own in parts_of(result, middle) if own > seconds / 2]
                print(f"ll.{name}: {1e3 * seconds:,.1f} ms. {', '.join(slow)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main("".join(sys.argv[1:2]))
