"""What a user really holds, from Python or from a broker's file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.text import printable
from leaderlab.markets.files.formats import Source, name_of, read_grid
from leaderlab.markets.files.grid import Grid, Options, Reading
from leaderlab.markets.files.numbers import read_numbers

_ASSETS = ("asset", "symbol", "ticker", "instrument", "security", "name")
_SHARES = ("shares", "quantity", "qty", "units", "position", "holdings?")
_NOT_SHARES = r"(?i)weight|value|percent|pct|price|cost|outstanding|notional|long|short|\b(?:usd|eur|gbp)\b|[%$€£]"
_SIDES = ({"long", "short"}, {"l", "s"}, {"buy", "sell"})
_SHORT = re.compile(r"ss?$|-1$|sld|sold|sell|.*short", re.IGNORECASE)


def read_holdings(source: Source) -> dict[str, float]:
    """A column of assets and one of shares. An asset's rows are added up, and a header alone means no holdings."""
    try:
        return _holdings(_table(source))
    except InputError as error:
        cause = re.sub(r"(, or give| Give| If the line)[^.]*--.*| or empty it\.", ".", str(error)).replace("..", ".")
        raise InputError(printable(f"{name_of(source)}: {cause} Holdings are lines such as SPY,120.")) from None


def _table(source: Source) -> Grid:
    """Above prices, a row with no number is one more row of the header. Here it would be a holding that is lost."""
    try:
        return _below_header(read_grid(source, Reading(Options(header_line=0)))[0])
    except InputError as error:
        if not (titled := re.match(r"another table starts at line ([2-9])\.", str(error))):
            raise
    grid = read_grid(source, Reading(Options(header_line=(header := int(titled[1])))))[0]
    if grid.lines[0] > header + 1:
        raise InputError(f"line {header + 1} has no number of shares.")
    return grid


def _named(words: Sequence[str], names: list[str]) -> int | None:
    return next((at for word in words for at, name in enumerate(names) if re.match(rf"(?i)\W*{word}\b", name)), None)


def _below_header(grid: Grid) -> Grid:
    """The header is the first row that names a column of shares or, failing that, a first row of plain words."""
    rows = [grid.row(at) for at in range(min(len(grid.lines), 20))]
    found = [at for at, row in enumerate(rows) if sum(map(bool, row)) > 1 and _named(_SHARES, row) is not None]
    if not (found or all(re.fullmatch(r"\D+", cell) for cell in rows[0])):
        return grid
    header = found[0] if found else 0
    return replace(grid, names=rows[header]).take(np.arange(len(grid.lines)) > header)


def _tells_side(grid: Grid, place: int) -> bool:
    """Some brokers give every quantity as positive. Tax lots are long or short too, but in their term."""
    if re.search(r"(?i)^\W*(?:side|direction|l\W+s\b|b\W+s\b|(?:buy|long)\W+(?:sell|short)\W*$)", grid.names[place]):
        return True
    found = {cell.casefold() for cell in grid.text(place).drop_null().to_pylist()}
    return any(found <= pair for pair in _SIDES) and not re.search(
        "(?i)term|period|tax|gain|rating|analyst|size|cap", grid.names[place]
    )


def _holdings(grid: Grid) -> dict[str, float]:
    for note in grid.reading.notes:
        if lost := re.match(r"Skipped the footer from (line \d+) on \('(?!(?i:total))([^\s:`]+)'\)", note):
            raise InputError(f"{lost[1]} gives {lost[2]!r} no number of shares.")
        if note.startswith("Left out the table"):
            raise InputError("it has several tables. Keep one.")
    if not len(grid.lines):
        return {}
    filled = [place for place in grid.places if grid.kind(place) != "missing"]
    if (assets := _named(_ASSETS, grid.names)) is None:
        assets = next((place for place in filled if grid.kind(place) == "text"), filled[0])
    names = ["" if at == assets or re.search(_NOT_SHARES, name) else name for at, name in enumerate(grid.names)]
    sides = [at for at in filled if at != assets and _tells_side(grid, at)]
    if (shares := _named(_SHARES, ["" if at in sides else name for at, name in enumerate(names)])) is None:
        numbers = [place for place in filled if place != assets and grid.kind(place) == "number"]
        if len(numbers) != 1 or re.search(_NOT_SHARES, grid.names[numbers[0]]):
            raise InputError("it has no column that is clearly one of shares. Name it shares.")
        shares = numbers[0]
    found: dict[str, float] = {}
    for row, count in enumerate(read_numbers(grid, [shares])[0].tolist()):
        if not (name := grid.row(row)[assets]) or count != count or "%" in grid.row(row)[shares]:
            raise grid.refuse(row, *((shares, "is no number of shares.") if name else (assets, "names no asset.")))
        if any(_SHORT.match(grid.row(row)[at]) for at in sides):
            count = -abs(count)
        found[name] = found.get(name, 0.0) + count
    return found


def as_holdings(holdings: Any, assets: list[str]) -> tuple[Floats, float | None]:
    """The shares of each of `assets`, and the cash if it is given. Names that differ only in case match."""
    if not isinstance(holdings, Mapping | pd.Series):
        raise InputError("holdings must be a dict from assets to shares, such as {'SPY': 120}.")
    places = {name.casefold(): place for place, name in enumerate(assets)}
    places = {"cash": len(assets)} | places | {name: place for place, name in enumerate(assets)}
    found: dict[int, float] = {}
    for name, shares in holdings.items():
        place = places.get(str(name), places.get(str(name).strip().casefold()))
        if place is None:
            known = ", ".join(assets[:10]) + ", ..." * (len(assets) > 10)
            raise InputError(
                f"There are no prices for the holding {name!r}. Name it as one of {known}, or leave it out."
            )
        found[place] = found.get(place, 0.0) + checks.number(f"The holding of {name!r}", shares)
    return np.array([found.get(place, 0.0) for place in range(len(assets))]), found.get(len(assets))
