"""Assets with longer bars than others in the same account. Their prices count from the ends of their periods."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Ints
from leaderlab.markets.intake.assets import Asset
from leaderlab.markets.spans import DAY, Spans, are_coarse, in_zone, recent_share, spans_of, wall_clock

_FEWEST_PERIODS = 10  # in an asset that has daily bars too
_AT_THE_END = "It is dated at the start of each period, so each price counts from its period's end."
_WAITING = "Its dates do not show when its periods end, so {:,} of its prices count from the next date."


class Redated(NamedTuple):
    kept: Ints
    """The bars that are left. One whose period is not known to be over has no place."""
    times: pd.DatetimeIndex
    own_times: pd.Index
    note: str

    def applied_to(self, asset: Asset) -> Asset:
        return replace(asset.take(self.kept), times=self.times)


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
            ends = each.ends if has_hours else _last_days(each, has_weekends)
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


def _last_days(spans: Spans, has_weekends: bool) -> Any:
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
