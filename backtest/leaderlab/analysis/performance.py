"""An account's figures. Each is a function of its books, so that a benchmark or a part of it has the same."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.analysis.blotter import TradeFigures
from leaderlab.analysis.exit_orders import ExitFigures
from leaderlab.analysis.summary import Figures, known
from leaderlab.core.arrays import Floats
from leaderlab.engine.books import Books
from leaderlab.engine.broker import Broker
from leaderlab.engine.terms import Carry
from leaderlab.markets.benchmark import Benchmark
from leaderlab.markets.inputs import time_text
from leaderlab.stats import risk
from leaderlab.stats.calendar import days_before


@dataclass(frozen=True)
class Performance:
    """Rates are fractions a year, and the ratios are net of what cash earned. A ruined account has no ratios.

    All but `money_weighted_return` are time-weighted, so money that is paid in is no gain.
    """

    final_equity: float
    total_return_pct: float
    cagr: float | None
    volatility: float | None
    sharpe: float | None
    sortino: float | None
    max_drawdown_pct: float
    turnover: float
    """The value traded in a year, as a multiple of the equity."""
    peak_leverage: float
    mean_leverage: float
    costs: float
    financing: float
    """Interest earned, less interest and borrowing fees paid."""
    deposited: float
    """Less what was withdrawn."""
    money_weighted_return: float | None
    ruined_on: str | None
    ran_out: bool
    """Whether what ended it then was a withdrawal that it could not meet."""

    @property
    def lost_all(self) -> bool:
        return self.ruined_on is not None and not self.ran_out


@dataclass(frozen=True)
class Relative:
    """Against the user's benchmark, by the returns of its prices."""

    benchmark: str
    benchmark_adjusted: bool
    beta: float | None
    alpha: float | None
    tracking_error: float | None
    information_ratio: float | None


class Drawdown(NamedTuple):
    """Its bars. `recovery` is None while it lasts."""

    depth: float
    peak: int
    trough: int
    recovery: int | None


