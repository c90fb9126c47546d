"""What span of time each row of a series stands for, as far as its dates show.

A row is read from its own date and those before it, and the first two rows from the first three dates. So a new row
never changes how earlier ones are read. Beside assets with shorter bars, a price counts from the end of its span.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from leaderlab.core.arrays import Floats, Ints
from leaderlab.markets.intake.assets import Asset

DAY = np.timedelta64(1, "D")
HOUR = np.timedelta64(1, "h")
_RECENT_STEPS = 10
_ABOUT_A_WEEK = 6  # days
_HABIT = 0.6  # the share of dates that must lie on a period's edge, which holidays keep below 1
_NEXT_DAY_IN_THE_EAST = 10 * HOUR
_HOLIDAYS = 2  # weekdays by which a date may miss that edge
_FEWEST_PERIODS = 10  # in an asset that has daily bars too
_AT_THE_END = "It is dated at the start of each period, so each price counts from its period's end."
_WAITING = "Its dates do not show when its periods end, so {:,} of its prices count from the next date."


class Spans(NamedTuple):
    """Arrays with an entry for each row. Times are on the series' own clock."""

    starts: Any
    ends: Any
    """When the row's span is over. For a row that `waits`, the earliest that this can be."""
    steps: Any
    """The second shortest of the recent steps between rows, which neither pauses nor one stray row change."""
    is_date: Any
    """Whether it stands for a day or more. A steady time of day is only part of such a label."""
    is_intraday: Any
    is_coarse: Any
    """Whether rows come less often than daily."""
    waits: Any
    """Whether its date may open a span as well as close it, so that only the next date shows that it is over."""

    @property
    def days(self) -> Any:
        return self.starts.astype("M8[D]")

    @property
    def hours(self) -> Any:
        return self.starts - self.days

    @property
    def is_timed(self) -> Any:
        return self.is_date & (self.starts > self.days)

    @property
    def opens_period(self) -> Any:
        return self.is_date & (self.ends - self.starts > DAY)

    @property
    def next_starts(self) -> Any:
        return np.append(self.starts[1:], np.datetime64("NaT"))


def wall_clock(index: Any) -> Any:
    return index.tz_localize(None).to_numpy()


def last_days(ends: Any) -> pd.DatetimeIndex:
    """Of periods that are over at these times. Those within a day keep their ends."""
    return pd.DatetimeIndex(ends - DAY if ends.is_normalized else ends)


def in_zone(times: pd.DatetimeIndex, zone: Any) -> pd.DatetimeIndex:
    return times if times.tz else times.tz_localize(zone, np.zeros(len(times), bool), "shift_forward")


def spans_of(index: pd.Index, stated_ends: pd.Index | None = None) -> Spans:
    """`stated_ends` are those of an index of periods or intervals, where they lie after the starts."""
    starts = wall_clock(index)
    days = starts.astype("M8[D]")
    hours, days_apart = starts - days, np.diff(days) / DAY
    is_intraday = recent_share(days_apart == 0) >= 0.4
    changes_hour = (np.diff(hours) + HOUR) % DAY > 2 * HOUR  # by more than summer time does
    is_date = ((starts == days) | (recent_share(changes_hour) <= 0.5)) & ~is_intraday
    is_coarse = are_coarse(days_apart) & ~is_intraday
    shortest, steps = _two_shortest_steps(starts)
    is_bar = is_intraday & (shortest == steps)  # evenly spaced, unlike single events, and maybe dated by its start
    ends = starts + DAY * is_date + steps * is_bar
    waits = is_date & is_coarse
    for periods in _calendar_periods(days) if waits.any() else ():
        opens = waits & _keep_to_edge(periods.numbers, periods.weekdays_before)
        closes = waits & _keep_to_edge(periods.numbers, periods.weekdays_after)
        closes &= (hours < _NEXT_DAY_IN_THE_EAST) | (days + DAY < periods.ends)
        ends = np.where(opens, periods.ends + hours, ends)
        waits = waits & ~opens & ~closes
    if stated_ends is not None:
        is_stated = (stated := wall_clock(stated_ends)) > starts
        ends, waits = np.where(is_stated, stated, ends), waits & ~is_stated
    return Spans(starts, ends, steps, is_date, is_intraday, is_coarse, waits)


