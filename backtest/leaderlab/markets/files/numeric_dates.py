"""Dates written as numbers: epochs, 20240131, 240131 and spreadsheets' serial numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.arrays import Floats, Ints
from leaderlab.markets.files.day_order import (
    NOT_A_DATE,
    ORDERS,
    DateFault,
    Stamps,
    choose,
    compose,
    full_years,
)
from leaderlab.markets.files.grid import Cells, distinct, mask

EPOCH_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}  # in nanoseconds
FORMATS = (*EPOCH_UNITS, "excel", "ym")
EPOCH = "epoch, in UTC"

_LATEST_SECOND = 4.2e9  # 2103
_SERIALS = (1.0, 73_051.0)  # 1900 to 2100
_NAT = np.datetime64("NaT")


def read_numeric_dates(text: Cells, values: Floats, form: str | None) -> tuple[Stamps, str]:
    rounded = mask(pc.match_substring_regex(text[:1000], r"^\d(?:\.\d{1,5})?E\+\d+$"))
    if rounded.any():
        raise DateFault(
            int(rounded.argmax()),
            "is a time that a spreadsheet rounded. Download the file again, or give another --date-column.",
        )
    _refuse_any(~(np.abs(values) < 9e18))
    if form in EPOCH_UNITS:
        return _epochs(text, values, form), EPOCH
    if form == "excel" or (form is None and values.max() < _SERIALS[1] and (values % 1).any()):
        _refuse_any((values < _SERIALS[0]) | (values > _SERIALS[1]))
        return _serials(values), "spreadsheet serial numbers"
    if np.abs(values).max() >= 1e8:
        stamps = _compact_stamps(_whole_numbers(text, values))
        return (_epochs(text, values, None), EPOCH) if stamps is None else (stamps, "digits, year first")
    _refuse_any(values % 1 != 0)
    days, rows = distinct(text)
    readings = _compact_days(np.array(days, dtype=float).astype(np.int64), form)
    try:
        dates, name = choose({name: dates for name, dates in readings.items() if form in (None, name)})
    except DateFault as fault:
        raise DateFault(int(np.argmax(rows == fault.at)), fault.cause) from None
    return dates[rows], f"digits, {ORDERS[name]}" if name in ORDERS else name


def _refuse_any(bad: np.typing.NDArray[np.bool_]) -> None:
    if bad.any():
        raise DateFault(int(bad.argmax()), NOT_A_DATE)


def _whole_numbers(text: Cells, values: Floats) -> Ints:
    """From the text where it can be, since a float keeps only 15 digits."""
    try:
        return np.asarray(text.cast(pa.int64()).to_numpy())
    except pa.ArrowInvalid:
        return values.astype(np.int64)


def _compact_days(number: Ints, form: str | None) -> dict[str, Stamps]:
    one = np.ones_like(number)
    typical = np.median(number)
    if typical >= 1e6:
        head, year = np.divmod(number, 10_000)
        readings = {
            "ymd": compose(head, number // 100 % 100, number % 100),
            "dmy": compose(year, head % 100, head // 100),
            "mdy": compose(year, head // 100, head % 100),
        }
    elif 1700 <= typical <= 2100:
        readings = {"ymd": compose(number, one, one)}
    else:  # six digits, less the leading zeros that spreadsheets drop
        first, second, third = number // 10_000, number // 100 % 100, number % 100
        readings = {
            "ymd": compose(full_years(first), second, third),
            "dmy": compose(full_years(third), second, first),
            "mdy": compose(full_years(third), first, second),
            "ym": compose(number // 100, third, one),
            "excel": np.where(number >= 10_000, _serials(number.astype(float)).astype("M8[D]"), _NAT),
        }
        if form is None and _are_serials(number, readings["excel"]):
            del readings["dmy"], readings["mdy"]
    earliest, latest = np.datetime64("1700-01-01"), np.datetime64("2100-12-31")
    nothing = dict.fromkeys((*ORDERS, "ym"), np.full(len(number), _NAT, "M8[D]"))
    return nothing | {name: np.where((d >= earliest) & (d <= latest), d, _NAT) for name, d in readings.items()}


def _are_serials(number: Ints, as_serials: Stamps) -> bool:
    """Whether the last two digits count days. As years they would change on every row, yet not one by one."""
    steps = np.abs(np.diff(number))
    are_close = len(steps) > 1 and np.mean(steps < 100) > 0.9 and not np.isnat(as_serials).any()
    return bool(are_close and number.max() < _SERIALS[1] and (len(steps) > 30 or (steps != 1).any()))


def _compact_stamps(number: Ints) -> Stamps | None:
    """202401311630, with or without seconds and milliseconds."""
    digits = len(str(number.min()))
    if digits not in (12, 14, 17) or not np.isin(number // 10 ** (digits - 2), (19, 20)).all():
        return None
    number, milliseconds = np.divmod(number * 10 ** (17 - digits), 1000)
    month, day, hour, minute, second = (number // 100**power % 100 for power in (4, 3, 2, 1, 0))
    dates = compose(number // 100**5, month, day)
    _refuse_any(np.isnat(dates) | (hour > 23) | (minute > 59) | (second > 59))
    return np.asarray(dates + (1000 * (3600 * hour + 60 * minute + second) + milliseconds).astype("m8[ms]"))


def _serials(days: Floats) -> Stamps:
    # Spreadsheets save too few digits to hold fractions of a second.
    return np.asarray(np.datetime64("1899-12-30") + np.rint(days * 86_400).astype("m8[s]"))


def _epochs(text: Cells, values: Floats, unit: str | None) -> Stamps:
    """Vendors change unit in mid-file, so each value has its own where the sizes leave no doubt."""
    size = np.abs(values)
    if unit:
        scale = np.full(len(values), EPOCH_UNITS[unit])
    else:
        scale = np.array(list(EPOCH_UNITS.values()))[np.searchsorted([1e10, 1e13, 1e16], size)]
        seconds = values * scale / 1e9
        if seconds.min() < 3e8 or seconds.max() > _LATEST_SECOND:  # near 1970 every unit gives small numbers
            scale[:] = scale[np.argsort(size)[len(size) // 2]]
            if size.max() * scale[0] / 1e9 < 1e8:
                raise DateFault(0, "would be an epoch close to 1970. Give its unit with --date-format.")
    _refuse_any(size * scale / 1e9 > _LATEST_SECOND)
    fractions = np.rint((values - np.trunc(values)) * scale / 1000).astype(np.int64) * 1000
    return np.asarray((_whole_numbers(text, values) * scale + fractions).view("M8[ns]"))
