"""The columns that label the rows: with their times, with their assets' symbols, or merely with their numbers."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.core.arrays import Ints
from leaderlab.markets.intake import vocabulary
from leaderlab.markets.intake.columns import Columns, distinct
from leaderlab.markets.intake.dates import YEAR_DOT_MONTH, Times, read_times
from leaderlab.markets.intake.numbers import plain_numbers
from leaderlab.markets.intake.options import Advice, Unclear
from leaderlab.markets.intake.vocabulary import STEPS, TIME_ROLES, fold, is_exactly, is_one_of, owner, words

_NEAR = 20  # in a wide table, dates without a known name are sought this near the edges
_FEWEST_IN_ORDER = 8  # rows
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_PLAIN_DIGITS = r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?"
_EPOCH = r"(?:1\d|9[4-9])\d{7,8}(?:\d{3}){0,3}(?:\.\d+)?|1[.,]\d+[eE]\+(?:0?9|12|15|18)"
_OTHER_DIGITS = (
    r"[0-3]?\d[0-3]\d(?:19|20)\d\d",
    r"\d\d(?:0[1-9]|1[0-2])[0-3]\d",
    rf"(?:1[7-9]|20)\d\d(?:0[1-9]|1[0-2])|{YEAR_DOT_MONTH}",
)
_NEAR_SYMBOLS = 30  # columns
# NSE lists block deals, bonds and warrants under the company's symbol, beside these series of its shares.
_NSE_SHARES = ("EQ", "BE", "BZ")


def find_times(columns: Columns, told: list[int], free: list[int]) -> Times | None:
    """From the columns that the user named as the time, or else from those `free` of any other role."""
    near = [at for at in free if not _NEAR <= at < len(columns.data) - _NEAR or columns.role(at) in TIME_ROLES]
    if len(told) > 1 and columns.matches(told[0], r"[12]\d{3}"):
        day = told[:3]
    else:
        day = sorted(told, key=lambda at: columns.kind(at) == "clock")[:1] or _days(columns, near)
    if day:
        return read_times(columns, tuple(day), _clock(columns, day[0], [at for at in told + near if at not in day]))
    for place in near[:_NEAR]:
        if doubt := _sign_of_time(columns, place):
            in_order = Advice("date-column", "none", "to take the rows in their order")
            raise Unclear(f"{columns.quoted(place)} {doubt}.", Advice("date-format", purpose="for dates"), in_order)
    return None


def _days(columns: Columns, places: list[int]) -> list[int]:
    if columns.levels and isinstance(columns.data[0], pd.DatetimeIndex) and 0 in places:
        return [0]
    if found := [place for place in places if _holds_dates(columns, place)]:
        return found if len(found) == 1 else [_finest(columns, found)]
    year, month, day = (
        [place for place in places if is_exactly(columns.names[place], table)][:1]
        for table in (vocabulary.YEAR, vocabulary.MONTH, vocabulary.DAY)
    )
    return [*year, *month, *(month and day)] if year and columns.matches(year[0], r"[12]\d{3}") else []


def _is_named(columns: Columns, place: int) -> bool:
    is_settled = vocabulary.has_any(name := columns.names[place], "settle settlement")
    return columns.role(place) in TIME_ROLES and not owner(name) and not is_settled


def _finest(columns: Columns, found: list[int]) -> int:
    """A "Date" may hold only the day of a finer "Timestamp"."""
    named = [at for at in found if _is_named(columns, at) or (at == 0 and not columns.names[0])]
    if not named and found[1] == found[0] + 1 and columns.headed:
        each = (Advice("date-column", columns.name(at)) for at in found[:2])
        raise Unclear("several columns could be the dates.", *each)
    named = named or found[:1]
    detail = {at: len(columns.column(at)[:500].unique()) for at in named}
    fine = [at for at in named if 2 * detail[at] > max(detail.values()) or _clock(columns, at, [at + 1])]

    def rank(place: int) -> tuple[bool, bool, bool]:
        """Spelled dates say more than epochs, and a bar is known by the time at which it opens."""
        name = fold(columns.names[place])
        return columns.kind(place) != "date", "close" in name, not ("open" in name or columns.role(place) == "date")

    return min(fine, key=rank)


def _holds_dates(columns: Columns, place: int) -> bool:
    name, is_named = columns.names[place], _is_named(columns, place)
    if (kind := columns.kind(place)) == "date":  # unlike the dates of dividends, which leave most rows empty
        return is_named or 2 * columns.column(place).null_count <= len(columns.lines)
    if kind != "number" or len(columns.data) == 1 or _is_digit_clock(columns, place):
        return kind == "text" and is_named
    if is_named and (columns.options.date_format or not is_one_of(name, f"{STEPS} data dt")):
        return not counts_rows(columns, place) and columns.cell(0, place) not in ("0", "1")
    if is_named and np.mean([bool(re.match(r"-?\d{8}", cell)) for cell in columns.sample(place)]) > 0.5:
        return True  # a few bad cells must be refused, and not turn the times into an asset
    is_large = re.match(r"-?\d{4}|1[.,]\d+[eE]|0?$", columns.cell(0, place))  # which spares most columns a closer look
    return bool(is_large) and columns.role(place) in (*TIME_ROLES, None) and _are_digit_dates(columns, place)


def _are_digit_dates(columns: Columns, place: int) -> bool:
    """Unless its name hints at times, the column must come before the prices, run one way, and differ from them."""
    name, sample = columns.names[place], columns.sample(place)
    is_hinted = columns.role(place) or is_one_of(name, STEPS) or (place == 0 and not name and columns.headed)
    if not (is_hinted or _leads(columns, place)) or not (pattern := _digit_pattern(columns, place)):
        return False
    if is_hinted or pattern == _PLAIN_DIGITS or columns.options.date_format:
        return True
    values = [float(cell.replace(",", ".")) for cell in sample]
    is_steady = sorted(values) in (values, values[::-1]) and (
        abs(values[0]) > 1e8 or len({*values}) >= _FEWEST_IN_ORDER
    )
    return is_steady and not columns.matches((place + 1) % len(columns.data), pattern)


def _leads(columns: Columns, place: int) -> bool:
    varying = (at for at in range(place) if columns.kind(at) == "number" and len({*columns.sample(at)}) > 1)
    return all(counts_rows(columns, at) for at in varying)


def _digit_pattern(columns: Columns, place: int) -> str | None:
    """Before 2000, only whole minutes tell epochs from other large numbers."""
    sample = columns.sample(place)
    if columns.matches(place, r"-?\d+") and max(map(len, sample)) > 8 and not any(int(cell) % 60 for cell in sample):
        return r"-?\d{8,}"
    return next((each for each in (_PLAIN_DIGITS, _EPOCH, *_OTHER_DIGITS) if columns.matches(place, each)), None)


def _is_digit_clock(columns: Columns, place: int) -> bool:
    if not columns.headed:  # only a whole bar after it tells a time from a price in round units
        return 0 < place < len(columns.data) - 5 and columns.matches(place, r"0|[0-2]?\d[0-5]\d00")
    is_named = is_one_of(columns.names[place], f"{vocabulary.ROLES['time']} hour trade local utc gmt")
    return is_named and "date" in map(columns.role, columns.places) and columns.matches(place, r"\d{1,6}")


def _clock(columns: Columns, day: int, places: list[int]) -> int | None:
    if isinstance(dates := columns.data[day], pd.DatetimeIndex) and day < columns.levels and dates.is_unique:
        return None
    near = sorted({*places} & {*columns.places}, key=lambda at: (abs(at - day), at < day))
    near = near[: _NEAR if columns.headed else 1]
    clock = next((at for at in near if columns.kind(at) == "clock" or _is_digit_clock(columns, at)), None)
    if clock is None:
        return None
    timed = (re.search(r"\d:\d\d|^-?\d{9,}|^\d{8} ", cell) and "00:00:00" not in cell for cell in columns.sample(day))
    return None if any(timed) else clock


def _sign_of_time(columns: Columns, place: int) -> str | None:
    """Without dates the rows keep their order, so nothing in the table may speak against it."""
    if (kind := columns.kind(place)) == "missing":
        return "has no dates in it" if _is_named(columns, place) else None
    if kind == "number":
        return _runs_backwards(columns, place) if len(columns.data) > 1 and _may_count_time(columns, place) else None
    has_years = columns.matches(place, f".*{_YEAR}.*") and columns.sample(place) != sorted(columns.sample(place))
    if kind == "text" and (has_years or columns.role(place) in TIME_ROLES):
        return "seems to hold dates in an unknown spelling"
    return _runs_backwards(columns, place) if kind == "clock" or columns.matches(place, r"\d+ days?.*") else None


def _may_count_time(columns: Columns, place: int) -> bool:
    """In steps, years or a spreadsheet's serial numbers."""
    if columns.role(place) in TIME_ROLES or is_one_of(columns.names[place], STEPS):
        return columns.matches(place, r"\d+")
    if place or columns.role(0) or not re.match(r"\d{4}", columns.cell(0, 0)):
        return False
    are_serials = len(columns.lines) >= _FEWEST_IN_ORDER and columns.matches(0, r"[2-5]\d{4}")
    return are_serials or (not columns.names[0] and columns.matches(0, _YEAR))


