"""Which column is each asset's price, and which complete its bars."""

import re
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.markets.files import columns, vocabulary
from leaderlab.markets.files.dates import Times
from leaderlab.markets.files.grid import RETURNS, Grid, listed
from leaderlab.markets.files.numbers import read_numbers
from leaderlab.markets.files.vocabulary import PRICE_ROLES, RANGE_ROLES, ROLES, fold, folded, has_any, words

SAMPLE = 2000  # rows
_WHY = {"adjusted": "the adjusted close", "close": "the close", "price": "named as the price"}


class Price(NamedTuple):
    place: int
    why: str
    adjusted: bool
    fields: dict[str, int]  # the places of open, high, low, volume and, beside an adjusted close, the plain close


def find_prices(grid: Grid, times: Times | None, symbol: str | None, every: bool) -> dict[str, Price]:
    """By the name of each asset that has columns of its own, or "" in a file of one. `symbol` picks one."""
    places, column = [at for at in grid.places if times is None or at not in times.places], grid.options.column
    if symbol is None and column in set(grid.tickers) - set(grid.names):
        symbol, column = column, None
    if symbol is not None:
        own = [at for at in places if fold(symbol) in (fold(grid.tickers[at]), fold(grid.names[at]))]
        if not (own := own or [at for at in places if grid.subject(at) == words(symbol)]):
            known = dict.fromkeys(grid.tickers[at] or grid.name(at) for at in places)
            raise InputError(f"no row or column has the symbol {symbol!r}. It has: {listed(known)}.")
        return {symbol: _choose(grid, own, symbol, column)}
    is_unknown = column is None and not any(grid.role(at) in PRICE_ROLES for at in places)
    if is_unknown and (bars := _by_behaviour(grid, places, times)):
        return {"": bars}
    owners = _owners(grid, _numeric(grid, places)) if every and column not in grid.names else {}
    found = {owner: _choose(grid, own, owner, column) for owner, own in (owners or {"": places}).items()}
    if every and is_unknown and "" in found and found[""].fields and not fields_behave(grid, found[""]):
        return {grid.name(at): _price(grid, [], at, "an asset") for at in _numeric(grid, places)}  # "Shares", "Bonds"
    return found


def fields_behave(grid: Grid, price: Price) -> bool:
    """Whether the columns that complete the bars are what their names say, and not other assets."""
    top = grid.take(np.arange(len(grid.lines)) < SAMPLE)
    try:
        own, *columns = (read_numbers(top, [at])[0] for at in (price.place, *price.fields.values()))
    except InputError:
        return True  # other assets would be numbers
    fields, move = dict(zip(price.fields, columns, strict=True)), _typical_ratio(own[1:], own[:-1])

    def behaves(name: str, values: Floats) -> bool:
        if name == "volume":
            change = _typical_ratio(values[1:], values[:-1])
            is_plain = "volume" in words(grid.names[price.fields[name]])
            return is_plain or not ((values < 0).any() or 0 < change < max(3 * move, 0.04))
        if name == "close":
            return not _typical_ratio(values[1:] * own[:-1], values[:-1] * own[1:]) > move / 2
        return not min(_typical_ratio(values, each) for each in (own, fields.get("close", own))) > max(5 * move, 0.02)

    return all(behaves(*each) for each in fields.items())


def _typical_ratio(one: Floats, other: Floats) -> float:
    """The median size of their logarithm, or NaN."""
    both = (one > 0) & (other > 0)
    return float(np.median(np.abs(np.log(one[both] / other[both])))) if both.any() else np.nan


def _numeric(grid: Grid, places: list[int]) -> list[int]:
    counters = (columns.is_row_number, columns.counts_rows)
    return [at for at in places if grid.kinds(at)["number"] and not any(counts(grid, at) for counts in counters)]


def _is_ticker(name: str) -> bool:
    """Known words are tickers too: LOW, CLS, RET."""
    return name.isupper() and len(name) <= 4


def _owners(grid: Grid, places: list[int]) -> dict[str, list[int]]:
    """Each asset's columns, by a row of tickers, by names such as "SPY Close", or one each. Empty for one asset."""
    owners: dict[str, list[int]] = {}
    priced = set()
    for at in places:
        name, ticker = grid.names[at], grid.tickers[at]
        parts = re.findall(r"[^\s_(),']+", re.sub(r"(?i)\.(?=open|high|low|close|vol|adj)", " ", name))
        rest = " ".join(
            part for part in parts if vocabulary.role(part) in (None, "name") or (part.isupper() and not name.isupper())
        )
        owners.setdefault(owner := rest if ticker in ("", *vocabulary.CURRENCIES.split()) else ticker, []).append(at)
        priced |= {owner} if owner and vocabulary.role(_without(name, owner)) in PRICE_ROLES else set()
    if priced == set(owners) and len(places) > 1:
        return owners
    plain = [at for at in places if grid.role(at) and not grid.subject(at)]
    telling = [grid.names[at] for at in plain if grid.role(at) in (*PRICE_ROLES, "volume")]
    if list(map(fold, telling)) == ["vol"] and len(plain) == 1 < len(places) - 1:  # one volume serves no two assets
        telling = []
    has_ranges = {*RANGE_ROLES} <= set(map(grid.role, plain))
    if len(places) < 2 or has_ranges or not all(map(_is_ticker, telling)) or (telling and plain == places):
        return {}
    if len(set(map(grid.name, places))) < len(places):
        raise _several(grid, places)
    return {grid.name(at): [at] for at in places}


