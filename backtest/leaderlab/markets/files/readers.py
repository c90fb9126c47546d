"""The readers: prices, bars, several assets and tables, each with its rows in time order."""

import hashlib
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.outputs import public_name
from leaderlab.core.text import counted, printable
from leaderlab.markets import provenance, suspect
from leaderlab.markets.files import cells, columns, vocabulary
from leaderlab.markets.files.dates import Times, as_index, dropped_zone, is_daily
from leaderlab.markets.files.formats import Source, name_of, read_grid
from leaderlab.markets.files.grid import RETURNS, Grid, Mask, Options, Reading, listed, mask
from leaderlab.markets.files.numbers import read_numbers
from leaderlab.markets.files.prices import Price, find_prices
from leaderlab.markets.periods import within
from leaderlab.markets.suspect import time_text

_COUNTS = ("missing_dropped", "zeros_dropped", "duplicates_dropped", "outside_period")
_NOTES = {
    "other_series": "Left out {} of other series than EQ, BE and BZ.",
    "outside_period": "Left out {} outside the period.",
    "missing_dropped": "Dropped {} with no price.",
    "zeros_dropped": "Dropped {} with a price of 0, as suspended trading.",
    "repeated": "Dropped {} with the time and value of another.",
    "overruled": "Dropped {} whose time has other values too, as --duplicates asks.",
    "reversed": "Reversed the rows, which ran newest first.",
    "sorted": "Sorted the rows by time.",
}
_SPOILED_NUMBER = r"[-+]?\d[\d.,]* ?[^\d\s]{1,4}|#[\w/]+[!?]|-?[^\0-\x7f][\d.,]+"  # "2.5 kg", "#REF!", "Ł2.5"
_ENDINGS = r"(?i)(?:\.(?:csv|tsv|txt|dat|xls.?|parquet|gz|zip))+$|^-$"


class _Asset(NamedTuple):
    name: str
    bars: pd.DataFrame
    facts: dict[str, Any]


def read_prices(source: Source, column: str | None = None, symbol: str | None = None, **options: Any) -> pd.Series:
    """One asset's prices, oldest first: the adjusted close where the file has one.

    source: a path, "-" for standard input, or an open file: text, a workbook or Parquet.
    column, symbol: the series to take from a wide or a long file.
    start, end: the period, such as "2024" or "2024-03-15". Both ends count.
    values: "returns" or "percent" compounds a column of returns, and "prices" insists on prices.
    options: `start`, `end` and `values`, and those that settle what is ambiguous: date_column, date_format, timezone,
        decimal, separator, encoding, header_line, sheet, symbol_column, keep_zeros and duplicates. An `InputError`
        names the one to give.

    >>> import io
    >>> import leaderlab as ll
    >>> ll.read_prices(io.StringIO("Datum;Schluss\\n15.03.2024;101,5\\n14.03.2024;100,0")).tolist()
    [100.0, 101.5]
    """
    return explain_prices(source, Options(column, symbol, **options))[0]


def read_bars(source: Source, column: str | None = None, symbol: str | None = None, **options: Any) -> pd.DataFrame:
    """One asset's open, high, low, close and volume, as far as the file has them, oldest first.

    source, column, symbol, options: as in `read_prices`.

    `close` is what that reads. If it is an adjusted close, the open, high and low are scaled with it. Volume is the
    file's own.

    >>> import io
    >>> import leaderlab as ll
    >>> ll.read_bars(io.StringIO("Date,Open,Close,Adj Close\\n2024-03-14,98,100,50")).to_dict("list")
    {'open': [49.0], 'close': [50.0]}
    """
    [asset] = _read(source, reading := Reading(Options(column, symbol, **options)), every=False, whole_bars=True)
    return _stamped(asset.bars, asset.facts, [source], reading.options)


