"""Users' own portfolio strategies: fixed weights, finished tables, and functions."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from leaderlab.core import checks, user_code
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.experts.own import OwnExpert
from leaderlab.experts.portfolios import weights
from leaderlab.experts.portfolios.base import Stated, Strategy
from leaderlab.markets.bars import Bars
from leaderlab.markets.panel import Panel
from leaderlab.markets.universe import naming

_PRICES_A_CALL = 5_000  # what pandas and a solver take on any data at all
_ROWS_TO_CHECK = 12
_TOO_FEW = " While it has too few rows, let it return None."


def _reading(name: str) -> AbstractContextManager[None]:
    return naming(f"The strategy {name!r} cannot be used")


class Fixed(Strategy):
    reads_prices = False

    def __init__(self, given: Mapping[Any, Any]) -> None:
        self._weights = {
            str(asset): checks.number(f"The weight of {asset!r} (0.6 is 60%)", weight)
            for asset, weight in given.items()
        }

    @property
    def spec(self) -> str:
        return ",".join(f"{asset}={weight:.15g}" for asset, weight in self._weights.items()) or "cash"

    @property
    def argument(self) -> str | None:
        return self.file_spec or (None if any("," in asset for asset in self._weights) else self.spec)

    def stated(self, panel: Panel) -> Stated:
        with _reading(self.spec):
            row = weights.one_row(self._weights, panel.names)
        return Stated(panel.due, np.tile(np.nan_to_num(row), (len(panel.due), 1)))


class _Own(Strategy, OwnExpert):
    """Named and called as a user's expert is, and read as a strategy."""


class Finished(_Own):
    """A table of weights that was computed elsewhere."""

    reads_prices = False

    def __init__(self, source: Any, name: str) -> None:
        with _reading(name):
            self.table = weights.read(source)
        super().__init__(self.table, name)

    @property
    def argument(self) -> str | None:
        words = self.table.source.arguments
        return self.file_spec or (words[0] if words and len(words) == 1 else None)

    def stated(self, panel: Panel) -> Stated:
        with _reading(self.spec):
            return weights.of_table(self.table, panel, panel.closing_dates)


class Function(_Own):
    """From all the closes to all the weights."""

    def stated(self, panel: Panel) -> Stated:
        answer = self._call(panel)
        with _reading(self.spec):
            return weights.of_answer(answer, panel)

    def work(self, prices: int, due: int) -> int:
        return prices + _PRICES_A_CALL


class Stepwise(_Own):
    """From the closes so far to one row of weights."""

    sees_only_the_past = True

    def positions(self, bars: Bars) -> Floats:
        """On a few of the due rows, which is all that the look-ahead check needs."""
        assert isinstance(bars, Panel)
        return super().positions(replace(bars, due=bars.due[::-1][:: len(bars.due) // _ROWS_TO_CHECK + 1][::-1]))

    def stated(self, panel: Panel) -> Stated:
        tables, due = [panel.prices(), *([panel.frame()] if self.reads_bars else [])], panel.due
        found = np.empty((len(due), len(panel.names)))
        with user_code.warning_once(self._warned):
            for place, row in enumerate(due.tolist()):
                culprit = f"The strategy {self.spec!r}, given {row + 1:,} rows,"
                with user_code.blamed_on(culprit, _TOO_FEW * (not place)):
                    answer = self._answer(*(table.iloc[: row + 1] for table in tables))
                with _reading(self.spec):
                    found[place] = weights.one_row(answer, panel.names)
        return Stated.of(due, found)

    def work(self, prices: int, due: int) -> int:
        return due * (prices // 20 + _PRICES_A_CALL)


def stepwise(solve: Callable[..., Any]) -> Strategy:
    """A portfolio strategy for `allocate` that is handed only the past, as an optimiser needs.

    solve: a function from a DataFrame of the closes so far to one row of weights: a dict or a Series by asset, or a
        number for each. None means no trade, and so also warm-up. It is called on each bar of `every`, or else on
        each month's first. With a second parameter `bars`, it gets those so far too.

    >>> import leaderlab as ll
    >>> cheapest = ll.stepwise(lambda closes: {closes.iloc[-1].idxmin(): 1})
    >>> account = ll.allocate({"a": [9, 12, 11], "b": [10, 10, 12]}, strategies=cheapest, every="bar")
    >>> account.weights.idxmax(axis=1).tolist()
    ['a', 'b', 'a']
    """
    if not callable(solve):
        raise InputError(f"stepwise takes a function from the closes so far to one row of weights, not {solve!r}.")
    return Stepwise(solve, user_code.name_of(solve) or "stepwise")
