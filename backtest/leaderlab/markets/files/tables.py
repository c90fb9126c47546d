"""Every column of numbers in a file."""

import re
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from leaderlab.errors import InputError
from leaderlab.markets import provenance
from leaderlab.markets.files import cells, rows
from leaderlab.markets.files.date_column import find_times, is_row_number, own_dates
from leaderlab.markets.files.dates import DateColumns
from leaderlab.markets.files.formats import read_grid
from leaderlab.markets.files.grid import Grid, listed, mask
from leaderlab.markets.files.numbers import read_numbers
from leaderlab.markets.files.request import Account, Moment, Overrides, Request
from leaderlab.markets.files.source import Source, argument_for, load, name_of, naming
from leaderlab.text import counted

_SPOILED_NUMBER = re.compile(r"[-+]?\d[\d.,]* ?[^\d\s]{1,4}|#[\w/]+[!?]")  # "2.5 kg", "#REF!"


def read_table(
    source: Source,
    *,
    start: Moment = None,
    end: Moment = None,
    keep_column: str | None = None,
    **overrides: Unpack[Overrides],
) -> pd.DataFrame:
    """The numeric columns of a file, oldest row first. A missing cell is NaN and a 0 is real.

    Row numbers are left out. `keep_column` names a column that only looks like them.
    """
    request, account = Request(start=start, end=end, keep_column=keep_column, **overrides), Account()
    with naming(source):
        data, sha256 = load(source)
        table = _tabulate(read_grid(data, request, account), request, account)
    facts = {"source": name_of(source), "sha256": sha256, "column": None, "symbol": None}
    return provenance.stamp(table, facts | account.facts(), [argument_for(source), *request.arguments()])


def _tabulate(grid: Grid, request: Request, account: Account) -> pd.DataFrame:
    dates, times = find_times(grid, request, account) or (None, None)
    if request.header_line is None and dates is None and grid.separator:
        _note_doubtful_header(grid, account)
    places = _numeric_columns(grid, dates, request.keep_column, account)
    values = read_numbers(grid, places, request, account).T
    index = None
    if dates is None or times is None:
        rows.undated_rows(request, account)
    else:
        has_value = ~np.logical_and.reduce(np.isnan(values), axis=1)
        index, keep = rows.dated_rows(grid, dates, times, has_value, request, account)
        index, values = rows.in_order(index, values[keep], grid, keep, request, account)
    if account.missing_dropped:
        account.note(f"Dropped {counted(account.missing_dropped, 'empty row')}.")
    return pd.DataFrame(values, index, [grid.name(place) for place in places], copy=False)


def _note_doubtful_header(grid: Grid, account: Account) -> None:
    """Experts may be named by numbers, and without dates nothing proves which row is the first of data."""
    if not grid.headed:
        line = grid.lines[0]
        account.note(f"Took line {line} for data. If it holds the columns' names, give --header-line={line}.")
    elif all(map(str.isdigit, grid.names)):
        account.note(f"Took {listed(grid.names, 3)} for the columns' names. If they are data, give --header-line=0.")


def _numeric_columns(grid: Grid, dates: DateColumns | None, kept: str | None, account: Account) -> list[int]:
    places: dict[str, int] = {}
    skipped = []
    for place in grid.places:
        if dates and place in dates.places:
            continue
        if not grid.names[place] and grid.kind(place) == "missing":
            continue
        if not _has_numbers(grid, place) or (grid.name(place) != kept and is_row_number(grid, place)):
            skipped.append(place)
        elif places.setdefault(grid.name(place), place) != place:
            raise InputError(
                f"{account.choices.get('header', 'the header')} gives columns {places[grid.name(place)] + 1} "
                f"and {place + 1} the same name, {grid.quoted(place)}. Rename one."
            )
    if not places:
        raise InputError("no column holds numbers. Check --separator and --header-line.")
    if dates and (twin := own_dates(grid, dates, max(places.values()))):
        differ = mask(pc.not_equal(grid.text(twin.day[0]), grid.text(dates.day[0])))
        if differ.any():
            raise grid.refuse(int(differ.argmax()), twin.day[0], "is not the row's date. Align the columns.")
    if skipped:
        account.note(f"Left out columns of text, dates or row numbers: {listed(map(grid.name, skipped))}.")
    return list(places.values())


def _has_numbers(grid: Grid, place: int) -> bool:
    """One number is enough: a column with bad cells must be refused, not lost."""
    first = str(grid.columns[place][0].as_py())
    if cells.kind(first) == "number" or grid.kinds(place)["number"] or grid.kind(place) == "missing":
        return True
    return grid.kind(place) == "text" and all(map(_SPOILED_NUMBER.fullmatch, grid.sample(place)))
