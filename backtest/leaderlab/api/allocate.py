"""`leaderlab.allocate`: one learner that divides an account between assets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.analysis.account_luck import Policy, closes_late
from leaderlab.analysis.hindsight import best_mix, is_best_mix
from leaderlab.analysis.luck import Doubt, Luck, Untested
from leaderlab.analysis.orders import NextOrders
from leaderlab.analysis.performance import AccountSummary, Allocating, Alone, History
from leaderlab.api.account import Account, Clock
from leaderlab.api.plotting import Plots
from leaderlab.core import checks
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.engine.account import Targets, Terms
from leaderlab.engine.allocation import Schedule, checked_every, refuse_stale_prices, require_common_bars
from leaderlab.engine.loop import is_compiled
from leaderlab.engine.trading import Costs
from leaderlab.learners import Learner, as_learner
from leaderlab.learners.prior import Prior, among, prior_of, prior_options, with_prior
from leaderlab.markets.building import as_universe
from leaderlab.markets.inputs import time_text
from leaderlab.markets.intake.options import Options
from leaderlab.markets.universe import Universe
from leaderlab.report.run_data import AccountData, AllocationCourse, Timeline
from leaderlab.stats.calendar import checked_periods

_BARS_PAST_A_LAG = 10  # in a step that long, a lag of one bar hardly counts
_NEARLY_ALL = 0.95


class Allocation(Account):
    """What `allocate` returns.

    >>> import leaderlab as ll
    >>> account = ll.allocate({"a": [100, 120, 108], "b": [50, 50, 55]}, "uniform", fees=0)
    >>> round(account.summary()["final_equity"])
    110000
    """

    command_name = "allocate"
    _not_yet = "waits for the next rebalancing"

    def __init__(self, schedule: Schedule, learner: Learner, terms: Terms, clock: Clock) -> None:
        self.schedule, self.run = schedule, schedule.play(learner)
        if self.run.first_overflow() is not None:
            raise InputError("The sums overflow. Check the prices for one that is nearly 0.")
        super().__init__(schedule.universe, learner, schedule.targets(self.run.weights), terms, clock)

    def _until(self, steps: int) -> Self:
        schedule = replace(self.schedule, universe=self.universe.until(self.targets.start + steps))
        learner = among(self.learner, map(self.universe.names.index, schedule.universe.names))
        return type(self)(schedule, learner, self.terms, self.clock)

    def _learned_by(self, learner: Learner) -> Self:
        return type(self)(self.schedule, with_prior(learner, prior_of(self.learner)), self.terms, self.clock)

    def _held_weights(self) -> Floats:
        return self.schedule.drifted(self.run.weights)[self._since :]

    @property
    def weights(self) -> pd.DataFrame:
        """Each asset's share of the equity, from each close. Between the bars on which they are set, they drift.

        These are the learner's. On a bar where an asset has no price and cannot be traded, `shares` may differ.

        >>> import leaderlab as ll
        >>> account = ll.allocate({"a": [100, 120, 108], "b": [50, 50, 55]}, "uniform", fees=0)
        >>> account.weights["a"].tolist()
        [0.5, 0.5, 0.5]
        """
        return pd.DataFrame(self._held_weights(), self.times, self.universe.names, copy=True)

    @property
    def best_mix_equity(self) -> pd.Series:
        """The equity of the best constant mix in hindsight, restored as often as this account, and free of costs.

        >>> import leaderlab as ll
        >>> account = ll.allocate({"a": [100, 120, 108], "b": [50, 50, 55]}, "uniform", fees=0)
        >>> round(account.best_mix_equity.iloc[-1])
        110250
        """
        return pd.Series(self.benchmarks["best_mix"].books.equity, self.times, name="best_mix_equity", copy=True)

    @property
    def steps(self) -> pd.DataFrame:
        return pd.concat([super().steps, self.weights.add_prefix("weight:").reset_index(drop=True)], axis=1)

    @cached_property
    def _mix_schedule(self) -> Schedule:
        """The best mix of a part is set at the part's start, which may fall between two decisions."""
        return replace(self.schedule, extra_row=self._since) if self._since else self.schedule

    @cached_property
    def _best_mix(self) -> Floats:
        return best_mix(self._relatives_of_mix())

    def _relatives_of_mix(self) -> Floats:
        schedule = self._mix_schedule
        return schedule.relatives[np.searchsorted(schedule.edges, self._since) :]

    @cached_property
    def _equity_before_costs(self) -> Floats:
        return self._history(self.targets, replace(self.terms, costs=Costs())).books.equity

    @property
    def _step_ends(self) -> Ints:
        return np.asarray(self.schedule.edges[self.schedule.edges > self._since] - self._since)

    def _own_benchmarks(self) -> dict[str, History]:
        targets = self._mix_schedule.targets(self._mix_schedule.fixed(self._best_mix))
        return {"best_mix": self._history(targets, replace(self.terms, costs=Costs()))}

    def _equal_weights(self) -> Targets:
        return self.schedule.targets(self.schedule.fixed(np.ones(len(self.universe.names))))

    def _policy(self) -> Policy:
        def decide(copies: Sequence[Universe]) -> list[Targets]:
            schedules = [replace(self.schedule, universe=copy) for copy in copies]
            return [schedule.targets(schedule.play(self.learner).weights) for schedule in schedules]

        return Policy(lambda: decide, 1, is_compiled(self.learner), reads_bars=False)

    def _doubts(self) -> dict[Doubt, object]:
        is_slow = len(self.universe.times) > _BARS_PAST_A_LAG * len(self.schedule.decisions)
        steps = self.schedule if is_slow else replace(self.schedule, every="bar")
        return super()._doubts() | {Doubt.LATE_CLOSES: closes_late(steps.relatives)}

    def _options(self) -> list[str]:
        return [f"--every={self.schedule.every}"] * (self.schedule.every != "bar") + prior_options(self.learner)

    @cached_property
    def _regrets(self) -> Floats:
        """In log wealth after each step, against the best mix that the bound covers: one whose sleepers' parts are
        held as the learner holds its own. The run's gains are each asset's growth over the learner's.
        """
        if self._since:  # no bound applies, so the rival is simply the benchmark
            return self._below_best_mix()[self._step_ends]
        rival = self._best_mix if self.schedule.awake.all() else best_mix(self.run.gains)
        return np.cumsum(np.log(self.run.gains @ rival))

    def _below_best_mix(self) -> Floats:
        """At each bar, in log wealth before costs."""
        with np.errstate(all="ignore"):
            return np.asarray(np.log(self.benchmarks["best_mix"].books.equity / self._equity_before_costs))

    def _longest_alone(self) -> Alone | None:
        weights = self._held_weights()[:-1]
        sole = np.where(weights.max(axis=1) >= _NEARLY_ALL, weights.argmax(axis=1), -1)
        edges = np.flatnonzero(np.diff(sole, prepend=-2, append=-2))
        lengths = np.diff(edges) * (sole[edges[:-1]] >= 0)
        if not lengths.any() or len(self.universe.names) == 1:
            return None
        first, steps = int(edges[lengths.argmax()]), int(lengths.max())
        start, end = (time_text(self.times[bar]) for bar in (first, first + steps))
        return Alone(self.universe.names[sole[first]], start, end, steps)

    def _summarise(self) -> AccountSummary:
        summary, run, names = super()._summarise(), self.run, self.universe.names
        bound = None if self._since or np.isnan(run.regret_bound[-1]) else float(run.regret_bound[-1])
        allocating = Allocating(
            every=self.schedule.every,
            equity_before_costs=float(self._equity_before_costs[-1]),
            best_mix_equity=summary.benchmarks["best_mix"].final_equity,
            best_mix=dict(zip(names, self._best_mix.tolist(), strict=True)),
            best_mix_is_proved=bool(self.schedule.awake.all())
            and is_best_mix(self._best_mix, self._relatives_of_mix()),
            regret=float(self._regrets[-1]),
            bound_allowance=float(self._below_best_mix()[-1]) - float(self._regrets[-1]),
            regret_bound=bound,
            bound_held=False if run.breach[-1] > 0 else None if bound is None else True,
            bound_withheld=bound is None and not self._since and not np.isnan(run.regret_bound[0]),
            has_sleepers=not self.schedule.awake.all(),
            longest_alone=self._longest_alone(),
            mean_weights=self.weights.mean().to_dict(),  # type: ignore[arg-type]
            next_weights=self.weights.iloc[-1].to_dict(),  # type: ignore[arg-type]
        )
        return replace(summary, allocating=allocating)

    def report_data(self, evidence: Luck | Untested, orders: NextOrders, command: str | None) -> AccountData:
        return replace(super().report_data(evidence, orders, command), allocation=self._against_best_mix())

    def _against_best_mix(self) -> AllocationCourse:
        bars, bounds = Timeline(self.times, "bar", self._since), self.run.regret_bound
        bounds = np.full(len(self._regrets), np.nan) if self._since else bounds
        return AllocationCourse(bars, self._held_weights(), self._step_ends, self._regrets, bounds)

    def _plots(self) -> Plots:
        from leaderlab.report import plots

        bars, unranked = Timeline(self.times, "bar", self._since), np.empty(0, int)
        return super()._plots() | {
            "weights": lambda ax: plots.shares_of(bars, self.universe.names, self._held_weights(), unranked, ax),
            "regret": lambda ax: plots.log_regret(self._against_best_mix(), ax),
        }


