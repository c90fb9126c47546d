"""Other series beside the prices: when each value became known, and so which bars may see it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.markets.intake.assets import Asset
from leaderlab.markets.intake.files import is_file
from leaderlab.markets.intake.readers import read_series
from leaderlab.markets.intake.tables import Table, as_table
from leaderlab.markets.spans import DAY, HOUR, Spans, in_zone, spans_of, wall_clock
from leaderlab.markets.suspect import Findings, time_text

_LAGGED = "{name!r} counts from a later bar than its own, since nothing shows that it is known when orders fill."
_WAITING = "The dates of {name!r} do not show when its periods end, so each value counts only from the next date."
_UNDATED = "{name!r} has no dates, so each value counts from the row after its own."
_REMEDY = " If each value is known by its stamp or its date's close, give --same-bar {name} (in Python, same_bar)."
_AT_THE_END = (
    "{name!r} is dated at the start of each period, so a value counts as known only at its period's end. "
    "If it was known sooner, date it by that day and time, and give --same-bar {name} (in Python, same_bar)."
)


@dataclass(frozen=True)
class Extras:
    series: Mapping[str, Any] = field(default_factory=dict)
    same_bar: tuple[str, ...] = ()
    """The series whose values the user says are known by the close of their date's bar."""
    fills_later: bool = False
    """Whether an order fills after the close at which it is decided."""
    are_shared: bool = False
    """Whether they go on the universe's calendar, and not on each asset's."""

    @classmethod
    def checked(cls, extra: Any, same_bar: Any = None, fills_later: bool = False, are_shared: bool = False) -> Self:
        if not isinstance(extra, Mapping | pd.DataFrame | None):
            raise InputError("extra must be a dict from names to series, such as {'vix': vix}.")
        given = [] if extra is None else list(extra.items())
        series = {str(name): as_series(values) for name, values in given}
        if len(series) < len(given):
            raise InputError("Two extra series have the same name. Give each its own.")
        return cls(series, _names_among(same_bar, series), fills_later, are_shared)


def as_series(values: Any) -> Any:
    """A file or a table is read for its one series. Bare numbers and a Series stay as they are."""
    is_table = len(getattr(values, "shape", ())) == 2 and values.shape[1] > 1 and not isinstance(values, np.ndarray)
    is_text = isinstance(values, pd.Series | pd.DataFrame) and "%" in str(values.iloc[-1:].to_numpy())
    return read_series(values) if is_file(values) or is_table or is_text else values


def _names_among(same_bar: Any, series: Mapping[str, Any]) -> tuple[str, ...]:
    if same_bar is None:
        return ()
    if isinstance(same_bar, Mapping) or not isinstance(same_bar, Iterable):
        raise InputError(f"same_bar must be a list of names of extra series, such as ['vix'], not {same_bar!r}.")
    names = [same_bar] if isinstance(same_bar, str) else [str(name) for name in same_bar]
    for name in names:
        if name not in series:
            raise InputError(
                f"--same-bar (in Python, same_bar) names {name!r}, which is not an extra series. "
                f"Those given with --with (in Python, extra) are: {', '.join(series) or 'none'}."
            )
    return tuple(dict.fromkeys(names))


class Aligned(NamedTuple):
    values: Floats
    """The last that was known at each bar, and NaN before the first."""
    note: str | None
    """Why values count later than their dates say, if they do."""


class _Clock(NamedTuple):
    """A series' spans, and its time zone if the other series has one too."""

    spans: Spans
    zone: Any

    def instants(self, wall: Any) -> Any:
        return wall if self.zone is None else _instants(in_zone(pd.DatetimeIndex(wall), self.zone))

    @property
    def closing_hours(self) -> tuple[Any, Any]:
        """The earliest and the latest that a day's close is taken to be. UTC is no market's local time."""
        return (0 * HOUR, 24 * HOUR) if str(self.zone) == "UTC" else (14 * HOUR, 18 * HOUR)

    @property
    def is_foreign(self) -> Any:
        """Which stamps are neither midnight nor a closing time, so that the zone may not be their market's."""
        hours = self.spans.hours
        is_close = (hours >= 14 * HOUR) & (hours <= 18 * HOUR) & (str(self.zone) != "UTC")
        return self.spans.is_timed & ~is_close & (self.zone is not None)