def read_assets(sources: Source | Sequence[Source], **options: Any) -> pd.DataFrame:
    """The closes of several assets: a column for each, oldest row first, NaN where an asset has no price.

    sources: a wide file, a long file with a column of symbols, or a list of files. A file of one asset gives it
        its symbol or else the file's name.
    options: those of `read_prices`. They apply to every file.

    >>> import io
    >>> text = "date,ticker,close\\n2024-03-14,A,10\\n2024-03-15,A,11\\n2024-03-15,B,20"
    >>> import leaderlab as ll
    >>> ll.read_assets(io.StringIO(text)).to_dict("list")
    {'A': [10.0, 11.0], 'B': [nan, 20.0]}
    """
    assets, files = _read_all(sources, chosen := Options(**options), whole_bars=False)
    closes = pd.concat({asset.name: asset.bars["close"] for asset in assets}, axis=1, sort=True)
    each = list({(asset.facts["source"], asset.facts["sha256"]): asset.facts for asset in assets}.values())
    facts = each[0] | {"column": None, "symbol": None} | {key: sum(one[key] for one in each) for key in _COUNTS}
    for key in ("adjusted", "unpriced_end", "zero_after", "zone"):
        if any(key in asset.facts for asset in assets):
            facts[key] = {asset.name: asset.facts.get(key) for asset in assets}
    if len(each) > 1:
        facts["source"] = ", ".join(one["source"] for one in each)
        facts["sha256"] = hashlib.sha256("".join(one["sha256"] for one in each).encode()).hexdigest()
        facts["notes"] = [f"{printable(one['source'])}: {note}" for one in each for note in one["notes"]]
        facts["reordered"] = any(one["reordered"] for one in each)
    return _stamped(closes, facts, files, chosen)


def read_asset_bars(sources: Source | Sequence[Source], **options: Any) -> dict[str, pd.DataFrame]:
    """The assets of `read_assets`, each on its own times and with whole bars where its file has them."""
    assets, files = _read_all(sources, chosen := Options(**options), whole_bars=True)
    return {asset.name: _stamped(asset.bars, asset.facts, files, chosen) for asset in assets}


def read_table(source: Source, **options: Any) -> pd.DataFrame:
    """Every column of numbers in a file, oldest row first. A missing cell is NaN and a 0 is real.

    source: a path, "-" for standard input, or an open file.
    keep_column: a column to keep although it looks like row numbers, which are left out.
    options: `keep_column`, and as in `read_prices`, `start`, `end` and those that settle what is ambiguous.

    >>> import io
    >>> import leaderlab as ll
    >>> ll.read_table(io.StringIO("step,trend,carry\\n1,0.5,0\\n2,-1,2")).to_dict("list")
    {'trend': [0.5, -1.0], 'carry': [0.0, 2.0]}
    """
    if foreign := {"column", "symbol", "symbol_column", "keep_zeros", "values"} & set(options):
        raise TypeError(f"read_table() got an unexpected keyword argument {foreign.pop()!r}")
    with _opened(source, reading := Reading(Options(**options))) as (grid, times, facts):
        values = read_numbers(grid, places := _table_columns(grid, times)).T
        index, rows = _dated(grid, times, np.isfinite(values).sum(axis=1) > 0)
        if index is not None:
            order = _in_order(grid, index, values := values[rows], rows)
            index, values = index[order], values[order]
        facts |= _zone(times, index, rows, reading.options)
    table = pd.DataFrame(values, index, list(map(grid.name, places)), copy=False)
    facts |= _account(reading, table.columns, missing_dropped="Dropped {} with no values.")
    return _stamped(table, facts, [source], reading.options)


def explain_prices(source: Source, options: Options) -> tuple[pd.Series, dict[str, str]]:
    """The prices, and what was chosen to get them."""
    [(_, bars, facts)] = _read(source, reading := Reading(options), every=False, whole_bars=False)
    return _stamped(bars["close"].rename(facts["column"]), facts, [source], options), reading.choices


def _stamped(data: provenance.Data, facts: dict[str, Any], files: list[Source], options: Options) -> provenance.Data:
    names = [re.sub("^-(?=.)", "./-", public_name(name_of(source))) for source in files]
    return provenance.stamp(data, facts, names + options.arguments())


