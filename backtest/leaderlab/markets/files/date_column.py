"""Which columns say when a row happened, and which merely count the rows."""

import re

import numpy as np
import pyarrow.compute as pc

from leaderlab.errors import InputError
from leaderlab.markets.files import names, vocabulary
from leaderlab.markets.files.dates import DateColumns, Times, read_times
from leaderlab.markets.files.grid import Grid
from leaderlab.markets.files.numbers import plain_numbers
from leaderlab.markets.files.request import Account, Request

_NEAR = 20  # in a wide file, dates without a known name are sought this near the edges
_DIGIT_DATE = r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?"
_EPOCH = r"(?:1\d{9}|[3-9]\d{8})(?:\d{3}){0,3}(?:\.\d+)?|1[.,]\d+E\+(?:09|12|15)"


def find_times(
    grid: Grid, request: Request, account: Account, columns: DateColumns | None = None
) -> tuple[DateColumns, Times] | None:
    columns = columns or _choose(grid, request)
    if columns is None:
        account.choices["dates"] = "none, so the rows keep their order"
        return None
    times = read_times(grid, columns, request.date_format)
    account.choices["dates"] = f"{' + '.join(map(grid.quoted, columns.places))} ({times.spelling})"
    return columns, times


def own_dates(grid: Grid, dates: DateColumns, price: int) -> DateColumns | None:
    """Series pasted side by side each bring their own dates, in the nearest such column to the left."""
    first, owner = dates.day[0], names.subject(grid.names[price])
    for place in range(price - 1, first, -1):
        name = grid.names[place]
        is_repeat = re.sub(r"[._ ]?\d+$", "", name) == re.sub(r"[._ ]?\d+$", "", grid.names[first])
        is_owned = _is_named_time(grid, place) and names.subject(name) == owner != ()
        if (is_repeat or is_owned) and grid.kind(place) == "date":
            return _with_clock(grid, place)
    return None


def is_row_number(grid: Grid, place: int) -> bool:
    name = grid.names[place]
    if name and not names.is_one_of(name, f"{vocabulary.ROW_NUMBERS} {vocabulary.STEPS}"):
        return len(grid.lines) >= 10 and len(grid.columns) > 2 and not names.role(name) and counts_rows(grid, place)
    values = plain_numbers(grid.text(place)) if name or place == 0 else None
    if values is None or len(grid.columns) == 1 or np.isinf(values).any():
        return False
    steps, whole = np.diff(values), not np.any(values % 1)
    if not grid.headed:
        return bool(values[0] in (0, 1) and np.all(steps == 1))
    if not name or names.words(name)[0] in ("unnamed", "id", "row"):
        return whole
    if names.is_one_of(name, vocabulary.STEPS):
        return bool(np.all(steps > 0)) and (whole or np.allclose(steps, steps[:1], rtol=1e-3))
    # "Index" may be a stock index, which would not move by one at a time.
    return whole and 2 * int(np.sum(np.diff(np.sort(values)) == 1)) >= len(steps)


def counts_rows(grid: Grid, place: int) -> bool:
    """Whether this is a first column that runs 0, 1, 2 or 1, 2, 3, whatever its name."""
    rows = min(len(grid.lines), 50)
    top = grid.columns[place][:rows].to_pylist() if place == 0 and len(grid.columns) > 1 else []
    return rows > 2 and any(list(map(str, top)) == [str(row + start) for row in range(rows)] for start in (0, 1))


def is_period(grid: Grid, place: int) -> bool:
    """Finam writes the length of a bar, in minutes, between the ticker and the date."""
    is_constant = place == 1 and grid.kind(0) == "text" and len(set(grid.sample(place))) == 1
    return is_constant and _all_match(grid, place, r"\d\d?")


def _choose(grid: Grid, request: Request) -> DateColumns | None:
    if request.date_column is not None:
        if str(request.date_column).lower() == "none":
            return None
        return _with_clock(grid, grid.find(request.date_column, "--date-column"))
    found = [place for place in grid.places if _holds_dates(grid, place, request)]
    if not found:
        if (columns := _year_month_day(grid)) is None:
            _check_file_order(grid)
        return columns
    plain = [place for place in found if _is_named_time(grid, place) and not names.subject(grid.names[place])]
    if len(plain) > 1:  # "Date" may hold only the day of a finer "Timestamp"
        detail = {place: len(pc.unique(grid.columns[place][:500].cast("string"))) for place in plain}
        coarse = [place for place in plain if 2 * detail[place] <= max(detail.values())]
        plain = [place for place in plain if place not in coarse or _with_clock(grid, place).clock is not None]
    return _with_clock(grid, min(plain or found, key=lambda place: _rank(grid, place)))


def _rank(grid: Grid, place: int) -> tuple[bool, bool, bool]:
    """Lowest first: spelled dates say more than epochs, and a bar is known by the time at which it opens."""
    name = names.fold(grid.names[place])
    return grid.kind(place) != "date", "close" in name, not ("open" in name or names.role(name) == "date")


