"""The figures that every result has, and a run's own. They serialise to the keys of `summary()`."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from leaderlab.analysis.blotter import TradeFigures
from leaderlab.analysis.exit_orders import ExitFigures
from leaderlab.core import outputs
from leaderlab.core.arrays import Floats
from leaderlab.engine.books import IN_BAR, Books
from leaderlab.engine.run import Run
from leaderlab.engine.trades import Trades
from leaderlab.engine.trading import Costs
from leaderlab.experts.lookahead import LookAheadCheck
from leaderlab.markets.inputs import time_text
from leaderlab.markets.periods import Part
from leaderlab.stats import risk, significance

_OPTIONAL = {"part", "while_awake", "ruined_on"}


def known(figure: float) -> float | None:
    return float(figure) if np.isfinite(figure) else None


@dataclass(frozen=True)
class Guarantee:
    regret_bound: float | None
    bound_held: bool | None
    bound_withheld: bool = False
    """The learner had a bound, until an expert joined late."""

    @classmethod
    def of(cls, bounds: Floats, breach: float, has_sleepers: bool = False) -> Self:
        """From the bound after each step, which is NaN where there is none."""
        bound = None if np.isnan(bounds[-1]) else float(bounds[-1])
        held = False if breach > 0 else None if bound is None else True
        return cls(bound, held, bound is None and has_sleepers and not np.isnan(bounds[0]))


@dataclass(frozen=True)
class Standing:
    """The learner against the experts: regret = theorem_regret + bound_allowance − the luck of any draws."""

    experts: dict[str, float]
    ranking: list[str]
    best_expert: str
    best_gain: float
    gain: float
    expected_gain: float
    regret: float
    theorem_regret: float
    """Against the weighted experts' gains, each net of its own costs. The bound is a theorem on this."""
    bound_allowance: float
    """What switching and late fills cost, less what netting saved. It is measured, and no theorem limits it."""
    paper_floor: float | None
    volume: float
    deviation: float
    next_weights: dict[str, float]

    @classmethod
    def of(cls, run: Run, names: list[str], next_weights: Floats, paper_floor: float | None) -> Self:
        order = run.ranks()
        ranking = [names[i] for i in order]
        return cls(
            experts=dict(zip(names, run.totals.tolist(), strict=True)),
            ranking=ranking,
            best_expert=ranking[0],
            best_gain=float(run.totals[order[0]]),
            gain=float(run.gain[-1]),
            expected_gain=float(run.gain[-1] - run.draw_luck[-1]),
            regret=float(run.regret[-1]),
            theorem_regret=float(run.theorem_regret[-1]),
            bound_allowance=run.allowance,
            paper_floor=None if paper_floor is None else paper_floor - run.allowance,
            volume=float(run.volume[-1]),
            deviation=float(run.deviation[len(run.gain) // 2 :].max()),
            next_weights=dict(zip(names, next_weights.tolist(), strict=True)),
        )

    @property
    def has_allowance(self) -> bool:
        """Whether there is one beyond rounding."""
        return abs(self.bound_allowance) > 1e-9 * (self.volume + abs(self.gain))


@dataclass(frozen=True)
class WhileAwake:
    """An expert and the learner, over the steps that the expert was awake."""

    steps: int
    gain: float
    learner_gain: float
    regret: float

    @classmethod
    def of_each(cls, run: Run, names: list[str]) -> dict[str, Self] | None:
        if run.awake is None or run.awake.all():
            return None
        gains, own = (run.gains * run.awake).sum(axis=0), run.step_gains @ run.awake
        figures = zip(*(each.tolist() for each in (run.awake.sum(axis=0), gains, own, gains - own)), strict=True)
        return {name: cls(*row) for name, row in zip(names, figures, strict=True)}


@dataclass(frozen=True)
class Risk:
    """All None for forecasts."""

    sharpe: float | None = None
    periods_per_year: float | None = None
    max_drawdown: float | None = None
    equal_weights_sharpe: float | None = None

    @classmethod
    def of(cls, gains: Floats, equal_weights_gains: Floats, periods_per_year: float) -> Self:
        return cls(
            sharpe=risk.sharpe(gains, periods_per_year),
            periods_per_year=periods_per_year,
            max_drawdown=float(risk.drawdowns(np.cumsum(gains)).max()),
            equal_weights_sharpe=risk.sharpe(equal_weights_gains, periods_per_year),
        )


@dataclass(frozen=True)
class DecisiveStep:
    time: str
    until: str
    """In a table, the row's own label again."""
    gain: float


@dataclass(frozen=True)
class Concentration:
    decisive_steps: list[DecisiveStep]
    gain_without_decisive_steps: float

    @classmethod
    def of(cls, gains: Floats, starts: pd.Index, ends: pd.Index) -> Self:
        named, others = _apart(gains, starts, ends)
        return cls(named, float(others.sum()))

    @classmethod
    def of_returns(cls, books: Books, times: pd.Index) -> Self:
        """Each step's `gain` is its return, and the gain without them is in money."""
        named, others = _apart(books.returns, times, times[1:])
        return cls(named, books.final_equity_at(others) - books.capital - float(books.flows.sum()))


def _apart(gains: Floats, starts: pd.Index, ends: pd.Index) -> tuple[list[DecisiveStep], Floats]:
    """The decisive steps, and the gains with 0 in their place."""
    steps = significance.decisive_steps(gains)
    named = [DecisiveStep(time_text(starts[step]), time_text(ends[step]), float(gains[step])) for step in steps]
    others = gains.copy()
    others[steps] = 0.0
    return named, others


def peak_exposure(shares: Floats, fills: Floats) -> float:
    """The largest value held after a step's fill, long or short."""
    return float(np.abs(shares[: len(fills)] * fills).max())


@dataclass(frozen=True)
class Turnover:
    """gross_gain − experts_costs + netting_saved − switching_paid = the gain."""

    gross_gain: float
    experts_costs: float
    netting_saved: float
    switching_paid: float
    value_traded: float
    peak_exposure: float

    @classmethod
    def of(cls, trades: Trades) -> Self:
        run, costs, prices = trades.run, trades.strategy.costs, trades.fills
        held, exited, fills = trades.position[: len(prices)], trades.orders.exited, trades.journal
        experts_costs, net_change, first = 0.0, np.zeros(len(prices)), trades.orders.warm_up
        for place, before in enumerate(trades.carried_by_experts if costs.rates.any() else ()):
            shares = left = trades.orders.by_expert[place, first : first + len(prices)]
            if exited:
                left = shares * np.isnan(exited.prices[place, first : first + len(prices)])
            change = run.followed[: len(prices), place] * (shares - np.append(before, left[:-1]))
            experts_costs += float(costs.of_trades(prices, change).sum())
            net_change += change
        netted = float(costs.of_trades(prices, net_change).sum())
        of_exits = fills["cost"][fills["when"] == IN_BAR].sum()
        return cls(
            gross_gain=float(trades.net_gains(Costs())[0].sum()),
            experts_costs=experts_costs + float(of_exits),
            netting_saved=experts_costs - netted,
            switching_paid=float(run.step_costs.sum() - of_exits) - netted,
            value_traded=float(np.abs(fills["shares"] * fills["price"]).sum()),
            peak_exposure=peak_exposure(held, prices),
        )


@dataclass(frozen=True)
class Trading:
    turnover: Turnover
    trades: TradeFigures
    exits: ExitFigures | None
    holding_size: float
    holding_gain: float
    """With a stake, of a long position that is reset to `holding_size` at each close."""
    buy_and_hold_gain: float
    buy_and_hold_sharpe: float | None
    buy_and_hold_peak_exposure: float
    equal_weights_peak_exposure: float
    adjusted: bool
    """Whether the prices are known to include dividends."""
    fees: float
    slippage: float
    stake: float | None
    delay: int
    fill: str
    warm_up: int
    start: str
    lookahead_bars_covered: dict[str, int]
    next_position: float
    pending_positions: list[float]


@dataclass(frozen=True)
class OnCapital:
    capital: float
    ruined_on: str | None
    return_pct: float | None
    max_drawdown_pct: float | None

    @classmethod
    def of(cls, total_gain: Floats, ends: pd.Index, capital: float) -> Self:
        returns = risk.returns_until_ruin(total_gain, capital)
        if np.isnan(returns[-1]):
            return cls(capital, time_text(ends[int(np.argmax(np.isnan(returns)))]), None, None)
        return cls(capital, None, 100 * float(returns[-1]), 100 * risk.deepest_fall(total_gain, capital))


@dataclass(frozen=True)
class Prediction:
    time: str
    prediction: float


@dataclass(frozen=True)
class Forecasting:
    loss: str
    mean_loss: float
    best_mean_loss: float
    equal_weights_mean_loss: float
    best_blend_mean_loss: float
    best_blend: dict[str, float]
    gradient: bool
    horizon: int
    nearly_exact: list[str]
    """Forecasters whose loss is far below that of all the rest."""
    next_predictions: list[Prediction]


def _as_dicts(value: Any) -> Any:
    """As `dataclasses.asdict`, which spends most of its time on copying numbers."""
    if is_dataclass(value):
        return {each.name: _as_dicts(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, dict):
        return {key: _as_dicts(each) for key, each in value.items()}
    return list(map(_as_dicts, value)) if isinstance(value, list) else value


@dataclass(frozen=True, kw_only=True)
class Figures:
    """What runs and accounts share."""

    learner: str
    prior: dict[str, float] | None
    steps: int
    guarantee: Guarantee
    concentration: Concentration
    ruined_on: str | None = None
    data: dict[str, Any]
    """Where the data came from, and what reading and checking them found. Each source has facts of its own."""
    part: Part | None
    lookahead: dict[str, LookAheadCheck] | None = None
    """What the check found for each of the user's own experts. None where no expert reads prices."""
    _groups: ClassVar[tuple[str, ...]]

    @property
    def is_simulated(self) -> bool:
        return bool(self.data["source"] == "simulated")

    @property
    def ran_out(self) -> bool:
        """Whether it was a withdrawal that ended the account."""
        return False

    @property
    def memoryless(self) -> bool:
        return self.is_simulated and self.data.get("hurst") == 0.5

    @property
    def is_later_part(self) -> bool:
        return bool(self.part and self.part.steps_before)

    @property
    def ends_early(self) -> bool:
        return bool(self.part and self.part.ends_early)

    @property
    def unchecked(self) -> dict[str, str]:
        """Why look-ahead is not ruled out, by expert."""
        return {name: check.reason for name, check in (self.lookahead or {}).items() if check.reason}

    def as_dict(self) -> dict[str, Any]:
        """One flat level of keys, in JSON's own types."""
        figures = {key: value for key, value in _as_dicts(self).items() if value is not None or key not in _OPTIONAL}
        if figures.pop("lookahead") is not None:
            figures |= {"lookahead_unchecked": list(self.unchecked), "lookahead_reasons": self.unchecked}
        return dict(outputs.strict(self._keyed(self._flattened(figures))))

    def _flattened(self, figures: dict[str, Any]) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for key, value in figures.items():
            is_group = key in ("guarantee", "concentration", *self._groups)
            flat |= self._flattened(value or {}) if is_group else {key: value}
        return flat

    def _keyed(self, figures: dict[str, Any]) -> dict[str, Any]:
        return figures


@dataclass(frozen=True, kw_only=True)
class Summary(Figures):
    mode: str
    seed: int | None
    standing: Standing
    costs: float
    equal_weights_gain: float
    risk: Risk
    trading: Trading | None = None
    on_capital: OnCapital | None = None
    forecasting: Forecasting | None = None
    while_awake: dict[str, WhileAwake] | None = None
    are_losses: bool = False
    are_returns: bool = False
    _groups = ("standing", "risk", "trading", "turnover", "on_capital", "forecasting")

    @property
    def whole_totals(self) -> list[float]:
        """Of the experts that were awake throughout. A sleeper's total is partly the learner's own."""
        if self.while_awake is None:
            return list(self.standing.experts.values())
        return [each.gain for each in self.while_awake.values() if each.steps == self.steps]

    @property
    def assured_gain(self) -> float | None:
        """The least expected gain that the bound allows, after the measured costs."""
        if (bound := self.guarantee.regret_bound) is None or not self.whole_totals:
            return None
        return max(self.whole_totals) - bound - self.standing.bound_allowance

    def _keyed(self, figures: dict[str, Any]) -> dict[str, Any]:
        del figures["are_losses"], figures["are_returns"]
        if self.while_awake is None:
            del figures["bound_withheld"]
        return figures
