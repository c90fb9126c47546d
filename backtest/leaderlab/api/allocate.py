"""`leaderlab.allocate`: one learner that divides an account between assets."""

from collections.abc import Mapping
from typing import Any

from leaderlab.analysis.allocating import AllocationReview
from leaderlab.api import recording
from leaderlab.api.account import Account
from leaderlab.core.errors import InputError
from leaderlab.engine.allocation import Allocation, checked_every, refuse_stale_prices, require_common_bars
from leaderlab.engine.terms import Terms
from leaderlab.engine.trading import Costs
from leaderlab.learners import Learner, as_learner
from leaderlab.learners.prior import Prior, prior_options, with_prior
from leaderlab.markets.extras import Extras
from leaderlab.markets.intake.options import Options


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
) -> Account:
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
    terms = Terms(
        capital, Costs.checked(fees, slippage), 1.0, 0.0, "close", 0.0, None, periods_per_year, True
    ).checked()
    chooser, every = as_learner(learner), checked_every(every)
    universe = terms.universe(closes, Options(jumps=jumps, values=values, columns=columns, **reading), Extras(), {})
    if len(universe.times) < 2:
        raise InputError("An account needs at least two rows of prices, and there is one. Pass more.")
    refuse_stale_prices(universe)
    require_common_bars(universe)
    plan = Allocation(universe, terms, with_prior(chooser, Prior.checked(prior, universe.names)), every)
    words = recording.options(every=every != "bar" and every) + prior_options(plan.learner)
    return Account("allocate", AllocationReview(plan, None), words)