@dataclass(frozen=True)
class History:
    times: pd.Index
    books: Books
    carry: Carry
    bars_a_year: float

    @cached_property
    def excess(self) -> Floats:
        """Each step's return over that of cash, until ruin."""
        returns = self.books.returns
        return returns - self.carry.interest[: len(returns)]

    @property
    def years(self) -> float:
        return float(self.carry.years.sum())

    @property
    def equity_in_cash(self) -> float:
        return self.books.final_equity_at(self.carry.interest[: len(self.excess) if self.books.ran_out else None])

    @cached_property
    def sharpe(self) -> float | None:
        # Cash differs from its own rate by rounding, which is no risk to be paid for.
        is_cash = np.abs(self.excess).max() < 1e-14
        return None if is_cash or not self.books.growth[-1] else risk.sharpe(self.excess, self.bars_a_year)

    def performance(self) -> Performance:
        books, root, ruin = self.books, np.sqrt(self.bars_a_year), self.books.ruin
        growth, returns, sharpe = books.growth[-1] / books.growth[0], books.returns, self.sharpe
        downside = np.sqrt(np.mean(np.minimum(self.excess, 0) ** 2))
        with np.errstate(over="ignore"):
            cagr = float(growth ** (1 / self.carry.years[:ruin].sum()) - 1)
        return Performance(
            final_equity=float(books.equity[-1]),
            total_return_pct=float(100 * (growth - 1)),
            cagr=known(cagr),
            volatility=float(returns.std(ddof=1) * root) if len(returns) > 1 else None,
            sharpe=sharpe,
            sortino=float(self.excess.mean() / downside * root) if sharpe is not None and downside else None,
            max_drawdown_pct=float(100 * self.falls.max()),
            turnover=float(self.of_equity(books.traded).sum() / self.carry.years[:ruin].sum()),
            peak_leverage=float(books.peak_leverage.max() or books.long[0] + books.short[0]),  # a part may only hold
            mean_leverage=float((books.long + books.short)[:ruin].mean()),
            costs=float(books.costs.sum()),
            financing=float(books.financing.sum()),
            deposited=float(books.flows.sum()),
            money_weighted_return=self._internal_rate(),
            ruined_on=None if ruin is None else time_text(self.times[ruin]),
            ran_out=books.ran_out,
        )

    def _internal_rate(self) -> float | None:
        """The steady rate at which all that was paid in and out comes to the final equity. A year has 365 days."""
        books, last = self.books, self.books.last_bar
        bars = np.concatenate([[0], books.flow_bars])
        amounts = np.concatenate([books.equity[:1], books.flows[books.flow_bars]])
        if isinstance(self.times, pd.DatetimeIndex):
            years = days_before(self.times, last, bars) / 365
        else:
            years = (last - bars) * self.carry.years[0]
        return known(risk.internal_rate(amounts, years, float(books.equity[-1])))

    def relative_to(self, benchmark: Benchmark, first_row: int) -> Relative:
        own = self.excess
        closes = benchmark.closes[first_row : first_row + len(own) + 1]
        theirs = closes[1:] / closes[:-1] - 1 - self.carry.interest[: len(own)]
        if len(own) < 2 or not self.books.growth[-1]:
            return Relative(benchmark.name, benchmark.adjusted, None, None, None, None)
        beta = float(np.cov(own, theirs)[0, 1] / theirs.var(ddof=1)) if theirs.std() > 1e-14 else None
        with np.errstate(over="ignore"):
            alpha = None if beta is None else float((1 + (own - beta * theirs).mean()) ** self.bars_a_year - 1)
        error = float((own - theirs).std(ddof=1) * np.sqrt(self.bars_a_year))
        ratio = risk.sharpe(own - theirs, self.bars_a_year) if error > 1e-12 else None
        return Relative(benchmark.name, benchmark.adjusted, beta, alpha, error, ratio)

    def of_equity(self, amounts: Floats) -> Floats:
        """Each bar's amount as a share of its equity, and 0 after ruin."""
        equity = self.books.equity
        return np.divide(amounts, equity, out=np.zeros(len(equity)), where=equity > 0)

    @cached_property
    def falls(self) -> Floats:
        """How far the equity stands below its peak, as a share of it."""
        return np.asarray(1 - self.books.growth / np.maximum.accumulate(self.books.growth))

    def drawdowns(self, most: int) -> list[Drawdown]:
        """The deepest first."""
        spans = np.flatnonzero(np.diff(self.falls > 0, prepend=False, append=False)).reshape(-1, 2)
        depths = np.maximum.reduceat(self.falls, spans[:, 0]) if len(spans) else self.falls[:0]
        found = []
        for first, end in spans[np.argsort(-depths, kind="stable")[:most]].tolist():
            trough = first + int(self.falls[first:end].argmax())
            found.append(Drawdown(float(self.falls[trough]), first - 1, trough, end if end < len(self.times) else None))
        return found

    def _by(self, values: Floats, *fields: str) -> Any:
        return pd.Series(values).groupby([getattr(self.times[1:], name).rename(name) for name in fields])

    def returns_by(self, *fields: str) -> "pd.Series[float]":
        """Compounded by "year", or by "year" and "month", of the bar on which a step ends. It takes dates."""
        growth = np.full(len(self.times) - 1, np.nan)
        growth[: len(self.books.returns)] = 1 + self.books.returns
        returns: pd.Series[float] = self._by(growth, *fields).prod(min_count=1) - 1
        return returns

    def rolling_sharpe(self, bars: int) -> Floats:
        """At each bar, over the steps that end with it."""
        windows = pd.Series(np.append(np.nan, self.excess)).reindex(range(len(self.times))).rolling(bars)
        spread = windows.std()
        return np.asarray(windows.mean() / spread.where(spread > 1e-10) * np.sqrt(self.bars_a_year))


@dataclass(frozen=True)
class AssetGuarantee:
    """In sums of returns on the asset's part of the equity, each rule after its own costs."""

    best_expert: str
    best_gain: float
    regret: float
    """Against the weighted rules: the regret that the bound speaks of."""
    regret_bound: float | None
    bound_held: bool | None
    next_weights: dict[str, float]


@dataclass(frozen=True)
class AssetFigures:
    gain: float
    """In money, after its costs."""
    adjusted: bool
    """Whether its prices are known to include dividends."""
    joined: str | None
    steps_missed: int
    """The scored steps before it joined, if it ever did."""
    last_time: str
    closed: list[str]
    """When it was closed for want of prices."""
    reopened: bool
    """Whether prices returned after the last of those."""
    guarantee: AssetGuarantee | None = None


@dataclass(frozen=True)
class RuleFigures:
    gain: float
    """What its part of the targets earned, in money and before costs."""
    mean_weight: float
    best_on: int
    """The number of assets on which it was the best rule."""


