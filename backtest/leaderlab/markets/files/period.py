"""The rows from --start to --end."""

import re

import numpy as np
import pandas as pd

from leaderlab.errors import InputError
from leaderlab.markets.files.grid import Mask
from leaderlab.markets.files.request import Moment

_ISO = re.compile(r"\d{4}(?:-\d\d(?:-\d\d(?P<clock>[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?)?)?")


def in_period(index: pd.DatetimeIndex, start: Moment, end: Moment) -> Mask:
    """Both ends count, and a day, month or year counts whole."""
    keep = np.ones(len(index), dtype=bool)
    for option, moment in (("--start", start), ("--end", end)):
        if moment is not None:
            bound = _bound(option, str(moment).strip())
            if bound.tz is None or index.tz is None:
                times, bound = index.tz_localize(None), bound.tz_localize(None)
            else:
                times = index
            keep &= times >= bound if option == "--start" else times <= bound
    if not keep.any():
        raise InputError(
            f"no rows lie between --start and --end. The file runs from {when(index.min())} to {when(index.max())}."
        )
    return keep


def when(time: object) -> str:
    return str(time).removesuffix(" 00:00:00")


def _bound(option: str, text: str) -> pd.Timestamp:
    try:
        if found := _ISO.fullmatch(text):
            return pd.Period(text).end_time if option == "--end" and not found["clock"] else pd.Timestamp(text)
    except ValueError:
        pass
    raise InputError(f"{option} must be like 2024, 2024-03, 2024-03-15 or '2024-03-15 09:30', not {text!r}.")