def _account(reading: Reading, names: Iterable[str], **wording: str) -> dict[str, Any]:
    counts, notes = reading.counts, list(map(printable, reading.notes))
    if (doubt := _encoding_doubt(reading)) and not str(list(map(vocabulary.subject, names))).isascii():
        notes.append(doubt)  # a letter outside the words that we know may be garbled, as Ł for £
    notes += [note.format(counted(counts[key], "row")) for key, note in (_NOTES | wording).items() if counts[key]]
    return {"notes": notes, "reordered": counts["reversed"] + counts["sorted"] > 0} | {
        key: counts[key] for key in _COUNTS
    }


@contextmanager
def _opened(source: Source, reading: Reading) -> Iterator[tuple[Grid, Times | None, dict[str, Any]]]:
    """The file's cells, times and first facts. Every refusal gets the file's name."""
    name = name_of(source)
    try:
        grid, sha256 = read_grid(source, reading)
        facts = {"source": public_name(name), "sha256": sha256, "column": None, "symbol": None}
        yield grid, columns.find_times(grid), facts
    except InputError as error:
        message = str(error)
        if not message.isascii() and (doubt := _encoding_doubt(reading)):
            message = f"{message.partition(' Correct')[0]} {doubt}"
        raise InputError(printable(f"{'The input' if name == '-' else name}: {message}")) from None


def _encoding_doubt(reading: Reading) -> str:
    kind = reading.choices.get("format", "")
    is_guess = re.match("(?i)text in (?!utf|ascii|none)", kind) and not reading.options.encoding
    return f"The file was taken for {kind}. If it is not, give --encoding, such as cp1252." if is_guess else ""


def _read_all(given: Any, options: Options, whole_bars: bool) -> tuple[list[_Asset], list[Source]]:
    if not (files := list(given) if isinstance(given, list | tuple | Generator) else [given]):
        raise InputError("The list of files is empty. Give at least one.")
    assets = [asset for file in files for asset in _read(file, Reading(options), True, whole_bars)]
    if (twice := Counter(asset.name for asset in assets).most_common(1)[0])[1] > 1:
        raise InputError(printable(f"Two files hold an asset named {twice[0]!r}. Rename one, or leave it out."))
    indexes: list[Any] = [asset.bars.index for asset in assets if len(files) > 1]
    dated = [index for index in indexes if isinstance(index, pd.DatetimeIndex)]
    if len(dated) < len(indexes) and (dated or len(set(map(len, indexes))) > 1):
        raise InputError("Some of the files have no dates, so their rows cannot be matched. Add dates to each.")
    are_daily = all(is_daily(index.tz_localize(None)) for index in dated)
    if not are_daily and len({index.tz is None for index in dated}) > 1:
        raise InputError("Only some of the files give a time zone, so their times cannot be matched. Add it.")
    for asset, index in zip(assets, dated, strict=False):
        if are_daily:  # vendors stamp a day at midnight, the open or the close
            asset.bars.index = index.tz_localize(None).normalize()
        elif index.tz:
            asset.bars.index = index.tz_convert(dated[0].tz)
    return assets, files


