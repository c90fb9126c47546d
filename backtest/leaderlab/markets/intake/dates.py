"""Columns of dates and times, in any spelling, as one index."""

import datetime
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from leaderlab.core.arrays import Floats, Ints, Mask
from leaderlab.markets.intake import cells
from leaderlab.markets.intake.columns import Cells, Columns, distinct, mask
from leaderlab.markets.intake.numbers import plain_numbers
from leaderlab.markets.intake.options import Advice, Unclear

Stamps = NDArray[np.datetime64]

YEAR_DOT_MONTH = r"(?:1[7-9]|20)\d\d[.,](?:0[1-9]|1[0-2]?)"  # 1871.01, and 1871.1 for October
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_EPOCH_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}  # in nanoseconds
_FORMS = (*_ORDERS, *_EPOCH_UNITS, "excel", "ym")
_EPOCH, _SERIAL = "epoch, in UTC", "spreadsheet serial numbers"
_DIGITS = r"(?!\d\d?\.\d{4}$)-?\d+(?:[.,]\d*)?(?:[eE]\+?\d+)?"  # a number, but not 01.1871
_LATEST_SECOND, _LATEST_SERIAL = 4.2e9, 73_051  # about 2100
_NOT_A_DATE = "is not a date."
_UNLESS_WRONG = Advice("date-format", purpose="if the cell is right"), "date-column"
_NAT = np.datetime64("NaT", "D")
# Enough to name the daylight-saving rules of the main exchanges.
_MARKET_ZONES = """America/New_York America/Chicago America/Denver America/Los_Angeles America/Sao_Paulo
    Europe/London Europe/Berlin Europe/Athens Europe/Moscow Asia/Jerusalem Australia/Sydney Pacific/Auckland"""


class Times(NamedTuple):
    wall: Stamps  # NaT where the cell is empty
    offsets: Floats  # minutes from UTC, NaN where none is given
    spelling: str
    places: tuple[int, ...] = ()  # the columns that they came from
    typed: pd.DatetimeIndex | None = None  # the same times, if they came as such

    def take(self, rows: Mask | Ints) -> "Times":
        typed = None if self.typed is None else self.typed[rows]
        return self._replace(wall=self.wall[rows], offsets=self.offsets[rows], typed=typed)


class _Fault(Exception):
    def __init__(self, at: int, cause: str = _NOT_A_DATE, *advice: Advice | str) -> None:
        self.at, self.cause, self.advice = at, cause, _UNLESS_WRONG if cause is _NOT_A_DATE else advice


def read_times(columns: Columns, day: tuple[int, ...], clock: int | None) -> Times:
    """`day` is one column, or those of the year, the month and perhaps the day."""
    if (form := columns.options.date_format) is not None and form not in _FORMS and "%" not in str(form):
        known = f"as {', '.join(_FORMS)} or a pattern like %d.%m.%Y"
        raise Unclear(f"{form!r} is no format of dates.", Advice("date-format", purpose=known))
    if isinstance(typed := columns.data[day[0]], pd.DatetimeIndex) and clock is None:
        return Times(typed.to_numpy(f"M8[{typed.unit}]"), np.broadcast_to(np.nan, len(typed)), "as given", day, typed)
    if isinstance(typed, pd.DatetimeIndex):
        text, form = pa.chunked_array([typed.tz_localize(None)]), None
    else:
        text = pc.binary_join_element_wise(*map(columns.text, day), "-") if len(day) > 1 else columns.text(day[0])
    present, place = mask(text.is_valid()), day[0]
    if not present.any():
        raise columns.refuse(0, place, _NOT_A_DATE, *_UNLESS_WRONG)
    try:
        found, zones, spelling = _read(text.drop_null(), form, clock is not None)
        if spelling == _SERIAL:
            found = found + np.timedelta64(columns.serial_shift, "D")
        if clock is not None:
            found, zones = _add_clocks(found, _clock_text(columns.text(place := clock).filter(present)))
    except _Fault as fault:
        raise columns.refuse(int(np.flatnonzero(present)[fault.at]), place, fault.cause, *fault.advice) from None
    has_nanoseconds = found.dtype == "M8[ns]" and (found.view(np.int64) % 1000).any()
    wall, offsets = np.full(len(text), "NaT", "M8[ns]" if has_nanoseconds else "M8[us]"), np.full(len(text), np.nan)
    wall[present], offsets[present] = found, zones
    return Times(wall, offsets, spelling, day if clock is None else (*day, clock))


