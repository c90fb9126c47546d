"""Weights as users write them, set against a universe's assets and bars. Nothing is matched by a guess."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import listed
from leaderlab.experts.portfolios.base import Stated
from leaderlab.markets.inputs import time_text
from leaderlab.markets.intake.tables import Table, as_table
from leaderlab.markets.panel import Panel
from leaderlab.markets.spans import last_days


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


def read(source: Any) -> Table:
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
    """What a function returned."""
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
    return of_table(read(answer), panel, panel.times)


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
