"""Users' own portfolio strategies: fixed weights, finished tables, and functions. Nothing is matched by a guess."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks, user_code
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import listed
from leaderlab.experts.own import OwnExpert
from leaderlab.experts.portfolios.base import Stated, Strategy
from leaderlab.markets.bars import Bars
from leaderlab.markets.inputs import time_text
from leaderlab.markets.intake.tables import Table, as_table
from leaderlab.markets.spans import last_days
from leaderlab.markets.universe import Panel, naming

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
            row = one_row(self._weights, panel.names)
        return Stated(panel.due, np.tile(np.nan_to_num(row), (len(panel.due), 1)))


class _Own(Strategy, OwnExpert):
    """Named and called as a user's expert is, and read as a strategy."""


class Finished(_Own):
    """A table of weights that was computed elsewhere."""

    reads_prices = False

    def __init__(self, source: Any, name: str) -> None:
        with _reading(name):
            self.table = _read(source)
        super().__init__(self.table, name)

    @property
    def argument(self) -> str | None:
        words = self.table.source.arguments
        return self.file_spec or (words[0] if words and len(words) == 1 else None)

    def stated(self, panel: Panel) -> Stated:
        with _reading(self.spec):
            return of_table(self.table, panel, panel.closing_dates)


class Function(_Own):
    """From all the closes to all the weights."""

    def stated(self, panel: Panel) -> Stated:
        answer = self._call(panel)
        with _reading(self.spec):
            return of_answer(answer, panel)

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
                    found[place] = one_row(answer, panel.names)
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


def by_asset(labels: Iterable[object], values: Floats, assets: Sequence[str]) -> Floats:
    """With a column for each of `assets`. One that is not among the `labels` gets NaN. Case counts only if it must."""
    if (names := [str(label).strip() for label in labels]) == assets:
        return values
    folded = Counter(map(str.casefold, assets))
    places = {name.casefold(): place for place, name in enumerate(assets) if folded[name.casefold()] == 1}
    places |= {name: place for place, name in enumerate(assets)}
    found = [places.get(name, places.get(name.casefold(), -1)) for name in names]
    if -1 in found:
        unknown = names[found.index(-1)]
        hint = " What is not in an asset is in cash, so leave that out." * (unknown.lower() == "cash")
        raise InputError(f"it names {unknown!r}, which is not an asset. The assets are: {listed(assets, 30)}.{hint}")
    if len(set(found)) < len(found):
        raise InputError(f"it names {assets[Counter(found).most_common(1)[0][0]]!r} twice. Give it one weight.")
    table = np.full((len(values), len(assets)), np.nan)
    table[:, found] = values
    return table


def _numbers(values: Any) -> Floats:
    try:
        if isinstance(values, pd.Series | pd.DataFrame):
            is_plain = all(isinstance(kind, np.dtype) for kind in set(pd.DataFrame(values).dtypes))
            return np.asarray(values.to_numpy(np.float64) if is_plain else values.to_numpy(np.float64, na_value=np.nan))
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"its weights must be numbers ({error}).") from None


def one_row(answer: Any, assets: Sequence[str]) -> Floats:
    """From a dict or a Series by asset, or from a number for each. None is a row of NaN, and an empty dict all cash."""
    if isinstance(answer, pd.DataFrame) and len(answer) == 1:
        answer = answer.iloc[0]
    if answer is None or (isinstance(answer, Mapping | pd.Series) and not len(answer)):
        return np.full(len(assets), np.nan if answer is None else 0.0)
    row = _numbers(list(answer.values()) if isinstance(answer, Mapping) else answer)
    if row.ndim == 1 and isinstance(answer, Mapping | pd.Series):
        return np.asarray(by_asset(answer.keys(), row[np.newaxis], assets)[0])
    if row.shape != (len(assets),):
        raise InputError(f"it must give one row of weights: a dict or a Series by asset, or {len(assets):,} numbers.")
    return row


def _read(source: Any) -> Table:
    return as_table(source, "weights", is_paired=True, are_weights=True)


def of_table(table: Table, panel: Panel, times: pd.Index) -> Stated:
    assets = set(map(str.casefold, panel.names))
    if dropped := [name for name in table.source.facts.get("ignored", ()) if name.casefold() in assets]:
        reason = table.source.facts["ignored"][dropped[0]]
        raise InputError(f"its column {dropped[0]!r} cannot be read as weights ({reason}). Write numbers such as 0.25.")
    is_nameless = table.names == list(map(str, range(len(panel.names)))) and set(table.names) != set(panel.names)
    weights = table.values if is_nameless else by_asset(table.names, table.values, panel.names)
    rows = _rows(table, times)
    return Stated.of(rows[: (known := np.searchsorted(rows, len(panel)))], weights[:known])


def of_answer(answer: Any, panel: Panel) -> Stated:
    if isinstance(answer, pd.DataFrame) and answer.columns.nlevels == 1 and answer.index.equals(panel.times):
        return Stated.of(np.arange(len(panel)), by_asset(answer.columns.tolist(), _numbers(answer), panel.names))
    is_by_asset = isinstance(answer, pd.Series) and all(str(label) in panel.names for label in answer.index)
    if answer is None or is_by_asset or (isinstance(answer, Mapping) and all(map(np.isscalar, answer.values()))):
        raise InputError(
            "it must return a table, with a row for each bar and a column for each asset. "
            "A function that gives one row of weights from the closes so far goes in ll.stepwise."
        )
    if isinstance(answer, pd.DataFrame) and answer.empty:
        return Stated(np.empty(0, np.int64), np.empty((0, len(panel.names))))
    return of_table(_read(answer), panel, panel.times)


def _rows(table: Table, times: pd.Index) -> Ints:
    """For each of the table's rows, the first bar at or after it. It is len(times) for one that comes later."""
    if isinstance(table.index, pd.DatetimeIndex) and isinstance(times, pd.DatetimeIndex):
        # A period's weights may come from its last close.
        return _by_time(table.index if table.ends is None else last_days(table.ends), times)
    if table.index.equals(pd.RangeIndex(len(table.index))):  # these labels say nothing of which bars are left out
        if len(table.index) == len(times):
            return np.arange(len(times))
    elif not isinstance(times, pd.DatetimeIndex) and times.is_unique:
        rows = times.get_indexer(table.index)
        if (np.diff(rows, prepend=-1) > 0).all():
            return np.asarray(rows, np.int64)
    raise InputError(
        f"its {len(table.index):,} rows cannot be matched to the {len(times):,} bars. "
        "Give the weights and the prices dates, or give both the same rows."
    )


def _by_time(stamps: pd.DatetimeIndex, times: pd.DatetimeIndex) -> Ints:
    days = times.tz_localize(None).normalize()
    if stamps.is_normalized and not times.is_normalized:
        if not days.is_unique:
            raise InputError(
                f"its rows have only dates, such as {time_text(stamps[0])}, and a day has several bars. "
                "Stamp each row with the time of the bar at whose close it is traded."
            )
    elif stamps.tz and times.tz and not times.is_normalized:
        return np.asarray(times.searchsorted(stamps), np.int64)
    elif not times.is_normalized:
        if (stamps.tz is None) != (times.tz is None):
            raise InputError("either it or the prices have a time zone, but not both. Give both one.")
        days = times
    # Beside bars that have only dates, a time of day may lie after the close, so that row waits for the next.
    return np.asarray(np.searchsorted(days.to_numpy(), stamps.tz_localize(None).to_numpy()), np.int64)
