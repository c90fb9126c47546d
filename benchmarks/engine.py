"""The engine's jobs on one thread, alone or beside another checkout's: engine.py [OTHER/backtest]

Each checkout runs in a process of its own, and the two take turns.
"""

import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd

import leaderlab as ll
from timing import best_seconds

STEPS = 2520
LEARNERS = ("fpl", "tracker", "fpl-leader", "fpl-fixed", "ftl", "uniform", "poly", "adahedge", "mlpol")


def study(paths, **settings):
    return partial(ll.study, 0.7, paths, STEPS, seed=1, workers=1, **settings), paths * STEPS / 1e9, "ns a path-step"


def above_average(prices, window):
    return np.sign(prices - prices.rolling(window).mean())


def online_steps(rows):
    online = ll.Online("fpl", rows.shape[1])
    for row in rows:
        online.weights()
        online.update(row)


def jobs():
    moves = np.random.default_rng(0).normal(0, 0.01, 8000)
    prices = pd.Series(100 * np.exp(moves.cumsum()), pd.bdate_range("1990-01-01", periods=8000))
    rules = {f"mean {window}": partial(above_average, window=window) for window in range(10, 210, 10)}
    rows = np.random.default_rng(0).normal(size=(3000, 20))
    yield from ((f"Study, {name}", study(8000, learners=name)) for name in LEARNERS)
    yield "Study, fpl with fees", study(8000, fees=0.001)
    yield "Study with a stake", study(4000, stake=1000)
    yield "Study of the trend pool", study(640, pool="trend")
    yield "luck(), trend pool, 8,000 bars", (lambda: ll.backtest(prices, pool="trend", fees=0.0005).luck(), 1, "s")
    yield "Twenty rolling rules, with the check", (lambda: ll.backtest(prices, rules), 1, "s")
    yield "One Online step, 20 experts", (partial(online_steps, rows), len(rows) / 1e6, "µs")


def time_for_each(job, count):
    return best_seconds(job, repeats=3)[0] / count


if len(sys.argv) == 1:
    for name, (job, count, unit) in jobs():
        print(f"{name:38} {time_for_each(job, count):8.3g} {unit}", flush=True)
elif sys.argv[1] == "--serve":
    for name, (job, count, unit) in jobs():
        input()
        print(json.dumps([name, time_for_each(job, count), unit]), flush=True)
else:
    command = [sys.executable, __file__, "--serve"]
    ours, theirs = (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)
        for environment in (None, os.environ | {"PYTHONPATH": sys.argv[1]})
    )
    for _ in jobs():
        found = []
        for process in (ours, theirs):
            print(file=process.stdin, flush=True)
            found.append(json.loads(process.stdout.readline()))
        (name, time, unit), (_, other, _) = found
        print(f"{name:38} {time:8.3g} against {other:8.4g} {unit:15} {other / time:5.2f} times as fast", flush=True)
