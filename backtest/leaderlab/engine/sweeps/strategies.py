"""A grid of portfolio strategies, with the same methods as one of rules. Each is played as `allocate` plays it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, Self

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import loop
from leaderlab.engine.plan import Work
from leaderlab.engine.portfolios import Portfolios, Sleeves
from leaderlab.engine.rebalancing import Holding
from leaderlab.engine.sweeps.accounts import tallies_by_books
from leaderlab.engine.targets import Targets
from leaderlab.engine.terms import Carry
from leaderlab.engine.threads import in_runs
from leaderlab.learners import Learner
from leaderlab.markets.universe import Universe

_AT_ONCE = 32


@dataclass(eq=False)
class StrategyGrid:
    plan: Portfolios

    def __post_init__(self) -> None:
        plan = self.plan
        self.universe, self.terms, self.pool = plan.universe, plan.terms, plan.strategies
        self.start, self.slowest = plan.start, plan.slowest

    def only(self, name: str) -> Portfolios:
        plan = self.plan
        own = Sleeves([plan.sleeves.each[plan.experts.index(name)]], plan.cash, plan.carry)
        return replace(plan, strategies={name: plan.strategies[name]}, sleeves=own)

    def targets_from(self, turns: Ints, name: str) -> Targets:
        """A strategy's, for an account that takes them up on some of these rows, at the weights that it has by then."""
        holding, cash = self.plan.sleeves.each[self.plan.experts.index(name)].holding, self.plan.cash
        rows = np.union1d(holding.rows, turns)
        return Holding(rows, holding.drifted(self.universe.last_closes, cash, rows)).targets(self.universe, cash)

    def tallies(self, carry: Carry, marks: Ints, skipped: int) -> Iterator[tuple[Ints, Floats]]:
        def tally(places: Ints) -> tuple[Ints, Floats]:
            own = (self.plan.sleeves.each[place].holding.targets(self.universe, self.plan.cash) for place in places)
            return places, tallies_by_books(zip(repeat(self.universe), own), self.terms, carry, (marks, skipped))

        return in_runs(tally, np.arange(len(self.pool)), self.universe.listed.size, _AT_ONCE)

    @property
    def work(self) -> Work:
        work = self.plan.work
        return work._replace(in_functions=work.in_functions + len(self.pool) * 2 * len(self.universe.times))

    def on(self, copy: Universe, carry: Carry) -> Self:
        return type(self)(self.plan.on(copy, carry))

    def until(self, row: int) -> Self:
        return type(self)(self.plan.until(row))

    def blends(self, learners: Sequence[Learner], told: Callable[[int], Any]) -> list[tuple[Targets, Floats]]:
        """The best gain and the regret are in log wealth, and of the best single strategy."""
        found = []
        for plan in map(self.plan.played_by, learners):
            tally = plan.run.record[:, -1].copy()
            tally[loop.THEOREM_REGRET] = np.log(plan.run.gains).sum(axis=0).max()
            tally[loop.BEST_GAIN] = np.log(plan.levels[-1] / plan.levels[0]).max()
            found.append((plan.targets, tally[np.newaxis]))
        return found