def _without(name: str, owner: str) -> str:
    if name == owner:
        return ""
    return re.sub(rf"(?<![^\W_])(?{'' if owner in name else 'i'}:{re.escape(owner)})(?![^\W_])", "", name, count=1)


def _choose(grid: Grid, places: list[int], owner: str, column: str | None) -> Price:
    """The price among `places`, whose names are judged without their `owner`'s."""
    names = list(grid.names)
    for at in places if owner else []:
        names[at] = _without(names[at], owner)
    bare = grid.renamed(names) if owner else grid
    if column is None:
        return _by_name(bare, places)
    fields = [at for at in places if owner and words(names[at]) == words(str(column))]
    if (place := fields[0] if fields else grid.find(column, "--column")) not in places:
        raise InputError(f"{grid.quoted(place)} holds dates or another symbol. Give another --column.")
    return _price(bare, places, place, "as asked")


def _by_name(grid: Grid, places: list[int]) -> Price:
    numeric = _numeric(grid, places)
    returns = [at for at in numeric if has_any(grid.names[at], vocabulary.RETURNS)]
    if grid.options.values in RETURNS and returns:
        if len(returns) > 1:
            raise _several(grid, returns)
        return _price(grid, [], returns[0], "named as returns")
    priced = [at for at in places if grid.role(at) in PRICE_ROLES and not has_any(grid.names[at], "flag type")]
    if len(priced) > 1 and len(grid.lines) > 2:  # a flag or a factor that says whether they are adjusted
        priced = [
            at for at in priced if grid.role(at) != "adjusted" or not grid.matches(at, r"(?i)[01]\.?0*|true|false")
        ]
    for at in priced if grid.reading.choices["format"].startswith("workbook") else []:
        if grid.kind(at) == "missing" and grid.role(at) != "price":
            remedy = "Open the workbook in a spreadsheet and save it, or give another --column."
            raise InputError(f"column {grid.quoted(at)} is empty, or holds formulas with no stored values. {remedy}")
    # A close that cannot be read stays a candidate: it must be refused, not replaced.
    named = [at for at in priced if grid.kinds(at)["number"] or not (grid.kind(at) == "missing" or grid.subject(at))]
    if plain := [at for at in named if not grid.subject(at)]:  # with "Adj Close (USD)" it is still one asset
        adjusted = [at for at in named if grid.role(at) == "adjusted"]
        alike = [at for at in adjusted if set(grid.subject(at)) <= folded(vocabulary.CURRENCIES)]
        if adjusted and not alike:
            raise _several(grid, [*plain, *adjusted])
        return _best(grid, places, sorted({*plain, *alike}))
    unknown = [at for at in numeric if grid.role(at) in (None, "name", "date")]
    ranges = [at for at in places if grid.role(at) in RANGE_ROLES]
    if len(assets := set(map(grid.subject, named))) == 1 and (not unknown or assets <= set(map(grid.subject, ranges))):
        return _best(grid, places, named)
    titles = [at for at in numeric if has_any(grid.names[at], vocabulary.IN_TITLES)]
    rivals = {*named, *(unknown or [at for at in titles if grid.subject(at) or len(numeric) == 1])}
    if len(rivals) == 1 and not named:
        [only] = rivals
        rivals |= {at for at in numeric if _is_ticker(grid.names[at]) and _is_ticker(grid.names[only])}
        rivals |= {at for at in numeric if len(grid.subject(at)) > 1 and grid.subject(at) != grid.subject(only)}
        if rivals | {*ranges} == {only}:
            return _price(grid, places, only, "the only column that can be a price")
    if rivals:
        raise _several(grid, [*rivals.union(ranges if not named else [])])
    if empty := [at for at in places if grid.names[at] and grid.kind(at) == "missing"]:
        raise InputError(f"column {grid.quoted(empty[0])} has no prices. Export it again, or give another --column.")
    if len(numeric) == 1 and grid.options.values == "prices":  # a rate or another series, whatever it is called
        return _price(grid, [], numeric[0], "the only column of numbers")
    raise InputError(f"no column holds closing prices. Give --column one of: {listed(map(grid.name, grid.places))}.")


def _several(grid: Grid, places: list[int]) -> InputError:
    names, option = listed(map(grid.name, sorted(places))), "--symbol or " * any(grid.tickers) + "--column"
    return InputError(f"several columns could be the price: {names}. Choose one with {option}.")


