"""Each asset's bars, taken out of one table."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints, Mask
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_CELLS
from leaderlab.markets import provenance, suspect
from leaderlab.markets.intake import frames
from leaderlab.markets.intake.columns import Columns
from leaderlab.markets.intake.dates import Times, as_index, dropped_zone, read_times
from leaderlab.markets.intake.labels import Symbols
from leaderlab.markets.intake.numbers import read_numbers, refuse_infinite
from leaderlab.markets.intake.options import RETURNS, Advice, Options
from leaderlab.markets.intake.prices import Price, Wanted
from leaderlab.markets.intake.schema import Schema
from leaderlab.markets.intake.sources import Opened
from leaderlab.markets.intake.tables import GivenRows, labelled, oldest_first, once_each
from leaderlab.markets.intake.vocabulary import CRSP_PRICES, RANGE_ROLES, ROLES, has_any, is_one_of
from leaderlab.markets.suspect import time_text

FIELDS = (*RANGE_ROLES, "close", "volume")
_ENDINGS = r"(?i)(?:\.(?:csv|tsv|txt|dat|xls.?|parquet|gz|zip))+$|^(?:-|python|simulated)$"


@dataclass(frozen=True)
class Asset:
    name: str
    times: Any
    fields: dict[str, Floats]
    """The close, whichever other FIELDS were wanted, and further columns."""
    span: Any
    """The labels of its rows, with those that have no price."""
    column: str
    symbol: str
    adjusted: bool
    zone: Any
    """That of daily bars, if `times` leave it off."""
    zero_after: str | None
    """The time of its last price, if zeros follow."""
    ends: Any
    """When each bar's period is over, if its label says."""
    given: GivenRows | None
    source: Opened

    @property
    def file(self) -> str:
        path = self.source.known.get("source") or self.source.origin.facts["source"]
        return re.sub(_ENDINGS, "", PurePath(path).name)

    def take(self, rows: Ints) -> Self:
        fields = {name: values[rows] for name, values in self.fields.items()}
        return replace(self, times=self.times[rows], fields=fields, ends=None if self.ends is None else self.ends[rows])

    def facts(self) -> dict[str, Any]:
        end = None if self.span is self.times or self.span[-1] == self.times[-1] else time_text(self.span[-1])
        usual = {"column": self.column, "symbol": self.symbol or None, "adjusted": self.adjusted, "unpriced_end": end}
        return usual | {key: str(value) for key in ("zone", "zero_after") if (value := getattr(self, key))}


def check_cells(bars: int, assets: int) -> None:
    if bars * assets > MAX_CELLS:
        raise InputError(f"{bars:,} bars × {assets:,} assets are past the limit of {MAX_CELLS:,}. Use fewer.")


class _Rows(NamedTuple):
    """One symbol's, oldest first."""

    columns: Columns
    times: Times | None
    labels: Any
    places: Ints


def assets_of(source: Opened, schema: Schema, symbols: Symbols, prices: list[Price], wanted: Wanted) -> list[Asset]:
    """Those with no price too."""
    columns, times, codes = schema.columns, schema.times, symbols.codes
    if not (own := codes >= 0).all():
        columns, times, codes = columns.take(np.flatnonzero(own)), times and times.take(own), codes[own]
    numbers = _numbers(columns, prices, wanted)
    is_told = columns.options.values or columns.options.column
    for price in prices:
        if price.adjusted and not (is_told or schema.told.get(price.close) == "close"):
            _refuse_negative(columns, price, numbers[price.close])
    parts = {}
    for dates in dict.fromkeys(map(schema.own_dates.get, closes := [price.close for price in prices])):
        own_closes = [numbers[at] for at in closes if schema.own_dates.get(at) == dates]
        own_times = times if dates is None else read_times(columns, (dates,), None)
        parts[dates] = _by_symbol(columns, own_times, own_closes, codes, len(symbols.names))
    return [
        _asset(source, parts[schema.own_dates.get(price.close)][code], price, symbol, numbers, len(prices) > 1)
        for code, symbol in enumerate(symbols.names)
        for price in prices
    ]


