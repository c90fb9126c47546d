"""What there is to say of an account that one learner divides: its weights, and the best mix in hindsight."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from leaderlab.analysis.hindsight import best_mix, is_best_mix
from leaderlab.analysis.luck import Doubt
from leaderlab.analysis.performance import Allocating, Alone, AssetFigures, Choosing, History, StrategyFigures
from leaderlab.analysis.review import Review
from leaderlab.analysis.summary import Guarantee
from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.allocation import Allocation
from leaderlab.engine.broker import Broker
from leaderlab.engine.portfolios import Portfolios, regular_period
from leaderlab.engine.targets import Holding
from leaderlab.markets.inputs import time_text

_BARS_PAST_A_LAG = 10  # in a step that long, a lag of one bar hardly counts
_CLEAR_LAG = 4  # standard errors, which one of 500 assets reaches by chance 3% of the time
_NEARLY_ALL = 0.95
_CLEARLY_ABOVE = 1.0001


class AllocationReview(Review[Allocation]):
    @cached_property
    def _holding(self) -> Holding:
        return self.plan.held(self.plan.choices)

    @cached_property
    def weights(self) -> Floats:
        """Each asset's share of the equity, from each close."""
        plan, universe = self.plan, self.plan.universe
        weights = self._holding.drifted(universe.last_closes, plan.cash, self._rows)
        return weights if universe.is_whole else weights * universe.listed[self._rows]

    @property
    def _rows(self) -> Ints:
        return np.arange(self.plan.start + self.skipped, len(self.plan.universe.times))

    @cached_property
    def expert_weights(self) -> Floats:
        return self.plan.choices[np.searchsorted(self.plan.decisions, self._rows, "right") - 1]

    @property
    def _broker(self) -> Broker:
        """That of the best mix. A strategy's growth is after its costs, and an asset's has none."""
        return self.plan.terms.broker if isinstance(self.plan, Portfolios) else Broker()

    @cached_property
    def _mix_plan(self) -> Allocation:
        """The best mix of a part is set at the part's start, which may fall between two decisions."""
        return replace(self.plan, extra_row=self.since) if self.since else self.plan

    @property
    def _relatives_of_mix(self) -> Floats:
        return self._mix_plan.relatives[np.searchsorted(self._mix_plan.edges, self.since) :]

    @cached_property
    def _best_mix(self) -> Floats:
        return best_mix(self._relatives_of_mix)

    def _own_benchmarks(self) -> dict[str, History]:
        plan = self._mix_plan
        return {"best_mix": self.beside(plan.targets_of(plan.fixed(self._best_mix)), broker=self._broker)}

    @cached_property
    def _before_costs(self) -> History:
        return self.beside(self.plan.targets, broker=Broker())

    @cached_property
    def _below_best_mix(self) -> Floats:
        """At each bar, in log wealth."""
        own = self.history if isinstance(self.plan, Portfolios) else self._before_costs
        with np.errstate(all="ignore"):
            return np.asarray(np.log(self.benchmarks["best_mix"].books.growth / own.books.growth))

    @property
    def step_ends(self) -> Ints:
        """The scored bars at which the regrets and the bounds stand."""
        bars = self.plan.edges - self.plan.start - self.skipped
        return np.asarray(bars[bars > 0])

    @cached_property
    def regrets(self) -> Floats:
        """In log wealth, against the best mix that the bound covers: one whose sleepers' parts are held as the
        learner holds its own. The run's gains are each expert's growth over the learner's.
        """
        if self.since:  # no bound applies, so the rival is simply the benchmark
            return self._below_best_mix[self.step_ends]
        gains = self.plan.run.gains
        return np.cumsum(np.log(gains @ (self._best_mix if self.plan.awake.all() else best_mix(gains))))

    @property
    def bounds(self) -> Floats:
        return np.full(len(self.regrets), np.nan) if self.since else self.plan.run.regret_bound

    def own_doubts(self) -> set[Doubt]:
        """Some asset may follow the rest a step later, far more than they follow it."""
        closes, edges = self.plan.universe.last_closes, self.plan.edges
        closes = closes[edges] if len(closes) > _BARS_PAST_A_LAG * len(self.plan.decisions) else closes
        with np.errstate(all="ignore"):
            moves = np.nan_to_num(np.diff(np.log(closes), axis=0), posinf=0.0)
        rest = moves.sum(axis=1, keepdims=True) - moves
        lags = moves[1:] * rest[:-1] - rest[1:] * moves[:-1]
        is_late = np.abs(lags.sum(axis=0)) > _CLEAR_LAG * np.linalg.norm(lags, axis=0)
        return {Doubt.LATE_CLOSES} if is_late.any() else set()

    def _longest_alone(self) -> Alone | None:
        weights, names = self.weights[:-1], self.plan.universe.names
        sole = np.where(weights.max(axis=1) >= _NEARLY_ALL, weights.argmax(axis=1), -1)
        edges = np.flatnonzero(np.diff(sole, prepend=-2, append=-2))
        lengths = np.diff(edges) * (sole[edges[:-1]] >= 0)
        if not lengths.any() or len(names) == 1:
            return None
        first, steps = int(edges[lengths.argmax()]), int(lengths.max())
        return Alone(names[sole[first]], time_text(self.times[first]), time_text(self.times[first + steps]), steps)

    def _own_figures(self, assets: dict[str, AssetFigures]) -> dict[str, Any]:
        plan, has_sleepers = self.plan, not self.plan.awake.all()
        allocating = Allocating(
            every=plan.every,
            last_decision=time_text(plan.universe.times[plan.decisions[-1]]),
            equity_before_costs=float(self._before_costs.books.equity[-1]),
            best_mix_equity=float(self.benchmarks["best_mix"].books.equity[-1]),
            best_mix=dict(zip(plan.experts, self._best_mix.tolist(), strict=True)),
            best_mix_is_proved=not has_sleepers and is_best_mix(self._best_mix, self._relatives_of_mix),
            regret=float(self.regrets[-1]),
            bound_allowance=float(self._below_best_mix[-1]) - float(self.regrets[-1]),
            has_sleepers=has_sleepers,
            longest_alone=self._longest_alone(),
            mean_weights=dict(zip(assets, self.weights.mean(axis=0).tolist(), strict=True)),
            next_weights=dict(zip(assets, self.weights[-1].tolist(), strict=True)),
        )
        guarantee = Guarantee.of(self.bounds, plan.run.breach[-1], has_sleepers)
        choosing = self._choosing(plan) if isinstance(plan, Portfolios) else None
        return {"allocating": allocating, "guarantee": guarantee, "choosing": choosing}

    def _choosing(self, plan: Portfolios) -> Choosing:
        standings, experts, times = self.standings, {}, plan.universe.times
        for name, sleeve in zip(plan.experts, plan.sleeves.each, strict=True):
            last_rows = {asset: row for row, asset in sleeve.unpriced.tolist() if row >= self.since}
            unpriced = {plan.assets[asset]: time_text(times[row]) for asset, row in last_rows.items()}
            experts[name] = StrategyFigures(*standings[name], unpriced)
        gross = np.abs(self._holding.weights[plan.decisions >= self.since]).sum(axis=1)
        return Choosing(
            experts=experts,
            ranking=list(self.alone),
            best_expert=next(iter(self.alone)),
            warm_up=plan.start,
            slowest_expert=plan.slowest,
            regular_period=regular_period(times, plan.every, plan.terms),
            times_capped=int(np.count_nonzero(gross > plan.terms.leverage * _CLEARLY_ABOVE)),
        )
