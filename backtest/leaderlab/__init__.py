"""Backtest online choice between trading strategies, with a regret bound on every run."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leaderlab.errors import ContractError as ContractError
    from leaderlab.errors import InputError as InputError
    from leaderlab.errors import LedgerError as LedgerError
    from leaderlab.errors import LookAheadError as LookAheadError
    from leaderlab.experts import opposite as opposite
    from leaderlab.game.contract import check_learner as check_learner
    from leaderlab.game.forecasts import Forecast as Forecast
    from leaderlab.game.forecasts import combine as combine
    from leaderlab.game.online import Online as Online
    from leaderlab.game.result import Game as Game
    from leaderlab.game.tables import play as play
    from leaderlab.learners import Learner as Learner
    from leaderlab.markets.files import read_prices as read_prices
    from leaderlab.markets.files import read_table as read_table
    from leaderlab.markets.hurst_estimate import hurst as hurst
    from leaderlab.markets.simulation import simulate as simulate
    from leaderlab.studies.result import Study as Study
    from leaderlab.studies.run import study as study
    from leaderlab.trading.backtest import backtest as backtest
    from leaderlab.trading.result import Backtest as Backtest
    from leaderlab.verification.result import Verification as Verification
    from leaderlab.verification.run import verify as verify

__version__ = "0.1.0"

# Names load on first use, so that `leaderlab --help` does not wait for pandas and numba.
_HOMES = {
    "InputError": "errors",
    "LookAheadError": "errors",
    "LedgerError": "errors",
    "ContractError": "errors",
    "simulate": "markets.simulation",
    "hurst": "markets.hurst_estimate",
    "read_prices": "markets.files",
    "read_table": "markets.files",
    "backtest": "trading.backtest",
    "Backtest": "trading.result",
    "study": "studies.run",
    "Study": "studies.result",
    "opposite": "experts",
    "play": "game.tables",
    "Game": "game.result",
    "combine": "game.forecasts",
    "Forecast": "game.forecasts",
    "check_learner": "game.contract",
    "Online": "game.online",
    "Learner": "learners",
    "verify": "verification.run",
    "Verification": "verification.result",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'leaderlab' has no attribute {name!r}")
    return getattr(import_module(f"leaderlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
