"""Day, month and year: one order for a whole column."""

import datetime
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leaderlab.arrays import Ints
from leaderlab.markets.files.calendar_text import Day

Stamps = NDArray[np.datetime64]

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class DateFault(Exception):
    """The value at place `at` cannot be read, for this `cause`."""

    def __init__(self, at: int, cause: str) -> None:
        self.at, self.cause = at, cause


NOT_A_DATE = "is not a date. Correct it, or give --date-format or --date-column."


def compose(year: Ints, month: Ints, day: Ints) -> Stamps:
    """Dates, NaT where there is no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    real = (year >= 1000) & (month >= 1) & (month <= 12) & (dates.astype("M8[M]") == months)
    return np.where(real, dates, np.datetime64("NaT"))


def read_days(days: Sequence[Day], order: str | None) -> tuple[Stamps, str]:
    """`days` are a column's different dates in the order of their first appearance."""
    fields = np.array([day[:3] for day in days], dtype=np.int64).T
    short = np.array([day.short_year for day in days])
    settled = np.array([day.order or "" for day in days])
    is_open = settled == ""
    if order == "ymd":  # 24-Apr-19 is day first unless the user says otherwise
        settled[short & (settled == "dmy")] = "ymd"
    orders = [order] if order else ["dmy", "mdy", "ymd"] if short[is_open].all() else ["dmy", "mdy"]
    readings = {each: _arrange(fields, np.where(is_open, each, settled), short) for each in orders}
    if not is_open.any():
        dates, _ = choose({"": readings[orders[0]]})
        if (settled == "ym").any() and not _is_monthly(dates):
            cause = "may be a month and a year, or a day with no year. Give --date-format."
            raise DateFault(int((settled == "ym").argmax()), cause)
        return dates, "as spelled"
    dates, found = choose(readings, int(is_open.argmax()))
    if not is_open.all():
        dates = _undo_spreadsheet_swap(dates, is_open)
    return dates, ORDERS[found]


def choose(readings: dict[str, Stamps], example: int = 0) -> tuple[Stamps, str]:
    """The one reading under which the column is a series of real dates."""
    valid: dict[str, Stamps] = {}
    for name, dates in readings.items():
        if not np.isnat(dates).any() and not any(np.array_equal(dates, other) for other in valid.values()):
            valid[name] = dates
    if not valid:
        faults = min((np.isnat(dates) for dates in readings.values()), key=np.count_nonzero)
        at = int(faults.argmax())
        if all(np.isnat(dates[at]) for dates in readings.values()):
            raise DateFault(at, NOT_A_DATE)
        raise DateFault(at, "has day and month in another order than other rows. Write them all one way.")
    if len(valid) > 1:
        valid = _plausible(valid)
    if len(valid) == 1:
        name, dates = valid.popitem()
        return dates, name
    example = max(example, int(np.ptp(np.array(list(valid.values())).view(np.int64), axis=0).astype(bool).argmax()))
    meanings = " or ".join(f"{dates[example].astype('M8[D]')} ({name})" for name, dates in valid.items())
    options = " or ".join(f"--date-format={name}" for name in valid)
    raise DateFault(example, f"may be {meanings}: nothing says whether day or month comes first. Give {options}.")


def _plausible(readings: dict[str, Stamps]) -> dict[str, Stamps]:
    monthly = {name: dates for name, dates in readings.items() if len(dates) > 12 and _is_monthly(dates)}
    if len(monthly) == 1:
        return monthly
    # This tells where the year stands. It says nothing on day and month, whose readings stay or go together.
    year_first = {name[0] == "y" for name, dates in readings.items() if not _has_days_for_years(name, dates)}
    steady = {name: dates for name, dates in readings.items() if (name[0] == "y") in year_first or name == "excel"}
    return steady if steady and all(_runs_one_way(dates, 0.9) for dates in steady.values()) else readings


def full_years(years: Ints) -> Ints:
    """Two-digit years as the shortest span of years that starts by the present."""
    now = datetime.date.today().year
    years = now - (now - years) % 100
    found = np.unique(years)
    gaps = np.diff(found)
    if len(gaps) and gaps.max() > 100 - np.ptp(found):
        return np.where(years <= found[gaps.argmax()], years + 100, years)
    return years


def _arrange(fields: Ints, orders: NDArray[np.str_], short: NDArray[np.bool_]) -> Stamps:
    year_first = np.strings.startswith(orders, "y")
    year = np.where(year_first, fields[0], fields[2])
    month = np.where(orders == "mdy", fields[0], fields[1])
    day = np.where(year_first, fields[2], np.where(orders == "mdy", fields[1], fields[0]))
    if short.any():
        year[short] = full_years(year[short])
    return compose(year, month, day)


def _is_monthly(dates: Stamps) -> bool:
    """One date in every month, or every quarter, with hardly a gap."""
    steps = np.diff(np.unique(dates).astype("M8[M]").astype(np.int64))
    return len(steps) > 0 and 0 < steps.min() < 12 and bool(np.mean(steps == steps.min()) >= 0.9)


def _has_days_for_years(order: str, dates: Stamps) -> bool:
    """Whether the year changes on most rows, in a way that yearly data would not."""
    years, months = dates.astype("M8[Y]"), dates.astype("M8[M]")
    if len(dates) < 3 or np.mean(years[1:] != years[:-1]) <= 0.6:
        return False
    day = (dates - months).astype(np.int64) + 1
    at_turn_of_month = ((day <= 4) | (day >= 28)).all()
    return bool(np.ptp(months.astype(np.int64) % 12)) or (order == "ymd" and not at_turn_of_month)


def _runs_one_way(dates: Stamps, share: float = 1) -> bool:
    later, earlier = np.sum(dates[1:] >= dates[:-1]), np.sum(dates[1:] <= dates[:-1])
    return bool(max(later, earlier) >= share * (len(dates) - 1))


def _undo_spreadsheet_swap(dates: Stamps, left_as_text: NDArray[np.bool_]) -> Stamps:
    """A spreadsheet that expects day first converts 03/04/2024 wrongly and leaves 03/13/2024 as text."""
    months = dates.astype("M8[M]")
    year, month = np.divmod(months.astype(np.int64), 12)
    day = (dates - months).astype(np.int64) + 1
    swapped = np.where(left_as_text, dates, compose(year + 1970, day, month + 1))
    if np.isnat(swapped).any() or np.array_equal(swapped, dates):
        return dates
    if _runs_one_way(dates) != _runs_one_way(swapped):
        return dates if _runs_one_way(dates) else swapped
    raise DateFault(
        int(left_as_text.argmin()),
        "is spelled unlike other dates, and a spreadsheet may have swapped its day and month. Download the file again.",
    )