def _by_symbol(columns: Columns, times: Times | None, closes: list[Floats], codes: Ints, count: int) -> list[_Rows]:
    labels, dated = labelled(columns, times, closes)
    groups: list[Any] = [(labels, dated)]
    if count > 1:
        check_cells(labels.nunique() if len(labels) * count > MAX_CELLS else 0, count)
        order = np.argsort(codes := codes[dated].astype(np.min_scalar_type(count)), kind="stable")
        groups = [(labels[at], dated[at]) for at in np.split(order, np.bincount(codes, minlength=count).cumsum()[:-1])]
    return [_Rows(columns, times, *oldest_first(columns, *group)) for group in groups]


def _numbers(columns: Columns, prices: list[Price], wanted: Wanted) -> dict[int, Floats]:
    """The columns that are needed, by place. The prices are read together, so that one decimal mark serves all."""
    with_bars = prices if wanted.bars and columns.options.values not in RETURNS else []
    volumes = [price.fields["volume"] for price in with_bars if "volume" in price.fields]
    places = [price.close for price in prices]
    places += [at for price in with_bars for name, at in price.fields.items() if name != "volume"]
    if any(map(columns.is_boolean, places)):
        raise InputError("they are all True or False. Pass the prices themselves, not a condition on them.")
    numbers = dict(zip(volumes, read_numbers(columns, volumes), strict=True))
    for at in (at for price in with_bars for at in price.others if wanted.others):
        with suppress(InputError):  # only a rule that asks for it will miss it
            numbers[at] = read_numbers(columns, [at])[0]
    refuse_infinite(columns, places, values := read_numbers(columns, places))
    return numbers | {at: _as_meant(columns, at, own) for at, own in zip(places, values, strict=True)}


def _as_meant(columns: Columns, place: int, values: Floats) -> Floats:
    if columns.options.values == "percent" and columns.matches(place, ".*%"):
        return 100 * values  # the sign has divided them by 100
    if is_one_of(columns.names[place], CRSP_PRICES) and (values < 0).any():
        columns.log.notes.append(f"Dropped the minus signs in {columns.quoted(place)}, with which CRSP marks quotes.")
        return np.abs(values)
    return values


def _refuse_negative(columns: Columns, price: Price, closes: Floats) -> None:
    if (closes < 0).any():
        plain = [Advice("column", columns.name(at)) for name, at in price.fields.items() if name == "plain"]
        cause = "is an adjusted close below zero, as when dividends were subtracted, so its returns mean nothing."
        raise columns.refuse(
            int((closes < 0).argmax()), price.close, cause, *plain, Advice("values", "prices", "to play it")
        )


def _asset(source: Opened, part: _Rows, price: Price, symbol: str, numbers: dict[int, Floats], is_wide: bool) -> Asset:
    symbol = price.symbol if is_wide or not symbol else symbol
    columns, known, column = part.columns, source.known, part.columns.name(price.close)
    missing, zeros = _without_price(numbers[price.close][part.places], columns.options)
    times, kept = part.labels, part.places
    if not (priced := ~(missing | zeros)).all():
        columns.log.counts.update(missing_dropped=0 if is_wide else int(missing.sum()), zeros_dropped=int(zeros.sum()))
        times, kept = times[priced], kept[priced]
    if not part.labels.is_unique:
        times, kept = once_each(columns, times, kept, numbers[price.close][:, np.newaxis], True)
    ends, name = frames.stated_ends(columns, part.times, times), symbol or column
    times, span, zone = _on_own_clock(part, times, kept)
    if source.is_intact and (end := provenance.fact(known, "unpriced_end", name)) and part.times:
        span = span.union([last if (last := pd.Timestamp(end)).tz else last.tz_localize(span.tz)])
    fields = _bars(columns, price, numbers, kept)
    fields["close"] = suspect.as_levels(fields["close"], times, column, columns.options.values)
    ends_at_zero = zeros.any() and zeros[np.flatnonzero(priced)[-1] :].any()
    is_whole = columns.labels is not None and len(columns.labels) == len(part.places) and times is not columns.labels
    return Asset(
        name=name,
        times=times,
        fields=fields,
        span=span,
        column=column,
        symbol=symbol or known.get("symbol") or "",
        adjusted=price.adjusted or bool(provenance.fact(known, "adjusted", name)),
        zone=zone or provenance.zone(known, name, max),
        zero_after=time_text(times[-1]) if ends_at_zero else provenance.fact(known, "zero_after", name),
        ends=ends,
        given=GivenRows(columns.labels, kept, times) if is_whole else None,
        source=source,
    )


