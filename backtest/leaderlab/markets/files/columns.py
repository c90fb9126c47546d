"""Which columns hold the times and the symbols, and which merely count the rows."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.core.arrays import Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import counted
from leaderlab.markets.files import vocabulary
from leaderlab.markets.files.dates import YEAR_DOT_MONTH, Times, read_times
from leaderlab.markets.files.grid import Grid, distinct, listed
from leaderlab.markets.files.numbers import plain_numbers
from leaderlab.markets.files.vocabulary import STEPS, TIME_ROLES, fold, is_one_of, words

_NEAR = 20  # in a wide file, dates without a known name are sought this near the edges
_DIGIT_DATE = r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?"
_YEAR_LAST = r"[0-3]?\d[0-3]\d(?:19|20)\d\d"
_EPOCH = r"-?(?:[12]\d{9}|[1-9]\d{8})(?:\d{3}){0,3}(?:\.\d+)?|1[.,]\d+[eE]\+(?:0?9|12|15)"
# NSE lists block deals, bonds and warrants under the company's symbol, beside these series of its shares.
_NSE_SHARES = ("EQ", "BE", "BZ")


def find_times(grid: Grid, place: int | None = None) -> Times | None:
    if not (day := _day_columns(grid) if place is None else (place,)):
        grid.reading.choices["dates"] = "none, so the rows keep their order"
        return None
    times = read_times(grid, day, _clock_column(grid, day[0]))
    grid.reading.choices["dates"] = f"{' + '.join(map(grid.quoted, times.places))} ({times.spelling})"
    return times


def own_dates(grid: Grid, times: Times | None, prices: list[int]) -> list[int | None]:
    """Series pasted side by side each bring their own dates, in the nearest such column to the left."""
    if times is None or grid.options.date_column:
        return [None] * len(prices)
    stems, first = [re.sub(r"[._ ]?\d+$", "", name) for name in grid.names], times.places[0]
    named = [at for at in grid.places[:first:-1] if stems[at] == stems[first] or grid.role(at) in TIME_ROLES]

    def owns(at: int, price: int) -> bool:
        is_own = stems[at] == stems[first] or grid.subject(at) == grid.subject(price) != ()
        return at < price and is_own and grid.kind(at) == "date"

    return [next((at for at in named if owns(at, price)), None) for price in prices]


def _day_columns(grid: Grid) -> tuple[int, ...]:
    if (asked := grid.options.date_column) is not None:
        return () if str(asked).lower() == "none" else (grid.find(asked, "--date-column"),)
    if not (found := [place for place in grid.places if _holds_dates(grid, place)]):
        year, month, day = (
            [place for place in grid.places if vocabulary.is_exactly(grid.names[place], table)][:1]
            for table in (vocabulary.YEAR, vocabulary.MONTH, vocabulary.DAY)
        )
        if year and grid.matches(year[0], r"[12]\d{3}"):
            return (*year, *month, *(month and day))
        _check_file_order(grid)
        return ()
    plain = [place for place in found if grid.role(place) in TIME_ROLES and not grid.subject(place)]
    if len(plain) > 1:  # "Date" may hold only the day of a finer "Timestamp"
        detail = {place: len(pc.unique(grid.columns[place][:500].cast("string"))) for place in plain}
        plain = [at for at in plain if 2 * detail[at] > max(detail.values()) or _clock_column(grid, at) is not None]

    def rank(place: int) -> tuple[bool, bool, bool]:
        """Spelled dates say more than epochs, and a bar is known by the time at which it opens."""
        name = fold(grid.names[place])
        return grid.kind(place) != "date", "close" in name, not ("open" in name or grid.role(place) == "date")

    return (min(plain or found, key=rank),)


def _holds_dates(grid: Grid, place: int) -> bool:
    name, is_timely = grid.names[place], grid.role(place) in TIME_ROLES
    if _NEAR <= place < len(grid.columns) - _NEAR and not is_timely:
        return False
    is_named = is_timely and not grid.subject(place)
    if (kind := grid.kind(place)) != "number":
        return kind == "date" or (kind == "text" and is_named)
    if len(grid.columns) == 1 or _is_digit_clock(grid, place) or not (is_timely or grid.role(place) is None):
        return False
    sample = grid.sample(place)
    if is_named and (grid.options.date_format or not is_one_of(name, f"{STEPS} data")):
        return not (is_row_number(grid, place) or sample[0] in ("0", "1"))
    # Numbers under no name, or under one like "time" or "data" that may mean something else.
    if grid.matches(place, _DIGIT_DATE):
        return True
    leads = all(grid.kind(at) != "number" or is_row_number(grid, at) or is_period(grid, at) for at in range(place))
    may_be = not name or is_timely or is_one_of(name, STEPS)
    is_steady = len(set(sample)) >= 8 and sorted(sample) in (sample, sample[::-1])
    if leads and may_be and len(set(sample)) >= 8 and grid.matches(place, _YEAR_LAST):
        return True
    are_minutes = grid.matches(place, r"-?\d{1,19}") and not any(int(cell) % 60 for cell in sample)
    passes_1970 = are_minutes and len(set(sample)) >= 8 and min(map(int, sample)) < 0 and max(map(len, sample)) > 7
    if passes_1970 or grid.matches(place, _EPOCH):
        return (leads or bool(name)) if may_be else leads and (are_minutes or is_steady)
    if leads and is_steady and grid.matches(place, r"\d\d(?:0[1-9]|1[0-2])[0-3]\d"):
        return True
    if leads and may_be and grid.matches(place, rf"(?:1[7-9]|20)\d\d(?:0[1-9]|1[0-2])|{YEAR_DOT_MONTH}"):
        return grid.headed or len(grid.lines) > 12
    if is_named:  # a few bad cells must be refused, and not turn the dates into row numbers
        return leads and 2 * sum(bool(re.match(r"-?\d{5}", cell)) for cell in sample) > len(sample) and sample[0] != "0"
    # Finam without its header: ticker, period, 240131, 100000.
    return not grid.headed and grid.kind(0) == "text" and leads and grid.matches(place, r"\d{5,6}")


def _is_digit_clock(grid: Grid, place: int) -> bool:
    if place == 0 or grid.kind(place) != "number":
        return False
    if not grid.headed:  # only a whole bar after it tells a time from a price in round units
        return len(grid.columns) - place > 5 and grid.matches(place, r"0|[0-2]?\d[0-5]\d00")
    is_named = is_one_of(grid.names[place], f"{vocabulary.ROLES['time']} hour trade local utc gmt")
    return is_named and "date" in map(grid.role, grid.places) and grid.matches(place, r"\d{1,6}")


def _clock_column(grid: Grid, day: int) -> int | None:
    if any(re.search(r"\d:\d\d|^-?\d{9,}|^\d{8} ", cell) and "00:00:00" not in cell for cell in grid.sample(day)):
        return None
    near = [place for place in (day + 1, day - 1, *grid.places[:_NEAR]) if place in grid.places and place != day]
    near = near if grid.headed else near[:1]
    return next((place for place in near if grid.kind(place) == "clock" or _is_digit_clock(grid, place)), None)


def _check_file_order(grid: Grid) -> None:
    """Without dates the rows keep their order, so nothing in the file may speak against it."""
    for place in grid.places[:_NEAR]:
        kind, sample, is_timely = grid.kind(place), grid.sample(place), grid.role(place) in TIME_ROLES
        is_step = (is_timely or is_one_of(grid.names[place], STEPS)) and len(sample) > 1 and grid.matches(place, r"\d+")
        is_step |= (
            place == 0 and len(grid.columns) > 1 and len(sample) >= 8 and grid.matches(0, r"[2-5]\d{4}")
        )  # serials
        has_years = grid.matches(place, r".*(?:19|20)\d\d.*") and sample != sorted(sample)
        for doubt, holds in {
            "has times but no dates": kind == "clock",
            "has no dates in it": kind == "missing" and is_timely and not grid.subject(place),
            "seems to hold dates in an unknown spelling": kind == "text" and (is_timely or has_years),
            "counts down": is_step and np.all(np.diff(np.array(sample, dtype=float)) < 0),
        }.items():
            if holds:
                remedy = "Give --date-column and --date-format, or --date-column=none to take the rows in their order."
                raise InputError(f"{grid.quoted(place)} {doubt}. {remedy}")


def is_row_number(grid: Grid, place: int) -> bool:
    name = grid.names[place]
    if name and not is_one_of(name, f"{vocabulary.ROW_NUMBERS} {STEPS}"):
        return len(grid.lines) >= 10 and len(grid.columns) > 2 and not grid.role(place) and counts_rows(grid, place)
    values = plain_numbers(grid.text(place)) if name or place == 0 else None
    if values is None or len(grid.columns) == 1 or np.isinf(values).any():
        return False
    steps, whole = np.diff(values), not np.any(values % 1)
    if not grid.headed:
        return bool(values[0] in (0, 1) and np.all(steps == 1))
    if not name or words(name)[0] in ("unnamed", "id", "row"):
        return whole
    if is_one_of(name, STEPS):
        return bool(np.all(steps > 0)) and (whole or np.allclose(steps, steps[:1], rtol=1e-3))
    # "Index" may be a stock index, which would not move by one at a time.
    return whole and 2 * int(np.sum(np.diff(np.sort(values)) == 1)) >= len(steps)


def counts_rows(grid: Grid, place: int) -> bool:
    """Whether this is a first column that runs 0, 1, 2 or 1, 2, 3, whatever its name."""
    top = list(map(str, grid.columns[0][:50].to_pylist())) if place == 0 and len(grid.columns) > 1 else []
    return len(top) > 2 and any(top == [str(row + start) for row in range(len(top))] for start in (0, 1))


def is_period(grid: Grid, place: int) -> bool:
    """Finam writes the length of a bar, in minutes, between the ticker and the date."""
    return place == 1 and grid.kind(0) == "text" and len(set(grid.sample(1))) == 1 and grid.matches(1, r"\d\d?")


def symbol_rows(grid: Grid, times: Times | None, every: bool) -> tuple[list[str], Ints]:
    """The symbols to read, if a column gives any, and each row's place among them: -1 leaves it out."""
    symbols: list[str] = []
    rows = np.zeros(len(grid.lines), dtype=np.int64)
    nse = (place for place in grid.places if words(grid.names[place]) in (("series",), ("scty", "srs")))
    series = next((place for place in nse if "EQ" in _symbols(grid, place)[0]), None)
    if (place := _symbol_column(grid, times, series)) is not None:
        found, codes = _symbols(grid, place)
        if "" in found and len(found) > 2:
            row = int(np.argmax(codes == found.index("")))
            raise grid.refuse(row, place, "names no symbol, although the file has several. Fill it in.")
        named = [each for each in found if each]
        wanted = grid.options.symbol
        symbols = [each for each in named if wanted is None or fold(each) == fold(str(wanted))]
        if not symbols or (len(symbols) > 1 and not every):
            raise InputError(
                f"column {grid.quoted(place)} has {'several symbols' if symbols else f'no symbol {wanted!r}'}. "
                f"Give --symbol one of: {listed(named)}; or give another --symbol-column, or none."
            )
        if len(named) > 1:
            rows = pd.Index(symbols).get_indexer(pd.Index(found))[codes]
        among = f"in {grid.quoted(place)}, of {counted(len(named), 'symbol')}"
        grid.reading.choices["symbol"] = f"{listed(map(repr, symbols))} {among}"
    if series is not None and series != place and grid.options.symbol_column is None:
        kinds, codes = _symbols(grid, series)
        others = (rows >= 0) & ~np.isin(kinds, _NSE_SHARES)[codes]
        if 0 < others.sum() < np.sum(rows >= 0):
            grid.reading.counts["other_series"] = int(others.sum())
            rows[others] = -1
    return symbols, rows


