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

_DIGIT_DATE = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?")
_EPOCH = re.compile(r"(?:1\d{9}|[3-9]\d{8})(?:\d{3}){0,3}(?:\.\d+)?|1[.,]\d+E\+(?:09|12|15)")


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
    first = dates.day[0]
    for place in range(price - 1, first, -1):
        is_twin = names.role(grid.names[place]) == names.role(grid.names[first]) and grid.kind(place) == "date"
        if is_twin and any(grid.kind(between) == "number" for between in range(first + 1, place)):
            return _with_clock(grid, place) if _stem(grid.names[place]) == _stem(grid.names[first]) else None
    return None


def is_row_number(grid: Grid, place: int) -> bool:
    name = grid.names[place]
    if name and not names.is_one_of(name, f"{vocabulary.ROW_NUMBERS} {vocabulary.STEPS}"):
        return False
    values = plain_numbers(grid.text(place)) if name or place == 0 else None
    if values is None or len(grid.columns) == 1:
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
    if plain:
        # "Date" may hold only the day of a finer "Timestamp".
        detail = {place: len(pc.unique(grid.text(place)[:500] if len(plain) > 1 else [0])) for place in plain[:9]}
        dated = {place: _with_clock(grid, place).clock is not None for place in detail}
        found = [place for place in detail if dated[place] or 2 * detail[place] > max(detail.values())]
    best = min(found, key=lambda place: (grid.kind(place) != "date", "close" in names.words(grid.names[place])))
    return _with_clock(grid, best)


def _stem(name: str) -> str:
    return " ".join(word for word in names.words(name) if word not in names.subject(name))


def _is_named_time(grid: Grid, place: int) -> bool:
    return names.role(grid.names[place]) in names.TIME_ROLES


def _holds_dates(grid: Grid, place: int, request: Request) -> bool:
    name = grid.names[place]
    is_named = _is_named_time(grid, place) and not names.subject(name)
    if place >= 20 and not _is_named_time(grid, place) and place < len(grid.columns) - 3:
        return False
    kind = grid.kind(place)
    if kind != "number":
        return kind == "date" or (kind == "text" and is_named)
    if len(grid.columns) == 1 or _is_digit_clock(grid, place):
        return False
    sample = grid.sample(place)
    is_step = names.is_one_of(name, vocabulary.STEPS)
    if is_named:
        if request.date_format or (not is_step and names.fold(name) != "data"):
            return not (is_row_number(grid, place) or sample[0] in ("0", "1"))
        if all(re.fullmatch(r"\d{5,}(?:[.,]\d+)?", cell) for cell in sample):
            return True
    if names.role(name) not in (None, *names.TIME_ROLES):
        return False
    if all(_DIGIT_DATE.fullmatch(cell) for cell in sample):
        return True
    leads = all(grid.kind(before) != "number" or is_row_number(grid, before) for before in range(place))
    if all(_EPOCH.fullmatch(cell) for cell in sample):
        on_the_minute = all(re.fullmatch(r"\d+0(?:\.0)?", cell) and int(float(cell)) % 60 == 0 for cell in sample)
        return is_step or _is_named_time(grid, place) or (leads and (not name or on_the_minute))
    # Finam without its header: ticker, period, 240131, 100000.
    return not name and place > 0 and leads and all(re.fullmatch(r"\d{5,6}", cell) for cell in sample)


def _is_digit_clock(grid: Grid, place: int) -> bool:
    if place == 0 or grid.kind(place) != "number":
        return False
    sample = grid.sample(place)
    if grid.headed:
        beside_date = any(names.role(name) == "date" for name in grid.names)
        is_named = names.role(grid.names[place]) == "time" or names.fold(grid.names[place]) == "hour"
        return beside_date and is_named and all(re.fullmatch(r"\d{1,6}", cell) for cell in sample)
    # Without a name, only what follows can tell a time from a price in whole units.
    return (
        len(grid.columns) - place > 4
        and all(re.fullmatch(r"0|[0-2]?\d[0-5]\d00", cell) for cell in sample)
        and (grid.kind(0) == "text")
    )


def _with_clock(grid: Grid, day: int) -> DateColumns:
    if any(re.search(r"\d:\d\d|^\d{9,}", cell) and "00:00:00" not in cell for cell in grid.sample(day)):
        return DateColumns((day,))
    near = [place for place in (day + 1, day - 1, *grid.places[:20]) if place in grid.places and place != day]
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
    if year is None or not all(re.fullmatch(r"[12]\d{3}", cell) for cell in grid.sample(year)):
        return None
    if month is None:
        return DateColumns((year,))
    return DateColumns((year, month) if day is None else (year, month, day), _with_clock(grid, year).clock)


def _check_file_order(grid: Grid) -> None:
    """Without dates the rows keep their order, so nothing in the file may speak against it."""
    for place in grid.places[:20]:
        is_step = names.is_one_of(grid.names[place], vocabulary.STEPS) or _is_named_time(grid, place)
        values = plain_numbers(grid.text(place)) if is_step else None
        counts_down = values is not None and not np.any(values % 1) and len(values) > 1 and np.all(np.diff(values) < 0)
        if counts_down or grid.kind(place) == "clock":
            raise InputError(
                f"{grid.quoted(place)} {'counts down' if counts_down else 'has times but no dates'}. "
                "Add dates, or give --date-column=none to take the rows in their order."
            )