def _two_shortest_steps(times: Any) -> Any:
    steps = np.diff(times) / np.timedelta64(1, "us")
    recent = _recent(np.where(steps > 0, steps, np.nan))  # a clock goes back when summer time ends
    return np.nan_to_num(np.sort(recent)[:, :2].T).astype("m8[us]")


def _recent(steps: Any) -> Any:
    """Rows × the last few steps that lead up to each, the latest last. NaN where there are fewer."""
    padded = np.append(np.full(_RECENT_STEPS, np.nan), steps)
    return _first_two_as_third(sliding_window_view(padded, _RECENT_STEPS))


def _first_two_as_third(by_row: Any) -> Any:
    return by_row[np.clip(np.arange(len(by_row)), 2, len(by_row) - 1)]


def recent_share(steps: Any) -> Any:
    totals = np.cumsum(np.append(np.zeros(_RECENT_STEPS + 1), steps))
    counts = np.clip(np.arange(len(steps) + 1), 1, _RECENT_STEPS)
    return _first_two_as_third((totals[_RECENT_STEPS:] - totals[:-_RECENT_STEPS]) / counts)


def are_coarse(steps: Floats) -> Any:
    """Daily rows mostly follow one another by a day, whatever the holidays."""
    is_long = steps >= _ABOUT_A_WEEK
    is_long[:1] = True  # the data may begin late in a period
    are_two_long = _first_two_as_third(np.append(False, is_long & np.append(False, is_long[:-1])))
    return are_two_long | (recent_share(steps == 1) < 0.25)


class _Periods(NamedTuple):
    """The calendar period of each date, and how many of its weekdays lie on either side of the date."""

    numbers: Ints
    ends: Any
    weekdays_before: Any
    weekdays_after: Any


