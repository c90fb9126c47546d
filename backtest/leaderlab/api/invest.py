"""`leaderlab.invest`: an account with a learner for each asset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from leaderlab.analysis.investing import InvestmentReview
from leaderlab.api import recording
from leaderlab.api.account import Account
from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.core.specs import WITH
from leaderlab.engine.broker import Broker
from leaderlab.engine.investment import Investment, years_known
from leaderlab.engine.sizing import VOLATILITY_WARM_UP
from leaderlab.engine.terms import Terms
from leaderlab.experts import as_pool
from leaderlab.experts.lookahead import check_assets
from leaderlab.experts.own import refuse_finished_positions
from leaderlab.learners import Learner, as_learner
from leaderlab.learners.prior import EVEN, Prior, prior_options, with_prior
from leaderlab.markets.benchmark import as_benchmark
from leaderlab.markets.extras import Extras
from leaderlab.markets.inputs import check_size
from leaderlab.markets.intake.options import Options

_TREND_PRIOR = {"hold": 0.5}


def invest(
    prices: Any,
    experts: Any = None,
    learner: str | Learner = "fpl",
    fees: Any = 0.0005,
    capital: float = 100_000,
    risk: float | None = 0.10,
    leverage: float = 1,
    long_only: bool = False,
    band: bool = True,
    rate: Any = 0,
    *,
    pool: str | None = None,
    prior: Mapping[str, float] | str | None = None,
    slippage: Any = 0.0,
    fee_per_share: float = 0.0,
    min_fee: float = 0.0,
    lot: float | None = None,
    min_order: float = 0.0,
    deposit: Any = 0,
    benchmark: Any = None,
    borrow: float = 0.0,
    fill: str = "close",
    extra: Mapping[str, Any] | None = None,
    same_bar: Sequence[str] | None = None,
    rate_unit: str | None = None,
    periods_per_year: float | None = None,
    allow_lookahead: bool = False,
    jumps: str = "refuse",
    values: str | None = None,
    columns: Mapping[Any, str] | str | None = None,
    **reading: Any,
) -> Account:
    """Run a compounding account on one asset or many, with a learner for each that chooses between trading rules.

    prices: a Series, a table or a file of one asset's bars or of several assets, or a list or a dict of those.
    experts, pool: the rules, as in `backtest`. By default, the trend pool. A rule's signal of 1 is a whole position.
    fees, slippage: shares of the value traded. Either may be a dict by asset, in which "*" stands for the others.
    fee_per_share, min_fee: money for each share traded, and the least that an order pays. Slippage comes on top.
    lot, min_order: orders are multiples of so many shares, and worth at least so much, unless they close a position.
    deposit: paid in on each later month's first bar, or a Series or a file of dated amounts. Negative to withdraw.
    benchmark: what to compare with: an asset's name, or other prices as a Series or a file.
    learner: as in `backtest`. Each asset gets its own.
    prior: as in `backtest`. With the trend pool and `fpl` the default is {"hold": 0.5}, and "even" favours no rule.
    capital: the equity at the start.
    risk: the yearly volatility to aim at. With None, a signal is a share of the asset's part of the equity.
    leverage: the cap on gross exposure, as a multiple of the equity.
    long_only: clip each rule's signal at 0.
    band: leave a holding alone while it is near its target. Where the rules agree, it follows them at once.
    rate: what cash earns and borrowing costs: a fraction a year, a Series or a file.
    rate_unit: "fraction" or "percent", for rates that could be either. "percent/month" and the like are not yearly.
    borrow: the yearly fee on the value of shorts.
    fill: "close", or "next-open".
    extra: other series by name, for rules that take `bars`.
    same_bar, periods_per_year, allow_lookahead, jumps, values, columns, reading: as in `backtest`.

    >>> import leaderlab as ll
    >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
    >>> account.equity.round().tolist()
    [100000.0, 110000.0, 121000.0]
    """
    pool = pool or ("trend" if experts is None else None)
    broker = Broker.checked(fees, slippage, fee_per_share, min_fee, lot, min_order)
    terms = Terms(
        capital, broker, leverage, borrow, fill, rate, rate_unit, periods_per_year, long_only, deposit
    ).checked()
    risk = None if risk is None else checks.number("risk (0.1 is 10% a year)", risk, above=0, below=2)
    rules, band = as_pool(experts, pool), checks.switch("band", band)
    chooser = with_prior(as_learner(learner), Prior.checked(prior, list(rules)))
    is_trend = pool is not None and pool.partition(WITH)[0] == "trend"
    default_prior = Prior.checked(_TREND_PRIOR, list(rules)) if prior is None and is_trend else None
    extras = Extras.checked(extra, same_bar, terms.at_open)
    options = Options.given_to(invest, jumps=jumps, values=values, columns=columns, **reading)
    universe = terms.universe(prices, options, extras, rules)
    refuse_finished_positions(rules, universe.names)
    check_size(longest := max(map(len, universe.assets)) - 1, len(rules))
    found, in_full = check_assets(rules, universe, allow_lookahead)
    years = years_known(universe, terms.periods_per_year)
    plan = Investment(universe, terms, chooser, rules, default_prior, risk, band, years)
    plan = replace(plan, learner=plan.primed(chooser))
    if plan.start >= len(universe.times) - 1:
        sizing = f", and sizing by volatility takes {VOLATILITY_WARM_UP}" if risk else ""
        raise InputError(
            f"No step is left to play: no asset has more than {longest + 1:,} prices, and the "
            f"warm-up takes them all. The trend pool's takes 250 bars{sizing}. Give more prices, or rules with "
            "shorter lookbacks, such as --expert trend:lookback=3,6,12."
        )
    named = recording.expert_options(rules, pool)
    own = [] if prior is None else prior_options(chooser) or [f"--prior={EVEN}"]
    own += recording.options(
        risk=risk or "none", leverage=f"{leverage:.15g}", long_only=terms.long_only, no_band=not band
    )
    # Only `run` takes the pair for granted.
    words = recording.joined(
        ["--pool=pair"] if named == [] else named, recording.reading_options(extras, allow_lookahead), own
    )
    rival = as_benchmark(benchmark, universe, plan.start, jumps)
    return Account("invest", InvestmentReview(plan, found, rival, pool_name=pool, checked_in_full=in_full), words)
