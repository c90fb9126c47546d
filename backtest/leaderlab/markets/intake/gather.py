"""The assets of one source or several, under their names and on one clock."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import counted, listed, printable
from leaderlab.markets import provenance
from leaderlab.markets.intake import cells
from leaderlab.markets.intake.assets import Asset, assets_of, check_cells
from leaderlab.markets.intake.dates import is_daily
from leaderlab.markets.intake.files import is_file
from leaderlab.markets.intake.options import Options
from leaderlab.markets.intake.prices import Wanted
from leaderlab.markets.intake.schema import price_schema
from leaderlab.markets.intake.sources import COUNTS, Opened, opened
from leaderlab.markets.intake.tables import is_a_day_early
from leaderlab.markets.intake.vocabulary import PRICE_ROLES, RANGE_ROLES, fold, owner, role
from leaderlab.markets.provenance import Origin

_FEW_PRICES = 3


class Intake(NamedTuple):
    assets: list[Asset]
    origin: Origin


def take_in(given: Any, options: Options, wanted: Wanted) -> Intake:
    """The assets that have a price: one, unless `wanted.several`."""
    sources = _sources(list(given) if isinstance(given, Iterator) and not is_file(given) else given)
    parts = [_read(source, name, options, wanted, len(sources) > 1) for name, source in sources]
    if not (assets := [asset for part in parts for asset in part.assets]):
        raise InputError("There are no prices: the list or the dict is empty, or all its assets are.")
    if len(assets) > 1 and not wanted.several:
        raise InputError(f"There are {len(assets):,} assets. Select one, or pass them all to invest.")
    keys = [name for name, _ in sources]
    if keys == [None]:
        return Intake(_on_one_clock(assets), parts[0].origin)
    assets = _told_apart(assets, are_lone=keys[0] is None and len(assets) == len(parts))
    origin = _merged([part.origin for part in parts], keys, options)
    are_files = keys[0] is None and all(asset.source.is_file for asset in assets)
    return Intake(_on_one_clock(assets), _of_files(origin, parts, options) if are_files else origin)


def _sources(given: Any) -> list[tuple[str | None, Any]]:
    """With their names, if they are in a dict. A dict of columns and a list of rows are one table."""
    if isinstance(given, Mapping):
        return [(None, given)] if _are_columns(given) else [(str(name), each) for name, each in given.items()]
    if not isinstance(given, list | tuple):
        return [(None, given)]
    first = given[0] if given else "-"
    is_path = is_file(first) and not (isinstance(first, str) and first != "-" and cells.kind(first) != "text")
    return [(None, each) for each in given] if is_path or hasattr(first, "__arrow_c_stream__") else [(None, given)]


def _are_columns(given: Mapping[Any, Any]) -> bool:
    """Series are assets, unless they are named as a close and another part of its bar."""
    if any(is_file(each) or np.ndim(each) != 1 for each in given.values()):
        return False
    if not any(hasattr(each, "__arrow_c_stream__") for each in given.values()):
        return len({*map(len, given.values())}) == 1
    roles = {role(name) for name in map(str, given) if not owner(name) and (len(name) > 3 or not name.isupper())}
    return bool(roles & {*PRICE_ROLES} and roles & {*RANGE_ROLES, "volume"})


def _read(source: Any, name: str | None, options: Options, wanted: Wanted, is_one_of_several: bool) -> Intake:
    if name is not None and not is_file(source) and hasattr(source, "__len__") and not len(source):
        source = [np.nan]
    wanted = wanted._replace(several=wanted.several and name is None)
    with opened(source, options, name or "The prices", is_one_of_several or wanted.is_aside) as table:
        columns = table.columns_to_read()
        read = adjusted if isinstance(adjusted := table.known.get("adjusted"), dict) else ()
        schema, symbols, prices = price_schema(
            columns, columns.names if table.is_series else read, wanted, is_one_of_several
        )
        assets = assets_of(table, schema, symbols, prices, wanted)
        if not (priced := [asset for asset in assets if len(asset.times)]) and name is None:
            raise InputError(f"{columns.quoted(prices[0].close)} has no prices.")
    columns.log.notes += _notes_on_thin(assets, symbols.place is not None)
    origin = table.described(schema)
    if not priced:
        return Intake([], origin._replace(facts=origin.facts | {"notes": ["It has no prices, and was left out."]}))
    if len(assets) > 1:
        return Intake(priced, origin)
    facts = assets[0].facts() | ({"column": None} if table.is_series else {})
    if table.told("values") == "prices" and columns.matches(prices[0].close, ".*%"):
        facts["percent_signs"] = True
    lone = replace(assets[0], name=name or _lone_name(assets[0], table))
    return Intake([lone], origin._replace(facts=facts | origin.facts))


def _lone_name(asset: Asset, table: Opened) -> str:
    """A file names its asset. In Python, a lone column does."""
    if not table.is_file and len(table.columns.data) - table.columns.levels == 1 and asset.column != "0":
        return asset.column
    return asset.symbol or asset.file or (asset.column if table.is_file else "asset")


def _notes_on_thin(assets: list[Asset], is_long: bool) -> Iterator[str]:
    if empty := [asset.name for asset in assets if not len(asset.times)]:
        yield f"Left out assets with no prices: {listed(empty, 30)}."
    most = min(_FEW_PRICES, np.median([len(asset.times) for asset in assets]) / 10) if is_long else 0
    if few := [f"{each.name} ({counted(len(each.times), 'price')})" for each in assets if 0 < len(each.times) <= most]:
        yield f"These count as assets of their own, so check their spelling: {listed(few)}."


def _told_apart(assets: list[Asset], are_lone: bool) -> list[Asset]:
    """Where lone assets' names are alike, by their files, their columns or, in Python, their numbers."""
    choices = [[asset.name for asset in assets]]
    if are_lone:
        choices = [[] if "asset" in choices[0] else choices[0], [asset.symbol or asset.file for asset in assets]]
        are_files = any(asset.source.is_file for asset in assets)
        choices.append([each.column if are_files else f"asset {number}" for number, each in enumerate(assets, 1)])
    for names in choices:
        if len({*names} - {""}) == len(assets):
            return [replace(asset, name=name) for asset, name in zip(assets, names, strict=True)]
    twice = Counter(asset.name for asset in assets).most_common(1)[0][0]
    raise InputError(printable(f"Two assets are named {twice!r}. Rename one, or leave it out."))


