"""The luck tests of an account: all of it is rerun on copies of the prices, and judged by its Sharpe ratio."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leaderlab.analysis import copies, luck
from leaderlab.analysis.luck import Doubt, Luck, Score
from leaderlab.analysis.performance import History
from leaderlab.analysis.review import Review
from leaderlab.core.arrays import Floats
from leaderlab.engine.account import keep_books
from leaderlab.kernels.lanes import LANES
from leaderlab.stats import significance

_PRICES_AT_ONCE = 2_000_000


def judge_accounts(reviews: Sequence[Review[Any]], trials: int, seed: int, progress: bool) -> list[Luck]:
    """They differ only in their learners."""
    first, plan, own = reviews[0], reviews[0].plan, threading.local()
    whole_bars = plan.work.reads_bars or plan.terms.at_open
    # A price with no edge drifts up at the rate of cash. These do not drift, so their cash earns nothing.
    idle = plan.carry._replace(interest=plan.carry.interest * (np.arange(len(plan.carry.years)) < first.skipped))

    def statistic(keep_drift: bool, numbers: range) -> Floats:
        if not hasattr(own, "reruns"):
            own.reruns = [each.plan.rerun() for each in reviews]
        draws = (np.random.default_rng([seed, copies.SEED, keep_drift, number]) for number in numbers)
        made = [copies.copy_of(plan.universe, keep_drift, each, whole_bars, first.since) for each in draws]
        carry, sharpes = plan.carry if keep_drift else idle, np.empty((len(made), len(reviews)))
        for learner, rerun in enumerate(own.reruns):
            for place, targets in enumerate(rerun(made, carry)):
                books = keep_books(made[place], targets, plan.terms, carry, skipped=first.skipped)
                history = replace(first.history, books=books, carry=carry.since(first.skipped))
                sharpes[place, learner] = _in_sharpe(history).sum()
        return sharpes

    whole_lanes = LANES // math.gcd(len(plan.universe.names), LANES)
    at_once = max(1, min(whole_lanes, _PRICES_AT_ONCE // plan.universe.listed.size))
    is_compiled = all(each.plan.work.is_compiled for each in reviews)
    no_edge, drifting = luck.null_test(statistic, trials, at_once, progress, is_compiled)
    return luck.judge_learners(list(map(_score, reviews)), no_edge, drifting, seed)


def _score(review: Review[Any]) -> Score:
    figures, steps, end = review.figures, _in_sharpe(review.history), review.history.books.equity[-1]
    has_no_gain = end <= figures.equity_in_cash or steps.sum() <= 0
    return Score(
        figures=figures,
        gain=float(end - figures.stake),
        sharpe=float(steps.sum()),
        interval=significance.learners_interval(steps),
        timing_tie=luck.timing_tie(len(steps), review.year.bars),
        late_sharpe=_late_sharpe(review),
        own_doubts=review.own_doubts() | ({Doubt.NO_GAIN} if has_no_gain else set()),
        exits=figures.investing.exits if figures.investing else None,
    )


def _late_sharpe(review: Review[Any]) -> float | None:
    plan, assets = review.plan, review.plan.universe.assets
    is_later = plan.terms.at_open and not any(luck.fill_at_same_close(bars.close, bars.open[1:]) for bars in assets)
    if is_later or review.figures.is_simulated or review.history.sharpe is None:
        return None
    targets, fill = plan.one_bar_late()
    return review.beside(targets, fill=fill).sharpe or 0.0


def _in_sharpe(history: History) -> Floats:
    """The excess returns, in the unit in which they add up to the Sharpe ratio."""
    excess = history.excess
    spread = excess.std(ddof=1) if len(excess) > 1 else 0.0
    return np.asarray(excess * (np.sqrt(history.bars_a_year) / (spread * len(excess)) if spread > 1e-14 else 0.0))