def _symbols(grid: Grid, place: int) -> tuple[list[str], Ints]:
    # Not `grid.text`: NA and NAN are tickers.
    spellings, rows = distinct(pc.utf8_trim(grid.columns[place].cast(pa.string()), " \t\xa0'"))
    _, first, same = np.unique(list(map(fold, spellings)), return_index=True, return_inverse=True)
    return [spellings[at] for at in np.sort(first)], np.argsort(np.argsort(first))[same][rows]


def _symbol_column(grid: Grid, times: Times | None, series: int | None) -> int | None:
    if (asked := grid.options.symbol_column) is not None:
        return None if str(asked).lower() == "none" else grid.find(asked, "--symbol-column")
    # Text or numeric codes, unlike the prices of an asset that is called "Stock".
    coded = [at for at in grid.places[:30] if grid.role(at) == "symbol" and grid.matches(at, r"\d+")]
    labels = [at for at in grid.places[:30] if grid.kind(at) == "text" or at in coded]
    named, weak, unknown = ([at for at in labels if grid.role(at) == role] for role in ("symbol", "name", None))
    if (wanted := grid.options.symbol) is not None:
        holding = (at for at in (*named, *weak, *unknown) if fold(str(wanted)) in map(fold, _symbols(grid, at)[0]))
        return next(holding, named[0] if named else None)
    if named:
        return min(named, key=lambda place: len(grid.subject(place)))
    # Other text, such as a company's changing name, is a symbol only where it tells rows of one time apart.
    if times is None:
        return next((place for place in weak if 2 * len(_symbols(grid, place)[0]) <= len(grid.lines)), None)
    if (weak or unknown) and (repeats := pd.Index(times.wall).duplicated().sum()):
        for place in (*weak, *unknown):
            pairs = pd.DataFrame({"time": times.wall, "label": _symbols(grid, place)[1]})
            recurs = pairs["label"].nunique() <= max(2, len(pairs) / 2)
            if place != series and recurs and pairs.duplicated().sum() < repeats / 2:
                return place
    return None
