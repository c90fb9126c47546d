"""When each value of another series became known, and so which bars may see it.

What a stamp stands for is told from the stamps before it, and for the first two from the first three. So a
new row never changes what earlier bars saw.
"""

from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.markets import provenance
from leaderlab.markets.inputs import as_table
from leaderlab.markets.labels import in_zone, period_ends
from leaderlab.markets.suspect import Findings, time_text

_DAY = np.timedelta64(1, "D")


def aligned(
    name: str, series: Any, times: pd.Index, may_miss: bool = False, is_rate: bool = False, zone: str | None = None
) -> Floats:
    """The last value that was known at each of `times`, and NaN before the first.

    A day's or a longer period's value is known when it closes. A rate holds from the first day of its period.
    `zone` is the one that the reader left off daily `times`.
    """
    table = as_table(series, f"values of {name!r}")
    if len(table.names) > 1:
        raise InputError(f"The extra series {name!r} has {len(table.names)} columns. Pass one.")
    values, stamps = table.values[:, 0], table.index
    if not (isinstance(stamps, pd.DatetimeIndex) and isinstance(times, pd.DatetimeIndex)):
        if not (stamps.equals(times) or stamps.equals(pd.RangeIndex(len(times)))):
            raise InputError(f"Cannot align {name!r} to the prices. Give both dates, or both the same rows.")
        return np.array(pd.Series(values).ffill(), dtype=np.float64)
    if is_rate and stamps.is_normalized:  # it holds for its day wherever that is
        stamps, times = stamps.tz_localize(None), times.tz_localize(None)
    elif (times.tz or zone) and (own_zone := stamps.tz or provenance.zone(table.attrs, table.names[0], min)):
        stamps, times = in_zone(stamps, own_zone), in_zone(times, zone)
    if (stamps.tz is None) != (times.tz is None):
        if not stamps.is_normalized:
            raise InputError(f"Either {name!r} or the prices have a time zone, but not both. Give both one.")
        stamps, times = stamps.tz_localize(None), times.tz_localize(None)
    known = ~np.isnan(values)
    starts, bars, clock = _wall(stamps)[known], _instants(times), stamps.tz
    labels, ends = _instants(stamps)[known], _ends(starts, None if is_rate else _wall(period_ends(series))[known])

    def instants(wall: Any) -> Any:
        return np.where(ends == starts, labels, _instants(in_zone(pd.DatetimeIndex(wall), clock)))

    # A bar of the very same period closes with it, and a daily bar with the period's last day.
    at = np.minimum(np.searchsorted(bars, labels), len(bars) - 1)
    is_shared = (bars[at] == labels) & (_neighbours(bars)[at] == _neighbours(labels)) & (ends - starts != _DAY)
    is_shared &= (len(labels) > 1) & _neighbours(is_shared)  # not by a halt alone
    by_clock, by_day = instants(ends), instants(np.where(ends - starts >= _DAY, ends - _DAY, ends))
    counts = [_known_by(bars, np.where(is_shared, labels, each)) for each in (by_day, by_clock)]
    latest = np.where(_are_days(_wall(times)), *counts)
    if not (latest.any() or may_miss):
        raise InputError(f"The extra series {name!r} has no value at or before any of the prices. Check its dates.")
    return np.asarray(np.append(np.nan, values[known])[latest], dtype=np.float64)


def findings_on(extra: Any, times: pd.Index, is_rate: bool = False) -> Findings:
    """The series whose values count as known later than their dates say, and those that end before `times` do."""
    findings, ended = Findings(), []
    for name, series in () if extra is None else extra.items():
        table = as_table(series, f"values of {name!r}")
        known = ~np.isnan(table.values[:, 0])
        if not (isinstance(table.index, pd.DatetimeIndex) and isinstance(times, pd.DatetimeIndex) and known.any()):
            continue
        starts, stated = (_wall(each)[known] for each in (table.index, period_ends(series)))
        ends = _ends(starts, stated)
        if not is_rate and (ends - starts > _DAY).any():
            findings.notes.append(
                f"{str(name)!r} is dated at the start of each period, so a value counts as known only at its "
                "period's end. If it was known sooner, date it by that day and time."
            )
        bars = _wall(times[-3:].tz_convert(table.index.tz) if times.tz and table.index.tz else times[-3:])
        if len(starts) > 1:
            # A day's bar needs that day's value. Other series may pause for as long as they lately have.
            gaps, is_day = np.diff(starts[-20:]), times[-3:].is_normalized
            due = ends[-1] + (_DAY if is_day and not is_rate and gaps.min() <= _DAY else gaps.max() + _DAY * is_day)
            is_slow = len(bars) > 1 and np.diff(bars).min() > 4 * _DAY  # its label may fall on a weekend
            if bars[-1] + _DAY * is_day - 3 * _DAY * is_slow >= due:
                ended.append({"name": str(name), "last_time": time_text(table.index[known][-1])})
    words = "{name!r} on {last_time}".format
    note = "A series ends before the prices do, so its last value stands from then on: {}."
    findings.add("ended_series", ended, note, words)
    return findings