def _best(grid: Grid, places: list[int], named: list[int]) -> Price:
    role = next(role for role in PRICE_ROLES if role in map(grid.role, named))
    best = [at for at in named if grid.role(at) == role]
    if any(not grid.columns[at].equals(grid.columns[best[0]]) for at in best[1:]):
        raise _several(grid, best)
    return _price(grid, places, best[0], _WHY[role])


def _price(grid: Grid, places: list[int], place: int, why: str) -> Price:
    """The price at `place`, with those of `places` that complete its bars."""
    adjusted, own = grid.role(place) == "adjusted", {*grid.subject(place), *folded(vocabulary.CURRENCIES)}

    def rank(at: int) -> tuple[bool, ...]:
        """Adjusted like the price, then plainly named. Shares traded come before money, and before a column of 0."""
        is_adjusted, is_money = (has_any(grid.names[at], table) for table in (ROLES["adjusted"], vocabulary.TURNOVER))
        return is_adjusted != adjusted, is_money, not set(grid.subject(at)) <= own, grid.matches(at, "0")

    fields = {}
    for role in ["volume", *RANGE_ROLES * (grid.role(place) in PRICE_ROLES), *["price", "close"] * adjusted]:
        found = [at for at in places if grid.role(at) == role and at != place and grid.kind(at) != "missing"]
        if found := [at for at in found if role == "volume" or set(grid.subject(at)) <= own]:
            fields["close" if role == "price" else role] = min(found, key=rank)
    return Price(place, why, adjusted, fields)


def _by_behaviour(grid: Grid, places: list[int], times: Times | None) -> Price | None:
    """Without known names, bars show themselves: high and low bracket the rest, and the next open follows the close."""
    places = [at for at in _numeric(grid, places) if not columns.is_period(grid, at)]
    if not 4 <= len(places) <= 12:
        return None
    top, values = grid.take(np.arange(len(grid.lines)) < SAMPLE), {}
    in_time = slice(None) if times is None else np.argsort(times.wall[:SAMPLE], kind="stable")
    for at in places[:8] if grid.headed else places[:6]:
        with suppress(InputError):  # whichever column is chosen is read again, strictly
            column = read_numbers(top, [at])[0][in_time]
            values[at] = np.where(column > 0, column, np.nan)
    if (found := find_bars(values, None if grid.headed else places[:4])) is None:
        return None
    *ranges, close = found
    rest = [at for at in values if at > close and at not in ranges]
    ratios = pd.DataFrame({at: np.log(values[at] / values[close]) for at in rest})
    move = pd.Series(np.log(values[close])).diff().abs().median()
    twins = list(ratios.columns[(ratios.diff().abs().median() < move / 10) & (ratios.median() < 3)].map(int))
    volumes = [at for at in rest if at not in twins and (grid.role(at) == "volume" or not grid.headed)]
    fields = dict(zip((*RANGE_ROLES, "volume"), ranges + volumes, strict=False))
    if twins:
        return Price(twins[0], "the adjusted close, which moves with the bars' close", True, fields | {"close": close})
    return Price(close, "the close of four columns that behave as open, high, low and close", False, fields)


def find_bars(values: dict[int, Floats], usual: list[int] | None = None) -> list[int] | None:
    """The places of the open, high, low and close. The `usual` order needs only that nothing speaks against it."""
    fits = []
    for four in combinations(values, 4) if usual else _fours_with_a_follower(values):
        bars = np.array([values[at] for at in four])
        if not (bars := bars[:, ~np.isnan(bars).any(axis=0)]).size:
            continue
        low, one, other, high = np.argsort(bars.mean(axis=1) + np.array([0, 1e-9, -1e-9, 0]))
        is_bracketed = np.mean((bars[high] >= bars.max(axis=0)) & (bars[low] <= bars.min(axis=0))) >= 0.98
        for start, end in ((one, other), (other, one)) if is_bracketed else ():
            opens, closes = bars[start], bars[end]
            gaps, back = np.abs(opens[1:] - closes[:-1]).sum(), np.abs(closes[1:] - opens[:-1]).sum()
            is_one_asset = np.abs(opens - closes).sum() <= 10 * np.abs(np.diff(closes)).sum()
            is_usual = (order := [four[at] for at in (start, high, low, end)]) == usual
            holds = is_one_asset and (gaps <= 1.5 * back if is_usual else gaps < back / (1.5 + 15 / len(closes)))
            if holds if len(closes) > 10 else is_usual:
                fits.append((not is_usual, gaps / (back or 1), order))
    return min(fits)[2] if fits else None


def _fours_with_a_follower(values: dict[int, Floats]) -> list[tuple[int, ...]]:
    """Few tables of several assets have a column that starts where another left off, and so none need be tried."""
    if len(values) < 4:
        return []
    table = np.array([column[:200] for column in values.values()])
    gaps = np.nansum(np.abs(table[:, np.newaxis, 1:] - table[:, :-1]), axis=2)
    pairs = [
        set(pair) for pair in np.array(list(values))[np.argwhere(1.2 * gaps <= gaps.T)].tolist() if pair[0] != pair[1]
    ]
    return [four for four in combinations(values, 4) if any(pair <= set(four) for pair in pairs)]