def _merged(origins: list[Origin], keys: list[str | None], options: Options) -> Origin:
    """What the sources agree on, and the rest under each one's name."""
    each = [origin.facts for origin in origins]
    facts = {key: value for key, value in each[0].items() if all(own.get(key) == value for own in each)}
    facts |= {"columns": {}, "ignored": {}, "notes": [], "sha256": None} | dict.fromkeys(COUNTS, 0)
    for key, (own, arguments) in zip(keys, origins, strict=True):
        name = key or (arguments or [own["source"]])[0]
        for table in ("columns", "ignored"):
            facts[table] |= {f"{name}:{column}": role for column, role in own[table].items()}
        facts |= {count: facts[count] + own[count] for count in COUNTS}
        facts["notes"] += [printable(f"{name}: {note}") for note in own["notes"]]
    present = {fold(column) for own in each for column in own["columns"]}
    if unknown := [name for name in options.roles() if fold(name) not in present]:
        raise InputError(f"--columns names {listed(unknown)}, which none of the tables has.")
    sources = ", ".join(dict.fromkeys(own["source"] for own in each))
    return Origin(facts | {"source": sources, "reordered": facts.get("reordered", True)}, None)


def _of_files(merged: Origin, parts: list[Intake], options: Options) -> Origin:
    sha256 = provenance.digest(part.origin.facts["sha256"].encode() for part in parts)
    paths = [word for part in parts for word in (part.origin.arguments or [])[:1]]
    return Origin(merged.facts | {"sha256": sha256}, paths + [f"--{word}" for word in options.words()])


def _distinct_times(assets: Sequence[Asset]) -> list[Any]:
    first = assets[0].times
    return [first, *(each.times for each in assets if each.times is not first and not _same(each.times, first))]


def _same(one: pd.Index, other: pd.Index) -> bool:
    return len(one) == len(other) and one.dtype == other.dtype and one.equals(other)


def _on_one_clock(assets: list[Asset]) -> list[Asset]:
    """Closes of one date are simultaneous, whether a vendor stamps them at midnight, the open or the close."""
    indexes = _distinct_times(assets)
    if len({isinstance(index, pd.DatetimeIndex) for index in indexes}) > 1:
        raise InputError("Some of the assets have no dates, so their rows cannot be matched. Add dates to each.")
    if len(indexes) == 1 or not isinstance(indexes[0], pd.DatetimeIndex):
        return assets
    has_zones = len({str(index.tz) for index in indexes}) > 1
    if not has_zones and all(index.is_normalized for index in indexes):
        return assets
    walls = [index.tz_localize(None) for index in indexes]
    if all(map(is_daily, walls)) and (has_zones or not is_daily(walls[0].append(walls[1:]))):
        return list(map(_by_date, assets))
    if len({index.tz is None for index in indexes}) > 1:
        raise InputError("Only some of the assets have a time zone, so their times cannot be matched. Add it.")
    return [_restamped(each, lambda times: times.tz_convert(indexes[0].tz)) for each in assets] if has_zones else assets


def _by_date(asset: Asset) -> Asset:
    if (zone := asset.times.tz or asset.zone) and is_a_day_early(asset.times, zone):
        raise InputError(
            f"{asset.name} falls on Sunday to Thursday evenings in {zone}, so these are not its market's dates. "
            "Give each asset its local date, or its own file with a timezone."
        )
    return replace(_restamped(asset, lambda times: times.tz_localize(None).normalize()), zone=zone)


def _restamped(asset: Asset, change: Callable[[Any], Any]) -> Asset:
    times = change(asset.times)
    return replace(asset, times=times, span=change(asset.span), given=asset.given and asset.given._replace(times=times))


def common_times(assets: Sequence[Asset]) -> tuple[pd.Index, list[Ints]]:
    """Those at which some asset has a price, and each one's rows among them."""
    times, *others = _distinct_times(assets)
    if others and isinstance(times, pd.DatetimeIndex):
        times = times.append(others).unique().sort_values()
    elif others:
        if not (span := assets[0].span).is_unique or not all(each.span.equals(span) for each in assets):
            raise InputError("The assets have no dates, and their rows have different labels. Give them dates.")
        times = span[span.isin(times.append(others))]
    check_cells(len(times), len(assets))
    whole = np.arange(len(times))
    return times, [whole if len(each.times) == len(times) else times.get_indexer(each.times) for each in assets]
