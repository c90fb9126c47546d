"""Columns of dates and times as readings of a wall clock, with their offsets from UTC."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.markets.files import calendar_text, numeric_dates
from leaderlab.markets.files.day_order import NOT_A_DATE, ORDERS, DateFault, Stamps, read_days
from leaderlab.markets.files.grid import Cells, Grid, Mask, distinct, mask
from leaderlab.markets.files.numbers import plain_numbers


@dataclass(frozen=True)
class DateColumns:
    day: tuple[int, ...]  # one column, or year, month and perhaps day
    clock: int | None = None

    @property
    def places(self) -> tuple[int, ...]:
        return self.day if self.clock is None else (*self.day, self.clock)


@dataclass(frozen=True)
class Times:
    wall: Stamps  # NaT where the cell is empty
    offsets: Floats  # minutes, NaN where none is given
    spelling: str

    def take(self, rows: Mask) -> "Times":
        return self if rows.all() else Times(self.wall[rows], self.offsets[rows], self.spelling)


def read_times(grid: Grid, columns: DateColumns, form: str | None) -> Times:
    forms = (*ORDERS, *numeric_dates.FORMATS)
    if form is not None and form not in forms and "%" not in str(form):
        raise InputError(f"--date-format must be {', '.join(forms)} or a pattern like %d.%m.%Y, not {form!r}.")
    parts = [grid.text(place) for place in columns.day]
    text = pc.binary_join_element_wise(*parts, "-") if len(parts) > 1 else parts[0]
    present = mask(text.is_valid())
    place = columns.day[0]
    if not present.any():
        raise grid.refuse(0, place, NOT_A_DATE)
    try:
        times = _read(text.drop_null(), form)
        if columns.clock is not None:
            place = columns.clock
            wall, offsets = _add_clocks(times.wall, _clock_text(grid.text(place).filter(present)))
            times = Times(wall, offsets, times.spelling)
    except DateFault as fault:
        raise grid.refuse(int(np.flatnonzero(present)[fault.at]), place, fault.cause) from None
    has_nanoseconds = times.wall.dtype == "M8[ns]" and (times.wall.view(np.int64) % 1000).any()
    wall = np.full(len(text), "NaT", "M8[ns]" if has_nanoseconds else "M8[us]")
    offsets = np.full(len(text), np.nan)
    wall[present], offsets[present] = times.wall, times.offsets
    return Times(wall, offsets, times.spelling)


def _read(text: Cells, form: str | None) -> Times:
    if form and "%" in form:
        return _read_pattern(text, form)
    if times := _read_iso(text):
        return times
    digits = mask(pc.match_substring_regex(text[:100], r"^-?[\d.,]+(?:[eE]\+?\d+)?$"))
    dotted = mask(pc.match_substring_regex(text[:100], r"\..*\."))
    if (digits & ~dotted).mean() > 0.5:
        text = pc.replace_substring(text, ",", ".")
        if (values := plain_numbers(text)) is None:
            numeric = mask(pc.match_substring_regex(text, r"^-?\d+(?:\.\d*)?(?:[eE]\+?\d+)?$"))
            raise DateFault(int(numeric.argmin()), NOT_A_DATE)
        wall, spelling = numeric_dates.read_numeric_dates(text, values, form)
        return Times(wall, np.full(len(wall), 0.0 if spelling == numeric_dates.EPOCH else np.nan), spelling)
    return _read_spelled(text, form if form in ORDERS else None)


def _read_iso(text: Cells) -> Times | None:
    # pyarrow takes as long to fail as to succeed, so the first cell picks the type.
    for kind in (pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("us", "ns")):
        try:
            text[:1].cast(kind)
            stamps = text.cast(kind).to_numpy()
        except pa.ArrowInvalid:
            continue
        if kind.tz is None:
            return Times(stamps, np.full(len(text), np.nan), "ISO 8601")
        if pc.all(pc.ends_with(text, "Z")).as_py():
            return Times(stamps, np.zeros(len(text)), "ISO 8601 in UTC")
        endings, rows = distinct(pc.utf8_slice_codeunits(text, -6))
        zones = (ending[max(ending.rfind(mark) for mark in "+-Z") :] for ending in endings)
        offsets = np.array([calendar_text.offset_minutes(zone) for zone in zones], dtype=float)[rows]
        return Times(stamps + offsets.astype("m8[m]"), offsets, "ISO 8601 with offsets")
    return None


def _read_spelled(text: Cells, order: str | None) -> Times:
    """A long column has few different days and times of day, so each is taken apart once."""
    stamps, stamp_rows = distinct(text)
    parts = pc.extract_regex(pa.array(stamps), calendar_text.STAMP)
    spellings, rows = distinct(parts.field("day"))
    rows = rows[stamp_rows]
    days = []
    try:
        for at, spelling in enumerate(spellings):
            if (day := calendar_text.split_day(spelling)) is None:
                raise DateFault(at, NOT_A_DATE)
            days.append(day)
        dates, how = read_days(days, order)
    except DateFault as fault:
        raise DateFault(int(np.argmax(rows == fault.at)), fault.cause) from None
    return Times(*_add_clocks(dates[rows], parts.field("clock").take(stamp_rows)), how)


def _read_pattern(text: Cells, pattern: str) -> Times:
    zoned = "%z" in pattern
    try:
        stamps = pd.to_datetime(text.to_pandas(), format=pattern, errors="coerce", utc=zoned)
    except ValueError as error:
        raise InputError(f"--date-format {pattern!r} is not a valid pattern: {error}") from None
    if stamps.isna().any():
        raise DateFault(int(stamps.isna().argmax()), f"does not match --date-format {pattern!r}.")
    offsets = np.full(len(text), np.nan)
    if zoned:
        zones, rows = distinct(pc.extract_regex(text, r"(?P<zone>[+-]\d\d:?\d\d|Z)\D*$").field("zone"))
        offsets = np.array([calendar_text.offset_minutes(zone or "Z") for zone in zones], dtype=float)[rows]
    wall = stamps.dt.tz_localize(None).to_numpy() + np.nan_to_num(offsets).astype("m8[m]")
    return Times(wall, offsets, pattern)


def _clock_text(text: Cells) -> Cells:
    """Times such as 93000 and 930, with the leading zeros that spreadsheets drop."""
    if pc.all(pc.utf8_is_digit(text)).as_py():
        longest = pc.max(pc.utf8_length(text)).as_py()
        largest = int(pc.max(text.cast(pa.float64())).as_py())
        return pc.utf8_lpad(text, 6 if longest > 4 else 4 if longest > 2 or largest > 24 else 2, "0")
    return text


def _add_clocks(days: Stamps, text: Cells) -> tuple[Stamps, Floats]:
    spellings, rows = distinct(text)
    clocks = []
    for at, spelling in enumerate(spellings):
        if (clock := calendar_text.split_clock(spelling)) is None:
            raise DateFault(int(np.argmax(rows == at)), "has no readable time of day. Give --date-format.")
        clocks.append(clock)
    microseconds, offsets = np.array(clocks, dtype=float)[rows].T
    return days.astype("M8[D]") + microseconds.astype("m8[us]"), offsets