def _on_own_clock(part: _Rows, times: Any, kept: Ints) -> tuple[Any, Any, str | None]:
    """Its times, its span and their zone. In one table, each asset may have offsets from UTC of its own."""
    zone = part.columns.options.timezone
    if not (part.times and len(kept) and np.isfinite(part.times.offsets[kept[0]])):
        return times, part.labels, None if getattr(times, "tz", None) else zone
    own: Any = as_index(part.times.take(kept), zone)
    later = part.labels[part.labels > times[-1]]
    span = own.append(later.tz_convert(own.tz) if later.tz else later.tz_localize(own.tz))
    return own, span, None if own.tz else dropped_zone(part.times.take(kept), zone)


def _without_price(close: Floats, options: Options) -> tuple[Mask, Mask]:
    """The empty cells, and the zeros that stand for no price. A spread or a count comes near 0, so its are real."""
    missing, zeros = np.isnan(close), close == 0
    if options.values in RETURNS and (first := int(missing.argmin())):
        missing[first - 1] = False  # the first return starts from there
    if options.values in RETURNS or options.keep_zeros or not zeros.any() or not len(real := close[~missing & ~zeros]):
        return missing, np.zeros_like(zeros)
    around = real[max((lowest := int(real.argmin())) - 5, 0) : lowest + 6]
    return missing, zeros & (real[lowest] > (2 * np.median(np.abs(np.diff(around))) if len(around) > 3 else 0))


def _bars(columns: Columns, price: Price, numbers: dict[int, Floats], kept: Ints) -> dict[str, Floats]:
    places = {columns.name(at): at for at in price.others if columns.name(at) not in FIELDS} | price.fields
    fields = {name: numbers[at][kept] for name, at in (places | {"close": price.close}).items() if at in numbers}
    plain = fields.pop("plain", None) if "plain" in price.fields else None
    fields = fields if columns.options.keep_zeros else without_zeros(fields)
    return _adjusted(columns, price, fields, plain) if price.adjusted else fields


def without_zeros(fields: dict[str, Floats]) -> dict[str, Floats]:
    """Vendors write 0 for an open, a high or a low that they lack, and a stop would fill there."""
    zeroed = [name for name in RANGE_ROLES if name in fields and not fields[name].all()]
    if not zeroed or fields["close"].min() <= 0:
        return fields
    return fields | {name: np.where(fields[name] == 0, np.nan, fields[name]) for name in zeroed}


def _adjusted(columns: Columns, price: Price, fields: dict[str, Floats], plain: Floats | None) -> dict[str, Floats]:
    """An adjusted close rescales its whole bar. With no plain close to go by, it must lie inside the bar already."""
    shape, close = [name for name in RANGE_ROLES if name in fields], fields["close"]
    raw = [name for name in shape if not has_any(columns.names[price.fields[name]], ROLES["adjusted"])]
    if raw and plain is not None:
        return fields | {name: fields[name] / np.where(plain == 0, np.nan, plain) * close for name in raw}
    if raw and np.mean((close <= fields.get("high", -np.inf)) & (close >= fields.get("low", np.inf))) < 0.98:
        columns.log.notes.append(f"Left out the {', '.join(raw)}: without the plain close, they cannot be adjusted.")
        return {name: values for name, values in fields.items() if name not in raw}
    return fields