def _runs_backwards(columns: Columns, place: int) -> str | None:
    numbers = [list(map(int, re.findall(r"\d+", cell))) for cell in columns.sample(place)]
    if columns.labels is not None and place < columns.levels > 1:  # (year, month, day) may lie within one year
        numbers = columns.labels[[0, -1]].tolist()
    is_backward = numbers[0] > numbers[-1] and numbers == sorted(numbers, reverse=True)
    return "counts down, so the rows are not in time order" if is_backward else None


def counts_rows(columns: Columns, place: int) -> bool:
    """Whether its name and its numbers say so. Under another name, it must be a first column that runs 1, 2, 3."""
    name, is_first = columns.names[place], place == columns.levels
    is_named = is_one_of(name, f"{vocabulary.ROW_NUMBERS} {STEPS}") if name else is_first and columns.headed
    is_long = is_first and len(columns.lines) >= 10 and len(columns.data) > 2 and not columns.role(place)
    may_count = is_first and (is_long or not name) and columns.cell(0, place) in ("0", "1")
    if len(columns.data) == 1 or not (is_named or may_count):
        return False
    values = plain_numbers(columns.text(place))
    return values is not None and not np.isinf(values).any() and _counts(name if is_named else None, values)


def _counts(name: str | None, values: np.ndarray) -> bool:
    steps, are_whole = np.diff(values), not np.any(values % 1)
    if name is None:
        return bool(np.all(steps == 1))
    if not name or vocabulary.words(name)[0] in ("unnamed", "id", "row"):
        return are_whole
    if is_one_of(name, STEPS):
        return bool(np.all(steps > 0)) and (are_whole or np.allclose(steps, steps[:1], rtol=1e-3))
    # "Index" may be a stock index, which would not move by one at a time.
    return are_whole and 2 * int(np.sum(np.diff(np.sort(values)) == 1)) >= len(steps)


