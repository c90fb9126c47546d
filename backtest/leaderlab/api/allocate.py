"""`leaderlab.allocate`: one learner that divides an account between assets, or between portfolio strategies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from leaderlab.analysis.allocating import AllocationReview
from leaderlab.api import recording
from leaderlab.api.account import Account
from leaderlab.core.errors import InputError
from leaderlab.engine.allocation import Allocation, refuse_stale_prices, require_common_bars
from leaderlab.engine.broker import Broker
from leaderlab.engine.portfolios import Portfolios, panel_for
from leaderlab.engine.targets import checked_every
from leaderlab.engine.terms import Terms
from leaderlab.experts.lookahead import check_pool
from leaderlab.experts.portfolios import as_strategies
from leaderlab.experts.portfolios.base import Strategy
from leaderlab.experts.portfolios.own import Finished
from leaderlab.learners import Learner, as_learner
from leaderlab.learners.prior import Prior, prior_options, with_prior
from leaderlab.markets.benchmark import as_benchmark
from leaderlab.markets.extras import Extras, findings_on
from leaderlab.markets.inputs import check_size
from leaderlab.markets.intake.options import Options
from leaderlab.markets.universe import Panel, Universe


def allocate(
    closes: Any,
    learner: str | Learner | None = None,
    fees: Any = 0.0005,
    capital: float = 100_000,
    *,
    strategies: Any = None,
    every: str | int | None = None,
    prior: Mapping[str, float] | str | None = None,
    slippage: Any = 0.0,
    fee_per_share: float = 0.0,
    min_fee: float = 0.0,
    lot: float | None = None,
    min_order: float = 0.0,
    deposit: Any = 0,
    benchmark: Any = None,
    leverage: float = 1,
    rate: Any = 0,
    rate_unit: str | None = None,
    borrow: float = 0.0,
    fill: str = "close",
    extra: Mapping[str, Any] | None = None,
    same_bar: Sequence[str] | None = None,
    periods_per_year: float | None = None,
    allow_lookahead: bool = False,
    jumps: str = "refuse",
    values: str | None = None,
    columns: Mapping[Any, str] | str | None = None,
    **reading: Any,
) -> Account:
    """Let one learner divide an account between portfolio strategies or, without any, between the assets themselves.

    closes: a table or a file with a column or a symbol for each asset, or a list or a dict of assets. NaN is no price.
    strategies: one, a list, or a dict by name. Each is fixed weights such as {"SPY": 0.6, "IEF": 0.4}, a spec such as
        "rotation:top=2,3", a function from a DataFrame of the closes to one of weights, `stepwise(function)`, or a
        finished table or file of weights. Weights are shares of the equity, and the rest is cash.
    learner: by default `fpl` between strategies. Between assets it is hedge:rate=0.05, which stays near equal weights.
    fees, slippage, fee_per_share, min_fee, lot, min_order, deposit, benchmark: as in `invest`.
    capital: the equity at the start.
    every: trade only on the first bar of each "bar", "day", "week", "month", "quarter" or "year", or of so many bars.
        By default assets are traded on every bar, and strategies when their weights change and on a month's first bar.
    prior: what `fpl` or `hedge` favours from the start, such as {"60/40": 0.5}. The rest is shared evenly.
    leverage: the most that a strategy's weights may add up to, shorts included.
    rate, rate_unit, borrow, fill, extra: as in `invest`.
    same_bar, periods_per_year, allow_lookahead, jumps, values, columns, reading: as in `backtest`.

    >>> import leaderlab as ll
    >>> closes = {"a": [100, 120, 108], "b": [50, 50, 55]}
    >>> ll.allocate(closes, "uniform", fees=0).equity.round().tolist()
    [100000.0, 110000.0, 110000.0]
    >>> ll.allocate(closes, fees=0, strategies={"half": {"a": 0.5}}).equity.round().tolist()
    [100000.0, 110000.0, 104000.0]
    """
    pool = {} if strategies is None else as_strategies(strategies)
    broker = Broker.checked(fees, slippage, fee_per_share, min_fee, lot, min_order)
    terms = Terms(
        capital, broker, leverage, borrow, fill, rate, rate_unit, periods_per_year, not pool, deposit
    ).checked()
    if not pool and terms.leverage < 1:
        raise InputError("Without strategies the account is fully invested, so its leverage cannot be below 1.")
    chooser = as_learner(("fpl" if pool else "hedge:rate=0.05") if learner is None else learner)
    every = (None if pool else "bar") if every is None else checked_every(every)
    extras = Extras.checked(extra, same_bar, terms.at_open, are_shared=True)
    options = Options.given_to(allocate, jumps=jumps, values=values, columns=columns, **reading)
    universe = terms.universe(closes, options, extras, pool)
    chooser = with_prior(chooser, Prior.checked(prior, list(pool) or universe.names))
    if pool:
        panel = panel_of(universe, every, terms, pool)
        found = check_pool(pool, panel, allow_lookahead, at_open=terms.at_open)
        plan: Allocation = Portfolios.of(with_tables(universe, pool), terms, chooser, every, pool, panel)
    else:
        _require_shared_bars(universe)
        plan, found = Allocation(universe, terms, chooser, every), None
    review = AllocationReview(plan, found, as_benchmark(benchmark, universe, plan.start, jumps))
    own = recording.options(every=(pool or every != "bar") and every, leverage=leverage != 1 and f"{leverage:.15g}")
    own += prior_options(chooser)
    read = recording.reading_options(extras, allow_lookahead)
    return Account("allocate", review, recording.joined(recording.strategy_options(pool), read, own))


def _require_shared_bars(universe: Universe) -> None:
    if len(universe.times) < 2:
        raise InputError("An account needs at least two rows of prices, and there is one. Pass more.")
    refuse_stale_prices(universe)
    require_common_bars(universe)


def panel_of(universe: Universe, every: str | int | None, terms: Terms, pool: Mapping[str, Strategy]) -> Panel:
    _require_shared_bars(universe)
    check_size(len(universe.times) - 1, len(pool))
    return panel_for(universe, every, terms, len(pool))


def with_tables(universe: Universe, pool: Mapping[str, Strategy]) -> Universe:
    """With what reading the tables of weights changed, and which of them end early. Their order must be known."""
    tables = {name: each.table for name, each in pool.items() if isinstance(each, Finished)}
    if undated := [name for name, table in tables.items() if not isinstance(table.index, pd.DatetimeIndex)]:
        for given in filter(None, (bars.given for bars in universe.assets)):
            given.require_order(f"the strategy {undated[0]!r}")
    notes = [f"{name}: {note}" for name, table in tables.items() for note in table.source.facts["notes"]]
    dated = {name: pd.Series(0.0, table.index) for name, table in tables.items()}
    old = findings_on(dated, universe.times, is_rate=True)
    if ended := universe.source.facts.get("ended_series", []) + old.facts.get("ended_series", []):
        return replace(universe, source=universe.source.noted(notes + old.notes, ended_series=ended))
    return replace(universe, source=universe.source.noted(notes)) if notes else universe
