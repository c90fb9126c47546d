"""`leaderlab.backtest`: checks its input and runs the pipeline."""

from typing import Any

from leaderlab import checks
from leaderlab.experts import as_pool
from leaderlab.experts.lookahead import check_lookahead
from leaderlab.game.modes import checked_mode
from leaderlab.game.result import Player
from leaderlab.inputs import as_prices, check_size
from leaderlab.learners import Learner, as_learner
from leaderlab.limits import MAX_STEPS
from leaderlab.trading.calendar import checked_periods
from leaderlab.trading.costs import Costs
from leaderlab.trading.pipeline import Setup, place_orders
from leaderlab.trading.result import Backtest, Terms


def backtest(
    prices: Any,
    experts: Any = None,
    learner: str | Learner = "fpl",
    fees: float = 0.0,
    slippage: float = 0.0,
    *,
    pool: str | None = None,
    mode: str = "mix",
    seed: int | None = None,
    stake: float | None = None,
    delay: int = 0,
    capital: float | None = None,
    periods_per_year: float | None = None,
    allow_lookahead: bool = False,
) -> Backtest:
    """Trade `prices` with a learner that chooses between experts: by default, momentum and contrarian.

    Fees and slippage are shares of the value traded. Positions are in shares, or with `stake`, in
    multiples of that amount of money. Orders fill at the close, `delay` bars after they are made.
    """
    setup = Setup(
        as_pool(experts, pool),
        Player(as_learner(learner), *checked_mode(mode, seed)),
        Costs.checked(fees, slippage),
        None if stake is None else checks.number("stake", stake, above=0),
        checks.whole("delay", delay, 0, MAX_STEPS),
    )
    capital = None if capital is None else checks.number("capital", capital, above=0)
    periods_per_year = checked_periods(periods_per_year)
    table = as_prices(prices)
    values, times = table.values[:, 0], table.index
    check_size(len(values) - 1, len(setup.pool))
    unchecked = [
        name
        for name, expert in setup.pool.items()
        if not expert.is_built_in and (allow_lookahead or not check_lookahead(name, expert, values, times))
    ]
    terms = Terms(capital, periods_per_year, unchecked, allow_lookahead, pool)
    return Backtest(table, setup, place_orders(values, times, setup), terms)
