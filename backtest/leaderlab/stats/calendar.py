"""What the timestamps say: how many bars make a year, where bars are missing, and where their size changes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaderlab.core import checks
from leaderlab.core.arrays import Floats, Ints

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}  # with pandas' codes
_TRADING_DAYS = 252
_YEAR_DAYS = 365.25
_SESSION_DAYS = 6.5 / 24
_LONGEST_HOLIDAY = 12  # days
# The median gap in days, from and to, of the calendars that have a customary year.
_CALENDARS = (
    (6, 8, 52, "weekly"),
    (27, 33, 12, "monthly"),
    (88, 94, 4, "quarterly"),
    (360, 370, 1, "yearly"),
)
_BLOCK = 8
_SIZE_BLOCK = 16
_FEWEST_STEPS = 60


class Year(NamedTuple):
    bars: float
    basis: str


_UNDATED = Year(_TRADING_DAYS, "assumed, as the bars have no dates")


class SizeChange(NamedTuple):
    """From `bar` on, bars are `after` days apart, no longer `before`."""

    bar: int
    before: float
    after: float


def checked_periods(periods_per_year: object) -> float | None:
    return None if periods_per_year is None else checks.number("periods_per_year", periods_per_year, above=0)


def days_between(times: pd.DatetimeIndex) -> Floats:
    return days_before(times, slice(1, None), slice(-1))


def days_before(times: pd.DatetimeIndex, later: Any, earlier: Any) -> Floats:
    ticks = np.asarray(times.array.view(np.int64))
    return np.asarray((ticks[later] - ticks[earlier]) / (np.timedelta64(1, "D") / np.timedelta64(1, times.unit)))


def bars_per_year(times: pd.Index, given: float | None = None) -> Year:
    """The calendar's customary number if the bars are about that dense, and otherwise their real density."""
    if given is not None:
        return Year(given, "as given")
    return _year(_dates(times), days_between(times)) if isinstance(times, pd.DatetimeIndex) else _UNDATED


def _dates(times: pd.DatetimeIndex) -> Ints:
    """Local days since 1970."""
    return times.tz_localize(None).to_numpy().astype("datetime64[D]").view(np.int64)


def _year(dates: Ints, gaps: Floats) -> Year:
    if not (span := float(gaps.sum())):
        return _UNDATED
    if custom := _customary_year(dates, gaps):
        # Holidays move a year by up to 7%, and a weekend moves a short sample by more.
        slack = 0.07 * span + 5 + _YEAR_DAYS / custom.bars / 2
        fits = abs(len(gaps) / custom.bars * _YEAR_DAYS - span) <= slack
        if fits and gaps[long_gaps(gaps)].sum() <= 0.02 * span + _LONGEST_HOLIDAY:
            return custom
    return Year(len(gaps) * _YEAR_DAYS / span, f"from {len(gaps):,} steps in {span:,.0f} days")


def bars_per_year_of_part(times: pd.Index, steps: int, given: float | None) -> Year:
    """Of the last `steps`, or of a few more if they are too few to tell."""
    return bars_per_year(times[-max(steps, _FEWEST_STEPS) - 1 :], given)