def _read(source: Source, reading: Reading, every: bool, whole_bars: bool) -> list[_Asset]:
    """The one asset that the options pick, or `every` one in the file."""
    options, assets = reading.options, []
    with _opened(source, reading) as (grid, times, facts):
        symbols, codes = columns.symbol_rows(grid, times, every)
        if not (own := codes >= 0).all():
            grid, times, codes = grid.take(own), times and times.take(own), codes[own]
        wanted = None if symbols or options.symbol is None else str(options.symbol)
        prices = find_prices(grid, times, wanted, every and not symbols)
        values = _numbers(grid, list(prices.values()), whole_bars and options.values not in RETURNS)
        places, dates, zones = [price.place for price in prices.values()], {}, {}
        twins = columns.own_dates(grid, times, places)
        for twin in set(twins):
            filled = [~np.isnan(values[place]) for place, each in zip(places, twins, strict=True) if each == twin]
            own_times = columns.find_times(grid, twin) if twin else times
            dates[twin] = own_times, *_dated(grid, own_times, np.any(filled, axis=0))
        for (owner, price), twin in zip(prices.items(), twins, strict=True):
            reading.choices["price"] = f"{grid.quoted(price.place)}, {price.why}"
            own_times, index, rows = dates[twin]
            has_signs = options.values == "prices" and any("%" in cell for cell in grid.sample(price.place))
            groups: Any = pd.Series(rows).groupby(codes[rows]).indices if len(symbols) > 1 else {0: slice(None)}
            for code, at in groups.items():
                symbol = symbols[code] if symbols else owner
                own_index = index if index is None or isinstance(at, slice) else index[at]
                bars, ends = _bars(grid, own_index, rows[at], price, values, len(prices) > 1)
                name = symbol or re.sub(_ENDINGS, "", PurePath(name_of(source)).name) or grid.name(price.place)
                found = {"column": grid.name(price.place), "symbol": symbol or None, "values": options.values}
                if (twin, code) not in zones:  # the columns of a wide file share theirs
                    zones[twin, code] = _zone(own_times, index, rows[at], options)
                rare = zones[twin, code] | ({"percent_signs": True} if has_signs else {})
                assets.append(_Asset(name, bars, facts | found | {"adjusted": price.adjusted} | ends | rare))
        if len(empty := [asset.name for asset in assets if asset.bars.empty]) == len(assets):
            raise InputError(f"{grid.quoted(places[0])} has no prices. Give another --column or another period.")
    reading.notes += [f"Left out assets with no prices: {listed(empty)}."] * bool(empty)
    account = _account(reading, map(grid.name, places))
    return [asset._replace(facts=asset.facts | account) for asset in assets if not asset.bars.empty]


def _zone(times: Times | None, index: pd.DatetimeIndex | None, rows: Ints, options: Options) -> dict[str, Any]:
    """The fact that `index` leaves out."""
    if (
        times is None
        or index is None
        or index.tz
        or not (options.timezone or np.isfinite(times.offsets[rows[:1]]).any())
    ):
        return {}
    return {"zone": zone} if (zone := dropped_zone(times.take(rows), options.timezone)) else {}


def _numbers(grid: Grid, prices: list[Price], whole_bars: bool) -> dict[int, Floats]:
    """The columns that are needed, by place. The prices are read together, so that one decimal mark serves all."""
    rest = [pair for price in prices for pair in price.fields.items() if whole_bars]
    volumes = [place for name, place in rest if name == "volume"]
    places = [price.place for price in prices] + [place for name, place in rest if name != "volume"]
    values = dict(zip(volumes + places, [*read_numbers(grid, volumes), *read_numbers(grid, places)], strict=True))
    for place, why, _, fields in prices:
        if why != "as asked" and "close" in fields and (negative := values[place] < 0).any():
            cause = f"is below zero beside a positive close. Give --column={grid.quoted(fields['close'])}."
            if (negative := negative & (read_numbers(grid, [fields["close"]])[0] > 0)).any():
                raise grid.refuse(int(negative.argmax()), place, cause)
    for place in places:
        if vocabulary.is_one_of(grid.names[place], vocabulary.CRSP_PRICES) and (values[place] < 0).any():
            grid.reading.notes.append(f"Dropped the minus signs in {grid.quoted(place)}, with which CRSP marks quotes.")
            values[place] = np.abs(values[place])
        if grid.options.values == "percent" and grid.matches(place, ".*%"):  # the sign has divided them by 100 already
            values[place] = 100 * values[place]
    return values