@dataclass(frozen=True)
class Investing:
    """What a learner for each asset adds. The costs are in CAGR, and lie outside the theorem."""

    risk: float | None
    band: bool
    prior_is_default: bool
    pool: str | None
    """If the rules are just those of a ready pool."""
    experts: dict[str, RuleFigures]
    unattributed_gain: float
    """What the holdings earned before costs, less what the targets did."""
    target_shares: dict[str, float]
    """Each asset's part of the exposure that the targets asked for."""
    band_cost: float | None
    cap_cost: float | None
    without_band: Performance
    without_cap: Performance
    exits: ExitFigures | None
    lookahead_checked_in_full: list[str]
    """The assets on which users' own rules had the whole check. On the others they had a short one."""


@dataclass(frozen=True)
class Alone:
    """A stretch in which one asset was nearly all that was held."""

    asset: str
    start: str
    end: str
    steps: int


@dataclass(frozen=True)
class Allocating:
    """What one learner across assets or strategies adds. Regret is in log wealth, and for assets before costs."""

    every: str | int | None
    last_decision: str
    equity_before_costs: float
    best_mix_equity: float
    """The final equity of the best constant mix in hindsight. A mix of assets is free of costs."""
    best_mix: dict[str, float]
    best_mix_is_proved: bool
    """Otherwise it is the best that a search found."""
    regret: float
    bound_allowance: float
    """How much further than `regret` the account ended below the best mix, because of bars with no price."""
    has_sleepers: bool
    longest_alone: Alone | None
    mean_weights: dict[str, float]
    next_weights: dict[str, float]


@dataclass(frozen=True)
class StrategyFigures:
    alone: Performance
    mean_weight: float
    next_weight: float
    unpriced: dict[str, str]
    """The assets that it gave weight while they had no price, and the last time that it did."""


@dataclass(frozen=True)
class Choosing:
    experts: dict[str, StrategyFigures]
    ranking: list[str]
    best_expert: str
    warm_up: int
    slowest_expert: str
    regular_period: str | int
    times_capped: int
    """The rebalancings at which the strategies' drifted holdings added up to more than the leverage."""


@dataclass(frozen=True, kw_only=True)
class AccountSummary(Figures):
    capital: float
    start: str
    end: str
    years: float
    periods_per_year: float
    performance: Performance
    debt: float
    equity_in_cash: float
    """What the capital and the deposits would have become by their interest alone."""
    order_count: int
    median_order: float | None
    benchmarks: dict[str, Performance]
    assets: dict[str, AssetFigures]
    trades: TradeFigures
    broker: Broker
    equity_at_plain_costs: float | None
    """With fees and slippage alone, if the broker has more terms than those."""
    deposit: float | None
    """The amount a month. None if the deposits are dated."""
    paid_in: float
    paid_out: float
    relative: Relative | None
    leverage: float
    long_only: bool
    fill: str
    rate: float
    """Its mean, if it came from a series."""
    rate_series_unit: str | None
    borrow: float
    unpriced_end: str | None
    """The time of a last row with no price at all."""
    unpriced_assets: list[str]
    """Those that are still open, and have no price on the last row."""
    investing: Investing | None = None
    allocating: Allocating | None = None
    choosing: Choosing | None = None
    _groups = ("performance", "broker", "relative", "investing", "allocating", "choosing")

    @property
    def ran_out(self) -> bool:
        return self.performance.ran_out

    @property
    def has_flows(self) -> bool:
        return bool(self.paid_in or self.paid_out)

    @property
    def stake(self) -> float:
        """The capital and the deposits, less the withdrawals. The final equity's rest is gain."""
        return self.capital + self.performance.deposited

    @property
    def has_one_strategy(self) -> bool:
        return bool(self.choosing and len(self.choosing.experts) == 1)

    def _keyed(self, figures: dict[str, Any]) -> dict[str, Any]:
        blank = dict.fromkeys(AssetGuarantee.__annotations__) if self.investing else {}
        for asset in figures["assets"].values():
            asset |= asset.pop("guarantee") or blank
        for strategy in figures["experts"].values() if self.choosing else ():
            strategy |= strategy.pop("alone")
        if self.investing:  # each asset has a bound of its own
            del figures["regret_bound"], figures["bound_withheld"]
        return figures
