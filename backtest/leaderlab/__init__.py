"""Backtest online choice between trading strategies, with a regret bound on every run."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leaderlab.errors import InputError as InputError

__version__ = "0.1.0"

# Names load on first use, so that `leaderlab --help` does not wait for pandas and numba.
_HOMES = {
    "InputError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'leaderlab' has no attribute {name!r}")
    return getattr(import_module(f"leaderlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