def _read(text: Cells, form: str | None, is_intraday: bool) -> tuple[Stamps, Floats | float, str]:
    if form and "%" in form:
        try:
            stamps = pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc="%z" in form)
        except ValueError as error:
            raise Unclear(f"{form!r} is not a valid pattern: {error}.", "date-format") from None
        _refuse_any(stamps.isna().to_numpy(), f"does not match the pattern {form!r}.", "date-format")
        return *_local(stamps.dt.tz_localize(None).to_numpy(), text if "%z" in form else None), form
    for kind in (pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("us", "ns")):
        try:
            text[:1].cast(kind)  # pyarrow takes as long to fail as to succeed
            return *_local(text.cast(kind).to_numpy(), kind.tz and pc.utf8_slice_codeunits(text, -6)), "ISO 8601"
        except pa.ArrowInvalid:
            continue
    top = text[:100].to_pylist()
    if form != "excel" and all(re.fullmatch(YEAR_DOT_MONTH, cell) for cell in top):
        text = pc.utf8_rpad(text, 7, "0")
    elif 2 * sum(bool(re.fullmatch(_DIGITS, cell)) for cell in top) > len(top):
        wall, spelling = _read_digits(pc.replace_substring(text, ",", "."), form, is_intraday)
        return wall, 0.0 if spelling == _EPOCH else np.nan, spelling
    stamps, rows = distinct(text)
    parts = pc.extract_regex(pa.array(stamps), cells.STAMP)
    days, spelling = _by_distinct(parts.field("day").take(rows), lambda found: _read_days(found, form))
    return *_add_clocks(days, parts.field("clock").take(rows)), spelling


def _local(stamps: Stamps, zoned: Cells | None) -> tuple[Stamps, Floats | float]:
    """Times in UTC as the wall clock and its offset, which the `zoned` cells end with."""
    if zoned is None:
        return stamps, np.nan
    endings, rows = distinct(zoned)
    zones = (re.search(r"(?:([+-]\d\d(?::?\d\d)?)|Z|)[^\d+-]*$", ending) for ending in endings)
    offsets = np.array([cells.offset_minutes((zone and zone[1]) or "Z") for zone in zones], dtype=float)[rows]
    return stamps + offsets.astype("m8[m]"), offsets


def _by_distinct(text: Cells, read: Callable[[list[str]], tuple[Any, str]]) -> tuple[Any, str]:
    """A long column has few different days and times of day, so each is taken apart once."""
    spellings, rows = distinct(text)
    try:
        values, how = read(spellings)
    except _Fault as fault:
        raise _Fault(int(np.argmax(rows == fault.at)), fault.cause, *fault.advice) from None
    return values[rows], how


def _refuse_any(bad: Mask | list[bool], cause: str = _NOT_A_DATE, *advice: str) -> None:
    if np.any(bad):
        raise _Fault(int(np.argmax(bad)), cause, *advice)


def _clock_text(text: Cells) -> Cells:
    """Times such as 93000 and 930, with the leading zeros that spreadsheets drop."""
    if not pc.all(pc.utf8_is_digit(text)).as_py():
        return text
    longest, largest = pc.max(pc.utf8_length(text)).as_py(), pc.max(text.cast(pa.float64())).as_py()
    return pc.utf8_lpad(text, 6 if longest > 4 else 4 if longest > 2 or largest > 24 else 2, "0")


def _add_clocks(days: Stamps, text: Cells) -> tuple[Stamps, Floats]:
    def read(spellings: list[str]) -> tuple[Floats, str]:
        clocks = list(map(cells.split_clock, spellings))
        _refuse_any([clock is None for clock in clocks], "has no readable time of day.", "date-format")
        return np.array(clocks, dtype=float), ""

    microseconds, offsets = _by_distinct(text, read)[0].T
    return days.astype("M8[D]") + microseconds.astype("m8[us]"), offsets


def months_in_label(columns: Columns, times: Times) -> int:
    """1 for labels such as 2024-03, 3 for 2024Q1, 12 for 2024, and 0 for those that name a day."""
    if times.typed is not None or (times.wall[:1] != times.wall[:1].astype("M8[M]")).all():
        return 0
    label = " ".join(columns.sample(place)[0] for place in times.places)
    parts = re.findall(r"\d+|[^\W\d]{3,}", label)
    if times.spelling.endswith("year and month"):
        return 1
    if len(parts) > 2 or any(len(part) > 4 for part in parts if part.isdigit()):
        return 0
    return 12 if len(parts) == 1 else 3 if "q" in label.lower() else 1


