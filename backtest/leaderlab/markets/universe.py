"""Several assets on one calendar, each with bars of its own."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaderlab.core import checks
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_CELLS
from leaderlab.core.text import shorten
from leaderlab.markets import provenance
from leaderlab.markets.alignment import findings_on
from leaderlab.markets.bars import Bars, as_bars, checked_shape, with_extra
from leaderlab.markets.coarse_assets import Redated, redated
from leaderlab.markets.extras import Extras
from leaderlab.markets.files.grid import RETURNS
from leaderlab.markets.frames import FIELDS, by_symbol, field_key, has_close, one_asset
from leaderlab.markets.inputs import Table, as_table, checked_prices, time_text
from leaderlab.markets.labels import GivenRows, stated_ends
from leaderlab.markets.suspect import JUMPS, Findings, Timing, with_starting_bar

IDLE_BARS = 10
"""An asset that has had no price for so many of the account's bars is closed."""
_USE_RUN = "An account needs positive prices. `leaderlab run` (in Python, backtest) trades other series, in shares."


@dataclass(frozen=True, eq=False)
class Universe:
    """`times` are all those at which some asset has a price, and `rows` place each asset's bars among them."""

    times: pd.Index
    names: list[str]
    assets: list[Bars]
    rows: list[Ints]
    tables: list[Table]
    """Each asset's closes, as they were checked."""
    sources: list[Any]
    """The frames that they were taken from, which may carry a reader's stamp."""
    unpriced_end: str | None = None
    """The time of a last row that had no price at all."""
    left_out: Sequence[str] = ()
    """The assets that had no price."""
    extra_findings: Findings = field(default_factory=Findings)
    moves: Mapping[str, Redated] = field(default_factory=dict)
    """The assets whose prices count later than their dates."""
    at_open: bool = False
    """Whether orders fill at the next open."""

    def _table(self, name: str) -> Floats:
        table = np.full((len(self.times), len(self.names)), np.nan)
        for place, (bars, rows) in enumerate(zip(self.assets, self.rows, strict=True)):
            table[:, place][rows if len(rows) < len(table) else slice(None)] = getattr(bars, name)
        return table

    @cached_property
    def closes(self) -> Floats:
        """Times × assets, NaN where an asset has no bar."""
        return self._table("close")

    @cached_property
    def opens(self) -> Floats:
        return self._table("open")

    @cached_property
    def last_closes(self) -> Floats:
        """The latest close at each time, and 0 before the first."""
        if all(len(rows) == len(self.times) for rows in self.rows):
            return self.closes
        return np.array(pd.DataFrame(self.closes, copy=False).ffill().fillna(0.0), order="C")

    @cached_property
    def listed(self) -> NDArray[np.bool_]:
        """Times × assets: whether it has had a price in the last IDLE_BARS bars."""
        if (priced := ~np.isnan(self.closes)).all():
            return priced
        listed = priced.copy()
        for back in range(1, IDLE_BARS):
            listed[back:] |= priced[:-back]
        return listed

    @property
    def is_compounded(self) -> bool:
        """Whether some prices were made from returns, and so are not those of any real share."""
        given = [provenance.facts(each.attrs) for each in self.sources] + [each.options for each in self.tables]
        return any(each.get("values") in RETURNS for each in given)

    def until(self, row: int) -> "Universe":
        """Up to and including this row, without the assets that begin later. It still comes from the same files."""
        counts = {place: int(count) for place, rows in enumerate(self.rows) if (count := (rows <= row).sum())}
        cut = replace(
            self,
            times=self.times[: row + 1],
            names=[self.names[place] for place in counts],
            assets=[self.assets[place].until(count - 1) for place, count in counts.items()],
            rows=[self.rows[place][:count] for place, count in counts.items()],
            unpriced_end=None,
        )
        facts, arguments = self.origin
        vars(cut)["origin"] = facts | {"rows": row + 1, "last_time": time_text(cut.times[-1])}, arguments
        return cut

    def with_closes(self, closes: Sequence[Floats], whole_bars: bool) -> "Universe":
        """The same calendar with other prices. Without `whole_bars` it has the closes alone."""
        pairs = zip(self.assets, closes, strict=True)
        copy = replace(self, assets=[a.with_closes(new) if whole_bars else Bars(a.times, new) for a, new in pairs])
        vars(copy)["listed"] = self.listed
        return copy

    @cached_property
    def origin(self) -> tuple[dict[str, Any], list[str] | None]:
        """The summary's `data`, and the command-line arguments that give these data, if there are any."""
        stamps = [provenance.origin(source) for source in self.sources]
        for (facts, _), source in zip(stamps, self.sources, strict=True):
            facts["sha256"] = facts.get("sha256") or provenance.fingerprint(source)  # a simulation has a seed instead
        files = list({(facts["source"], facts["sha256"]): facts for facts, _ in stamps}.values())
        digest = hashlib.sha256("".join(facts["sha256"] for facts in files).encode()).hexdigest()
        data = files[0] if len(self.names) == 1 else {"sha256": files[0]["sha256"] if len(files) == 1 else digest}
        data = data | {"source": ", ".join(dict.fromkeys(facts["source"] for facts in files))}
        data.pop("unpriced_end", None)
        data |= (self.tables[0].findings.facts if len(self.names) == 1 else {}) | self.extra_findings.facts
        notes = [f"{f['source']}: " * (len(files) > 1) + note for f in files for note in f.get("notes", [])]
        for name, table in zip(self.names, self.tables, strict=True):
            notes += [f"{name}: " * (len(self.names) > 1) + note for note in table.findings.notes]
        notes += [f"Left out assets with no prices: {shorten(', '.join(self.left_out), 300)}."] * bool(self.left_out)
        notes += self.extra_findings.notes
        if any(facts["source"] == "simulated" for facts in files):
            notes.append("These prices are simulated. They say nothing about real markets.")
            data["hurst"] = (
                files[0].get("hurst") if all(f.get("hurst") == files[0].get("hurst") for f in files) else None
            )
        ends = {"rows": len(self.times), "first_time": time_text(self.times[0]), "last_time": time_text(self.times[-1])}
        words = stamps[0][1]
        if words is None or any(other != words for _, other in stamps):
            return data | ends | {"notes": notes}, None
        given = {word.partition("=")[0] for word in words}
        options = [f"--{key}={value}" for key, value in self.tables[0].options.items() if f"--{key}" not in given]
        return data | ends | {"notes": notes}, words + options


