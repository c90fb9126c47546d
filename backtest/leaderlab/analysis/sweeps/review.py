"""A sweep over the steps that are scored: its table, its best rule, and the choices that could have been made."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.analysis import account_luck, luck
from leaderlab.analysis.allocating import AllocationReview
from leaderlab.analysis.investing import InvestmentReview
from leaderlab.analysis.luck import Luck
from leaderlab.analysis.performance import History
from leaderlab.analysis.review import Review, ruined_before_part
from leaderlab.analysis.summary import Guarantee, known
from leaderlab.analysis.sweeps.figures import Persistence, Pick, Surroundings, SweepSummary
from leaderlab.analysis.sweeps.settings import FIGURES, NAME, Axes, families_of, settings_of
from leaderlab.analysis.sweeps.tally import Tally, sharpes_of
from leaderlab.analysis.walk_forward import year_starts, years_of
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.progress import progress_bar
from leaderlab.engine import loop
from leaderlab.engine.account import keep_books
from leaderlab.engine.investment import Investment
from leaderlab.engine.sweeps.grids import Grid
from leaderlab.engine.targets import Targets, spliced
from leaderlab.engine.terms import Carry, Terms
from leaderlab.experts import Expert
from leaderlab.experts.lookahead import LookAheadCheck
from leaderlab.learners import Learner, as_learner
from leaderlab.markets.periods import Part
from leaderlab.stats import overfitting, significance
from leaderlab.stats.calendar import bars_per_year_of_part

EVEN = "equal weights"
_SAMPLED, _LEADERS = 6, 3
_LEAST_RECORD = 0.5  # years: a pick from fewer steps would be noise
_PLATEAU = 0.75  # of the best Sharpe ratio
_PRICES_IN_THREADS = 20_000  # with more, each copy takes much memory, and all the cores by itself
_CELLS_FOR_FEWEST_TRIALS = 2_500_000


class Checker:
    """The look-ahead check is too slow for every setting of a function, so it takes a sample, and the leaders."""

    def __init__(self, check: Callable[..., tuple[dict[str, LookAheadCheck], list[str]]], pool: Mapping[str, Expert]):
        """The sample is evenly spaced in each function's grid, and has its first and its last setting."""
        own, families = {name: rule for name, rule in pool.items() if rule.source is not None}, defaultdict(list)
        for name, family in zip(own, families_of(own), strict=True):
            families[family].append(name)
        spaced = (names[round(at)] for names in families.values() for at in np.linspace(0, len(names) - 1, _SAMPLED))
        self._check, self._pool = check, pool
        self.sample, self.assets_in_full = check({name: pool[name] for name in spaced})
        self._found = dict(self.sample)

    def of(self, names: Sequence[str]) -> dict[str, LookAheadCheck]:
        self._found |= self._check({name: self._pool[name] for name in names if name not in self._found})[0]
        return {name: self._found[name] for name in names if name in self._found}


