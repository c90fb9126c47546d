"""A table in which every column of numbers counts: gains, forecasts, or one other series."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.markets import provenance
from leaderlab.markets.intake import frames, rows
from leaderlab.markets.intake.dates import dropped_zone
from leaderlab.markets.intake.numbers import read_numbers, refuse_infinite
from leaderlab.markets.intake.options import Options
from leaderlab.markets.intake.schema import Schema, table_schema
from leaderlab.markets.intake.sources import opened
from leaderlab.markets.provenance import Origin
from leaderlab.markets.suspect import time_text

_FOR_PRICES = ("column", "symbol", "symbol_column", "keep_zeros", "values")
_WEIGHT = r"(?i)weight|alloc|target|percent|%|^(?:w|wt|value)$"


@dataclass(frozen=True)
class Table:
    """A private copy of a user's numbers, oldest row first."""

    what: str
    values: Floats
    index: pd.Index
    names: list[str]
    source: Origin
    kept: Collection[str] = ()
    """The columns that the user insists on."""
    zone: Any = None
    """That of daily rows, if `index` leaves it off."""
    ends: pd.Index | None = None
    """When each row's period is over, if its label says."""

    def refuse(self, faulty: Any, fault: str, remedy: str) -> None:
        """Raise for the first cell that the mask `faulty` marks, if any."""
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            place = f"row {row + 1} (index {time_text(self.index[row])}), column {self.names[column]!r}"
            raise InputError(f"The {self.what} have {fault} at {place}. {remedy}")

    def until(self, rows: int) -> "Table":
        """The first rows. They still come from the same file, by the same command."""
        source = self.origin.noted([], **dict.fromkeys({"unpriced_end"} & set(self.origin.facts)))
        return replace(self, values=self.values[:rows], index=self.index[:rows], source=source)

    def awake(self) -> Any:
        """Which cells hold a number. Every row must have one. With no gaps at all, it is a mask of no rows."""
        if (awake := np.isfinite(self.values)).all():
            return awake[:0, :0]
        self.refuse(np.isinf(self.values), "an infinite value", "Correct it or drop the row.")
        if not (is_played := awake.any(axis=1)).all():
            row = int(np.argmin(is_played))
            raise InputError(
                f"Nobody is awake at row {row + 1} (index {time_text(self.index[row])}): all its {self.what} are "
                "missing (NaN). Fill one in or drop the row."
            )
        return awake

    @cached_property
    def origin(self) -> Origin:
        return self.source.of(self.index, [self.values])


def as_table(
    source: Any,
    what: str,
    options: Options | None = None,
    outcome: str | None = None,
    is_paired: bool = False,
    are_weights: bool = False,
) -> Table:
    """An `outcome` is kept, whatever it looks like. A table that `is_paired` with another keeps even its empty rows.

    Weights stand beside a file of prices, and may be in a long table.
    """
    if stray := next((name for name in _FOR_PRICES if getattr(options, name, None)), None):
        raise InputError(f"--{stray.replace('_', '-')} is for prices, and not for a table. Leave it out.")
    with opened(source, options or Options(), f"The {what}", are_weights) as table:
        columns = table.columns
        read = [name for name, role in table.known.get("columns", {}).items() if role == "asset"]
        schema, places = table_schema(columns, columns.names if table.is_series else [*read, str(outcome)])
        values = read_numbers(columns, places, "F").T
        if not is_paired:
            refuse_infinite(columns, places, values.T)
        names = list(map(columns.name, places))
        if are_weights and (by_asset := _spread(schema, places, values)) is not None:
            index, kept, names, values = by_asset.index, np.arange(len(by_asset)), [*by_asset], by_asset.to_numpy()
        else:
            index, kept = _played_rows(schema, values, is_paired)
    origin = table.described(schema)
    if len(kept) < len(values) or origin.facts["reordered"]:
        values = values[kept]
    zone = schema.times and dropped_zone(schema.times, columns.options.timezone)
    zone = zone or provenance.zone(table.known, names[0], min)
    insisted = {*map(columns.name, schema.told)} - {*read} | {*table.known.get("kept", [])}
    return Table(what, values, index, names, origin, insisted, zone, frames.stated_ends(columns, schema.times, index))


def _spread(schema: Schema, places: list[int], values: Floats) -> pd.DataFrame | None:
    """A long table has one column of assets' names and one of weights. It becomes one with a column for each asset."""
    columns = schema.columns
    labels = [at for at in schema.ignored if columns.kind(at) == "text"]
    if len(places) != 1 or len(labels) != 1:
        return None
    if labels[0] >= columns.levels and not re.search(_WEIGHT, columns.name(places[0])):
        return None
    schema.roles[labels[0]], _ = "symbol", schema.ignored.pop(labels[0])
    columns.log.notes.clear()
    index, kept = rows.labelled(columns, schema.times, values.T)
    symbols = np.array(columns.text(labels[0]).to_pylist(), object)[kept]
    weights = pd.Series(values[kept, 0], [index if schema.times else np.zeros(len(kept), int), symbols])
    weights = weights[pd.notna(symbols) | weights.notna().to_numpy()]
    if (faulty := weights.index.duplicated() | pd.isna(weights.index.get_level_values(1))).any():
        time, asset = weights.index[faulty][0]
        cause = "a weight has no asset" if pd.isna(asset) else f"{asset!r} has two weights"
        raise InputError(f"{cause}{f' on {time_text(time)}' * bool(schema.times)}. Give each asset one.")
    return weights.unstack()


def _played_rows(schema: Schema, values: Floats, is_paired: bool) -> tuple[pd.Index, Ints]:
    columns = schema.columns
    index, kept = rows.labelled(columns, schema.times, values.T)
    index, kept = rows.once_each(columns, *rows.oldest_first(columns, index, kept), values, False)
    if is_paired or schema.times or columns.levels or not np.isnan(values[:, 0]).any():
        return index, kept
    if not len(kept := kept[~np.isnan(values).all(axis=1)]):  # as a file's blank lines are left out
        raise InputError("it has no numbers. Pass at least one row.")
    columns.log.counts["missing_dropped"] += len(index) - len(kept)
    return index if len(index) == len(kept) else pd.RangeIndex(len(kept)), kept


class GivenRows(NamedTuple):
    """The user's labels of the prices' rows, those rows that are played, in order, and the time of each."""

    labels: Any
    rows: Ints
    times: pd.Index

    def beside(self, values: Any, what: str) -> Any:
        """Values that came with the prices, such as another column of their table, in the order that is played."""
        if isinstance(values, pd.Series | pd.DataFrame):
            if isinstance(values.index, pd.DatetimeIndex) and values.index.is_monotonic_increasing:
                return values
            if values.index.equals(self.labels) and (values.ndim == 1 or values.shape[1] == 1):
                return values.iloc[self.rows].set_axis(self.times)
            if isinstance(as_table(values, what, is_paired=True).index, pd.DatetimeIndex):
                return values
        self.require_order(what)
        is_bare = isinstance(values, np.ndarray | list) and len(values) == len(self.labels)
        return np.asarray(values)[self.rows] if is_bare else values

    def require_order(self, undated: str) -> None:
        if (np.diff(self.rows) < 0).any():
            raise InputError(
                f"The prices are not in time order, and {undated} has no dates to tell which order it is in. "
                "Give it the prices' index, or sort both oldest first."
            )