def _wall(index: Any) -> Any:
    return index.tz_localize(None).to_numpy()


def _instants(index: pd.DatetimeIndex) -> Any:
    return (index if index.tz is None else index.tz_convert(None)).to_numpy()


def _neighbours(values: Any) -> Any:
    """The one before each, and for the first the one after."""
    return np.concatenate([values[1:2], values[:-1]]) if len(values) > 1 else values


def _known_by(bars: Any, moments: Any) -> Any:
    """The number of the last row that is known at each bar. A row may be known before an earlier one."""
    return np.searchsorted(np.minimum.accumulate(moments[::-1])[::-1], bars, side="right")


def _are_days(bars: Any) -> Any:
    """Which are the labels of daily bars, unlike the 00:00 bars of a market that trades round the clock."""
    days = bars.astype("M8[D]")
    is_midnight = bars == days
    return is_midnight & np.append(_neighbours(days)[0] != days[0] or len(days) == 1, is_midnight[:-1])


def _ends(starts: Any, stated: Any) -> Any:
    """When the span that each stamp stands for is over. A stamp with a time of day stands for its instant.

    `stated` are the ends as the index gives them. With None, no stamp stands for more than its day.
    """
    days = starts.astype("M8[D]")
    shares_day = (_neighbours(days) == days) & (len(days) > 1)
    is_day = (starts == days) & ~np.append(shares_day[:1], shares_day[:-1])
    ends = np.where(is_day, starts + _DAY, starts)
    if stated is None:
        return ends
    mondays = np.busday_offset(days, 0, "backward", "Mon")
    ends = np.where(_open_weeks(days, mondays, is_day), mondays + 7 * _DAY, ends)
    lengths = _months_covered(days, is_day)
    ends = np.where(lengths > 0, days.astype("M8[M]") + lengths.astype("m8[M]"), ends)
    if len(days) > 2 and is_day[0]:  # the data may begin within a period
        second = _ends(starts[1:3], stated[1:3])[0]
        if second > ends[1] or (second - starts[1] > _DAY and ends[0] - starts[0] == _DAY):
            ends[:2] = starts[1], second
    return np.where(stated > starts, stated, ends)


def _open_weeks(days: Any, mondays: Any, is_day: Any) -> Any:
    """Which stamps stand for a week. Vendors date one by its Monday, or by the first day after a holiday."""
    is_monday, apart = is_day & (days == mondays), np.abs(mondays - _neighbours(mondays)) // (7 * _DAY)
    is_early = is_day & (days - mondays <= _DAY) & (apart >= 1) & (apart <= 3)
    has_mondays = np.logical_or.accumulate(is_monday | _neighbours(is_monday))
    count = np.cumsum(is_early) + (np.arange(len(days)) == 0) * _neighbours(is_early)
    is_habit = has_mondays & (count >= np.maximum(0.6 * np.arange(1, len(days) + 1), 2))
    return (is_habit & is_day & (apart >= 1)) | (is_early & is_monday & _neighbours(is_monday))


def _months_covered(days: Any, is_day: Any) -> Any:
    """1, 3, 6 or 12 for a stamp that opens a period of so many months, and otherwise 0.

    Vendors date a month by its 1st or by its first trading day, which may follow a holiday or, at New Year or
    once that habit is clear, a week of them.
    """
    months = days.astype("M8[M]")
    if len(days) == 1:
        return (is_day & (days == months)).astype(np.int64)
    closed_days, before = np.busday_count(months.astype("M8[D]"), days), _neighbours(np.arange(len(days)))
    opens = is_day & (closed_days <= np.where(months.astype(np.int64) % 12, 1, 3))
    is_habit = np.cumsum(opens) - opens >= 0.6 * np.arange(len(days)) + 0.5
    opens |= is_habit & is_day & (closed_days <= 9) & (months != months[before])
    before = np.where(opens[before], before, before[before])  # one stray date does not end the pattern
    gaps = np.abs(months - months[before]).astype(np.int64) * (opens & opens[before])
    return np.where(gaps % 3, 1, np.gcd(gaps, 12)) * (gaps > 0)
