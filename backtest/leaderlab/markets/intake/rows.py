"""The rows of a table in time order, each time once."""

from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.markets.intake import cells
from leaderlab.markets.intake.columns import Columns
from leaderlab.markets.intake.dates import Times, as_index
from leaderlab.markets.intake.options import Advice, Unclear
from leaderlab.markets.periods import within
from leaderlab.markets.suspect import time_text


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