def _calendar_periods(days: Any) -> Iterator[_Periods]:
    mondays = np.busday_offset(days, 0, "backward", "Mon")
    weekday = (days - mondays) / DAY
    weekday[weekday > 4] = np.nan  # vendors let a weekend open the next week, and pandas lets it close the last
    yield _Periods(mondays.astype(np.int64) // 7, mondays + 7 * DAY, weekday, 4 - weekday)
    for months in (1, 3, 6, 12):
        numbers = days.astype("M8[M]").astype(np.int64) // months
        starts, ends = ((each * months).astype("M8[M]").astype("M8[D]") for each in (numbers, numbers + 1))
        yield _Periods(numbers, ends, np.busday_count(starts, days), np.busday_count(days + DAY, ends))


def _keep_to_edge(periods: Ints, distances: Any) -> Any:
    """Which dates are those of a series with one date a period, at this edge of it. `distances` are from the edge."""
    if len(periods) < 2:
        return np.zeros(len(periods), dtype=bool)
    follows = np.diff(periods) == 1
    follows = np.append(follows[0], follows)
    follows[:2] = follows[:3].all()
    is_on_edge = follows & (distances == 0)
    share_so_far = np.cumsum(is_on_edge) / np.arange(1, len(periods) + 1)
    is_holiday = follows & (distances <= _HOLIDAYS) & np.append(True, is_on_edge[:-1])
    return (is_on_edge | is_holiday) & (_first_two_as_third(share_so_far) >= _HABIT)


class Redated(NamedTuple):
    kept: Ints
    """The bars that are left. One whose period is not known to be over has no place."""
    times: pd.DatetimeIndex
    own_times: pd.Index
    note: str


def redated(assets: Sequence[Asset], times: pd.Index, rows: Sequence[Ints]) -> dict[str, Redated]:
    """The assets whose dates change. `rows` place their bars among all the `times`."""
    if not _may_differ_in_length(assets, times, rows):
        return {}
    spans = [spans_of(asset.times, asset.ends) for asset in assets]
    finest = np.full(len(times), np.timedelta64("NaT", "us"))
    for each, own in zip(spans, rows, strict=True):
        finest[own] = np.fmin(finest[own], each.steps if len(own) > 2 else finest[own])
    has_hours = any(each.is_intraday.mean() > 0.5 for each in spans)
    has_ends = any(_closes_period(each).mean() > 0.5 for each in spans)
    has_weekends = any((~np.is_busday(each.days) & ~each.is_coarse).mean() > 0.1 for each in spans)
    last, moves = max(each.starts[-1] for each in spans), {}
    for place, each in enumerate(spans):
        if not (_is_beside_finer(each, rows[place], finest) or (has_ends and each.opens_period.mean() > 0.5)):
            continue
        # Among dates that close their periods, a stray one is the last day of a short week.
        waits = each.waits & (recent_share(_closes_period(each)[1:]) < 0.6)
        if _has_periods(each.days, each.is_coarse & each.is_date):
            ends = each.ends if has_hours else _last_trading_days(each, has_weekends)
        elif has_hours and (length := np.median(each.ends - each.starts)) > np.fmin.reduce(finest):
            ends, waits = each.starts + length, each.is_timed
        else:
            continue
        if ((moved := np.where(waits, each.next_starts, ends)) != each.starts).any():
            moves[assets[place].name] = _redated(assets[place].times, moved, waits, last)
    return moves


def _may_differ_in_length(assets: Sequence[Asset], times: pd.Index, rows: Sequence[Ints]) -> bool:
    """Daily assets with holidays, the usual case, need no more reading than this."""
    if not isinstance(times, pd.DatetimeIndex) or all(len(own) > own[-1] - own[0] for own in rows):
        return False
    dates = (wall_clock(each.times).astype("M8[D]") for each in assets)
    return not times.is_normalized or any(_has_periods(days, are_coarse(np.diff(days) / DAY)) for days in dates)


def _is_beside_finer(spans: Spans, rows: Ints, finest: Any) -> bool:
    """`finest` is the shortest of the assets' steps at each time."""
    is_longer = spans.steps >= 1.5 * np.fmin.reduceat(finest, rows)
    return bool(is_longer[:-1].sum() >= max(2, min(4, len(rows) - 1)))


def _closes_period(spans: Spans) -> Any:
    return spans.is_date & spans.is_coarse & ~spans.waits & ~spans.opens_period


def _has_periods(days: Any, is_long: Any) -> bool:
    """Whether its dates are evenly spaced, unlike the days on which a thin asset happened to trade."""
    if np.count_nonzero(is_long) < max(3, min(_FEWEST_PERIODS, len(is_long))):
        return False
    days = days[is_long]
    in_days_or_weekdays = np.diff(days) / DAY, np.busday_count(days[:-1], days[1:])
    return any(np.mean(np.abs(np.diff(steps)) <= 0.25 * steps[1:]) >= 0.6 for steps in in_days_or_weekdays)


def _last_trading_days(spans: Spans, has_weekends: bool) -> Any:
    last_days = (spans.ends - DAY).astype("M8[D]")
    if not has_weekends:
        last_days = np.maximum(np.busday_offset(last_days, 0, "backward"), spans.days)
    return np.where(spans.opens_period, last_days + spans.hours, spans.starts)


def _redated(index: Any, moved: Any, waits: Any, last: Any) -> Redated:
    """`last` is the latest time in all the data. The wait for a date may end on that of a newer price."""
    kept = np.flatnonzero(moved <= last)
    kept = kept[moved[kept] < np.append(moved[kept][1:], last + DAY)]
    mostly_waits = waits[moved != wall_clock(index)].mean() > 0.5
    note = _WAITING.format(waits.sum()) if mostly_waits else _AT_THE_END
    if left_out := len(moved) - len(kept):
        note += f" That leaves out {left_out:,} of its prices."
    times = pd.DatetimeIndex(moved[kept].astype(wall_clock(index).dtype), name=index.name)
    return Redated(kept, in_zone(times, index.tz), index[kept], note)