def bars_per_year_so_far(times: pd.Index, given: float | None = None) -> Floats:
    """At each bar, as the bars until then tell it. It is judged anew whenever their number has doubled.

    Where the bars change from monthly to daily or the like, the count starts again.
    """
    years = np.full(len(times), given or float(_TRADING_DAYS))
    if given is not None or not isinstance(times, pd.DatetimeIndex):
        return years
    dates, gaps = _dates(times), days_between(times)
    blocks = np.sort(gaps[: len(gaps) // _SIZE_BLOCK * _SIZE_BLOCK].reshape(-1, _SIZE_BLOCK))
    even = np.flatnonzero(blocks[:, _SIZE_BLOCK // 2] < 1.15 * blocks[:, 1])
    starts = [0, *(_SIZE_BLOCK * even[1:][_differ_in_size(blocks[even, _SIZE_BLOCK // 2])]).tolist()]
    for start, later in zip(starts, [*starts[1:], len(times)], strict=True):
        count, stop = _SIZE_BLOCK + 1 if start else 2, min(later + _SIZE_BLOCK, len(times))
        while (end := start + count) <= stop:
            years[end - 1 : stop] = _year_without_halts(dates[start:end], gaps[start : end - 1])
            count *= 2
    return years


def _year_without_halts(dates: Ints, gaps: Floats) -> float:
    """A halt leaves the other bars as long as they were, so the customary number stands unless it is far out."""
    found = _year(dates, gaps)
    if not found.basis.startswith("from") or len(gaps) == 1:
        return found.bars
    density = _YEAR_DAYS / np.delete(gaps, [gaps.argmax(), *long_gaps(gaps)]).mean()
    custom = _customary_year(dates, gaps)
    return custom.bars if custom and density > 0.7 * custom.bars and found.bars < 1.2 * custom.bars else float(density)


def years_between(times: pd.Index, given: float | None = None) -> Floats:
    """The length of each step: by the calendar, unless there are no dates or the bars in a year are `given`."""
    if given is None and isinstance(times, pd.DatetimeIndex):
        return days_between(times) / _YEAR_DAYS
    return np.full(len(times) - 1, 1 / (given or _TRADING_DAYS))


def long_gaps(gaps: Floats) -> Ints:
    """The steps that outlast any holiday, and five of the steps on either side."""
    steps = np.flatnonzero(gaps > _LONGEST_HOLIDAY)
    if not len(steps):
        return steps
    padded, side = np.pad(gaps, 5, "reflect"), steps[:, None] + np.arange(5)
    usual = np.maximum(np.median(padded[side], axis=1), np.median(padded[side + 6], axis=1))
    return np.extract(gaps[steps] > 5 * usual, steps)


def size_changes(gaps: Floats) -> list[SizeChange]:
    """Where evenly spaced bars give way to bars at least three times as long, or a third as long."""
    blocks = gaps[: len(gaps) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).T
    sizes = np.minimum.reduce(list(blocks))  # nights and weekends only ever lengthen a step
    if not len(sizes) or sizes.max() < 2.9 * sizes.min():
        return []
    even = np.flatnonzero((blocks < 1.15 * sizes).sum(axis=0) >= 0.75 * _BLOCK)
    if 2 * len(even) < len(sizes):
        return []
    changes = []
    for place in np.flatnonzero(_differ_in_size(sizes[even])):
        old, new = even[place : place + 2]
        short = old * _BLOCK + np.flatnonzero(gaps[old * _BLOCK : (new + 1) * _BLOCK] < 2 * sizes[[old, new]].min())
        bar = short[0] if sizes[new] < sizes[old] else short[-1] + 1
        changes.append(SizeChange(int(bar), float(sizes[old]), float(sizes[new])))
    return changes


def _differ_in_size(sizes: Floats) -> NDArray[np.bool_]:
    """Whether each but the first is about three times the one before, or a third of it, or further from it."""
    return np.asarray(np.abs(np.diff(np.log(sizes))) > np.log(2.9))


def size_text(days: float) -> str:
    """Such as "monthly" or "5-minute"."""
    for shortest, longest, _, name in ((0.9, 1.1, 0, "daily"), *_CALENDARS):
        if shortest <= days <= longest:
            return name
    units = {"day": 1, "hour": 24, "minute": 1440, "second": 86400}
    unit = next((unit for unit, a_day in units.items() if days * a_day > 0.999), "second")
    return f"{days * units[unit]:.3g}-{unit}"


def _customary_year(dates: Ints, gaps: Floats) -> Year | None:
    gap = float(np.median(gaps))
    if gap >= 1.25 and (len(gaps) >= 5 or gaps.max() > 4):
        return next((Year(bars, f"{name} bars") for low, high, bars, name in _CALENDARS if low <= gap <= high), None)
    weekdays = np.bincount((dates + 3) % 7, minlength=7)  # 1970 began on a Thursday
    if weekdays[5:].sum() > 0.15 * len(dates) and np.count_nonzero(weekdays) >= min(7, int(gaps.sum())):
        days, kind = 365, "7-day weeks"
    elif np.count_nonzero(weekdays > 0.6 * weekdays.max()) == 6:
        days, kind = 313, "6-day weeks"
    else:
        days, kind = _TRADING_DAYS, "trading days"
    if gap >= 0.75:
        return Year(days, kind)
    session = _bars_per_day(dates, gap, days)
    return Year(session * days, f"{session:g} bars a day, {kind}")


def _bars_per_day(dates: Ints, gap: float, days: int) -> float:
    counts = np.diff(np.flatnonzero(np.diff(dates)), prepend=-1, append=len(dates) - 1)
    if len(counts) > 2:
        return float(np.median(counts[1:-1]))  # the first and last days may be cut short
    return float(max(counts.max(), round((1 if days == 365 else _SESSION_DAYS) / max(gap, 1e-9))))