class Symbols(NamedTuple):
    place: int | None
    names: list[str]
    codes: Ints
    """Each row's place among the names. -1 leaves it out."""


def find_symbols(columns: Columns, told: int | None, free: list[int], times: Times | None, several: bool) -> Symbols:
    nse = (at for at in free if words(columns.names[at]) in (("series",), ("scty", "srs")))
    series = next((at for at in nse if "EQ" in _spelled(columns, at)[0]), None)
    place = (
        _symbol_column(columns, [at for at in free[:_NEAR_SYMBOLS] if at != series], times) if told is None else told
    )
    symbols = Symbols(None, [""], np.broadcast_to(0, len(columns.lines)))
    if place is not None:
        symbols = _chosen(columns, place, times, several)
    if series is not None and told is None:
        kinds, codes = _spelled(columns, series)
        others = (symbols.codes >= 0) & ~np.isin(kinds, _NSE_SHARES)[codes]
        if 0 < others.sum() < np.sum(symbols.codes >= 0):
            columns.log.counts["other_series"] = int(others.sum())
            return symbols._replace(codes=np.where(others, -1, symbols.codes))
    return symbols


def _chosen(columns: Columns, place: int, times: Times | None, several: bool) -> Symbols:
    found, codes = _spelled(columns, place)
    named, wanted = [each for each in found if each], columns.options.symbol
    names = [each for each in named if wanted is None or fold(each) == fold(str(wanted))]
    if len(named) == 1 and names:
        return Symbols(place, names, np.zeros_like(codes))
    if "" in found:
        raise columns.refuse(int(np.argmax(codes == found.index(""))), place, "names no symbol. Fill it in.")
    _refuse_misspelled(columns, place, found, codes, times)
    if not names or (len(names) > 1 and not (several and times)):
        cause = f"no symbol {wanted!r}." if not names else "several symbols, and no dates to match them by."
        cause = "several symbols. `leaderlab invest` holds several assets." if names and times else cause
        joined = Advice("symbol-column", "none", "if they are one asset")
        raise Unclear(f"column {columns.quoted(place)} has {cause}", Advice.among("symbol", named), joined)
    return Symbols(place, names, codes if wanted is None else np.where(codes == found.index(names[0]), 0, -1))


