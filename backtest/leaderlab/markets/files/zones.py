"""Wall-clock readings and offsets as one index."""

import datetime

import numpy as np
import pandas as pd

from leaderlab.markets.files.dates import Times
from leaderlab.markets.files.numeric_dates import EPOCH

# Enough to name the daylight-saving rules of the main exchanges.
_MARKET_ZONES = """
    America/New_York America/Chicago America/Denver America/Los_Angeles America/Sao_Paulo Europe/London
    Europe/Berlin Europe/Athens Europe/Moscow Asia/Jerusalem Australia/Sydney Pacific/Auckland"""


def as_index(times: Times, zone: str | None) -> pd.DatetimeIndex | None:
    """Daily bars keep their local date, intraday bars their instant. None if only some have offsets."""
    wall = pd.DatetimeIndex(times.wall)
    unknown = np.isnan(times.offsets)
    if unknown.all():
        return wall
    if unknown.any():
        return wall if _is_daily(wall) else None
    instants = pd.DatetimeIndex(times.wall - times.offsets.astype("m8[m]")).tz_localize("UTC")
    if zone:
        local = instants.tz_convert(zone)
        return local.tz_localize(None) if _is_daily(local.tz_localize(None)) else local
    if times.spelling == EPOCH or _is_daily(wall):
        return wall
    if np.ptp(times.offsets) == 0:
        return instants.tz_convert(datetime.timezone(datetime.timedelta(minutes=times.offsets[0])))
    for name in _MARKET_ZONES.split():
        if all((instants[:rows].tz_convert(name).tz_localize(None) == wall[:rows]).all() for rows in (1, None)):
            return instants.tz_convert(name)
    return instants


def seems_a_day_early(index: pd.DatetimeIndex) -> bool:
    """Whether daily bars in UTC belong to a market whose day begins before UTC's."""
    top = index[:30]
    return len(top) >= 10 and set(top.day_of_week) == {6, 0, 1, 2, 3} and bool((top.hour >= 11).all())


def _is_daily(wall: pd.DatetimeIndex) -> bool:
    """No day has two different times."""
    stamps = np.sort(wall.to_numpy(), kind="stable")
    days = stamps.astype("M8[D]")
    return not ((days[1:] == days[:-1]) & (stamps[1:] != stamps[:-1])).any()
