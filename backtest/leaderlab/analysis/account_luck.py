"""The luck tests of an account: all of it is rerun on copies of the prices, and judged by its Sharpe ratio."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from leaderlab.analysis import luck
from leaderlab.analysis.copies import SEED, Copies
from leaderlab.analysis.luck import Doubt, Luck, Score
from leaderlab.analysis.performance import AccountSummary, History
from leaderlab.analysis.review import Review
from leaderlab.analysis.walk_forward import WalkForward
from leaderlab.core.arrays import Floats
from leaderlab.engine.account import keep_books
from leaderlab.engine.targets import Targets, spliced
from leaderlab.engine.terms import Carry
from leaderlab.markets.universe import Universe
from leaderlab.stats import significance

_MOST_CELLS_HELD = 128_000_000  # over all threads: 1 GB


def judge_accounts(
    reviews: Sequence[Review[Any]], walk: WalkForward | None, trials: int, seed: int, progress: bool
) -> list[Luck]:
    """They differ only in their learners."""
    first, learners, own = reviews[0], [each.plan.learner for each in reviews], threading.local()
    plan, history, work = first.plan, first.history, first.plan.work
    copies_for = copier(first, work.reads_bars, seed)

    def sharpes_on(copy: Universe, carry: Carry, targets: list[Targets]) -> list[float]:
        books = [keep_books(copy, each, plan.terms, carry, skipped=first.skipped) for each in targets]
        if walk:
            places = walk.picks.anew(np.diff([each.gains_so_far for each in books])).places
            targets[0] = targets[0]._replace(joined=plan.targets.joined)  # a copy's warm-up may differ
            books.append(first.beside(spliced(targets, places), copy, carry).books)
        scored = carry.since(first.skipped)
        return [in_sharpe(replace(history, books=each, carry=scored)).sum() for each in books]

    def statistic(keep_drift: bool, numbers: range) -> Floats:
        if not hasattr(own, "rerun"):
            own.rerun = plan.rerun(learners)
        made, carry = copies_for(keep_drift, numbers)
        return np.array(list(map(sharpes_on, made, repeat(carry), own.rerun(made, carry))))

    is_compiled = all(each.plan.work.is_compiled for each in reviews)
    threads = min(luck.MOST_THREADS, _MOST_CELLS_HELD // (work.cells_held + 1) or 1) if is_compiled else 1
    found = luck.null_test(statistic, trials, work.copies_at_once, progress, threads)
    lucks = luck.judge_learners(list(map(score_of, reviews)), found, seed)
    if walk:
        history = first.beside(spliced([each.plan.targets for each in reviews], walk.picks.places))
        ended = history.performance()
        figures = replace(reviews[walk.followed[0]].figures, performance=ended, ruined_on=ended.ruined_on)
        lucks += luck.judge_choice(
            _score(figures, history, None, set()), [lucks[i] for i in walk.followed], found, seed
        )
    return lucks


def copier(review: Review[Any], reads_bars: bool, seed: int) -> Callable[[bool, range], tuple[list[Universe], Carry]]:
    """It gives the copies that keep the drift or not and have these numbers, and what cash earns on them."""
    plan, carry = review.plan, review.plan.carry
    kinds = [Copies(plan.universe, each, reads_bars or plan.terms.at_open, review.since) for each in (False, True)]
    # A price with no edge drifts up at the rate of cash. These do not drift, so their cash earns nothing.
    idle = carry._replace(interest=carry.interest * (np.arange(len(carry.years)) < review.skipped))

    def copies_for(keep_drift: bool, numbers: range) -> tuple[list[Universe], Carry]:
        draws = (np.random.default_rng([seed, SEED, keep_drift, number]) for number in numbers)
        return list(map(kinds[keep_drift].drawn, draws)), carry if keep_drift else idle

    return copies_for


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