def _bars(
    grid: Grid, index: pd.DatetimeIndex | None, rows: Ints, price: Price, values: dict[int, Floats], is_wide: bool
) -> tuple[pd.DataFrame, dict[str, str | None]]:
    """Those of one asset's `rows` that have a price, in order, and the facts on any later rows."""
    close, are_returns = values[price.place][rows], grid.options.values in RETURNS
    are_real = grid.options.keep_zeros or are_returns or (close < 0).any() or not (close > 0).any()
    missing, zeros = np.isnan(close), (close == 0) & (not are_real)
    clock = rows if index is None else np.asarray(index.array.view(np.int64))
    if are_returns:
        missing = ~suspect.with_starting_bar(~missing, clock)
    ends: dict[str, str | None] = {"unpriced_end": None}
    ends_at_zero = zeros.any() and clock[zeros].max() > clock[close > 0].max()
    grid.reading.counts.update(missing_dropped=0 if is_wide else int(missing.sum()), zeros_dropped=int(zeros.sum()))
    priced: Any = ~(missing | zeros) if missing.any() or zeros.any() else slice(None)
    rows = rows[priced]
    fields = {name: values[place][rows] for name, place in price.fields.items() if place in values}
    plain, fields["close"] = fields.get("close"), close[priced]
    for name in [name for name in vocabulary.RANGE_ROLES if name in fields]:
        fields[name][(fields[name] == 0) & (not are_real)] = np.nan
        if price.adjusted and not vocabulary.has_any(grid.names[price.fields[name]], vocabulary.ROLES["adjusted"]):
            if plain is None:
                grid.reading.notes.append(f"Left out the {name}: without the plain close, it cannot be adjusted.")
                del fields[name]
            else:
                fields[name] = fields[name] / np.where(plain == 0, np.nan, plain) * fields["close"]
    names = [name for name in (*vocabulary.RANGE_ROLES, "close", "volume") if name in fields]
    table, times = np.column_stack([fields[name] for name in names]), pd.Index(rows) if is_wide else None
    if index is not None:
        times = index if isinstance(priced, slice) else index[priced]
        if not isinstance(order := _in_order(grid, times, fields["close"][:, None], rows), slice):
            times, table = times[order], table[order]
        if len(times) and clock.max() > clock[priced].max():
            ends["unpriced_end"] = time_text(index.max())
    times = pd.RangeIndex(len(table)) if times is None else times
    if ends_at_zero:
        ends["zero_after"] = time_text(times[-1])
    levels = suspect.as_levels(table[:, names.index("close")], times, grid.name(price.place), grid.options.values)
    table, names = (levels[:, np.newaxis], ["close"]) if are_returns else (table, names)
    return pd.DataFrame(table, times, _labels(*names).view(), copy=False), ends


@cache
def _labels(*names: str) -> pd.Index:
    """pandas takes longer to make these than the rest of a table."""
    return pd.Index(names)


def _table_columns(grid: Grid, times: Times | None) -> list[int]:
    notes, header = grid.reading.notes, grid.reading.choices.get("header")
    # Experts may be named by numbers, and without dates nothing proves which row is the first of data.
    if header and grid.options.header_line is None and times is None:
        if not grid.headed:
            line = grid.lines[0]
            notes.append(f"Took line {line} for data. If it holds the columns' names, give --header-line={line}.")
        elif all(map(str.isdigit, grid.names)):
            notes.append(f"Took {listed(grid.names, 3)} for names. If they are data, give --header-line=0.")
    places: dict[str, int] = {}
    skipped = []
    for place, first in enumerate(grid.row(0)):
        if (times and place in times.places) or (not grid.names[place] and grid.kind(place) == "missing"):
            continue
        # One number is enough: a column with bad cells must be refused, not lost.
        has_numbers = cells.kind(first) == "number" or grid.kinds(place)["number"] or grid.kind(place) == "missing"
        has_numbers = has_numbers or (grid.kind(place) == "text" and grid.matches(place, _SPOILED_NUMBER))
        if not has_numbers or (grid.name(place) != grid.options.keep_column and columns.is_row_number(grid, place)):
            skipped.append(place)
        elif (other := places.setdefault(grid.name(place), place)) != place:
            both = f"columns {other + 1} and {place + 1} the same name, {grid.quoted(place)}"
            raise InputError(f"{header or 'the header'} gives {both}. Rename one.")
    if not places:
        raise InputError("no column holds numbers. Check --separator and --header-line.")
    for twin in set(columns.own_dates(grid, times, list(places.values()))):
        if times and twin and (differ := mask(pc.not_equal(grid.text(twin), grid.text(times.places[0])))).any():
            raise grid.refuse(int(differ.argmax()), twin, "is not the row's date. Align the columns.")
    if skipped:
        notes.append(f"Left out columns of text, dates or row numbers: {listed(map(grid.name, skipped))}.")
    return list(places.values())


