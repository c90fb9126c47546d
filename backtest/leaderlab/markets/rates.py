"""The rate that cash earns, from a number or a series, and the unit that it was written in."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.markets import provenance
from leaderlab.markets.alignment import aligned_rate
from leaderlab.markets.files.vocabulary import has_any, is_one_of
from leaderlab.markets.inputs import as_table, time_text

RATE_UNITS = ("fraction", "percent")


def yearly_rates(rate: Any, times: pd.Index, unit: str | None) -> tuple[Floats, str | None]:
    """The rate known at each of `times`, as a fraction a year, and the unit that a series was in."""
    unit = unit and checks.one_of("rate_unit", unit, RATE_UNITS)
    if isinstance(rate, Real | str) or rate is None:
        rate = rate / 100 if unit == "percent" and isinstance(rate, Real) else rate
        return np.full(len(times), checks.number("rate (0.04 is 4% a year)", rate, above=-0.5, below=1)), None
    rates, given = aligned_rate(rate, times), as_table(rate, "rates").values[:, 0]
    if np.isnan(rates[0]):
        raise InputError(
            f"The rate begins at {time_text(times[int(np.argmin(np.isnan(rates)))])}, and the account at "
            f"{time_text(times[0])}. Give earlier rates, or start later."
        )
    facts, arguments = provenance.origin(rate) if isinstance(rate, pd.Series) else ({}, None)
    low, high, largest = np.nanmin(given), np.nanmax(given), np.nanmax(np.abs(given))
    if facts.get("percent_signs"):  # the reader has divided them by 100
        unit = "percent"
    else:
        unit = unit or ("fraction" if arguments is None else _unit_of_file(facts.get("column") or "", largest))
        if unit == "fraction" and largest >= 1:
            raise InputError(
                f"The rates reach {largest:g}, which as a fraction is {100 * largest:g}% a year. "
                'If they are percentages, give --rate-unit percent (in Python, rate_unit="percent").'
            )
        rates = rates / 100 if unit == "percent" else rates
    if not (np.isfinite(rates) & (rates > -0.5)).all():
        raise InputError(f"The rates run from {low:g} to {high:g}. Give yearly rates of interest.")
    return rates, unit


def _unit_of_file(header: str, largest: float) -> str:
    """Near zero, percentages pass for fractions, so only a plain header makes them fractions."""
    if largest > 1 or has_any(header, "% pct percent percentage") or "per cent" in header.lower():
        return "percent"
    if largest <= 0.1 and is_one_of(header, "rate rates interest yield rf"):
        return "fraction"
    raise InputError(
        f"The rates reach {largest:g}, which may be {largest:g}% or {100 * largest:g}% a year. "
        "Give --rate-unit percent or --rate-unit fraction (in Python, rate_unit)."
    )
