"""Rows cut to the period, put in time order and made unique."""

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats, Ints
from leaderlab.errors import InputError
from leaderlab.markets.files.dates import DateColumns, Times
from leaderlab.markets.files.grid import Grid, Mask
from leaderlab.markets.files.period import in_period, when
from leaderlab.markets.files.request import Account, Request
from leaderlab.markets.files.zones import as_index, seems_a_day_early
from leaderlab.text import counted


def dated_rows(
    grid: Grid, dates: DateColumns, times: Times, has_value: Mask, request: Request, account: Account
) -> tuple[pd.DatetimeIndex, Mask]:
    """The times in the period, and a mask of their rows."""
    keep = ~np.isnat(times.wall)
    if (undated := has_value & ~keep).any():
        raise grid.refuse(int(undated.argmax()), dates.day[0], "is no date. Fill it in or delete the row.")
    account.missing_dropped += int((~keep).sum())
    index = as_index(times.take(keep), request.timezone)
    if index is None:
        row = int(np.argmax(keep & np.isnan(times.offsets)))
        raise grid.refuse(row, dates.day[0], "has no offset from UTC, although other times do. Add it.")
    if request.timezone is None and (times.offsets[keep] == 0).all() and seems_a_day_early(index):
        account.note("The bars fall on Sunday to Thursday evenings in UTC. Give --timezone for their local dates.")
    if request.start is None and request.end is None:
        return index, keep
    inside = in_period(index, request.start, request.end)
    if outside := int((~inside).sum()):
        account.outside_period = outside
        account.note(f"Left out {counted(outside, 'row')} outside the period.")
    keep[keep] = inside
    return index[inside], keep


def undated_rows(request: Request, account: Account) -> None:
    if request.start is not None or request.end is not None:
        raise InputError("--start and --end need dates, and none were found. Give --date-column.")
    account.missing_dropped += account.blank_rows


def in_order(
    index: pd.DatetimeIndex, values: Floats, grid: Grid, rows: Mask, request: Request, account: Account
) -> tuple[pd.DatetimeIndex, Floats]:
    """`values` has a row for each of the grid's `rows`, and a column for each series."""
    ticks = (index if index.tz is None else index.tz_convert(None)).to_numpy().view(np.int64)
    steps = np.diff(ticks)
    if (steps > 0).all():
        return index, values
    order = np.argsort(ticks, kind="stable")
    ticks, values, lines = ticks[order], values[order], grid.lines[rows][order]
    repeats = np.flatnonzero(ticks[1:] == ticks[:-1])
    before, after = values[repeats], values[repeats + 1]
    differ = repeats[((before != after) & ~(np.isnan(before) & np.isnan(after))).any(axis=1)]
    if len(differ) and request.duplicates is None:
        at = differ[0]
        what = f"two prices, {values[at, 0]} and {values[at + 1, 0]}" if values.shape[1] == 1 else "two rows"
        raise InputError(
            f"{grid.unit}s {lines[at]} and {lines[at + 1]} give {when(index[order[at]])} {what}. "
            f"{_other_cause(grid, lines[at : at + 2])}"
            "Correct the file, or keep one of each time with --duplicates=first or --duplicates=last."
        )
    keep = np.ones(len(ticks), dtype=bool)
    keep[repeats if request.duplicates == "last" else repeats + 1] = False
    account.duplicates_dropped = len(repeats)
    if same := len(repeats) - len(differ):
        account.note(f"Dropped {counted(same, 'duplicate row')}.")
    if len(differ):
        account.note(
            f"Dropped {counted(len(differ), 'row')} whose time has other values too, keeping the "
            f"{request.duplicates} of each."
        )
    account.reordered = bool((np.diff(order[keep]) < 0).any())
    if account.reordered:
        newest_first = (steps <= 0).all()
        account.note("Reversed the rows, which ran newest first." if newest_first else "Sorted the rows by time.")
    return index[order[keep]], values[keep]


def _other_cause(grid: Grid, lines: Ints) -> str:
    """Rows of one time that differ in a label are different series, and --duplicates would lose one."""
    pair = grid.take(np.isin(grid.lines, lines))
    for place in pair.places:
        if pair.kind(place) == "text" and len(set(pair.sample(place))) > 1:
            return f"They differ in {grid.quoted(place)}: if it names series, each needs a column of its own. "
    return ""
