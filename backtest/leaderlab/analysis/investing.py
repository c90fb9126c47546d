"""What there is to say of an account with a learner for each asset."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.analysis.exit_orders import ExitFigures
from leaderlab.analysis.performance import AssetFigures, AssetGuarantee, History, Investing, Performance, RuleFigures
from leaderlab.analysis.review import Review
from leaderlab.analysis.summary import Guarantee
from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import loop
from leaderlab.engine.exits import has_exits
from leaderlab.engine.investment import AssetGame, Investment
from leaderlab.experts import as_pool, pool_size
from leaderlab.learners.prior import prior_of


@dataclass(frozen=True, eq=False)
class InvestmentReview(Review[Investment]):
    pool_name: str | None = None
    checked_in_full: list[str] = field(default_factory=list)

    def _own_benchmarks(self) -> dict[str, History]:
        found = {"hold_at_equal_risk": self.beside(self.plan.only(as_pool("hold")))}
        return found | ({"without_exits": self.beside(self.plan.without_exits())} if has_exits(self.plan.pool) else {})

    def _exit_figures(self) -> ExitFigures | None:
        if (without := self.benchmarks.get("without_exits")) is None:
            return None
        plan, first = self.plan, self.plan.start + self.skipped
        exits, counts = plan.targets.exits, (int(np.count_nonzero(rows > first)) for rows in plan.universe.rows)
        exits = exits[(exits["bar"] > first) & (exits["bar"] < first + self.history.books.booked)]
        scored = zip(plan.universe.assets, counts, strict=True)
        return ExitFigures.of(exits, plan.pool, scored, float(without.books.gains_so_far[-1]))

    def _games(self) -> Iterator[tuple[str, Ints, AssetGame]]:
        """Of the assets that have a scored step: where those steps begin and the last ends, and the game on them."""
        universe = self.plan.universe
        for name, rows, game in zip(universe.names, universe.rows, self.plan.games(), strict=True):
            if len(rows := rows[game.start :]) > 1 and rows[-1] > self.since:
                first = int(np.count_nonzero(rows[1:] <= self.since))
                yield name, rows[first:], game.since(first)

    @cached_property
    def expert_weights(self) -> Floats:
        """The mean over the assets that have a bar."""
        sums = np.zeros((len(self.plan.universe.times), len(self.plan.pool)))
        for _, rows, game in self._games():
            sums[rows] += game.weights
        shares = pd.DataFrame(sums).div(sums.sum(axis=1), axis=0).ffill().bfill()
        return shares.to_numpy()[-len(self.times) :]

    @property
    def _mean_weights(self) -> list[float]:
        """Every step of every asset counts once, however many assets share its bar."""
        assert self.figures.investing
        return [rule.mean_weight for rule in self.figures.investing.experts.values()]

    def _own_figures(self, assets: dict[str, AssetFigures]) -> dict[str, Any]:
        plan, books, names, own = self.plan, self.history.books, list(self.plan.pool), self.history.performance()
        gains, weights = np.zeros((2, len(names)))
        stakes = plan.sized.scales * np.append(np.zeros(plan.start), (self.whole or self).history.books.equity)
        for name, rows, game in self._games():
            assets[name] = replace(assets[name], guarantee=_guarantee(game, names, is_whole=not self.since))
            gains += _earned(game, stakes[rows[:-1]], plan.terms.least_signal)
            weights += np.einsum("tr->r", game.weights[:-1])
        guarantees = [asset.guarantee for asset in assets.values() if asset.guarantee]
        held, wins = [each.bound_held for each in guarantees], Counter(each.best_expert for each in guarantees)
        no_band = self.beside(plan.targets._replace(bands=plan.targets.bands[:0])).performance()
        uncapped = replace(plan, terms=replace(plan.terms, leverage=np.inf))
        no_cap = self.beside(uncapped.targets, leverage=np.inf).performance()
        rules = map(
            RuleFigures, gains.tolist(), (weights / (weights.sum() or 1.0)).tolist(), (wins[name] for name in names)
        )

        def cost(without: Performance) -> float | None:
            return None if own.cagr is None or without.cagr is None else without.cagr - own.cagr

        asked = np.nansum(np.abs(plan.targets.weights[self.since :]), axis=0)
        investing = Investing(
            risk=plan.risk,
            band=plan.band,
            prior_is_default=bool(plan.fpl_prior and prior_of(plan.learner)),
            pool=self.pool_name if pool_size(self.pool_name) == len(names) else None,
            experts=dict(zip(names, rules, strict=True)),
            unattributed_gain=float(books.gains.sum() + books.costs.sum() - gains.sum()),
            target_shares=dict(zip(plan.universe.names, (asked / (asked.sum() or 1.0)).tolist(), strict=True)),
            band_cost=cost(no_band),
            cap_cost=cost(no_cap),
            without_band=no_band,
            without_cap=no_cap,
            exits=self._exit_figures(),
            lookahead_checked_in_full=self.checked_in_full,
        )
        all_held = False if False in held else None if None in held or not held else True
        return {"investing": investing, "guarantee": Guarantee(None, all_held)}


def _earned(game: AssetGame, stakes: Floats, least_signal: float) -> Floats:
    """What each rule's part of the target made, before costs."""
    starts, ends = game.closes[:-1, np.newaxis], game.closes[1:, np.newaxis]
    if game.exit_prices.size:
        ends = np.where(np.isnan(game.exit_prices[:-1]), ends, game.exit_prices[:-1])
    made = np.maximum(game.signals[:-1], least_signal)
    made *= (stakes * game.units[:-1])[:, np.newaxis] * (ends - starts)
    return np.asarray(np.einsum("tr,tr->r", game.weights[:-1], made))


def _guarantee(game: AssetGame, names: list[str], is_whole: bool) -> AssetGuarantee:
    """Only a game from its first step has a bound."""
    tally, totals = game.tallies[-2].copy(), np.einsum("tr->r", game.gains[:-1])
    if not is_whole:
        tally[loop.BEST_GAIN], tally[loop.REGRET_BOUND] = totals.max(), np.nan
        tally[loop.THEOREM_REGRET] = totals.max() - (game.weights[:-1] * game.gains[:-1]).sum()
    found = Guarantee.of(tally[[loop.REGRET_BOUND]], tally[loop.BREACH])
    return AssetGuarantee(
        best_expert=names[int(totals.argmax())],
        best_gain=float(tally[loop.BEST_GAIN]),
        regret=float(tally[loop.THEOREM_REGRET]),
        regret_bound=found.regret_bound,
        bound_held=found.bound_held,
        next_weights=dict(zip(names, game.weights[-1].tolist(), strict=True)),
    )
