"""One symbol's rows out of a long file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.arrays import Ints
from leaderlab.errors import InputError
from leaderlab.markets.files import names
from leaderlab.markets.files.dates import Times
from leaderlab.markets.files.grid import Grid, Mask, distinct, listed
from leaderlab.markets.files.request import Account, Request
from leaderlab.text import counted

# NSE lists block deals, bonds and warrants under the company's symbol, beside these series of its shares.
_NSE_SHARES = ("EQ", "BE", "BZ")


def symbol_rows(grid: Grid, times: Times | None, request: Request, account: Account) -> tuple[Mask, str | None]:
    """The rows to keep, and their symbol if a column gives one."""
    keep = np.ones(len(grid.lines), dtype=bool)
    symbol = None
    series = next((place for place in grid.places if _is_nse_series(grid, place)), None)
    place = _symbol_column(grid, times, request, series)
    if place is not None:
        symbols, rows = _symbols(grid, place)
        if "" in symbols and len(symbols) > 2:
            row = int(np.argmax(rows == symbols.index("")))
            raise grid.refuse(row, place, "names no symbol, although the file has several. Fill it in.")
        named = [each for each in symbols if each]
        wanted = named if request.symbol is None else _matches(named, request.symbol)
        if len(wanted) != 1:
            cause = "several symbols" if wanted else f"no symbol {request.symbol!r}"
            raise InputError(
                f"column {grid.quoted(place)} has {cause}. Give --symbol one of: {listed(named)}; "
                "or give another --symbol-column, or none."
            )
        symbol = wanted[0]
        if len(named) > 1:
            keep = rows == symbols.index(symbol)
        account.choices["symbol"] = f"{symbol!r} in {grid.quoted(place)}, of {counted(len(named), 'symbol')}"
    if series is not None and series != place and request.symbol_column is None:
        kinds, rows = _symbols(grid, series)
        shares = np.isin(kinds, _NSE_SHARES)[rows]
        if (keep & shares).any() and (others := int((keep & ~shares).sum())):
            account.note(f"Left out {counted(others, 'row')} of other series than {', '.join(_NSE_SHARES)}.")
            keep &= shares
    return keep, symbol


def _is_nse_series(grid: Grid, place: int) -> bool:
    return names.words(grid.names[place]) in (("series",), ("scty", "srs")) and "EQ" in _symbols(grid, place)[0]


def _symbols(grid: Grid, place: int) -> tuple[list[str], Ints]:
    # Not `grid.text`: NA and NAN are tickers.
    spellings, rows = distinct(pc.utf8_trim(grid.columns[place].cast(pa.string()), " \t\xa0'"))
    first: dict[str, str] = {}
    same = [first.setdefault(names.fold(spelling), spelling) for spelling in spellings]
    places = {symbol: at for at, symbol in enumerate(first.values())}
    return list(places), np.array([places[symbol] for symbol in same], dtype=np.int64)[rows]


def _matches(symbols: list[str], wanted: object) -> list[str]:
    return [symbol for symbol in symbols if names.fold(symbol) == names.fold(str(wanted))]


def _symbol_column(grid: Grid, times: Times | None, request: Request, series: int | None) -> int | None:
    if request.symbol_column is not None:
        is_none = str(request.symbol_column).lower() == "none"
        return None if is_none else grid.find(request.symbol_column, "--symbol-column")
    first = grid.places[:30]
    named = [place for place in first if names.role(grid.names[place]) == "symbol" and _are_labels(grid, place)]
    weak = [place for place in first if names.role(grid.names[place]) == "name" and _are_labels(grid, place)]
    others = [*weak, *(place for place in first if grid.kind(place) == "text" and not names.role(grid.names[place]))]
    if request.symbol is not None:
        holding = (place for place in (*named, *others) if _matches(_symbols(grid, place)[0], request.symbol))
        return next(holding, named[0] if named else None)
    if named:
        return min(named, key=lambda place: len(names.subject(grid.names[place])))
    # Other text, such as a company's changing name, is a symbol only where it tells rows of one time apart.
    if times is None:
        return next((place for place in weak if 2 * len(_symbols(grid, place)[0]) <= len(grid.lines)), None)
    if others and (repeats := pd.Index(times.wall).duplicated().sum()):
        for place in others:
            pairs = pd.DataFrame({"time": times.wall, "label": _symbols(grid, place)[1]})
            recurs = pairs["label"].nunique() <= max(2, len(pairs) / 2)
            if place != series and recurs and pairs.duplicated().sum() < repeats / 2:
                return place
    return None


def _are_labels(grid: Grid, place: int) -> bool:
    """Text or numeric codes, unlike the prices of an asset that is called "Stock"."""
    sample = grid.sample(place)
    return grid.kind(place) == "text" or (
        all(cell.isdigit() for cell in sample) and names.role(grid.names[place]) == "symbol" and bool(sample)
    )
