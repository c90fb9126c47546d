"""Assets with longer bars than others in the same account. Their prices count from the ends of their periods."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Ints
from leaderlab.markets.labels import in_zone
from leaderlab.markets.spans import DAY, Spans, spans_of, wall_clock

_FEWEST_PERIODS = 10  # in an asset that has daily bars too
_STEPS_IN_A_ROW = 4


class Redated(NamedTuple):
    kept: Ints
    """The bars that are left. One whose period is not known to be over has no place."""
    times: pd.DatetimeIndex
    note: str


def redated(assets: Sequence[pd.Index], times: pd.Index, rows: Sequence[Ints]) -> dict[int, Redated]:
    """By their places, the `assets` whose dates change. `rows` place their bars among all the `times`."""
    if not isinstance(times, pd.DatetimeIndex) or not any(map(_has_bars_between, rows)):
        return {}
    spans = [spans_of(each) for each in assets]
    intraday_steps = [_bar_length(each) for each in spans if each.is_intraday.mean() > 0.5]
    if intraday_steps:
        moved = {place: _among_intraday(each, min(intraday_steps)) for place, each in enumerate(spans)}
    else:
        periodic = [place for place, each in enumerate(spans) if _has_periods(each)]
        # All move or none, so that assets with the same dates stay together.
        if not any(_has_bars_between(rows[place]) for place in periodic):
            return {}
        has_weekends = any((~np.is_busday(each.days) & ~each.is_coarse).mean() > 0.1 for each in spans)
        moved = {place: _last_days(spans[place], has_weekends) for place in periodic}
    last = max(each.starts[-1] for each in spans)
    changed = [place for place, new in moved.items() if (new != spans[place].starts).any()]
    return {place: _redated(assets[place], spans[place], moved[place], last) for place in changed}


def _has_bars_between(rows: Ints) -> bool:
    """Whether other assets have bars between its own, step after step and not just on holidays."""
    skips = np.diff(rows) > 1
    run = min(_STEPS_IN_A_ROW, len(skips))
    return run > 1 and bool((np.convolve(skips, np.ones(run), "valid") == run).any())


def _has_periods(spans: Spans) -> bool:
    """Whether its dates are evenly spaced, unlike the days on which a thin asset happened to trade."""
    is_long = spans.is_coarse & spans.is_date
    if np.count_nonzero(is_long) < max(3, min(_FEWEST_PERIODS, len(is_long))):
        return False
    days = spans.days[is_long]
    in_days_or_weekdays = np.diff(days) / DAY, np.busday_count(days[:-1], days[1:])
    return any(np.mean(np.abs(np.diff(steps)) <= 0.25 * steps[1:]) >= 0.6 for steps in in_days_or_weekdays)


def _last_days(spans: Spans, has_weekends: bool) -> Any:
    last_days = (spans.ends - DAY).astype("M8[D]")
    if not has_weekends:
        last_days = np.maximum(np.busday_offset(last_days, 0, "backward"), spans.days)
    return np.where(spans.waits, spans.next_starts, np.where(spans.opens_period, last_days, spans.starts))


def _bar_length(spans: Spans) -> Any:
    """A thin asset's usual step is longer than its bars."""
    return np.diff(spans.starts).min()


def _among_intraday(spans: Spans, shortest_bar: Any) -> Any:
    if spans.is_intraday.mean() > 0.5:
        length = _bar_length(spans)
        is_even = np.mean(np.diff(spans.starts) == length) >= 0.4
        return spans.starts + length * (is_even and length > shortest_bar)
    if _has_periods(spans):
        return np.where(spans.waits, spans.next_starts, spans.ends)
    return spans.starts + DAY * spans.is_date


def _redated(index: Any, spans: Spans, moved: Any, last: Any) -> Redated:
    """`last` is the latest time in all the data. The wait for a date may end on that of a newer price."""
    kept = np.flatnonzero(moved <= last)
    kept = kept[moved[kept] < np.append(moved[kept][1:], last + DAY)]
    if np.count_nonzero(spans.waits) > np.count_nonzero(spans.opens_period):
        note = (
            "Its bars are longer than those of other assets, and its dates do not show when they end, so each price "
            "counts from the next date. If each is its own date's close, fill them forward onto the others' dates."
        )
    else:
        note = "Its bars are longer than those of other assets, so each price counts from its period's end."
    if left_out := len(moved) - len(kept):
        note += f" That leaves out {left_out:,} of its prices."
    times = pd.DatetimeIndex(moved[kept].astype(wall_clock(index).dtype), name=index.name)
    return Redated(kept, in_zone(times, index.tz), note)