def _dated(grid: Grid, times: Times | None, has_value: Mask) -> tuple[pd.DatetimeIndex | None, Ints]:
    """The times that lie in the period, and their rows."""
    options, counts = grid.options, grid.reading.counts
    if times is None:
        if options.start is not None or options.end is not None:
            raise InputError("--start and --end need dates, and none were found. Give --date-column.")
        counts["missing_dropped"] += counts["blank_rows"]  # each may be a missing step
        return None, np.arange(len(grid.lines))
    rows = np.flatnonzero(dated := ~np.isnat(times.wall))
    if not dated.all():
        if (faulty := has_value & ~dated).any():
            raise grid.refuse(int(faulty.argmax()), times.places[0], "is no date. Fill it in or delete the row.")
        counts["missing_dropped"] += len(dated) - len(rows)
        times = times.take(rows)
    if (index := as_index(times, options.timezone)) is None:
        row = rows[np.isnan(times.offsets).argmax()]
        raise grid.refuse(row, times.places[0], "has no offset from UTC, although other times do. Add it.")
    top = index[:30]  # daily bars in UTC may belong to a market whose day begins before UTC's
    is_early = len(top) >= 10 and set(top.day_of_week) == {6, 0, 1, 2, 3} and (top.hour >= 11).all()
    if is_early and options.timezone is None and (times.offsets == 0).all():
        grid.reading.notes.append("The bars fall on Sunday to Thursday evenings in UTC. Give --timezone.")
    inside = within(index, options.start, options.end, ("--start", "--end"))
    if not inside.any():
        span = f"from {time_text(index.min())} to {time_text(index.max())}"
        raise InputError(f"no rows lie between --start and --end. The file runs {span}.")
    counts["outside_period"] += int((~inside).sum())
    return (index, rows) if inside.all() else (index[inside], rows[inside])


def _in_order(grid: Grid, index: pd.DatetimeIndex, values: Floats, rows: Ints) -> Ints | slice:
    """What to take to have each time once, in order. `values` has a row for each of the grid's `rows`."""
    ticks = (index if index.tz is None else index.tz_convert(None)).to_numpy().view(np.int64)
    if ((steps := np.diff(ticks)) > 0).all():
        return slice(None)
    order = np.argsort(ticks, kind="stable")
    repeats = np.flatnonzero(np.diff(ticks[order]) == 0)
    before, after = values[order[repeats]], values[order[repeats + 1]]
    differ = repeats[((before != after) & ~(np.isnan(before) & np.isnan(after))).any(axis=1)]
    if len(differ) and grid.options.duplicates is None:
        one, other = order[differ[0] : differ[0] + 2]
        what = f"two prices, {values[one, 0]} and {values[other, 0]}" if values.shape[1] == 1 else "two rows"
        # Rows of one time that differ in a label are different series, and --duplicates would lose one.
        pairs = enumerate(zip(grid.row(rows[one]), grid.row(rows[other]), strict=True))
        label = next((grid.quoted(at) for at, (a, b) in pairs if a != b and cells.kind(a) == "text"), "")
        raise InputError(
            f"lines {grid.lines[rows[one]]} and {grid.lines[rows[other]]} give {time_text(index[one])} {what}. "
            + f"They differ in {label}: if it names series, each needs a column of its own. " * bool(label)
            + "Correct the file, or keep one of each time with --duplicates=first or --duplicates=last."
        )
    order, counts = np.delete(order, repeats if grid.options.duplicates == "last" else repeats + 1), grid.reading.counts
    counts.update(duplicates_dropped=len(repeats), repeated=len(repeats) - len(differ), overruled=len(differ))
    counts["reversed" if (steps <= 0).all() else "sorted"] += int((np.diff(order) < 0).any())
    return order
