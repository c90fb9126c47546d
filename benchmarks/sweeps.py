"""Sweeps beside vectorbt and raptorbt, every built-in rule, and the whole command.

raptorbt is no dependency, and is left out unless it is installed. vectorbt needs 6 GB here.
"""

import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from arch.data import sp500

import leaderlab as ll
from timing import best_seconds, python_process

BARS = sp500.load().iloc[:5000, :4].rename(columns=str.lower)
FAST, SLOW = np.array(np.meshgrid(range(2, 102), range(110, 310, 2), indexing="ij")).reshape(2, -1)
GRID, EXITS, FEES = "crossover:fast=2..101,slow=110..308:2", " with stop=5%,target=10%", 0.0005


def is_above():
    """Rules × bars. Each average is worked out once, as in a sweep, and all start together."""
    means = np.array([BARS["close"].rolling(window).mean() for window in range(1, SLOW.max() + 1)])
    return np.array([means[fast - 1] > means[slow - 1] for fast, slow in zip(FAST, SLOW, strict=True)])[:, 307:]


def crossings():
    above = is_above()
    before = np.pad(above, [(0, 0), (1, 0)])[:, :-1]
    return above & ~before, ~above & before


def ours(has_exits):
    return ll.sweep(BARS, GRID + EXITS * has_exits, fees=FEES, long_only=True).table["sharpe"].to_numpy()


def with_vectorbt(has_exits):
    import vectorbt as vbt

    entries, exits = (pd.DataFrame(each.T, BARS.index[307:]) for each in crossings())
    prices = {"close": BARS["close"][307:]}
    stops = {"sl_stop": 0.05, "tp_stop": 0.1, **BARS[307:]} if has_exits else {}
    book = vbt.Portfolio.from_signals(**prices | stops, entries=entries, exits=exits, fees=FEES, freq="D")
    return book.sharpe_ratio(year_freq="252D").to_numpy()


def with_raptorbt(has_exits):
    """Its batch runs on all cores."""
    import raptorbt

    settings, bars = raptorbt.BacktestConfig(fees=FEES, periods_per_year=252), BARS[307:]
    if has_exits:
        settings.set_fixed_stop(0.05)
        settings.set_fixed_target(0.1)
    items = [raptorbt.BatchSingleItem(str(place), *pair) for place, pair in enumerate(zip(*crossings(), strict=True))]
    columns = bars.index.as_unit("ns").asi8, *(bars[name].to_numpy(copy=True) for name in bars), np.ones(len(bars))
    return np.array(
        [result.metrics.sharpe_ratio for _, result in raptorbt.batch_single_backtest(*columns, items, settings)]
    )


def beside_peers():
    peers = {"vectorbt": with_vectorbt}
    with suppress(ImportError):
        peers["raptorbt"] = __import__("raptorbt") and with_raptorbt
    for has_exits in (False, True):
        for name, peer in peers.items():
            theirs, own = best_seconds(partial(peer, has_exits), partial(ours, has_exits), repeats=2)
            gap = np.nanmedian(np.abs(peer(has_exits) - ours(has_exits)))
            print(
                f"10,000 crossovers{EXITS * has_exits}: {1e3 * own:.0f} ms, {theirs / own:.0f} times as fast as "
                f"{name}'s {theirs:.1f} s. The Sharpe ratios differ by a median of {gap:.1g}",
                flush=True,
            )


def above(prices, window, margin):
    return np.sign(prices - prices.rolling(window).mean() * (1 + margin))


def every_rule():
    from invest import market

    one = {"prices": BARS}
    jobs = {
        "crossover": one | {"experts": GRID},
        "opposite:crossover": one | {"experts": f"opposite:{GRID}"},
        "reversion": one | {"experts": "reversion:lookback=5..203:2,band=0.03..3:0.03"},
        "momentum": one | {"experts": "momentum:lookback=2..201:2,scale=0.02..2:0.02"},
        "contrarian": one | {"experts": "contrarian:lookback=2..201:2,scale=0.02..2:0.02"},
        "trend": one | {"experts": "trend:lookback=1..500"},
        "breakout": one | {"experts": "breakout:lookback=1..500"},
        "breakout, with exits": one | {"experts": "breakout:lookback=5..250:5 with stop=1%..10%,trail=1atr..20atr"},
        "hold, with exits": one | {"experts": "hold with stop=0.5%..50%:0.5%,target=1%..100%"},
        "crossover, at the next open": one | {"experts": GRID, "fill": "next-open"},
        "crossover, 20 assets": {"prices": market(20, 5_000), "experts": "crossover:fast=2..21,slow=110..308:4"},
        "crossover, 200,000 bars": {"prices": market(1, 200_000), "experts": "crossover:fast=2..21,slow=110..308:4"},
        "crossover, whole lots": one | {"experts": "crossover:fast=2..21,slow=110..308:4", "lot": 1},
        "a function": one | {"experts": ll.grid(above, window=range(5, 205), margin=np.arange(5) / 100)},
        "rotation, 20 assets": {"prices": market(20, 5_000), "experts": "rotation:lookback=20..265:5,top=1..10"},
    }
    for name, job in jobs.items():
        (seconds,), rules = best_seconds(partial(ll.sweep, **job), repeats=2), len(ll.sweep(**job).table)
        prices = job["prices"].size if job["prices"] is not BARS else len(BARS)
        print(f"{name}: {rules:,} rules in {1e3 * seconds:,.0f} ms, {1e9 * seconds / rules / prices:.1f} ns a cell")


def whole_command():
    with tempfile.TemporaryDirectory() as folder:
        BARS.to_csv(file := Path(folder, "prices.csv"))
        for name, spec in (
            ("a first run, which may compile", f"trend:lookback=1,2{EXITS}"),
            ("two rules", "trend:lookback=1,2"),
            ("10,000 rules", GRID),
            ("10,000 rules with exits", GRID + EXITS),
            ("100,000 rules", "crossover:fast=2..201,slow=210..709"),
        ):
            seconds, memory = python_process(
                "-m", "leaderlab", "sweep", file, "--expert", spec, "--out", Path(folder, "out")
            )
            size = sum(each.stat().st_size for each in Path(folder, "out").iterdir()) / 1e6
            print(
                f"The command with its PDF, {name}: {seconds:.1f} s, {memory:.0f} MB, {size:.1f} MB of files",
                flush=True,
            )


if __name__ == "__main__":
    whole_command()  # first, as a child's peak memory counts this process's
    every_rule()
    beside_peers()