@contextmanager
def naming(asset: str, among: int) -> Iterator[None]:
    """A refusal says which asset it is about, if there are several."""
    try:
        yield
    except InputError as error:
        if among > 1:
            error.args = (f"{asset}: {error}",)
        raise


class _Asset(NamedTuple):
    name: str
    bars: Bars
    table: Table
    zone: str | None = None
    ends: pd.Index | None = None


def as_universe(
    prices: Any,
    extras: Extras | None = None,
    jumps: str = "refuse",
    values: str | None = None,
    at_open: bool = False,
    are_read: bool = False,
) -> Universe:
    """From one asset's closes or bars, a dict or a list of either, or a table of closes. NaN is no price.

    Opens are checked only for fills `at_open`, and with highs and lows if the bars `are_read` by a rule.
    """
    if isinstance(prices, str) or hasattr(prices, "__fspath__"):
        raise InputError("Prices are a Series, a DataFrame or a dict of them. Read a file with leaderlab.read_assets.")
    checks.one_of("jumps", jumps, JUMPS)
    if isinstance(prices, list) and prices and all(isinstance(row, Mapping) for row in prices):
        prices = pd.DataFrame(prices)
    is_listed = isinstance(prices, list | tuple) and any(isinstance(each, pd.DataFrame | pd.Series) for each in prices)
    whole, prices = prices, _by_name(prices) if is_listed else by_symbol(prices)
    found: list[_Asset] = []
    sources, ends = [], []
    for name, data in prices.items() if isinstance(prices, Mapping) else [(None, prices)]:
        if name is not None and hasattr(data, "__len__") and not len(data):
            continue
        with naming(str(name), len(prices) if name is not None else 1):
            labels = getattr(whole if name is None else data, "index", None)
            data, rows_given = (data, GivenRows.of(whole, data)) if name is None else one_asset(data)
            is_bars = isinstance(data, pd.DataFrame) and data.shape[1] > 1 and has_close(data.columns)
            parts, source, last = (_from_bars if is_bars else _from_closes)(data, jumps, values)
            if is_bars:
                parts = [
                    _Asset(each.name, *checked_shape(each.bars, each.table, jumps, at_open, are_read)) for each in parts
                ]
            if name is not None and len(parts) > 1:
                raise InputError(f"There are {len(parts)} columns, and none is named close. Pass closes or bars.")
        parts = [
            part._replace(
                bars=replace(part.bars, given=rows_given),
                zone=provenance.zone(source.attrs, part.name, max),
                ends=stated_ends(labels, part.bars.times),
            )
            for part in parts
        ]
        _refuse_final_zeros(source, parts)
        found += parts if name is None else [part._replace(name=str(name)) for part in parts]
        if (stated := provenance.facts(source.attrs).get("unpriced_end")) and provenance.origin(source)[1] is not None:
            ends += [pd.Timestamp(end) for end in (stated.values() if isinstance(stated, dict) else [stated]) if end]
        sources.append(source)
        ends.append(last)
    if not found:
        raise InputError("There are no prices. Give at least two for one asset.")
    if len({each.name for each in found}) < len(found):
        raise InputError("Two assets have the same name. Give each its own.")
    times, rows = _calendar(found)
    extra_findings = Findings()
    if extras is not None:  # by each asset's own dates, which are never later than its prices
        found, extra_findings = _with_extras(found, extras, times, rows)
    moves = redated([each.bars.times for each in found], [each.ends for each in found], times, rows)
    by_name = {found[place].name: move for place, move in moves.items() if len(move.kept)}
    if moves:
        found = [_moved(each, moves[place]) if place in moves else each for place, each in enumerate(found)]
        found = [each for each in found if len(each.bars)]
        times, rows = _calendar(found)
    names, assets, tables = [each.name for each in found], [each.bars for each in found], [each.table for each in found]
    for each, own in zip(found, rows, strict=True):
        with naming(each.name, len(names)):
            _refuse_routine_closing(times, own)
    if len(times) * len(names) > MAX_CELLS:
        raise InputError(f"{len(times):,} bars × {len(names):,} assets are past the limit of {MAX_CELLS:,}. Use fewer.")
    given = list(map(str, prices if isinstance(prices, Mapping) else [] if is_bars else sources[0]))
    left_out = [name for name in given if name not in names] if len(given) > len(names) else []
    end = _later(ends, times)
    return Universe(times, names, assets, rows, tables, sources, end, left_out, extra_findings, by_name, at_open)


