"""The readers: what was taken in, shown as pandas objects that remember it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.markets import provenance
from leaderlab.markets.intake.assets import FIELDS, Asset
from leaderlab.markets.intake.dates import is_daily
from leaderlab.markets.intake.gather import Intake, common_times, take_in
from leaderlab.markets.intake.options import Options
from leaderlab.markets.intake.prices import Wanted
from leaderlab.markets.intake.tables import as_table


def read_prices(source: Any, column: str | None = None, symbol: str | None = None, **options: Any) -> pd.Series:
    """One asset's prices, oldest first: the adjusted close where the table has one.

    source: a path, "-" for standard input, an open file, or a table from pandas, polars or Arrow.
    column, symbol: the series to take from a wide or a long table.
    start, end: the period, such as "2024" or "2024-03-15". Both ends count.
    values: "returns" or "percent" compounds a column of returns, and "prices" insists on prices.
    options: `start`, `end` and `values`, and those that settle what is ambiguous: columns, date_column, date_format,
        timezone, decimal, separator, encoding, header_line, sheet, symbol_column, keep_zeros and duplicates. An
        `InputError` names the one to give.

    >>> import io
    >>> import leaderlab as ll
    >>> ll.read_prices(io.StringIO("Datum;Schluss\\n15.03.2024;101,5\\n14.03.2024;100,0")).tolist()
    [100.0, 101.5]
    """
    told = Options.given_to(read_prices, column=column, symbol=symbol, **options)
    return _as_series(take_in(source, told, Wanted()))


def read_series(source: Any, **options: Any) -> pd.Series:
    """A rate or an extra series: its numbers as they stand. A refusal advises options that follow the file's name."""
    return _as_series(take_in(source, Options(values="prices", keep_zeros=True, **options), Wanted(is_aside=True)))


def read_bars(source: Any, column: str | None = None, symbol: str | None = None, **options: Any) -> pd.DataFrame:
    """One asset's open, high, low, close and volume, as far as the table has them, oldest first.

    source, column, symbol, options: as in `read_prices`.

    `close` is what that reads. If it is an adjusted close, the open, high and low are scaled with it. Volume is the
    table's own.

    >>> import io
    >>> import leaderlab as ll
    >>> ll.read_bars(io.StringIO("Date,Open,Close,Adj Close\\n2024-03-14,98,100,50")).to_dict("list")
    {'open': [49.0], 'close': [50.0]}
    """
    told = Options.given_to(read_bars, column=column, symbol=symbol, **options)
    [asset], origin = take_in(source, told, Wanted(bars=True))
    index, facts = _shown(asset)
    bars = pd.DataFrame({name: asset.fields[name] for name in FIELDS if name in asset.fields}, index)
    return provenance.stamp(bars, origin.facts | facts, origin.arguments)


def read_assets(sources: Any, **options: Any) -> pd.DataFrame:
    """The closes of several assets: a column for each, oldest row first, NaN where an asset has no price.

    sources: a wide table, a long one with a column of symbols, or a list of them. A file of one asset gives it
        its symbol or else the file's name.
    options: those of `read_prices`. They apply to every file.

    >>> import io
    >>> text = "date,ticker,close\\n2024-03-14,A,10\\n2024-03-15,A,11\\n2024-03-15,B,20"
    >>> import leaderlab as ll
    >>> ll.read_assets(io.StringIO(text)).to_dict("list")
    {'A': [10.0, 11.0], 'B': [nan, 20.0]}
    """
    assets, origin = take_in(sources, Options.given_to(read_assets, **options), Wanted(several=True))
    times, rows = common_times(assets)
    closes = np.full((len(assets), len(times)), np.nan)
    for close, own, asset in zip(closes, rows, assets, strict=True):
        close[own] = asset.fields["close"]
    index, zone = _shown(replace(assets[0], times=times))
    each = {asset.name: zone | asset.facts() for asset in assets}
    facts = origin.facts | {"column": None, "symbol": None}
    for key in ("adjusted", "unpriced_end", "zero_after", "zone"):
        if key == "adjusted" or any(own.get(key) for own in each.values()):
            facts[key] = {name: own.get(key) for name, own in each.items()}
    return provenance.stamp(pd.DataFrame(closes.T, index, list(each), copy=False), facts, origin.arguments)


def read_table(source: Any, **options: Any) -> pd.DataFrame:
    """Every column of numbers in a table, oldest row first. A missing cell is NaN and a 0 is real.

    source: as in `read_prices`.
    keep_column: a column to keep although it looks like row numbers, which are left out.
    options: `keep_column`, and as in `read_prices`, `start`, `end` and those that settle what is ambiguous.

    >>> import io
    >>> import leaderlab as ll
    >>> ll.read_table(io.StringIO("step,trend,carry\\n1,0.5,0\\n2,-1,2")).to_dict("list")
    {'trend': [0.5, -1.0], 'carry': [0.0, 2.0]}
    """
    table = as_table(source, "numbers", Options.given_to(read_table, **options))
    facts = table.source.facts | {"kept": sorted(table.kept)} | ({"zone": str(table.zone)} if table.zone else {})
    numbers = pd.DataFrame(table.values, table.index, table.names, copy=False)
    return provenance.stamp(numbers, facts, table.source.arguments)


def _as_series(intake: Intake) -> pd.Series:
    [asset], origin = intake
    index, facts = _shown(asset)
    prices = pd.Series(asset.fields["close"], index, name=asset.column, copy=False)
    return provenance.stamp(prices, origin.facts | facts, origin.arguments)


def _shown(asset: Asset) -> tuple[pd.Index, dict[str, str]]:
    """Daily bars show their local dates, and keep their zone as a fact."""
    if not isinstance(times := asset.times, pd.DatetimeIndex):
        return pd.RangeIndex(len(times)), {}
    if times.tz and is_daily(times.tz_localize(None)):
        return times.tz_localize(None).rename(None), {"zone": str(times.tz)}
    return times.rename(None), {}
