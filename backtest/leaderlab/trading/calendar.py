"""How many bars make a year, from the timestamps."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from leaderlab import checks

_TRADING_DAYS = 252
_SESSION_DAYS = 6.5 / 24
# The median gap in days, from and to, of the calendars that have a customary year.
_CALENDARS = (
    (6, 8, 52, "weekly"),
    (27, 33, 12, "monthly"),
    (88, 94, 4, "quarterly"),
    (360, 370, 1, "yearly"),
)


class Year(NamedTuple):
    bars: float
    basis: str


def checked_periods(periods_per_year: object) -> float | None:
    return None if periods_per_year is None else checks.number("periods_per_year", periods_per_year, above=0)


def bars_per_year(times: pd.Index, given: float | None = None) -> Year:
    if given is not None:
        return Year(given, "as given")
    if not isinstance(times, pd.DatetimeIndex) or times[0] == times[-1]:
        return Year(_TRADING_DAYS, "assumed, as the bars have no dates")
    clock = times.tz_localize(None)
    gaps = (times[1:] - times[:-1]).to_numpy() / np.timedelta64(1, "D")
    gap = float(np.median(gaps))
    weekend = clock.day_of_week >= 5
    every_day = weekend.mean() > 0.15 and clock.day_of_week.nunique() >= min(7, int(gaps.sum()))
    days, kind = (365, "7-day weeks") if every_day else (_TRADING_DAYS, "trading days")
    if gap < 0.75:
        session = _bars_per_day(clock, gap, days)
        return Year(session * days, f"{session:g} bars a day, {kind}")
    if gap < 1.25 or (len(gaps) < 5 and gaps.max() <= 4):
        return Year(days, kind)
    for shortest, longest, bars, name in _CALENDARS:
        if shortest <= gap <= longest:
            return Year(bars, f"{name} bars")
    return Year(float(365.25 / gaps.mean()), "from the mean gap between irregular bars")


def _bars_per_day(clock: pd.DatetimeIndex, gap: float, days: int) -> float:
    counts = np.unique(clock.to_numpy().astype("datetime64[D]"), return_counts=True)[1]
    if len(counts) > 2:
        return float(np.median(counts[1:-1]))  # the first and last days may be cut short
    return float(max(counts.max(), round((1 if days == 365 else _SESSION_DAYS) / max(gap, 1e-9))))