def _with_extras(
    found: list[_Asset], extras: Extras, times: pd.Index, rows: list[Ints]
) -> tuple[list[_Asset], Findings]:
    """Assets with the same bars share one alignment."""
    assets, notes, by_calendar = [], [], {}
    for each, own in zip(found, rows, strict=True):
        bars = each.bars
        calendar = own.tobytes(), str(bars.times.dtype), each.zone, id(bars.given), tuple(bars.extra)
        if calendar not in by_calendar:
            with naming(each.name, len(found)):
                aligned, lagged = with_extra(bars, extras, each.zone, may_miss=own[-1] < len(times) - 1)
            by_calendar[calendar] = {name: aligned.extra[name] for name in extras.series}
            notes += lagged
        assets.append(each._replace(bars=replace(bars, extra={**bars.extra, **by_calendar[calendar]})))
    return assets, Findings(list(dict.fromkeys(notes))).joined(findings_on(extras.series, times))


def _moved(asset: _Asset, move: Redated) -> _Asset:
    findings = asset.table.findings.joined(Findings([move.note]))
    table = replace(asset.table, values=asset.table.values[move.kept], index=move.times, findings=findings)
    return asset._replace(bars=asset.bars.taken(move.kept, move.times), table=table)


def _refuse_routine_closing(times: pd.Index, rows: Ints) -> None:
    if rows[-1] - rows[0] < len(rows):
        return
    if (gap := np.median(np.diff(rows))) >= IDLE_BARS:
        raise InputError(
            f"Its prices usually lie {gap:,.0f} of the account's bars apart, and an asset is closed after "
            f"{IDLE_BARS} without one. Resample all the assets to the slowest one's dates, as "
            'prices.resample("ME").last() does for months, or leave it out.'
        )
    months = (times[rows[-1]] - times[rows[0]]).days / 30 if isinstance(times, pd.DatetimeIndex) else np.inf
    if (closings := np.count_nonzero(np.diff(rows) > IDLE_BARS)) > max(3, 2 * months):
        raise InputError(
            f"It would be closed {closings:,} times for want of a price in {IDLE_BARS} of the account's bars, as when "
            "markets keep different hours. Keep only the times that all the assets share, or resample them, as "
            'prices.resample("D").last() does for days.'
        )