def _refuse_misspelled(columns: Columns, place: int, found: list[str], codes: Ints, times: Times | None) -> None:
    """Symbols that differ only in their punctuation are two assets only if they have a time in common."""
    first: dict[str, int] = {}
    for code, name in enumerate(found):
        twin = first.setdefault(re.sub(r"[\W_]", "", fold(name)), code)
        if twin != code and times and not np.isin(times.wall[codes == code], times.wall[codes == twin]).any():
            rare, usual = sorted((code, twin), key=lambda each: np.count_nonzero(codes == each))
            cause = f"may be {found[usual]!r} misspelled. Correct it, or give it a name of its own."
            raise columns.refuse(int(np.argmax(codes == rare)), place, cause)


def _spelled(columns: Columns, place: int) -> tuple[list[str], Ints]:
    # Not `columns.text`: NA and NAN are tickers.
    spellings, rows = distinct(pc.utf8_trim(columns.column(place).cast(pa.string()), " \t\xa0'"))
    spellings = [re.sub(r"^(\d+)\.0$", r"\1", each) for each in spellings]
    _, first, same = np.unique(list(map(fold, spellings)), return_index=True, return_inverse=True)
    return [spellings[at] for at in np.sort(first)], np.argsort(np.argsort(first))[same][rows]


def _symbol_column(columns: Columns, places: list[int], times: Times | None) -> int | None:
    def is_label(at: int) -> bool:
        """Text or numeric codes, unlike the prices of a column that is called "Asset"."""
        role = columns.role(at)
        is_code = role == "symbol" and fold(columns.names[at]) != "asset" and columns.matches(at, r"\d+(?:\.0)?")
        is_text = role in ("symbol", "name", None) and columns.kind(at) == "text" and not columns.is_boolean(at)
        return is_code or is_text or at < columns.levels > 1

    labels = sorted(filter(is_label, places), key=lambda at: (columns.role(at) is None, len(owner(columns.names[at]))))
    named = next((at for at in labels if columns.role(at) == "symbol"), None)
    if (wanted := columns.options.symbol) is not None:
        return next((at for at in labels if fold(str(wanted)) in map(fold, _spelled(columns, at)[0])), named)
    return named if named is not None else next((at for at in labels if _tells_rows_apart(columns, at, times)), None)


def _tells_rows_apart(columns: Columns, place: int, times: Times | None) -> bool:
    """Other text, such as a company's changing name, is a symbol only where it explains the rows of one time."""
    if times is None and columns.role(place) is None:
        return False
    names, codes = _spelled(columns, place)
    if times is None or len(names) > max(2, len(codes) / 2):
        return 2 * len(names) <= len(codes)
    pairs = pd.DataFrame({"time": times.wall, "label": codes})
    by_day = pairs.assign(time=times.wall.astype("M8[D]"))  # each asset's day may close at another hour
    pairs = pairs if by_day.duplicated().any() else by_day
    is_level = place < columns.levels and len(names) > 1 and columns.kind(place) == "text"
    return is_level or bool(2 * pairs.duplicated().mean() + 0.1 < pairs["time"].duplicated().mean())
