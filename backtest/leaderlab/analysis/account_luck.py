"""The luck tests of an account: all of it is rerun on copies of the prices, and judged by its Sharpe ratio."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leaderlab.analysis import copies, luck
from leaderlab.analysis.luck import Doubt, Luck, Score
from leaderlab.analysis.performance import AccountSummary, History
from leaderlab.analysis.review import Review
from leaderlab.analysis.walk_forward import WalkForward
from leaderlab.core.arrays import Floats
from leaderlab.engine.account import keep_books
from leaderlab.engine.targets import spliced
from leaderlab.engine.terms import Carry
from leaderlab.kernels.lanes import LANES
from leaderlab.markets.universe import Universe
from leaderlab.stats import significance

_PRICES_AT_ONCE = 2_000_000


def judge_accounts(
    reviews: Sequence[Review[Any]], walk: WalkForward | None, trials: int, seed: int, progress: bool
) -> list[Luck]:
    """They differ only in their learners."""
    first, plan, own = reviews[0], reviews[0].plan, threading.local()
    reads_bars = plan.work.reads_bars

    def statistic(keep_drift: bool, numbers: range) -> Floats:
        if not hasattr(own, "reruns"):
            own.reruns = [each.plan.rerun() for each in reviews]
        (made, carry), sharpes = copies_for(first, reads_bars, seed, keep_drift, numbers), []
        for copy, *targets in zip(made, *(rerun(made, carry) for rerun in own.reruns), strict=True):
            books = [keep_books(copy, each, plan.terms, carry, skipped=first.skipped) for each in targets]
            if walk:
                places = walk.picks.anew(np.diff([each.gains_so_far for each in books])).places
                targets[0] = targets[0]._replace(joined=plan.targets.joined)  # a copy's warm-up may differ
                books.append(first.beside(spliced(targets, places), copy, carry).books)
            history = replace(first.history, carry=carry.since(first.skipped))
            sharpes.append([in_sharpe(replace(history, books=each)).sum() for each in books])
        return np.array(sharpes)

    whole_lanes = LANES // math.gcd(len(plan.universe.names), LANES)
    at_once = max(1, min(whole_lanes, _PRICES_AT_ONCE // plan.universe.listed.size))
    is_compiled = all(each.plan.work.is_compiled for each in reviews)
    found = luck.null_test(statistic, trials, at_once, progress, is_compiled)
    lucks = luck.judge_learners(list(map(score_of, reviews)), found, seed)
    if walk:
        history = first.beside(spliced([each.plan.targets for each in reviews], walk.picks.places))
        ended = history.performance()
        figures = replace(reviews[walk.followed[0]].figures, performance=ended, ruined_on=ended.ruined_on)
        lucks += luck.judge_choice(
            _score(figures, history, None, set()), [lucks[i] for i in walk.followed], found, seed
        )
    return lucks


def copies_for(
    review: Review[Any], reads_bars: bool, seed: int, keep_drift: bool, numbers: range
) -> tuple[list[Universe], Carry]:
    """The copies with these numbers, and what cash earns on them."""
    plan, draws = review.plan, (np.random.default_rng([seed, copies.SEED, keep_drift, number]) for number in numbers)
    whole_bars, carry = reads_bars or plan.terms.at_open, plan.carry
    # A price with no edge drifts up at the rate of cash. These do not drift, so their cash earns nothing.
    idle = carry._replace(interest=carry.interest * (np.arange(len(carry.years)) < review.skipped))
    made = [copies.copy_of(plan.universe, keep_drift, each, whole_bars, review.since) for each in draws]
    return made, carry if keep_drift else idle


def score_of(review: Review[Any]) -> Score:
    return _score(review.figures, review.history, _late_sharpe(review), review.own_doubts())


def _score(figures: AccountSummary, history: History, late: float | None, doubts: set[Doubt]) -> Score:
    steps, exits = in_sharpe(history), figures.investing and figures.investing.exits
    has_no_gain = history.books.equity[-1] <= history.equity_in_cash or steps.sum() <= 0
    return Score(
        figures=figures,
        gain=float(history.books.gains_so_far[-1]),
        sharpe=float(steps.sum()),
        interval=significance.learners_interval(steps),
        timing_tie=luck.timing_tie(len(steps), history.bars_a_year),
        late_sharpe=late,
        own_doubts=doubts | ({Doubt.NO_GAIN} if has_no_gain else set()),
        has_stops=bool(exits and exits.stops + exits.targets),
    )


def _late_sharpe(review: Review[Any]) -> float | None:
    plan, assets = review.plan, review.plan.universe.assets
    is_later = plan.terms.at_open and not any(luck.fill_at_same_close(bars.close, bars.open[1:]) for bars in assets)
    if is_later or review.figures.is_simulated or review.history.sharpe is None:
        return None
    targets, fill = plan.one_bar_late()
    return review.beside(targets, fill=fill).sharpe or 0.0


def in_sharpe(history: History) -> Floats:
    """The excess returns, in the unit in which they add up to the Sharpe ratio."""
    excess = history.excess
    spread = excess.std(ddof=1) if len(excess) > 1 else 0.0
    return np.asarray(excess * (np.sqrt(history.bars_a_year) / (spread * len(excess)) if spread > 1e-14 else 0.0))
