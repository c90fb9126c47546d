"""The result of a backtest, and the further questions that it can answer."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leaderlab import checks, outputs
from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.experts import as_pool
from leaderlab.game.result import Game, Player
from leaderlab.game.scores import mixed_gains
from leaderlab.inputs import Table, time_text
from leaderlab.learners import Learner, as_learner
from leaderlab.limits import MAX_TRIALS
from leaderlab.markets.hurst_estimate import hurst, rolling_hurst
from leaderlab.trading import ledger, risk
from leaderlab.trading.fee_sweep import FeeSweep, sweep_fees
from leaderlab.trading.luck import assess, default_trials, rerun_on_copies
from leaderlab.trading.pipeline import Orders, Setup, holding, trade


@dataclass(frozen=True)
class Terms:
    """What a backtest records that does not change its trades."""

    capital: float | None
    periods_per_year: float | None
    unchecked: list[str]
    allow_lookahead: bool
    pool: str | None


class Backtest(Game):
    """A step runs from one close to the next, and its row is labelled with the first."""

    command_name = "run"

    def __init__(self, source: Table, setup: Setup, orders: Orders, terms: Terms) -> None:
        self.setup, self.orders, self.terms = setup, orders, terms
        self.trades = trade(source.values[:, 0], orders, setup)
        self.times = source.index[orders.first_fill :]
        self._lucks: dict[tuple[int, int], dict[str, Any]] = {}
        super().__init__(
            setup.player,
            self.trades.played,
            source,
            list(setup.pool),
            self.times[:-1],
            terms.periods_per_year,
        )

    def with_learner(self, learner: str | Learner) -> "Backtest":
        """The same backtest with another learner. The experts are not run or checked again."""
        player = Player(as_learner(learner), self.player.mode, self.player.seed)
        return Backtest(self.source, replace(self.setup, player=player), self.orders, self.terms)

    @property
    def positions(self) -> pd.Series:
        """The learner's shares on each step."""
        return pd.Series(self.trades.position[: len(self.index)], index=self.index, name="position", copy=True)

    @property
    def expert_positions(self) -> pd.DataFrame:
        return self._by_expert(self.orders.shares)

    def portfolio(self) -> Any:
        """The `vectorbt.Portfolio` of the learner's trades. Raises LedgerError if its books differ from ours."""
        return ledger.book(self.trades, self.times, self.setup.costs, self.year.bars, self.terms.capital)

    def monthly(self) -> pd.DataFrame | None:
        """Gains by year and month, counted in the month in which a step ends. None without dates."""
        if not isinstance(self.times, pd.DatetimeIndex):
            return None
        ends = self.times[1:]
        sums = pd.Series(self.played.actual).groupby([ends.year.rename("year"), ends.month.rename("month")]).sum()
        return sums.unstack().reindex(columns=pd.RangeIndex(1, 13, name="month"))

    def fee_sweep(self) -> FeeSweep:
        def gain_at(fees: float) -> float:
            setup = replace(self.setup, costs=replace(self.setup.costs, fees=float(fees)))
            return float(trade(self.source.values[:, 0], self.orders, setup).played.actual.sum())

        return sweep_fees(gain_at, self.setup.costs.fees)

    def luck(self, trials: int | None = None, seed: int = 0) -> dict[str, Any]:
        """Rerun everything on no-edge copies of the prices (199, unless the run is huge), and bootstrap the gains."""
        trials = default_trials(self.played.gains.size) if trials is None else trials
        key = checks.whole("trials", trials, 1, MAX_TRIALS), checks.seed_or_fresh(seed)
        if key not in self._lucks:
            copies = rerun_on_copies(self.source.values[:, 0], self.source.index, self.setup, *key)
            found = assess(copies, self.played.actual, self.played.gains, self._holding[1], key[1])
            self._lucks[key] = outputs.strict(found)
        return copy.deepcopy(self._lucks[key])

    def evidence(self, trials: int | None = None) -> dict[str, Any]:
        """`luck`, or under "unavailable" why not: a user's expert may fail on prices it was not written for."""
        try:
            return self.luck(trials)
        except InputError as reason:
            return {"unavailable": str(reason)}

    def hurst(self) -> tuple[dict[str, Any], pd.DataFrame]:
        """The prices' estimated Hurst exponent, overall and on rolling windows."""
        prices = pd.Series(self.source.values[:, 0], index=self.source.index)
        return hurst(prices), rolling_hurst(prices)

    def trade_statistics(self) -> dict[str, Any]:
        """Orders and round trips, from vectorbt's records."""
        return ledger.trade_statistics(self.portfolio())

    @cached_property
    def _holding(self) -> tuple[float, Floats]:
        """Its size and its gains."""
        size, shares = holding(self.source.values[:, 0], self.orders, self.setup)
        return size, self.setup.costs.account_one(self.trades.prices, shares)[0]

    def _value_traded(self) -> float:
        held = self.trades.position[: len(self.index)]
        return float(np.abs(np.diff(held, prepend=0.0) * self.trades.prices[:-1]).sum())

    def _cost_walk(self) -> dict[str, float]:
        """gross − experts' costs + netting saved − switching paid = gain."""
        trades, count, costs = self.trades, len(self.index), self.setup.costs
        followed = self.played.followed
        experts_costs = netted = 0.0
        if costs.buying:
            experts_costs = float(mixed_gains(followed, trades.expert_costs).sum())
            change = mixed_gains(followed, np.diff(self.orders.shares[:count], axis=0, prepend=0.0))
            netted = float(
                (np.abs(change * trades.prices[:-1]) * np.where(change > 0, costs.buying, costs.selling)).sum()
            )
        return {
            "gross_gain": float((trades.position[:count] * np.diff(trades.prices)).sum()),
            "experts_costs": experts_costs,
            "netting_saved": experts_costs - netted,
            "switching_paid": float(trades.costs.sum()) - netted,
        }

    def _on_capital(self, capital: float) -> dict[str, Any]:
        returns = risk.returns_until_ruin(self.scores.gain, capital)
        ruined = np.isnan(returns[-1])
        return {
            "capital": capital,
            "ruined_on": time_text(self.times[1 + int(np.argmax(np.isnan(returns)))]) if ruined else None,
            "return_pct": 100 * returns[-1],
            "max_drawdown_pct": None if ruined else 100 * risk.deepest_fall(self.scores.gain, capital),
        }

    def _step_details(self) -> dict[str, Any]:
        trades, capital = self.trades, self.terms.capital
        details = {
            "until": self.times[1:].to_flat_index(),
            "price": trades.prices[:-1],
            "next_price": trades.prices[1:],
            "position": trades.position[: len(self.index)],
            "cost": trades.costs,
        }
        if capital is not None:
            details["return_pct"] = 100 * risk.returns_until_ruin(self.scores.gain, capital)
        return details

    def _figures(self) -> dict[str, Any]:
        trades, setup, count = self.trades, self.setup, len(self.index)
        even = np.einsum("ti->t", self.orders.shares) / len(self.names)
        figures = super()._figures()
        prices = self.source.values[:, 0]
        data = figures.pop("data") | {"first_price": prices[0], "last_price": prices[-1]}
        return {
            **figures,
            "costs": trades.costs.sum(),
            **self._cost_walk(),
            "bound_allowance": self.scores.allowance[-1],
            "value_traded": self._value_traded(),
            "holding_size": self._holding[0],
            "holding_gain": self._holding[1].sum(),
            "equal_weights_gain": setup.costs.account_one(trades.prices, even)[0].sum(),
            **({} if self.terms.capital is None else self._on_capital(self.terms.capital)),
            "fees": setup.costs.fees,
            "slippage": setup.costs.slippage,
            "stake": setup.stake,
            "delay": setup.delay,
            "warm_up": self.orders.first_fill - setup.delay,
            "start": time_text(self.times[0]),
            "lookahead_unchecked": self.terms.unchecked,
            "next_position": trades.position[count],
            "pending_positions": trades.position[count + 1 :],
            "data": data,
        }

    def _options(self) -> list[str] | None:
        setup, terms = self.setup, self.terms
        pool = terms.pool or ("pair" if self.names == list(as_pool()) else None)
        listed = [setup.pool[name].argument for name in self.names[len(as_pool([], pool)) if pool else 0 :]]
        if None in listed or any(name != expert.spec for name, expert in setup.pool.items()):
            return None
        values = {"pool": terms.pool, **vars(setup.costs), "stake": setup.stake, "delay": setup.delay}
        values["capital"] = terms.capital
        return [
            *(f"--{key}={value}" for key, value in values.items() if value),
            *(f"--expert={argument}" for argument in listed),
            *(["--allow-lookahead"] if terms.allow_lookahead else []),
        ]
