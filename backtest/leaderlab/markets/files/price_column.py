"""Which column is the price."""

import numpy as np

from leaderlab.errors import InputError
from leaderlab.markets.files import names
from leaderlab.markets.files.date_column import counts_rows, is_period, is_row_number
from leaderlab.markets.files.dates import DateColumns, Times
from leaderlab.markets.files.grid import Grid, listed
from leaderlab.markets.files.numbers import read_numbers
from leaderlab.markets.files.request import Account, Request

_WHY = {"adjusted": "the adjusted close", "close": "the close", "price": "named as the price"}


def choose_price(
    grid: Grid, dates: DateColumns | None, times: Times | None, request: Request, symbol: str | None
) -> tuple[int, str]:
    """The column and the reason for it. `symbol` picks among the columns of a wide file."""
    places = [place for place in grid.places if dates is None or place not in dates.places]
    if symbol is not None:
        places = _columns_of(grid, places, symbol)
        if len(places) == 1 and request.column is None and names.fold(grid.names[places[0]]) == names.fold(symbol):
            return places[0], "as asked"
    if request.column is not None:
        wanted = names.words(str(request.column))
        if symbol is not None:
            own = set(names.words(symbol))
            for place in places:
                if tuple(word for word in names.words(grid.names[place]) if word not in own) == wanted:
                    return place, "as asked"
        elif str(request.column) in grid.tickers and str(request.column) not in grid.names:
            return _by_name(grid, _columns_of(grid, places, str(request.column)))
        place = grid.find(request.column, "--column")
        if place not in places:
            raise InputError(f"{grid.quoted(place)} holds dates or another symbol. Give another --column.")
        return place, "as asked"
    if not grid.headed and (bars := _by_shape(grid, places, times, request)):
        return bars
    return _by_name(grid, places)


def _columns_of(grid: Grid, places: list[int], symbol: str) -> list[int]:
    wanted = names.fold(symbol)
    found = [place for place in places if wanted in map(names.fold, (grid.tickers[place], grid.names[place]))] or [
        place for place in places if names.subject(grid.names[place]) == names.words(symbol)
    ]
    if not found:
        known = dict.fromkeys(grid.tickers[place] or grid.name(place) for place in places)
        raise InputError(f"no row or column has the symbol {symbol!r}. It has: {listed(known)}.")
    return found


def _by_name(grid: Grid, places: list[int]) -> tuple[int, str]:
    roles = {place: names.role(grid.names[place]) for place in places}
    subjects = {place: names.subject(grid.names[place]) for place in places}
    named = [place for place in places if roles[place] in names.PRICE_ROLES and _may_be_price(grid, place)]
    plain = [place for place in named if not subjects[place]]
    if plain:  # "Close" with "Adj Close (USD)" is still one asset
        adjusted = [place for place in named if roles[place] == "adjusted"]
        currency_only = [place for place in adjusted if all(map(names.is_currency, subjects[place]))]
        if adjusted and not currency_only:
            raise _several(grid, sorted([*plain, *adjusted]))
        return _best(grid, sorted({*plain, *currency_only}))
    unknown = [
        place
        for place in places
        if roles[place] in (None, "name", "date")
        and grid.kinds(place)["number"]
        and not (is_row_number(grid, place) or counts_rows(grid, place))
    ]
    ranges = [place for place in places if roles[place] == "range"]
    assets = {subjects[place] for place in named}
    if len(assets) == 1 and (not unknown or assets <= {subjects[place] for place in ranges}):
        return _best(grid, named)
    if len(unknown) == 1 and not named and not ranges:
        if rivals := [place for place in places if _may_be_another_asset(grid, place, unknown[0])]:
            raise _several(grid, sorted([*unknown, *rivals]))
        return unknown[0], "the only column that can be a price"
    if len(named) + len(unknown) + bool(ranges) > 1:
        raise _several(grid, sorted([*named, *unknown, *(ranges if not named else [])]))
    if empty := [place for place in places if grid.names[place] and grid.kind(place) == "missing"]:
        raise InputError(f"column {grid.quoted(empty[0])} has no prices. Export it again, or give another --column.")
    columns = listed(map(grid.name, grid.places))
    raise InputError(f"no column holds closing prices. Give --column one of: {columns}.")


def _may_be_price(grid: Grid, place: int) -> bool:
    """A close that cannot be read stays a candidate: it must be refused, not replaced."""
    if {"flag", "type"} & set(names.words(grid.names[place])) or grid.kind(place) == "missing":
        return False
    return bool(grid.kinds(place)["number"]) or not names.subject(grid.names[place])


def _may_be_another_asset(grid: Grid, place: int, only: int) -> bool:
    """Known words also occur in tickers (RET, OI) and titles ("S&P 500 Total Return")."""
    name, other = grid.names[place], grid.names[only]
    if place == only or grid.kind(place) != "number" or is_row_number(grid, place):
        return False
    are_tickers = name.isupper() and other.isupper() and max(len(name), len(other)) <= 4
    return are_tickers or (len(names.subject(name)) > 1 and names.subject(name) != names.subject(other))


def _best(grid: Grid, places: list[int]) -> tuple[int, str]:
    role = min((names.role(grid.names[place]) or "" for place in places), key=names.PRICE_ROLES.index)
    best = [place for place in places if names.role(grid.names[place]) == role]
    if any(not grid.columns[place].equals(grid.columns[best[0]]) for place in best[1:]):
        raise _several(grid, best)
    return best[0], _WHY[role]


def _several(grid: Grid, places: list[int]) -> InputError:
    option = "--symbol or --column" if any(grid.tickers) else "--column"
    return InputError(
        f"several columns could be the price: {listed(map(grid.name, places))}. Choose one with {option}."
    )


def _by_shape(grid: Grid, places: list[int], times: Times | None, request: Request) -> tuple[int, str] | None:
    """Without names, bars show themselves: the second number is the highest of four, the third the lowest."""
    places = [place for place in places if grid.kind(place) == "number" and not is_row_number(grid, place)]
    if places and is_period(grid, places[0]):
        del places[0]
    if len(places) < 4:
        return None
    top = np.arange(len(grid.lines)) < 2000
    values = read_numbers(grid.take(top), places[:5], request, Account())
    if times is not None:
        values = values[:, np.argsort(times.wall[top], kind="stable")]
    values = values[:, (values[:4] > 0).all(axis=0)]
    first, high, low, close = values[:4]
    inside = (high >= np.maximum(first, close)) & (low <= np.minimum(first, close))
    if not len(inside) or inside.mean() < 0.98:
        return None
    # A bar opens where the last one closed. If it is the other way round, the close comes first.
    if len(close) > 10 and np.abs(close[1:] - first[:-1]).sum() < np.abs(first[1:] - close[:-1]).sum() / 1.5:
        return None
    if len(places) == 6 and len(close) > 1 and (values[4] > 0).all():
        drift = np.abs(np.diff(np.log(values[4] / close)))
        if np.median(drift) < np.median(np.abs(np.diff(np.log(close)))) / 10:
            return places[4], "the adjusted close, which moves with the close of open, high, low, close"
    return places[3], "the close of open, high, low, close"
