"""A plan's books over the steps that are scored, and the figures that they give."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from leaderlab.analysis.blotter import Blotter
from leaderlab.analysis.luck import Doubt
from leaderlab.analysis.orders import unpriced_assets
from leaderlab.analysis.performance import AccountSummary, AssetFigures, History, Performance
from leaderlab.analysis.summary import Concentration
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.engine.account import keep_books
from leaderlab.engine.books import Books
from leaderlab.engine.plan import Plan
from leaderlab.engine.portfolios import regular_period
from leaderlab.engine.targets import Holding, Targets, buy_and_hold, is_due
from leaderlab.engine.terms import Carry
from leaderlab.experts.lookahead import LookAheadCheck
from leaderlab.learners import as_learner
from leaderlab.learners.prior import prior_weights
from leaderlab.markets.benchmark import Benchmark
from leaderlab.markets.extras import findings_on
from leaderlab.markets.inputs import time_text
from leaderlab.markets.periods import Part
from leaderlab.markets.universe import Universe
from leaderlab.stats.calendar import Year, bars_per_year_of_part

_Plan = TypeVar("_Plan", bound=Plan)


def ruined_before_part(who: str, books: Books, times: pd.Index) -> InputError:
    fate = "ran out" if books.ran_out else "was ruined"
    return InputError(f"The account of {who} {fate} on {time_text(times[books.last_bar])}. Start the part before that.")


class ExpertAlone(NamedTuple):
    performance: Performance
    gains: Floats
    """So far, at each bar."""


@dataclass(frozen=True, eq=False)
class Review(ABC, Generic[_Plan]):
    plan: _Plan
    lookahead: dict[str, LookAheadCheck] | None
    benchmark: Benchmark | None = None
    part: Part | None = None
    whole: "Review[_Plan] | None" = None
    """For a part, the review from the first step to the part's end."""

    @property
    def skipped(self) -> int:
        return self.part.steps_before if self.part else 0

    @property
    def since(self) -> int:
        """The universe's row from which a later part is scored, or 0."""
        return self.skipped and self.plan.start + self.skipped

    @cached_property
    def times(self) -> pd.Index:
        return self.plan.times[self.skipped :] if self.skipped else self.plan.times

    @cached_property
    def year(self) -> Year:
        return bars_per_year_of_part(self.plan.times, len(self.times) - 1, self.plan.terms.periods_per_year)

    def scoring(self, part: Part) -> Self:
        books = self.history.books
        if books.ruin is not None and books.ruin <= part.steps_before:
            plan = self.plan
            raise ruined_before_part(plan.learner.spec if len(plan.experts) > 1 else plan.experts[0], books, self.times)
        return replace(self, part=part, whole=self)

    @cached_property
    def history(self) -> History:
        plan = self.plan
        books = keep_books(plan.universe, plan.targets, plan.terms, plan.carry, True, self.skipped)
        return History(self.times, books, plan.carry.since(self.skipped), self.year.bars)

    def beside(
        self, targets: Targets, universe: Universe | None = None, carry: Carry | None = None, **changes: Any
    ) -> History:
        """Another account on these steps, with some `changes` to the terms.

        In a later part it is scaled to this one's equity at the start. One that was ruined by then starts anew.
        """
        plan, terms, equity = self.plan, replace(self.plan.terms, **changes), self.history.books.equity[0]
        universe, carry = universe or plan.universe, carry or plan.carry
        books = keep_books(universe, targets, terms, carry, skipped=self.skipped, rebased=equity)
        if self.skipped and books.equity[0] <= 0:
            books = keep_books(universe, targets, replace(terms, capital=equity), carry.since(self.skipped))
        return replace(self.history, books=books)

    def held(self, universe: Universe, joined: Ints, is_scaled: bool = False) -> Targets:
        """Buying and holding. Where orders are rounded, each would leave a next one to make, so it trades seldom."""
        plan, held = self.plan, buy_and_hold(universe, joined)
        if not plan.terms.broker.is_lumpy:
            return held
        is_live = held.weights > 0
        trades = np.append(True, (is_live[1:] != is_live[:-1]).any(axis=1))
        trades[plan.start :] |= plan.carry.flows != 0
        trades |= is_scaled and is_due(universe.times, regular_period(universe.times, None, plan.terms))
        holding = Holding(np.flatnonzero(trades), held.weights[trades])
        return holding.targets(universe, np.ones(len(trades)))._replace(joined=joined)

    def _of_benchmark(self, benchmark: Benchmark) -> History:
        broker, start = self.plan.terms.broker, self.plan.start
        universe = benchmark.as_universe(self.plan.universe, start)
        broker = broker if benchmark.is_asset else broker.for_an_index()
        return self.beside(self.held(universe, np.array([start])), universe, leverage=1.0, fill="close", broker=broker)

    @cached_property
    def benchmarks(self) -> dict[str, History]:
        assets = self.plan.universe, self.plan.targets.joined
        holding = self.beside(held := self.held(*assets), leverage=1.0)
        own, theirs = (history.books.returns.std() for history in (self.history, holding))
        held = self.held(*assets, is_scaled=True) if self.plan.terms.broker.is_lumpy else held
        return {
            **({"benchmark": self._of_benchmark(self.benchmark)} if self.benchmark else {}),
            "buy_and_hold": holding,
            "hold_at_same_volatility": self.beside(
                held._replace(weights=held.weights * (own / theirs if theirs else 1.0))
            ),
            "equal_weights": self.beside(self.plan.played_by(as_learner("uniform")).targets),
            **self._own_benchmarks(),
        }

    @cached_property
    def blotter(self) -> Blotter:
        return Blotter.of_account(self.plan.universe, self.times, self.history.books)

    @cached_property
    def alone(self) -> dict[str, ExpertAlone]:
        """Each expert's own account, the best first."""
        histories = (self.beside(targets, universe) for universe, targets in self.plan.alone())
        found = (ExpertAlone(each.performance(), each.books.gains_so_far) for each in histories)
        return dict(sorted(zip(self.plan.experts, found, strict=True), key=lambda item: -item[1].gains[-1]))

    @property
    @abstractmethod
    def expert_weights(self) -> Floats:
        """The learner's at each bar."""

    @property
    def _mean_weights(self) -> list[float]:
        return list(map(float, self.expert_weights[:-1].mean(axis=0)))

    @property
    def standings(self) -> dict[str, tuple[Performance, float, float]]:
        """Each expert's figures alone, and the learner's mean and next weight on it. The best is first."""
        means, coming = self._mean_weights, self.expert_weights[-1].tolist()
        weights = dict(zip(self.plan.experts, zip(means, coming, strict=True), strict=True))
        return {name: (each.performance, *weights[name]) for name, each in self.alone.items()}

    @abstractmethod
    def _own_benchmarks(self) -> dict[str, History]: ...

    @abstractmethod
    def _own_figures(self, assets: dict[str, AssetFigures]) -> dict[str, Any]:
        """The summary's guarantee, and all that only this kind of plan has. It may add to `assets`."""

    def own_doubts(self) -> set[Doubt]:
        return set()

    def _assets(self) -> dict[str, AssetFigures]:
        universe, times, assets = self.plan.universe, self.plan.universe.times, {}
        stops = universe.listed[:-1] & ~universe.listed[1:]
        stops[: self.since] = False
        for place, (name, joined) in enumerate(zip(universe.names, self.plan.targets.joined, strict=True)):
            assets[name] = AssetFigures(
                gain=float(self.history.books.gains[place]),
                adjusted=universe.adjusted[place],
                joined=time_text(times[joined]) if joined < len(times) else None,
                steps_missed=max(len(self.times) - (len(times) - int(joined)), 0) if joined < len(times) else 0,
                last_time=time_text(times[universe.rows[place][-1]]),
                closed=[time_text(times[row + 1]) for row in np.flatnonzero(stops[:, place]).tolist() if row >= joined],
                reopened=bool(stops[joined:, place].any() and universe.listed[-1, place]),
            )
        return assets

    @cached_property
    def figures(self) -> AccountSummary:
        universe, terms, history, assets = self.plan.universe, self.plan.terms, self.history, self._assets()
        books, carry, data, own = history.books, history.carry, universe.origin.facts, history.performance()
        orders, capital = np.abs(books.fills["shares"] * books.fills["price"]), books.capital
        plain = (
            None if terms.broker.is_proportional else self.beside(self.plan.targets, broker=terms.broker.proportional)
        )
        on_benchmark = self.benchmark.notes if self.benchmark else []
        on_rates = findings_on({"rate": terms.rate} if carry.unit else None, self.times, is_rate=True)
        return AccountSummary(
            learner=self.plan.learner.spec,
            prior=prior_weights(self.plan.learner),
            capital=capital,
            start=time_text(self.times[0]),
            end=time_text(self.times[-1]),
            steps=len(self.times) - 1,
            years=history.years,
            periods_per_year=self.year.bars,
            performance=own,
            ruined_on=own.ruined_on,
            debt=books.debt,
            equity_in_cash=history.equity_in_cash,
            order_count=len(orders),
            median_order=float(np.median(orders)) if len(orders) else None,
            benchmarks={name: each.performance() for name, each in self.benchmarks.items()},
            assets=assets,
            concentration=Concentration.of_returns(books, self.times),
            rate=float(carry.rates.mean() if carry.unit else carry.rates[0]),
            rate_series_unit=carry.unit,
            unpriced_end=universe.unpriced_end,
            unpriced_assets=[universe.names[place] for place in np.flatnonzero(unpriced_assets(universe))],
            data=data | {"notes": data["notes"] + on_rates.notes + on_benchmark},
            part=self.part,
            lookahead=self.lookahead,
            trades=self.blotter.figures(),
            broker=terms.broker,
            equity_at_plain_costs=float(plain.books.equity[-1]) if plain else None,
            deposit=None if isinstance(terms.deposit, pd.Series) else terms.deposit,
            paid_in=float(books.flows.clip(0).sum()),
            paid_out=float(-books.flows.clip(None, 0).sum()),
            relative=self.benchmark and history.relative_to(self.benchmark, self.plan.start + self.skipped),
            **{name: getattr(terms, name) for name in ("leverage", "long_only", "fill", "borrow")},
            **self._own_figures(assets),
        )