def aligned_extra(name: str, extras: Extras, asset: Asset, may_miss: bool) -> Aligned:
    """An asset that ended early `may_miss` all of the series."""
    series, times, is_told = extras.series[name], asset.times, name in extras.same_bar
    table = one_column(name, asset.given.beside(series, f"the extra series {name!r}") if asset.given else series)
    if not _are_dated(table, times):
        by_row = _by_row(name, table, times)
        if is_told or extras.fills_later:
            return Aligned(by_row, None)
        return Aligned(np.append(np.nan, by_row[:-1]), (_UNDATED + _REMEDY).format(name=name))
    known = ~np.isnan(table.values[:, 0])
    values = table.values[known, 0]
    if not known.any():
        return Aligned(_latest(name, values, np.zeros(0, np.int64), len(times), may_miss), None)
    stamps, bars = _on_one_clock(name, table, times, asset.zone)
    pair = _Pair(stamps[known], _ends(table)[known], bars)
    if_told = pair.first_bars(is_told=True, fills_later=extras.fills_later)
    first = if_told if is_told else pair.first_bars(is_told=False, fills_later=extras.fills_later)
    note = pair.why_later(first, if_told)
    note = note and note.format(name=name)
    return Aligned(_latest(name, values, first, len(times), may_miss, note), note)


def aligned_rate(table: Table, times: pd.Index) -> Floats:
    """The rate that holds at each of `times`, and NaN before the first. A rate holds from its date, however coarse."""
    name = "rate"
    if not _are_dated(table, times):
        return _by_row(name, table, times)
    known = ~np.isnan(table.values[:, 0])
    if pd.DatetimeIndex(table.index).is_normalized:  # it holds for its day wherever that is
        stamps, bars = (pd.DatetimeIndex(wall_clock(each)) for each in (table.index, times))
    else:
        stamps, bars = _on_one_clock(name, table, times, None)
    moments, is_day = _instants(bars), spans_of(bars).is_date
    on_date = np.searchsorted(moments, _instants(stamps))
    day_after = np.searchsorted(moments, _instants(stamps) + DAY * spans_of(stamps).is_date)
    first = np.where(is_day[np.minimum(on_date, len(bars) - 1)], on_date, day_after)
    return _latest(name, table.values[known, 0], first[known], len(times), may_miss=False)


def aligned_closes(table: Table, dates: pd.Index, times: pd.Index) -> tuple[Floats, Ints]:
    """Other prices, which closed on `dates`: the latest at each of `times` or 0, and the rows that bring a new one."""
    if not _are_dated(table, times):
        return _by_row(table.names[0], table, times), np.arange(len(times))
    stamps, bars = pd.DatetimeIndex(dates), pd.DatetimeIndex(times)
    if all(spans_of(each).is_date.mean() > 0.5 for each in (stamps, bars)):  # closes of one date count as simultaneous
        stamps, bars = (each.tz_localize(None).normalize() for each in (stamps, bars))
    stamps, bars = _on_one_clock(table.names[0], replace(table, index=stamps), bars, None)
    opens_period = [spans_of(each).opens_period.mean() > 0.5 for each in (stamps, bars)]
    if opens_period[0] != opens_period[1]:
        raise InputError(
            f"{'Its prices' if opens_period[0] else 'The prices'} are dated at the start of each period, and "
            f"{'the assets' if opens_period[0] else 'its own'} are not, so they cannot be matched. Date both alike."
        )
    first = _Pair(stamps, stamps, bars).first_bars(is_told=True, fills_later=False)
    closes = _latest("", table.values[:, 0], first, len(times), may_miss=True)
    return np.nan_to_num(closes), np.unique(first[first < len(times)])