def allocate(
    closes: Any,
    learner: str | Learner = "hedge:rate=0.05",
    fees: float = 0.0005,
    capital: float = 100_000,
    *,
    every: str | int = "bar",
    prior: Mapping[str, float] | str | None = None,
    slippage: float = 0.0,
    periods_per_year: float | None = None,
    jumps: str = "refuse",
    values: str | None = None,
    columns: Mapping[Any, str] | str | None = None,
    **reading: Any,
) -> Allocation:
    """Divide a long-only, fully invested account between assets, funds or strategies' equity curves.

    closes: a table or a file with a column or a symbol for each, or a list or a dict of assets. NaN is no price.
    learner: any. The default is the exponentiated gradient of Helmbold and others, which stays near equal weights.
    fees, slippage: shares of the value traded.
    capital: the equity at the start.
    every: how often to trade: "bar", "day", "week", "month", "quarter", "year", or a number of bars.
    prior: the assets that `hedge` or `fpl` favours from the start, such as {"SPY": 0.6}. The rest is shared evenly.
    periods_per_year, jumps, values, columns, reading: as in `backtest`.

    >>> import leaderlab as ll
    >>> account = ll.allocate({"a": [100, 120, 108], "b": [50, 50, 55]}, "uniform", fees=0)
    >>> account.equity.round().tolist()
    [100000.0, 110000.0, 110000.0]
    """
    terms = Terms(checks.number("capital", capital, above=0), Costs.checked(fees, slippage), long_only=True)
    if terms.costs.rates[0] > 0.5:
        raise InputError("At these costs, one trade would take half the equity. 0.001 is 10 basis points.")
    rule, period, clock = as_learner(learner), checked_every(every), Clock(0.0, None, checked_periods(periods_per_year))
    universe = as_universe(closes, Options(jumps=jumps, values=values, columns=columns, **reading))
    if len(universe.times) < 2:
        raise InputError("An account needs at least two rows of prices, and there is one. Pass more.")
    refuse_stale_prices(universe)
    require_common_bars(universe)
    return Allocation(Schedule(universe, period), with_prior(rule, Prior.checked(prior, universe.names)), terms, clock)