def _refuse_final_zeros(source: pd.DataFrame, assets: list[_Asset]) -> None:
    """The reader drops zeros as days of suspension. Closing an asset at the price before would hide its ruin."""
    for asset in assets:
        last = provenance.fact(source.attrs, "zero_after", asset.name)
        if last and last.split()[0] == time_text(asset.bars.times[-1]).split()[0]:  # a slice may end sooner
            raise InputError(
                f"{asset.name} falls to 0 after {last} and does not recover. If it had no price, empty those cells. "
                "If it was wiped out, write a tiny price there, and give --jumps keep."
            )


def _by_name(listed: Sequence[Any]) -> dict[str, Any]:
    """A list's assets under their own names or their files'. Where those do not tell them apart, by number."""
    assets: list[Any] = []
    named: dict[str, Any] = {}
    for each in listed:
        if not isinstance(each, pd.DataFrame | pd.Series):
            raise InputError("Only some of the listed assets are Series or DataFrames. Pass a dict, with their names.")
        if isinstance(found := by_symbol(each), dict):
            named |= found
            assets += found.values()
        else:
            assets += [each] if each.ndim == 1 or has_close(found) else [column for _, column in found.items()]
    if len(named) == len(assets):
        return named
    for names in ([each.name if each.ndim == 1 else None for each in assets], list(map(_name_in_file, assets))):
        if len({str(name) for name in names if name not in (None, "")}) == len(assets):
            return dict(zip(map(str, names), assets, strict=True))
    return {f"asset {number}": each for number, each in enumerate(assets, 1)}


def _name_in_file(data: pd.DataFrame) -> str:
    facts = provenance.facts(data.attrs)
    return str(facts.get("symbol") or PurePath(facts.get("source", "")).stem.strip("-"))


def _from_bars(frame: pd.DataFrame, jumps: str, values: str | None) -> tuple[list[_Asset], pd.DataFrame, Any]:
    """The asset, the frame, and the label of its last row."""
    closes = frame.loc[:, [has_close([column]) for column in frame]]
    whole, priced = as_table(closes, "prices"), frame[closes.notna().all(axis=1)]
    name, assets = _name_in_file(frame) or "asset", []
    if len(priced) == 1:  # just listed: there is nothing to check its price against
        fields = {
            str(key).lower(): column.to_numpy(np.float64) for key, column in priced.select_dtypes("number").items()
        }
        table = _positive(as_table(closes.dropna().iloc[:, -1], "prices"))
        shape = {key: fields[key] for key in FIELDS if key in fields} | {"close": table.values[:, 0]}
        assets.append(_Asset(name, replace(Bars(table.index, shape["close"]), **shape), table))  # type: ignore[arg-type]
    elif len(priced):
        with _pointing_to_run(whole, values):
            bars, table = as_bars(priced, None, jumps, values)
        assets.append(_Asset(name, bars, _positive(table)))
    return assets, frame.copy(deep=False), whole.index[-1]