class _Pair:
    def __init__(self, stamps: pd.DatetimeIndex, stated_ends: pd.Index, times: pd.DatetimeIndex) -> None:
        self._rows, self._bars = _Clock(spans_of(stamps, stated_ends), stamps.tz), _Clock(spans_of(times), times.tz)
        self._stamps, self._times = _instants(stamps), _instants(times)
        self._is_in_step = self._in_step()
        self._names_moment = self._rows.spans.is_timed & (wall_clock(stated_ends) <= wall_clock(stamps))

    def _in_step(self) -> Any:
        """Which rows stand for the very span of a bar, so that they end with it wherever in it both are dated."""
        rows, bars = self._rows.spans, self._bars.spans
        at = np.minimum(np.searchsorted(bars.days, rows.days), len(bars.starts) - 1)
        has_date = (bars.days[at] == rows.days) & bars.is_coarse[at]
        follows = has_date[1:] & has_date[:-1] & (np.diff(at) == 1)
        by_date = np.append(follows[0] if len(follows) else False, follows)
        at = np.minimum(np.searchsorted(self._times, self._stamps), len(self._times) - 1)
        by_time = (self._times[at] == self._stamps) & (rows.ends - rows.starts <= (bars.ends - bars.starts)[at])
        return np.where(rows.is_date, by_date, by_time)

    def first_bars(self, is_told: bool, fills_later: bool) -> Any:
        """The first bar that may see each row. If `is_told`, a row is known by its stamp or its last day's close."""
        rows, bars = self._rows.spans, self._bars.spans
        ends = np.where(self._is_in_step, rows.starts + DAY * rows.is_date, rows.ends)
        is_day = rows.is_date
        if is_told:
            is_day = is_day & ~self._names_moment
            ends = np.where(rows.is_intraday | self._names_moment, rows.starts, ends)
        moments = np.where(is_day, self._rows.instants(ends), self._stamps + (ends - rows.starts))
        by_clock = np.searchsorted(self._times, moments)
        if is_told:
            by_day = np.searchsorted(bars.days, np.where(is_day, ends - DAY, rows.starts).astype("M8[D]"))
            has_moments = self._names_moment & self._at_rows(bars.is_timed) & (self._bars.zone is not None)
            return np.where(has_moments | self._at_rows(bars.is_intraday), by_clock, by_day)
        by_day = np.where(is_day, self._after_day(ends - DAY, fills_later), self._after_time(moments, fills_later))
        first = np.where(bars.is_intraday[np.minimum(by_day, len(self._times) - 1)], by_clock, by_day)
        # Beside bars with its own dates, the next bar is the next date, and `first` is there unless orders fill later.
        waits = rows.waits & (fills_later | ~self._is_in_step)
        next_dates = self._rows.instants(rows.next_starts)
        return np.where(waits, np.maximum(first, np.searchsorted(self._times, next_dates)), first)

    def _at_rows(self, by_bar: Any) -> Any:
        """For each row, the entry of the last bar up to its stamp."""
        return by_bar[np.maximum(np.searchsorted(self._times, self._stamps, side="right") - 1, 0)]

    def _after_day(self, last_days: Any, fills_later: bool) -> Any:
        """The first daily or longer bar whose orders fill after the close of each of `last_days`."""
        rows, bars = self._rows, self._bars
        days, earliest = bars.spans.days, bars.closing_hours[0]
        if not fills_later:  # a week or a month that is dated on a weekend may have closed on the Friday
            days = np.where(bars.spans.is_coarse, np.busday_offset(days, 0, "backward"), days)
        fills = bars.instants(days + (24 * HOUR if fills_later else earliest))
        by_close = _first_from(fills, rows.instants(last_days.astype("M8[D]") + rows.closing_hours[1]))
        # A foreign stamp may be that of its day's start, give or take summer time.
        stamps = bars.instants(days + np.where(bars.spans.hours > 0, bars.spans.hours, earliest))
        day_later = rows.instants(last_days + DAY * (not fills_later)) - HOUR * rows.is_foreign
        is_foreign = rows.is_foreign | self._at_rows(bars.is_foreign)
        return np.where(is_foreign, _first_from(stamps, day_later), by_close)

    def _after_time(self, moments: Any, fills_later: bool) -> Any:
        """The first daily or longer bar whose orders fill after each of `moments`. Without zones only dates count."""
        days = self._bars.spans.days
        if fills_later:
            return np.searchsorted(self._bars.instants(days + 24 * HOUR), moments)
        return np.searchsorted(days if self._bars.zone is None else self._times, moments)

    def why_later(self, first: Ints, if_told: Ints) -> str | None:
        rows, is_lagged = self._rows.spans, first > if_told
        causes = {
            _AT_THE_END: rows.opens_period & ~self._is_in_step,
            _WAITING + _REMEDY: is_lagged & rows.waits,
            _LAGGED + _REMEDY: is_lagged & ~rows.waits,
        }
        note = max(causes, key=lambda cause: np.count_nonzero(causes[cause]))
        return note if causes[note].any() else None