def _read_days(spellings: list[str], form: str | None) -> tuple[Stamps, str]:
    """Day, month and year have one order for a whole column."""
    split = list(map(cells.split_day, spellings))
    _refuse_any([day is None for day in split])
    first, second, third, settled, short = map(np.array, zip(*split, strict=True))
    is_open = settled == ""
    if form == "ymd":  # 24-Apr-19 is day first unless the user says otherwise
        settled = np.where(short & (settled == "dmy"), "ymd", settled)
    readings = {}
    for name in [str(form)] if form in _ORDERS else ["dmy", "mdy", "ymd"][: 2 + int(short[is_open].all())]:
        order = np.where(is_open, name, settled)
        year_first, month_first = np.strings.startswith(order, "y"), order == "mdy"
        year, day = np.where(year_first, [first, third], [third, np.where(month_first, second, first)])
        year[short] = _full_years(year[short])
        readings[name] = _compose(year, np.where(month_first, first, second), day)
    dates, name = _choose(readings, int(is_open.argmax()))
    if not is_open.any():
        if not _is_monthly(dates):
            _refuse_any(settled == "ym", "may be a month and a year, or a day with no year.", "date-format")
        return dates, "as spelled"
    return dates if is_open.all() else _undo_spreadsheet_swap(dates, is_open), _ORDERS[name]


