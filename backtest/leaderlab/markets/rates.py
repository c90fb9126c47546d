"""The rate that cash earns, from a number or a series, and the unit that it was written in."""

import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.markets import provenance
from leaderlab.markets.extras import aligned_rate, one_column
from leaderlab.markets.suspect import time_text

_IN_A_YEAR = {"": 1, "/year": 1, "/month": 12, "/day": 252}
RATE_UNITS = [unit + period for period in _IN_A_YEAR for unit in ("percent", "fraction")]
_HIGHEST_USUAL = 25  # percent a year
_NAMES_PERIOD = r"^RF\b|(?i:(?:per|a) (?:month|day)|/ ?(?:month|day)|\bp\.? ?m\b|\ba\.[md]\.)"
_MAY_NAME_PERIOD = r"(?i)monthly|daily|return"  # or only how often a yearly rate is published
_NAMES_INDEX = r"(?i:^(?!.*(?:rate|yield|average)).*index)"
_NAMES_OTHER_UNIT = rf"(?i:\bbps?\b|basis point)|{_NAMES_INDEX}"
_UNITS = (
    "Give --rate-unit (in Python, rate_unit): percent or fraction for yearly rates, "
    "and percent/month, percent/day or the like for others."
)


def yearly_rates(rate: Any, times: pd.Index, unit: str | None) -> tuple[Floats, str | None]:
    """The rate known at each of `times`, as a fraction a year, and the unit that a series was in."""
    unit = unit and checks.one_of("rate_unit", unit, RATE_UNITS)
    if isinstance(rate, Real | str) or rate is None:
        rate = _yearly(rate, unit) if unit and isinstance(rate, Real) else rate
        return np.full(len(times), checks.number("rate (0.04 is 4% a year)", rate, above=-0.5, below=1)), None
    rates = aligned_rate(table := one_column("rate", rate), times)
    if np.isnan(rates[0]):
        raise InputError(
            f"The rate begins at {time_text(times[int(np.argmin(np.isnan(rates)))])}, and the account at "
            f"{time_text(times[0])}. Give earlier rates, or start later."
        )
    name, given = table.names[0].replace("_", " "), table.values[~np.isnan(table.values)]
    if isinstance(rate, pd.Series) and provenance.origin(rate).facts.get("percent_signs"):  # read as hundredths
        rates, given, name, unit = 100 * rates, 100 * given, f"{name} %", unit and unit.replace("fraction", "percent")
    if _needs_period(name, given, unit or ""):
        raise InputError(f"{table.names[0]!r} may be a rate a month or a day. {_UNITS} If it is yearly, add /year.")
    if unit in ("percent", "fraction") and re.search(_NAMES_INDEX, name):
        raise InputError(f"{table.names[0]!r} may be an index. If it holds yearly rates, give --rate-unit {unit}/year.")
    unit = unit or _unit_of(name, given)
    if unit.startswith("fraction") and (largest := np.abs(given).max()) >= 1:
        raise InputError(f"The rates reach {largest:g}, which as a fraction is {100 * largest:g}%. {_UNITS}")
    if not (np.isfinite(rates := _yearly(rates, unit)) & (rates > -0.5)).all():
        raise InputError(f"The rates run from {given.min():g} to {given.max():g}. Give rates of interest.")
    return rates, unit


def _needs_period(name: str, rates: Floats, unit: str) -> bool:
    is_doubtful = not unit and re.search(_MAY_NAME_PERIOD, name) and ("month" in name.lower() or rates.max() <= 1)
    return "/" not in unit and bool(is_doubtful or re.search(_NAMES_PERIOD, name))


def _yearly(rates: Any, unit: str) -> Any:
    scale, slash, period = unit.partition("/")
    rates, count = rates / (100 if scale == "percent" else 1), _IN_A_YEAR[slash + period]
    return rates if count == 1 else (1 + rates) ** count - 1


def _unit_of(name: str, rates: Floats) -> str:
    """Small numbers prove nothing: near zero, percentages pass for fractions. A nameless series is like a number."""
    largest, says_percent = np.abs(rates).max(), re.search(r"(?i)%|pct|per ?cent", name)
    if name == "0" or not largest:
        return "fraction"
    if not says_percent and (
        re.search(_NAMES_OTHER_UNIT, name) or np.median(rates) > _HIGHEST_USUAL or _compounds(rates)
    ):
        raise InputError(
            f"The rates, from {rates[0]:g} to {rates[-1]:g}, look like an index, prices or basis points. "
            f"Work out the yearly rates first. If they are rates: {_UNITS}"
        )
    if largest > 1 or says_percent:
        return "percent"
    raise InputError(f"The rates reach {largest:g}, which may be {largest:g}% or {100 * largest:g}%. {_UNITS}")


def _compounds(rates: Floats) -> bool:
    """An index of interest creeps, and hardly ever turns."""
    moves = np.diff(rates)[np.diff(rates) != 0]
    creeps = len(moves) >= 5 and np.median(np.abs(moves)) < 0.01 * np.median(rates)
    return bool(creeps and np.mean(moves[1:] * moves[:-1] < 0) < 0.02)