def _is_named_time(grid: Grid, place: int) -> bool:
    return names.role(grid.names[place]) in names.TIME_ROLES


def _holds_dates(grid: Grid, place: int, request: Request) -> bool:
    name = grid.names[place]
    if _NEAR <= place < len(grid.columns) - _NEAR and not _is_named_time(grid, place):
        return False
    is_named = _is_named_time(grid, place) and not names.subject(name)
    if (kind := grid.kind(place)) != "number":
        return kind == "date" or (kind == "text" and is_named)
    if len(grid.columns) == 1 or _is_digit_clock(grid, place):
        return False
    if is_named and (request.date_format or not names.is_one_of(name, f"{vocabulary.STEPS} data")):
        return not (is_row_number(grid, place) or grid.sample(place)[0] in ("0", "1"))
    return names.role(name) in (None, *names.TIME_ROLES) and _are_dates_in_digits(grid, place, is_named)


def _are_dates_in_digits(grid: Grid, place: int, is_named: bool) -> bool:
    """For numbers under no name, or under one like "time" or "data" that may mean something else."""
    name = grid.names[place]
    if _all_match(grid, place, _DIGIT_DATE):
        return True
    numbers = (before for before in range(place) if grid.kind(before) == "number")
    leads = all(is_row_number(grid, before) or is_period(grid, before) for before in numbers)
    if _all_match(grid, place, _EPOCH):
        if not name or _is_named_time(grid, place) or names.is_one_of(name, vocabulary.STEPS):
            return leads or bool(name)
        return leads and all(cell.isdigit() and int(cell) % 60 == 0 for cell in grid.sample(place))
    if is_named:
        return leads and _all_match(grid, place, r"\d{5,}(?:[.,]\d+)?")
    # Finam without its header: ticker, period, 240131, 100000.
    return not grid.headed and grid.kind(0) == "text" and leads and _all_match(grid, place, r"\d{5,6}")


def _is_digit_clock(grid: Grid, place: int) -> bool:
    name = grid.names[place]
    if place == 0 or grid.kind(place) != "number":
        return False
    if not grid.headed:  # only a whole bar after it tells a time from a price in round units
        return len(grid.columns) - place > 5 and _all_match(grid, place, r"0|[0-2]?\d[0-5]\d00")
    is_named = names.is_one_of(name, f"{vocabulary.ROLES['time']} hour trade local utc gmt")
    return is_named and "date" in map(names.role, grid.names) and _all_match(grid, place, r"\d{1,6}")


def _all_match(grid: Grid, place: int, pattern: str) -> bool:
    sample = grid.sample(place)
    return bool(sample) and all(re.fullmatch(pattern, cell) for cell in sample)


def _with_clock(grid: Grid, day: int) -> DateColumns:
    if any(re.search(r"\d:\d\d|^\d{9,}", cell) and "00:00:00" not in cell for cell in grid.sample(day)):
        return DateColumns((day,))
    near = [place for place in (day + 1, day - 1, *grid.places[:_NEAR]) if place in grid.places and place != day]
    for place in near if grid.headed else near[:1]:
        if grid.kind(place) == "clock" or _is_digit_clock(grid, place):
            return DateColumns((day,), place)
    return DateColumns((day,))


def _year_month_day(grid: Grid) -> DateColumns | None:
    tables = (vocabulary.YEAR, vocabulary.MONTH, vocabulary.DAY)
    year, month, day = (
        next((place for place in grid.places if names.fold(grid.names[place]) in names.folded(table)), None)
        for table in tables
    )
    if year is None or not _all_match(grid, year, r"[12]\d{3}"):
        return None
    if month is None:
        return DateColumns((year,))
    return DateColumns((year, month) if day is None else (year, month, day), _with_clock(grid, year).clock)


def _check_file_order(grid: Grid) -> None:
    """Without dates the rows keep their order, so nothing in the file may speak against it."""
    for place in grid.places[:_NEAR]:
        if doubt := _doubt_about_order(grid, place):
            raise InputError(
                f"{grid.quoted(place)} {doubt}. Give --date-column and --date-format, "
                "or --date-column=none to take the rows in their order."
            )


def _doubt_about_order(grid: Grid, place: int) -> str | None:
    sample = grid.sample(place)
    if grid.kind(place) == "clock":
        return "has times but no dates"
    if grid.kind(place) == "text":
        are_dates = _is_named_time(grid, place) or _all_match(grid, place, r".*(?:19|20)\d\d.*")
        return "seems to hold dates in an unknown spelling" if are_dates and sample != sorted(sample) else None
    is_step = names.is_one_of(grid.names[place], vocabulary.STEPS) or _is_named_time(grid, place)
    if is_step and len(sample) > 1 and all(map(str.isdecimal, sample)):
        return "counts down" if np.all(np.diff(np.array(sample, dtype=float)) < 0) else None
    return None