def _from_closes(data: Any, jumps: str, values: str | None) -> tuple[list[_Asset], pd.DataFrame, Any]:
    whole, assets = as_table(data, "prices"), []
    if len(whole.names) > 1 and "volume" in map(field_key, whole.names):
        raise InputError("There is a column of volume, and none named close. Name the price so, or drop the volume.")
    source = pd.DataFrame(whole.values, whole.index, whole.names, copy=False)
    source.attrs = whole.attrs
    facts, arguments = provenance.facts(source.attrs), whole.attrs.get("leaderlab", {}).get("arguments", [])
    if facts.get("values") and whole.stamp[1] is not None:
        values = "prices"  # the reader has seen to it
    timing = Timing(whole.index)
    for name, column in zip(whole.names, np.ascontiguousarray(whole.values.T), strict=True):
        priced, attrs = ~np.isnan(column), whole.attrs
        if not priced.any():
            continue
        if values in RETURNS:
            priced = with_starting_bar(priced, np.arange(len(priced)))
        if isinstance(adjusted := facts.get("adjusted"), dict):  # a reader of several assets tells it for each
            own = {"adjusted": facts.get("values") in RETURNS or adjusted.get(name)}
            attrs = {"leaderlab": {"facts": own, "arguments": arguments}}
        index, column = (whole.index, column) if priced.all() else (whole.index[priced], column[priced])
        table = Table("prices", column[:, np.newaxis], index, [name], attrs)
        with naming(name, len(whole.names)):
            with _pointing_to_run(table, values):
                shared = timing if index is whole.index else None
                table = checked_prices(table, jumps, values, shared) if len(index) > 1 else table
            bars = Bars(table.index, _positive(table).values[:, 0])
        assets.append(_Asset("asset" if whole.names == ["0"] else name, bars, replace(table, unchecked=whole)))
    return assets, source, whole.index[-1]


@contextmanager
def _pointing_to_run(given: Table, values: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if values in RETURNS or not (given.values <= 0).any():
            raise
        raise InputError(f"{error} {_USE_RUN}") from None


def _positive(table: Table) -> Table:
    table.require_finite()
    if table.values.min() <= 0:
        bar = int(np.argmax(table.values[:, 0] <= 0))
        raise InputError(f"The price at {time_text(table.index[bar])} is {table.values[bar, 0]:g}. {_USE_RUN}")
    return table


def _calendar(assets: list[_Asset]) -> tuple[pd.Index, list[Ints]]:
    indexes = [each.bars.times for each in assets]
    first = indexes[0]
    if all(index is first or index.equals(first) for index in indexes):
        return first, [np.arange(len(first))] * len(indexes)
    if all(isinstance(index, pd.DatetimeIndex) and index.is_normalized for index in indexes):
        days: list[Any] = indexes
        if len({str(index.tz) for index in days}) > 1:  # midnight in Tokyo and in New York stand for the same day
            indexes = [index.tz_localize(None) for index in days]
    kinds = {(isinstance(index, pd.DatetimeIndex), getattr(index, "tz", None) is None) for index in indexes}
    if len(kinds) > 1:
        raise InputError("Only some of the assets have dates, or a time zone, so they cannot be matched. Give all one.")
    if isinstance(first, pd.DatetimeIndex):
        zoned: list[Any] = indexes
        indexes = [index.tz_convert(zoned[0].tz) if index.tz else index for index in zoned]
        times = reduce(lambda a, b: a.union(b), indexes)
    else:
        labels, *others = ((each.table.unchecked or each.table).index for each in assets)
        if not labels.is_unique or not all(other.equals(labels) for other in others):
            raise InputError("The assets have no dates, and their rows have different labels. Give them dates.")
        times = labels[labels.isin(first.append(indexes[1:]))]
    return times, [np.asarray(times.get_indexer(index), np.int64) for index in indexes]


def _later(ends: list[Any], times: pd.Index) -> str | None:
    """The last of `ends` that lies after all `times`."""
    if not isinstance(times, pd.DatetimeIndex):
        return next((time_text(end) for end in ends if end not in times), None)
    if times.tz is not None:
        ends = [end.tz_localize(times.tz) if end.tz is None else end for end in ends]
    else:
        ends = [end.tz_localize(None) for end in ends]
    last = max(ends).normalize() if times.is_normalized else max(ends)
    return time_text(last) if last > times[-1] else None