def one_column(name: str, series: Any) -> Table:
    table = as_table(series, f"values of {name!r}", is_paired=True)
    if len(table.names) > 1:
        raise InputError(f"The extra series {name!r} has {len(table.names)} columns. Pass one.")
    return table


def _ends(table: Table) -> pd.Index:
    return table.index if table.ends is None else table.ends


def _are_dated(table: Table, times: pd.Index) -> bool:
    return isinstance(table.index, pd.DatetimeIndex) and isinstance(times, pd.DatetimeIndex)


def _by_row(name: str, table: Table, times: pd.Index) -> Floats:
    if not (table.index.equals(times) or table.index.equals(pd.RangeIndex(len(times)))):
        raise InputError(f"Cannot align {name!r} to the prices. Give both dates, or both the same rows.")
    return np.array(pd.Series(table.values[:, 0]).ffill(), dtype=np.float64)


def _on_one_clock(name: str, table: Table, times: Any, zone: str | None) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """The series' stamps and the bars' times, both with a time zone or both without."""
    stamps = pd.DatetimeIndex(table.index)
    if (times.tz or zone) and (own_zone := stamps.tz or table.zone):
        return in_zone(stamps, own_zone), in_zone(times, zone)
    if (stamps.tz is None) != (times.tz is None) and not stamps.is_normalized:
        raise InputError(f"Either {name!r} or the prices have a time zone, but not both. Give both one.")
    return stamps.tz_localize(None), times.tz_localize(None)


def _first_from(entries: Any, bounds: Any) -> Any:
    """For each bound, the place from which no entry is below it."""
    return np.searchsorted(np.minimum.accumulate(entries[::-1])[::-1], bounds)


def _latest(name: str, values: Floats, first_bars: Ints, bars: int, may_miss: bool, note: str | None = None) -> Floats:
    """At each bar, the last of the values that it may see. A row may be known before an earlier one."""
    counts = _first_from(first_bars, np.arange(bars) + 1)
    if not (counts.any() or may_miss):
        remedy = note or "Check its dates."
        raise InputError(f"The extra series {name!r} has no value at or before any of the prices. {remedy}")
    return np.asarray(np.append(np.nan, values)[counts], dtype=np.float64)


def findings_on(extra: Any, times: pd.Index, is_rate: bool = False) -> Findings:
    """The series that end before `times` do."""
    findings, ended = Findings(), []
    for name, series in () if extra is None else extra.items():
        table = one_column(name, series)
        known = ~np.isnan(table.values[:, 0])
        if not (isinstance(table.index, pd.DatetimeIndex) and isinstance(times, pd.DatetimeIndex) and known.sum() > 1):
            continue
        rows = spans_of(table.index[known], _ends(table)[known])
        bars = wall_clock(times[-3:].tz_convert(table.index.tz) if times.tz and table.index.tz else times[-3:])
        # A day's bar needs that day's value. Other series may pause for as long as they lately have.
        gaps, is_day = np.diff(rows.starts[-20:]), times[-3:].is_normalized
        last_end = rows.starts[-1] if rows.is_intraday[-1] else rows.ends[-1] - DAY * rows.is_timed[-1]
        due = last_end + (DAY if is_day and not is_rate and gaps.min() <= DAY else gaps.max() + DAY * is_day)
        is_slow = len(bars) > 1 and np.diff(bars).min() > 4 * DAY  # its label may fall on a weekend
        if bars[-1] + DAY * is_day - 3 * DAY * is_slow >= due:
            ended.append({"name": str(name), "last_time": time_text(table.index[known][-1])})
    words = "{name!r} on {last_time}".format
    note = "A series ends before the prices do, so its last value stands from then on: {}."
    findings.add("ended_series", ended, note, words)
    return findings


def _instants(index: pd.DatetimeIndex) -> Any:
    return (index if index.tz is None else index.tz_convert(None)).to_numpy()