def _read_digits(text: Cells, form: str | None, is_intraday: bool) -> tuple[Stamps, str]:
    """Epochs, 20240131, 240131, 202401311630 and spreadsheets' serial numbers."""
    if (values := plain_numbers(text)) is None:
        raise _Fault(int(mask(pc.match_substring_regex(text, r"^-?\d+(?:\.\d*)?(?:[eE]\+?\d+)?$")).argmin()))
    _refuse_any(
        mask(pc.match_substring_regex(text[:1000], r"^\d(?:\.\d{1,5})?E\+\d+$")),
        "is a time that a spreadsheet rounded. Download the file again, or use another column.",
        "date-column",
    )
    _refuse_any(~(np.abs(values) < 9e18))
    if form == "excel" or (form is None and values.max() < _LATEST_SERIAL and (values % 1).any()):
        _refuse_any((values < (1 if form else 10_000)) | (values > _LATEST_SERIAL))  # 1871.042 is no serial number
        return _serials(values), _SERIAL
    if form not in _EPOCH_UNITS and values.min() >= 0 and values.max() < 1e8:
        _refuse_any(values % 1 != 0)
        return _by_distinct(text, lambda days: _compact_days(np.array(days, float).astype(np.int64), form, is_intraday))
    try:
        whole = text.cast(pa.int64()).to_numpy()  # a float keeps only 15 digits
    except pa.ArrowInvalid:
        whole = values.astype(np.int64)
    digits = len(str(whole.min()))
    if form in _EPOCH_UNITS or digits not in (12, 14, 17) or not np.isin(whole // 10 ** (digits - 2), (19, 20)).all():
        return _epochs(whole, values, form), _EPOCH
    stamps = pa.array(whole).cast(pa.string())
    days, spelling = _read_digits(pc.utf8_slice_codeunits(stamps, 0, 8), "ymd", is_intraday)
    return _add_clocks(days, pc.utf8_slice_codeunits(stamps, 8))[0], spelling


def _compact_days(number: Ints, form: str | None, is_intraday: bool) -> tuple[Stamps, str]:
    one, typical = np.ones_like(number), np.median(number)
    size, years = (10_000, np.asarray) if typical >= 1e6 else (100, _full_years)  # leading zeros may be lost
    (first, second), year = np.divmod(number // size, 100), years(number % size)
    readings = {
        "ymd": _compose(years(number // 10_000), number // 100 % 100, number % 100),
        "dmy": _compose(year, second, first),
        "mdy": _compose(year, first, second),
    }
    if 1700 <= typical <= 2100:
        readings = {"ymd": _compose(number, one, one)}
    elif typical < 1e6:
        readings["ym"] = _compose(number // 100, number % 100, one)
        readings["excel"] = np.where(number >= 10_000, _serials(number.astype(float)).astype("M8[D]"), _NAT)
        # Where the last two digits count days, they change on every row, and not one by one as years would.
        steps = np.abs(np.diff(number))
        are_close = len(steps) > 1 and np.mean(steps < 100) > 0.9 and (len(steps) > 30 or (steps != 1).any())
        if form is None and are_close and 10_000 <= number.min() <= number.max() < _LATEST_SERIAL:
            del readings["dmy"], readings["mdy"]
    earliest, latest = np.datetime64("1700-01-01"), np.datetime64("2100-12-31")
    readings = {name: np.where((each >= earliest) & (each <= latest), each, _NAT) for name, each in readings.items()}
    _refuse_any([form is not None and form not in readings])
    dates, name = _choose({form: readings[form]} if form else dict(sorted(readings.items())), 0, is_intraday)
    return dates, _SERIAL if name == "excel" else f"digits, {_ORDERS.get(name, 'year and month')}"


def _serials(days: Floats) -> Stamps:
    # Spreadsheets save too few digits to hold fractions of a second.
    return np.asarray(np.datetime64("1899-12-30") + np.rint(days * 86_400).astype("m8[s]"))


def _epochs(whole: Ints, values: Floats, form: str | None) -> Stamps:
    """Vendors change unit in mid-file, so each value has its own where the sizes leave no doubt."""
    size = np.abs(values)
    scale = np.array(list(_EPOCH_UNITS.values()))[np.searchsorted([1e10, 1e13, 1e16], size)]
    seconds = values * scale / 1e9
    if form in _EPOCH_UNITS:
        scale[:] = _EPOCH_UNITS[form]
    elif seconds.min() < 3e8 or seconds.max() > _LATEST_SECOND:  # near 1970 every unit gives small numbers
        scale[:] = scale[np.argsort(size)[len(size) // 2]]
        seconds = size * scale / 1e9
        if seconds.max() < 1e8 or not ((seconds > 1e7) & (seconds < 3e8)).any():  # nor do the rows pass through 1970
            _refuse_any(seconds < 1e8, "would be an epoch close to 1970.", "date-format")
    _refuse_any(size * scale / 1e9 > _LATEST_SECOND)
    fractions = np.rint((values - np.trunc(values)) * scale / 1000).astype(np.int64) * 1000
    return np.asarray((whole * scale + fractions).view("M8[ns]"))


def _compose(year: Ints, month: Ints, day: Ints) -> Stamps:
    """Dates, NaT where there is no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    return np.where((year >= 1000) & (month >= 1) & (month <= 12) & (dates.astype("M8[M]") == months), dates, _NAT)


def _full_years(years: Ints) -> Ints:
    """Two-digit years as the shortest span of years that starts by the present."""
    now = datetime.date.today().year
    years = now - (now - years) % 100
    gaps = np.diff(found := np.unique(years))
    if len(gaps) and gaps.max() > 100 - np.ptp(found):
        return np.where(years <= found[gaps.argmax()], years + 100, years)
    return years


def _choose(readings: dict[str, Stamps], example: int, is_intraday: bool = False) -> tuple[Stamps, str]:
    """The one reading under which the column is a series of real dates."""
    valid: dict[str, Stamps] = {}
    for name, dates in readings.items():
        if not np.isnat(dates).any() and not any(np.array_equal(dates, other) for other in valid.values()):
            valid[name] = dates
    if not valid:
        at = int(min((np.isnat(dates) for dates in readings.values()), key=np.count_nonzero).argmax())
        if all(np.isnat(dates[at]) for dates in readings.values()):
            raise _Fault(at)
        raise _Fault(at, "has day and month in another order than other rows. Write them all one way.")
    if len(valid) == 1 or len(valid := _likely(valid, is_intraday)) == 1:
        return valid.popitem()[::-1]
    example = max(example, int(np.ptp(np.array(list(valid.values())).view(np.int64), axis=0).astype(bool).argmax()))
    meanings = " or ".join(f"{dates[example].astype('M8[D]')} ({name})" for name, dates in valid.items())
    formats = (Advice("date-format", name) for name in valid)
    raise _Fault(example, f"may be {meanings}: nothing says whether day or month comes first.", *formats)


def _likely(valid: dict[str, Stamps], is_intraday: bool) -> dict[str, Stamps]:
    monthly = {name: dates for name, dates in valid.items() if len(dates) > 12 and _is_monthly(dates)}
    if len(monthly) == 1:
        return monthly
    # This tells where the year stands. It says nothing on day and month, whose readings stay or go together.
    sides = {name[0] == "y" for name, dates in valid.items() if not _has_days_for_years(name, dates, is_intraday)}
    steady = {name: dates for name, dates in valid.items() if (name[0] == "y") in sides or name == "excel"}
    return steady if steady and all(_runs_one_way(dates, 0.9) for dates in steady.values()) else valid


def _is_monthly(dates: Stamps) -> bool:
    """One date in every month, or every quarter, with hardly a gap."""
    steps = np.diff(np.unique(dates).astype("M8[M]").astype(np.int64))
    return len(steps) > 0 and 0 < steps.min() < 12 and bool(np.mean(steps == steps.min()) >= 0.9)


def _has_days_for_years(order: str, dates: Stamps, is_intraday: bool) -> bool:
    """Whether the year changes on most rows, in a way that yearly data would not."""
    months = dates.astype("M8[M]")
    steps = np.abs(np.diff(years := dates.astype("M8[Y]").astype(np.int64)))
    if len(dates) < 3 or np.mean(steps > 0) <= 0.6:
        return False
    day = (dates - months).astype(np.int64) + 1
    is_odd = not ((day <= 4) | (day >= 28)).all() and (order == "ymd" or steps.max() > 2)  # weekends skip "years"
    return bool(np.ptp(months.astype(np.int64) % 12) or is_odd or is_intraday or len(set(years)) < len(years))


def _runs_one_way(dates: Stamps, share: float = 1) -> bool:
    return bool(max(np.sum(dates[1:] >= dates[:-1]), np.sum(dates[1:] <= dates[:-1])) >= share * (len(dates) - 1))


def _undo_spreadsheet_swap(dates: Stamps, left_as_text: Mask) -> Stamps:
    """A spreadsheet that expects day first converts 03/04/2024 wrongly and leaves 03/13/2024 as text."""
    months = dates.astype("M8[M]")
    year, month = np.divmod(months.astype(np.int64), 12)
    swapped = np.where(left_as_text, dates, _compose(year + 1970, (dates - months).astype(np.int64) + 1, month + 1))
    if np.isnat(swapped).any() or np.array_equal(swapped, dates):
        return dates
    if _runs_one_way(dates) == _runs_one_way(swapped):
        cause = "is spelled unlike other dates, and a spreadsheet may have swapped its day and month."
        raise _Fault(int(left_as_text.argmin()), f"{cause} Download the file again.")
    return dates if _runs_one_way(dates) else swapped


def as_index(times: Times, zone: str | None) -> pd.DatetimeIndex | None:
    """Daily bars keep their local date, intraday bars their instant. None if only some have offsets."""
    if times.typed is not None:
        return times.typed.tz_convert(zone) if zone and times.typed.tz else times.typed
    wall = pd.DatetimeIndex(times.wall)
    unknown = np.isnan(times.offsets)
    if unknown.all():
        return wall
    if unknown.any():
        return wall if is_daily(wall) else None
    instants = _instants(times)
    if zone:
        local = instants.tz_convert(zone)
        return local.tz_localize(None) if is_daily(local.tz_localize(None)) else local
    return wall if times.spelling == _EPOCH or is_daily(wall) else instants.tz_convert(_zone_of(times) or "UTC")


def _instants(times: Times) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times.wall - times.offsets.astype("m8[m]")).tz_localize("UTC")


def _zone_of(times: Times) -> str | datetime.timezone | None:
    if np.ptp(times.offsets) == 0:
        return datetime.timezone(datetime.timedelta(minutes=times.offsets[0]))
    instants = _instants(times)
    for name in _MARKET_ZONES.split():
        if all((instants[:rows].tz_convert(name).tz_localize(None) == times.wall[:rows]).all() for rows in (1, None)):
            return name
    return None


def dropped_zone(times: Times, zone: str | None) -> str | None:
    """The zone that `as_index` leaves off daily bars. It still tells which of two markets closed first."""
    if zone or times.typed is not None or times.spelling == _EPOCH:
        return zone
    if not len((times := times.take(~np.isnan(times.offsets))).wall):
        return None
    return str(_zone_of(times) or datetime.timezone(datetime.timedelta(minutes=times.offsets.min())))


def is_daily(wall: pd.DatetimeIndex) -> bool:
    """No day has two different times."""
    stamps = np.sort(wall.to_numpy(), kind="stable")
    days = stamps.astype("M8[D]")
    return not ((days[1:] == days[:-1]) & (stamps[1:] != stamps[:-1])).any()