@dataclass(frozen=True, eq=False)
class SweepReview:
    grid: Grid
    learner: Learner
    checker: Checker
    progress: bool
    part: Part | None = None

    @property
    def skipped(self) -> int:
        return self.part.steps_before if self.part else 0

    @cached_property
    def played(self) -> pd.Index:
        return self.grid.universe.times[self.grid.start :]

    @cached_property
    def carry(self) -> Carry:
        return self.grid.terms.carry(self.played)

    @cached_property
    def _year(self) -> float:
        steps = len(self.played) - 1 - self.skipped
        return bars_per_year_of_part(self.played, steps, self.grid.terms.periods_per_year).bars

    @cached_property
    def _years(self) -> Ints:
        return years_of(self.played[1:], self._year)[0]

    @cached_property
    def tally(self) -> Tally:
        with progress_bar(len(self.grid.pool), "Sweep", "rules", self.progress) as bar:
            return Tally.of(self.grid, self.carry, self.skipped, year_starts(self._years), bar.update)

    def yearly(self, sharpes: Any) -> Any:
        return sharpes * np.sqrt(self._year)

    @cached_property
    def table(self) -> pd.DataFrame:
        tally, settings = self.tally, settings_of(self.grid.pool)
        with np.errstate(over="ignore"):
            cagrs = tally.growth ** (1 / self.carry.years[self.skipped :].sum()) - 1
        figures = (
            self.grid.terms.capital * tally.growth,
            np.where(np.isinf(cagrs), np.nan, cagrs),
            self.yearly(tally.sharpes),
            100 * (1 - tally.troughs),
            tally.trades.astype(np.int64),
        )
        names = pd.Index(list(self.grid.pool), dtype="str", name=NAME)
        return pd.DataFrame(settings | dict(zip(FIGURES, figures, strict=True)), names, copy=False)

    @cached_property
    def ranks(self) -> Any:
        """The rules, from the highest Sharpe ratio down. Those that have none come last, the richest first.

        In a tie, the one with fewer settings is first: an exit that never filled did not help.
        """
        tally, settings = self.tally, self.table.drop(columns=[*FIGURES]).notna().to_numpy().sum(axis=1)
        return np.lexsort((settings, -tally.growth * np.isnan(tally.sharpes), -tally.sharpes))

    @cached_property
    def _persistence(self) -> dict[str, Any]:
        tally, names = self.tally, self.table.index
        spans = {"halves": tuple(tally.halves), "held_out": (tally.before, tally.sharpes)}
        return {
            key: Persistence.of(names, self.yearly(earlier), self.yearly(tally.merits(later)))
            for key, (earlier, later) in spans.items()
        }

    @cached_property
    def lookahead(self) -> dict[str, LookAheadCheck]:
        """Of the sample, and of every rule that the verdict names or a choice follows."""
        if not self.checker.sample:
            return {}
        leaders = self.table.index[[*self.ranks[:_LEADERS], int(self.tally.growth.argmax())]]
        earlier = [each.expert for each in self._persistence.values() if each]
        return self.checker.of([*leaders, *earlier, *self._picks[1][1:]]) | self.checker.sample

    def of_rule(self, name: str, lookahead: dict[str, LookAheadCheck]) -> Review[Any]:
        plan = self.grid.only(name)
        if isinstance(plan, Investment):
            return InvestmentReview(plan, lookahead, checked_in_full=self.checker.assets_in_full)
        return AllocationReview(plan, lookahead)

    @cached_property
    def best(self) -> Review[Any]:
        review = self.of_rule(self.table.index[self.ranks[0]], self.lookahead)
        return review.scoring(self.part) if self.part else review

    @cached_property
    def axes(self) -> Axes:
        return Axes(self.table, self.ranks[0])

    @cached_property
    def _blends(self) -> list[tuple[Targets, Floats]]:
        steps = sum(map(len, self.grid.universe.rows))
        with progress_bar(steps, "Learner", "bars", self.progress) as bar:
            return self.grid.blends([self.learner, as_learner("uniform")], bar.update)

    @cached_property
    def _picks(self) -> tuple[Ints, list[str]]:
        """For each step, a place among these names. Until some rule has a record, all get equal weights."""
        turns = year_starts(self._years)
        leaders = np.where(turns < _LEAST_RECORD * self._year, -1, self.tally.leaders)
        leaders, places = np.unique(np.append(-1, leaders), return_inverse=True)
        return places[1:].repeat(np.diff(turns, append=len(self._years))), [EVEN, *self.table.index[leaders[1:]]]

    @cached_property
    def histories(self) -> dict[str, History]:
        """Each is scaled to start from the capital, as the table's rows are."""
        grid, best, ((learner, _), (even, _)), (picks, names) = self.grid, self.best, self._blends, self._picks
        turns = grid.start + 1 + np.flatnonzero(np.diff(picks))
        yearly = spliced([even, *(grid.targets_from(turns, name) for name in names[1:])], picks)
        accounts = {"best": best.plan.targets, "learner": learner, "yearly_best": yearly, "equal_weights": even}
        found = {key: self._history(key, each, grid.terms) for key, each in accounts.items()}
        held = best.held(grid.universe, best.plan.targets.joined)
        return found | {"buy_and_hold": self._history("buy_and_hold", held, replace(grid.terms, leverage=1.0))}

    def _history(self, key: str, targets: Targets, terms: Terms) -> History:
        play = partial(keep_books, self.grid.universe, targets, terms, self.carry)
        if (books := play(skipped=self.skipped)).equity[0] <= 0:
            raise ruined_before_part(key, play(), self.played)
        return replace(self.best.history, books=books.scaled(terms.capital / books.equity[0]))

    def _years_picked(self) -> list[Pick]:
        (places, names), years = self._picks, self._years[self.skipped :]
        starts, returns = year_starts(years), self.histories["yearly_best"].books.returns
        growths = np.multiply.reduceat(np.pad(1 + returns, (0, len(years) - len(returns)), constant_values=1), starts)
        found = zip(years[starts].tolist(), places[self.skipped + starts], growths.tolist(), strict=True)
        return [Pick(year, names[place], 100 * (growth - 1)) for year, place, growth in found]

    def _guarantee(self) -> dict[str, Any]:
        tallies = self._blends[0][1]
        regrets, bounds = tallies[:, loop.THEOREM_REGRET], tallies[:, loop.REGRET_BOUND]
        if self.skipped:
            return {"guarantee": Guarantee(None, None), "regret": None, "best_gain": None}
        closest = (regrets / np.where(bounds > 0, bounds, 1.0)).argmax()
        guarantee = Guarantee.of(bounds[[closest]], tallies[:, loop.BREACH].max())
        return {"guarantee": guarantee, "regret": regrets[closest], "best_gain": tallies[closest, loop.BEST_GAIN]}

    def _surroundings(self) -> Surroundings:
        merits, near = self.yearly(self.tally.merits(self.tally.sharpes)), self.axes.neighbours
        best, usual = merits[self.ranks[0]], np.median(merits[near]) if len(near) else np.nan
        is_plateau = bool(usual >= _PLATEAU * best) if len(near) > 1 and best > 0 else None
        return Surroundings(len(near), known(usual), is_plateau, self.axes.at_edge)

    def _overfitting(self) -> dict[str, Any]:
        """Of the rules that have a Sharpe ratio."""
        ratios = self.tally.sharpes[counts := ~np.isnan(self.tally.sharpes)]
        if self.histories["best"].sharpe is None or not len(ratios):
            return dict.fromkeys(("median_sharpe", "sharpe_by_chance", "deflated_sharpe", "overfit_probability"))
        by_chance, excess = overfitting.sharpe_by_chance(ratios), self.histories["best"].excess
        is_long = len(excess) >= significance.FEWEST_STEPS
        can_split = len(excess) >= 2 * overfitting.BLOCKS and np.ptp(ratios) > 0
        blocks = self.tally.blocks.compress(counts, axis=-1)
        return {
            "median_sharpe": float(self.yearly(np.median(ratios))),
            "sharpe_by_chance": float(self.yearly(by_chance)),
            "deflated_sharpe": overfitting.deflated_sharpe(excess, by_chance) if is_long else None,
            "overfit_probability": overfitting.overfit_probability(*blocks) if can_split else None,
        }

    @cached_property
    def figures(self) -> SweepSummary:
        grid, tally, names, own = self.grid, self.tally, self.table.index, self.best.figures
        choices = {key: self.histories[key] for key in ("learner", "yearly_best", "equal_weights")}
        best = self.table.iloc[self.ranks[:1]].drop(columns=[*FIGURES]).dropna(axis=1)
        shared = {key: getattr(own, key) for key in ("steps", "start", "end", "years", "periods_per_year", "data")}
        return SweepSummary(
            learner=self.learner.spec,
            prior=None,
            concentration=own.concentration,
            part=self.part,
            lookahead=self.lookahead,
            rules=len(names),
            assets=grid.universe.names,
            warm_up=grid.start,
            slowest_expert=grid.slowest,
            best_expert=names[self.ranks[0]],
            best_settings={str(key): column.tolist()[0] for key, column in best.items()},
            best=self.histories["best"].performance(),
            rules_ruined=int(np.count_nonzero(tally.growth == 0)),
            rules_idle=int(np.count_nonzero(np.isnan(tally.sharpes) & (tally.growth > 0))),
            surroundings=self._surroundings(),
            choices={key: each.performance() for key, each in choices.items()},
            sharpe_intervals={
                key: None if each.sharpe is None else significance.learners_interval(account_luck.in_sharpe(each))
                for key, each in choices.items()
            },
            buy_and_hold=self.histories["buy_and_hold"].performance(),
            picks=self._years_picked(),
            changes=int(np.count_nonzero(np.diff(self._picks[0][max(self.skipped - 1, 0) :]))),
            **shared,
            **self._persistence,
            **self._guarantee(),
            **self._overfitting(),
        )

    @cached_property
    def usual_trials(self) -> int:
        work = self.grid.sweep_work
        is_large = work.cells > _CELLS_FOR_FEWEST_TRIALS
        return luck.FEWEST_TRIALS if is_large else luck.default_trials(work.cells, work.in_functions)

    def test_luck(self, trials: int, seed: int, progress: bool) -> Luck:
        """The whole grid is played on each copy of the prices, and its best rule there is what counts."""
        work = self.grid.sweep_work
        copies_for = account_luck.copier(self.best, work.reads_bars, seed)
        in_threads = work.is_compiled and self.grid.universe.listed.size <= _PRICES_IN_THREADS

        def statistic(keep_drift: bool, numbers: range) -> Floats:
            (copy,), carry = copies_for(keep_drift, numbers)
            sharpes = np.nan_to_num(self.yearly(sharpes_of(self.grid.on(copy, carry), carry, self.skipped)))
            return np.array([[sharpes.max(), sharpes[self.ranks[0]]]])

        on_copies = luck.null_test(statistic, trials, 1, progress, luck.MOST_THREADS if in_threads else 1)
        found = luck.judge_learners([account_luck.score_of(self.best)], on_copies, seed)[0]
        return replace(found, rules_compared=len(self.grid.pool), unpicked_sharpes=on_copies[0, :, 1])
