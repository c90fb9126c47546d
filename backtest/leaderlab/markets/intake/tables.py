"""A table's rows in time order, each time once, and the tables in which every column of numbers counts."""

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
from leaderlab.markets.intake import cells, frames
from leaderlab.markets.intake.columns import Columns
from leaderlab.markets.intake.dates import Times, as_index, dropped_zone
from leaderlab.markets.intake.numbers import read_numbers, refuse_infinite
from leaderlab.markets.intake.options import Advice, Options, Unclear
from leaderlab.markets.intake.schema import Schema, table_schema
from leaderlab.markets.intake.sources import opened
from leaderlab.markets.periods import within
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
    index, kept = labelled(columns, schema.times, values.T)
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
    index, kept = labelled(columns, schema.times, values.T)
    index, kept = once_each(columns, *oldest_first(columns, index, kept), values, False)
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


def labelled(columns: Columns, times: Times | None, numbers: Any) -> tuple[pd.Index, Ints]:
    """The labels of the rows that lie in the period, and those rows. A row with any of the `numbers` needs a date."""
    options, counts, rows = columns.options, columns.log.counts, np.arange(len(columns.lines))
    if times is None:
        if options.start is not None or options.end is not None:
            raise Unclear("a start and an end need dates, and none were found.", "date-column")
        counts["missing_dropped"] += counts["blank_rows"]  # each may be a missing step
        labels = columns.labels
        if labels is None or isinstance(labels, pd.DatetimeIndex):
            return pd.RangeIndex(len(rows)), rows
        return labels if len(labels) == len(rows) else labels[columns.lines - 1], rows
    if (undated := np.isnat(times.wall)).any():
        if (faulty := undated & ~np.isnan(numbers).all(axis=0)).any():
            raise columns.refuse(int(faulty.argmax()), times.places[0], "is no date. Fill it in or delete the row.")
        counts["missing_dropped"] += int(undated.sum())
        times = times.take(rows := rows[~undated])
    if (index := as_index(times, options.timezone)) is None:
        row = rows[np.isnan(times.offsets).argmax()]
        raise columns.refuse(row, times.places[0], "has no offset from UTC, although other times do. Add it.")
    if (times.offsets[0] == 0) and not options.timezone and is_a_day_early(index, "UTC"):
        columns.log.notes.append("The bars fall on Sunday to Thursday evenings in UTC. Give --timezone.")
    if options.start is None and options.end is None:
        return index, rows
    if not (inside := within(index, options.start, options.end, ("--start", "--end"))).any():
        raise Unclear(f"no rows lie in the period. It runs from {time_text(index.min())} to {time_text(index.max())}.")
    counts["outside_period"] += int((~inside).sum())
    return index[inside], rows[inside]


def is_a_day_early(times: pd.DatetimeIndex, zone: Any) -> bool:
    """As daily bars are on a clock west of their market's. Riyadh does trade from Sunday, and closes earlier."""
    is_west = pd.Timestamp("2020-01-15", tz=zone) > pd.Timestamp("2020-01-15", tz="Etc/GMT-2")
    is_late = (top := times[:30]).hour >= (6 if is_west else 19)
    return len(top) >= 10 and set(top.day_of_week) == {6, 0, 1, 2, 3} and bool(is_late.all())


def oldest_first(columns: Columns, index: pd.Index, rows: Ints) -> tuple[pd.Index, Ints]:
    if not isinstance(index, pd.DatetimeIndex) or index.is_monotonic_increasing:
        return index, rows
    columns.log.counts["reversed" if index.is_monotonic_decreasing else "sorted"] += 1
    order = np.argsort(index.astype(np.int64), kind="stable")
    return index[order], rows[order]


def once_each(columns: Columns, index: pd.Index, rows: Ints, values: Floats, are_prices: bool) -> tuple[pd.Index, Ints]:
    """From times in order. `values` are those that must agree, with a row for each of the table's."""
    if not isinstance(index, pd.DatetimeIndex) or index.is_unique:
        return index, rows
    repeats = np.flatnonzero(index[1:] == index[:-1])
    before, after = values[rows[repeats]], values[rows[repeats + 1]]
    differ = repeats[((before != after) & ~(np.isnan(before) & np.isnan(after))).any(axis=1)]
    if len(differ) and columns.options.duplicates is None:
        one, other = rows[differ[0] : differ[0] + 2]
        what = f"two prices, {values[one, 0]} and {values[other, 0]}" if are_prices else "two rows"
        cause = f"{columns.where(one, other)} give {time_text(index[differ[0]])} {what}."
        # Rows of one time that differ in a label are different series, and keeping one would lose the other.
        pairs = enumerate(zip(columns.row(one), columns.row(other), strict=True))
        labels = [columns.name(at) for at, (a, b) in pairs if a != b and cells.kind(a) == "text"]
        advice = [Advice("duplicates", "first"), Advice("duplicates", "last", "to keep one of each time")]
        if labels or len(differ) > max(5, len(rows) / 3):
            cause += f" They differ in {labels[0]!r}." if labels else " Most times recur."
            cause += " If these are several series, each needs a column or a symbol of its own."
            advice[:0] = [Advice("symbol-column", "".join(labels[:1]), "to name the symbols")] * are_prices
        raise Unclear(cause, *advice)
    columns.log.counts.update(
        duplicates_dropped=len(repeats), repeated=len(repeats) - len(differ), overruled=len(differ)
    )
    kept = np.delete(np.arange(len(rows)), repeats if columns.options.duplicates == "last" else repeats + 1)
    return index[kept], rows[kept]
