"""Money that is paid into an account or out of it, and the bars on which it is booked."""

import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import listed
from leaderlab.markets import provenance
from leaderlab.markets.intake.files import is_file
from leaderlab.markets.intake.numbers import read_numbers, refuse_infinite
from leaderlab.markets.intake.options import Options
from leaderlab.markets.intake.schema import table_schema
from leaderlab.markets.intake.sources import opened
from leaderlab.markets.intake.tables import labelled
from leaderlab.markets.suspect import time_text
from leaderlab.stats.calendar import bars_per_year

_GIVE = "Give one number for each month, or a Series or a file of dated amounts"
_PAID_OUT = re.compile(r"(?i)^(?!.*(?:deposit|credit|\bin\b)).*(?:withdr|debit|outflow|redemp|\bout\b)")


def as_deposits(deposit: Any) -> "float | pd.Series[float]":
    """An amount a month, or amounts by their dates or, without dates, by their rows' labels."""
    if deposit is None or isinstance(deposit, Real):
        return checks.number("deposit", deposit or 0.0)
    if isinstance(deposit, str) and re.fullmatch(r"\W*[\d., ]+[k%]?", deposit) and not Path(deposit).exists():
        raise InputError(
            f"The deposit {deposit!r} is no file. Write an amount as a plain number, such as 1000 or -1000."
        )
    is_table = is_file(deposit) or len(getattr(deposit, "shape", ())) == 2
    found = pd.Series(deposit) if isinstance(deposit, Mapping) else _read(deposit) if is_table else deposit
    if not isinstance(found, pd.Series) or (len(found) and found.dtype.kind not in "iuf"):
        raise InputError(f"deposit cannot be read as amounts of money. {_GIVE}.")
    if isinstance(found.index, pd.PeriodIndex):
        found = found.to_timestamp()
    elif found.index.dtype.kind not in "iuM":
        try:
            found = found.set_axis(pd.to_datetime(found.index, format="ISO8601"))
        except (TypeError, ValueError):
            raise InputError(f"The deposits' labels are not dates such as 2024-03-15. {_GIVE}.") from None
    if found.index.hasnans or np.isinf(found.to_numpy(np.float64, na_value=0.0)).any():
        raise InputError(f"A deposit has no date, or is infinite. {_GIVE}.")
    return found


def _read(source: Any) -> "pd.Series[float]":
    """Unlike prices, every row counts, even one that repeats another."""
    with opened(source, Options(), "The deposits", has_own_options=True) as table:
        columns = table.columns
        schema, places = table_schema(columns, [])
        places = places if (told := columns.options.column) is None else [columns.find(told, "column")]
        if schema.times is None or len(places) > 1:
            raise InputError(
                f"it must have one column of dates and one of amounts, and has {listed(columns.names)}. Write "
                "withdrawals as negative amounts in that same column. If others do not count, name it: FILE:COLUMN."
            )
        refuse_infinite(columns, places, values := read_numbers(columns, places))
        index, kept = labelled(columns, schema.times, values)
        words = [columns.text(at).to_pylist() for at in schema.ignored if columns.kind(at) == "text"]
        for row, size in zip(kept.tolist(), amounts := values[0, kept], strict=True):
            if np.isnan(size) and table.is_file:
                raise columns.refuse(row, places[0], "is no amount. Write 0, or delete the row.")
            if size > 0 and any(
                _PAID_OUT.search(each or "") for each in [columns.name(places[0]), *(own[row] for own in words)]
            ):
                raise columns.refuse(row, places[0], "is called a withdrawal, but is positive. Give it a minus sign.")
    return provenance.stamp(pd.Series(amounts, index, name="deposit"), *table.origin)


def require_within(deposit: Any, times: pd.Index) -> None:
    """A deposit that is left out, or booked years early, would change the result unseen."""
    if not isinstance(deposit, pd.Series) or not len(paid := _paid(deposit)):
        return
    if isinstance(paid.index, pd.DatetimeIndex) != isinstance(times, pd.DatetimeIndex):
        raise InputError(f"Either the deposits or the prices have dates, but not both. {_GIVE}.")
    stamps, bars = _on_one_clock(paid.index, times)
    first = bars[0].normalize() if isinstance(bars, pd.DatetimeIndex) else bars[0]
    if len(outside := paid.index[(stamps < first) | (stamps > bars[-1])]):
        raise InputError(
            f"{len(outside):,} of the {len(paid):,} deposits, the first on {time_text(outside.min())}, lie outside the "
            f"prices, which run from {time_text(times[0])} to {time_text(times[-1])}. Leave them out, and count any "
            "earlier ones in the capital."
        )


def flows_at(deposit: Any, times: pd.Index, periods_per_year: float | None) -> Floats:
    """At each of an account's `times`. A dated amount waits for the next of them. One after the last is left out."""
    if isinstance(deposit, pd.Series):
        paid = _paid(deposit)
        return np.bincount(_bars_of(paid.index, times), paid.to_numpy(np.float64), len(times) + 1)[:-1].astype(float)
    flows = np.zeros(len(times))
    if deposit and isinstance(times, pd.DatetimeIndex):
        months = times.tz_localize(None).to_numpy().astype("M8[M]").view(np.int64)
        flows[1:] = deposit * np.diff(months)  # a quarter's bar gets three
    elif deposit:
        flows[1:] = deposit * np.diff(12 * np.arange(len(times)) // bars_per_year(times, periods_per_year).bars)
    return flows


def _paid(deposit: "pd.Series[float]") -> "pd.Series[float]":
    return deposit[deposit.fillna(0) != 0]


def _bars_of(labels: pd.Index, times: pd.Index) -> Ints:
    if not len(labels):
        return np.zeros(0, np.int64)
    stamps, bars = _on_one_clock(labels, times)
    return np.asarray(np.searchsorted(np.maximum.accumulate(bars.to_numpy()), stamps.to_numpy()))


def _on_one_clock(labels: Any, times: Any) -> tuple[Any, Any]:
    """Beside days, an amount counts on its own date, whatever its time or its zone."""
    if not isinstance(times, pd.DatetimeIndex):
        if times.dtype.kind not in "iu" or not times.is_monotonic_increasing:
            raise InputError("The prices have neither dates nor row numbers. Give the deposit as one number a month.")
        return labels, times
    bars = times.tz_localize(None)
    if bars.is_normalized:
        return labels.tz_localize(None).normalize(), bars
    return (labels.tz_convert(times.tz) if labels.tz and times.tz else labels).tz_localize(None), bars
