"""Backtest online choice between trading strategies, with a regret bound on every run."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leaderlab.api.account import Account as Account
    from leaderlab.api.allocate import allocate as allocate
    from leaderlab.api.backtest import Backtest as Backtest
    from leaderlab.api.backtest import backtest as backtest
    from leaderlab.api.comparison import compare as compare
    from leaderlab.api.forecasts import Forecast as Forecast
    from leaderlab.api.forecasts import combine as combine
    from leaderlab.api.game import Game as Game
    from leaderlab.api.hurst import hurst as hurst
    from leaderlab.api.invest import invest as invest
    from leaderlab.api.online import Online as Online
    from leaderlab.api.study import Study as Study
    from leaderlab.api.study import study as study
    from leaderlab.api.sweep import Sweep as Sweep
    from leaderlab.api.sweep import sweep as sweep
    from leaderlab.api.tables import play as play
    from leaderlab.api.verify import Verification as Verification
    from leaderlab.api.verify import check_learner as check_learner
    from leaderlab.api.verify import verify as verify
    from leaderlab.core.errors import ContractError as ContractError
    from leaderlab.core.errors import InputError as InputError
    from leaderlab.core.errors import LedgerError as LedgerError
    from leaderlab.core.errors import LookAheadError as LookAheadError
    from leaderlab.experts import opposite as opposite
    from leaderlab.experts import with_exits as with_exits
    from leaderlab.experts.grids import grid as grid
    from leaderlab.experts.portfolios.own import stepwise as stepwise
    from leaderlab.learners import Learner as Learner
    from leaderlab.learners.base import CompiledLearner as CompiledLearner
    from leaderlab.markets.fbm.simulation import simulate as simulate
    from leaderlab.markets.intake.readers import read_assets as read_assets
    from leaderlab.markets.intake.readers import read_bars as read_bars
    from leaderlab.markets.intake.readers import read_prices as read_prices
    from leaderlab.markets.intake.readers import read_table as read_table

__version__ = "0.3.0"

# Names load on first use, so that `leaderlab --help` does not wait for pandas and numba.
_HOMES = {
    "InputError": "core.errors",
    "LookAheadError": "core.errors",
    "LedgerError": "core.errors",
    "ContractError": "core.errors",
    "simulate": "markets.fbm.simulation",
    "hurst": "api.hurst",
    "read_assets": "markets.intake.readers",
    "read_bars": "markets.intake.readers",
    "read_prices": "markets.intake.readers",
    "read_table": "markets.intake.readers",
    "backtest": "api.backtest",
    "Backtest": "api.backtest",
    "invest": "api.invest",
    "allocate": "api.allocate",
    "Account": "api.account",
    "sweep": "api.sweep",
    "Sweep": "api.sweep",
    "study": "api.study",
    "Study": "api.study",
    "opposite": "experts",
    "with_exits": "experts",
    "grid": "experts.grids",
    "stepwise": "experts.portfolios.own",
    "play": "api.tables",
    "Game": "api.game",
    "combine": "api.forecasts",
    "Forecast": "api.forecasts",
    "compare": "api.comparison",
    "check_learner": "api.verify",
    "Online": "api.online",
    "Learner": "learners",
    "CompiledLearner": "learners.base",
    "verify": "api.verify",
    "Verification": "api.verify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'leaderlab' has no attribute {name!r}")
    return getattr(import_module(f"leaderlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
