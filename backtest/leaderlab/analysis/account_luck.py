"""The luck tests of an account: all of it is rerun on copies of the prices, and judged by its Sharpe ratio.

A copy turns every asset's move around on the same days, so that the assets keep their correlations.
"""

import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from leaderlab.analysis.luck import Doubt, Luck, Score, drifting_copies, judge_learners, timing_tie
from leaderlab.analysis.performance import History
from leaderlab.core import outputs
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.account import Carry, Targets, Terms, keep_books
from leaderlab.kernels.lanes import LANES
from leaderlab.markets.universe import Universe
from leaderlab.stats import significance

_THREADS = min(os.cpu_count() or 1, 4)  # each holds a copy of every price, and more would mostly wait for Python
_PRICES_AT_ONCE = 2_000_000
_CLEAR_LAG = 4  # standard errors, which one of 500 assets reaches by chance 3% of the time

Decide = Callable[[Sequence[Universe]], list[Targets]]


@dataclass(frozen=True)
class Policy:
    """How to get an account's targets on other prices. Each thread calls `start` once."""

    start: Callable[[], Decide]
    experts: int
    """For each asset. It tells how much work a copy is."""
    is_compiled: bool
    """Users' Python code is never run in two threads."""
    reads_bars: bool


def _no_edge(prices: Floats, flips: Floats) -> Floats:
    """A martingale: exp(±m) over the mean of the two is 1 ± tanh(m)."""
    growth = 1 + flips * np.tanh(np.diff(np.log(prices)))
    return np.asarray(np.cumprod(np.append(prices[0], growth)))


def _drifting(prices: Floats, flips: Floats) -> Floats:
    moves = np.diff(np.log(prices))
    falls = flips * (moves - moves.mean()) < 0
    return np.asarray(drifting_copies(prices, falls[np.newaxis] * 1.0)[0])


def copy_of(
    universe: Universe, keep_drift: bool, generator: np.random.Generator, whole_bars: bool, since: int = 0
) -> Universe:
    """The prices up to row `since` stay real."""
    flips, make = generator.choice([-1.0, 1.0], len(universe.times)), _drifting if keep_drift else _no_edge
    closes = []
    for bars, rows in zip(universe.assets, universe.rows, strict=True):
        real = int(np.searchsorted(rows[1:], since, "right"))
        drawn = make(bars.close[real:], flips[rows[real + 1 :]]) if real + 1 < len(rows) else bars.close[real:]
        closes.append(np.append(bars.close[:real], drawn) if real else drawn)
    return universe.with_closes(closes, whole_bars)


def closes_late(relatives: Floats) -> bool:
    """Whether some asset follows the rest a step later, far more than they follow it. NaN is no price."""
    moves = np.nan_to_num(np.log(relatives))
    rest = moves.sum(axis=1, keepdims=True) - moves
    lags = moves[1:] * rest[:-1] - rest[1:] * moves[:-1]
    return bool((np.abs(lags.sum(axis=0)) > _CLEAR_LAG * np.linalg.norm(lags, axis=0)).any())


def judge_account(
    universe: Universe,
    history: History,
    carry: Carry,
    terms: Terms,
    policy: Policy,
    doubts: set[Doubt],
    trials: int,
    seed: int,
    progress: bool = False,
) -> Luck:
    """`carry` is that of all steps, of which `history` may be the later ones."""
    skipped = len(carry.years) - len(history.carry.years)
    since = len(universe.times) - len(history.times) if skipped else 0
    assets, own = len(universe.names), threading.local()
    at_once = max(1, min(LANES // math.gcd(assets, LANES), _PRICES_AT_ONCE // universe.listed.size))
    whole_bars = policy.reads_bars or terms.fill != "close"
    # A price with no edge drifts up at the rate of cash. These do not drift, so their cash earns nothing.
    carries = carry._replace(interest=carry.interest * (np.arange(len(carry.years)) < skipped)), carry

    def rerun(job: tuple[int, int]) -> list[float]:
        kind, first = job
        if not hasattr(own, "decide"):
            own.decide = policy.start()
        seeds = ([seed, 0x6C75636B, kind, copy] for copy in range(first, min(first + at_once, trials)))
        copies = [copy_of(universe, bool(kind), np.random.default_rng(each), whole_bars, since) for each in seeds]
        try:
            pairs = zip(copies, own.decide(copies), strict=True)
        except InputError as error:
            raise InputError(f"The luck test stopped on a copy of the prices. {error}") from error
        books = [keep_books(copy, targets, terms, carries[kind], skipped=skipped) for copy, targets in pairs]
        bar.update(len(books))
        scored = carries[kind].since(skipped)
        return [float(_in_sharpe(replace(history, books=each, carry=scored)).sum()) for each in books]

    jobs = [(kind, first) for kind in (0, 1) for first in range(0, trials, at_once)]
    pace = {"delay": 2, "mininterval": 1, "leave": False, "disable": not progress}
    with tqdm(total=2 * trials, desc="Luck tests", unit=" copies", **pace) as bar:
        workers = ThreadPoolExecutor(_THREADS)
        try:
            found = np.concatenate(list((workers.map if policy.is_compiled else map)(rerun, jobs)))
        finally:
            workers.shutdown(cancel_futures=True)
    no_edge, drifting = found.reshape(2, trials, 1)
    steps, equity = _in_sharpe(history), history.books.equity
    score = Score(
        gain=float(equity[-1] - equity[0]),
        sharpe=float(steps.sum()),
        interval=significance.learners_interval(steps),
        timing_tie=timing_tie(len(steps), history.bars_a_year),
        doubts=doubts | ({Doubt.NO_GAIN} if steps.sum() <= 0 else set()),
        is_simulated=universe.origin[0]["source"] == "simulated",
    )
    return judge_learners([score], no_edge, drifting, seed)[0]


def judge_together(alone: Sequence[Luck]) -> list[Luck]:
    """The tests of accounts that met the same copies, allowing for the choice among them."""
    no_edge = np.column_stack([each.copy_sharpes for each in alone])
    drifting = np.column_stack([each.timing_copy_sharpes for each in alone])
    return judge_learners([each.score for each in alone], no_edge, drifting, alone[0].seed)


def in_sharpe_terms(luck: Luck) -> dict[str, Any]:
    """As an account's summary has it."""
    return dict(outputs.strict(luck.shared_figures() | {"sharpe_interval": luck.score.interval}))


def _in_sharpe(history: History) -> Floats:
    """The excess returns, in the unit in which they add up to the Sharpe ratio."""
    excess = history.excess
    spread = excess.std(ddof=1) if len(excess) > 1 else 0.0
    return np.asarray(excess * (np.sqrt(history.bars_a_year) / (spread * len(excess)) if spread > 1e-14 else 0.0))
