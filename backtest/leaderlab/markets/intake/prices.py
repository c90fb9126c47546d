"""Which columns are whose prices. Their names propose a reading, and their numbers may speak against it."""

import re
from contextlib import suppress
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.markets.intake import vocabulary
from leaderlab.markets.intake.columns import Columns, listed
from leaderlab.markets.intake.numbers import read_numbers
from leaderlab.markets.intake.options import RETURNS, Advice, Unclear
from leaderlab.markets.intake.vocabulary import FIELD_ROLES, PRICE_ROLES, RANGE_ROLES, ROLES, fold, has_any, words
from leaderlab.markets.suspect import roughness

_CLOSES = ("returns", *PRICE_ROLES)  # best first
_WIDEST_BARS = 16  # columns
_FEWEST_TO_JUDGE = 30  # rows


class Wanted(NamedTuple):
    several: bool = False
    """Whether the caller takes more than one asset."""
    bars: bool = False
    """Whether it needs more of each bar than the close."""
    others: bool = False
    """Whether it takes the further columns beside an asset's bars."""


class Price(NamedTuple):
    """One asset's columns."""

    symbol: str  # "" if no name says whose they are
    close: int
    fields: dict[str, int]  # open, high, low, volume and, beside an adjusted close, the "plain" one
    adjusted: bool = False
    others: tuple[int, ...] = ()


class Candidates:
    """The columns that may hold prices: whose each is, and the word for what it holds. A plain one has no word."""

    def __init__(self, columns: Columns, places: list[int], told: dict[int, str], rows: Ints) -> None:
        """`rows` are some of one asset's, in time order."""
        self.columns, self.places, self.told, self._rows = columns, places, told, rows
        self.name = {at: columns.names[at].removesuffix(f" {columns.tickers.get(at)}") for at in places}
        self.word = {at: self._word(at) for at in places}
        self.owner = {at: columns.tickers.get(at) or self._owner(at) for at in places}

    def _word(self, at: int) -> str | None:
        word = self.told[at] if self.told.get(at) in (*RANGE_ROLES, "volume") else vocabulary.role(self.name[at])
        if word == "other" and self.columns.options.values in RETURNS and has_any(self.name[at], vocabulary.RETURNS):
            return "returns"
        return word if word in (*FIELD_ROLES, "other") else None

    def _owner(self, at: int) -> str:
        return vocabulary.owner(self.name[at]) if self.word[at] else self.columns.name(at)

    @cached_property
    def _sample(self) -> Columns:
        return self.columns.take(self._rows)

    def numbers(self, at: int) -> Floats:
        """A column that cannot be read gives no evidence here. If it is used, it is read again and refused."""
        with suppress(InputError):
            return np.nan_to_num(read_numbers(self._sample, [at]), posinf=0, neginf=0).ravel()
        return np.zeros(len(self._rows))

    def is_jagged(self, at: int) -> bool:
        """As a volume is, which forgets yesterday's value."""
        logs = np.log((values := self.numbers(at))[values > 0])
        return (
            len(logs) >= _FEWEST_TO_JUDGE
            and values.min() >= 0
            and np.median(np.abs(np.diff(logs))) > 0.08
            and roughness(logs) > 0.4
        )

    def is_price_like(self, at: int) -> bool:
        values = (values := self.numbers(at))[values != 0]
        is_positive = len(set(values)) > 1 and np.mean(values > 0) > 0.9
        return self.columns.options.values in RETURNS or bool(is_positive and not self.is_jagged(at))

    def side(self, at: int) -> int:
        sides = vocabulary.SIDES.split()
        return max((1 + sides.index(word) for word in words(self.name[at]) if word in sides), default=0)

    def advice(self, places: list[int], role: str, purpose: str = "") -> Advice:
        names = self.columns.names
        given = (f"{names[at] if names[at] and names.count(names[at]) == 1 else at + 1}={role}" for at in places)
        return Advice("columns", ",".join([*map("=".join, self.columns.options.roles().items()), *given]), purpose)

    def unclear(self, cause: str, places: list[int], *more: Advice) -> Unclear:
        """With the advice to take one of the first `places` for the price."""
        each = [self.advice([at], "close", "for that one alone") for at in places[:2]]
        return Unclear(f"{cause}: {listed(map(self.columns.name, places))}.", *each, *more)


def find_prices(found: Candidates, wanted: Wanted) -> list[Price]:
    closes, assets = ([at for at in found.places if found.told.get(at) == role] for role in ("close", "asset"))
    free = sorted({*found.places} - {*assets})
    prices = _with_fields(found, closes, free) if closes else _inferred(found, free, wanted) if free else []
    prices += [Price("", at, {}, found.word[at] == "adjusted") for at in assets]
    if not prices:
        raise found.unclear("no column holds closing prices. Those of numbers are", found.places)
    if len(prices) == 1:
        return prices
    prices = [price._replace(symbol=price.symbol or found.columns.name(price.close)) for price in prices]
    if len({price.symbol for price in prices}) < len(prices) or not wanted.several:
        hint = "" if wanted.several else " (`leaderlab invest` holds several assets)"
        raise found.unclear(f"several columns could be the price{hint}", sorted(price.close for price in prices))
    return sorted(prices, key=lambda price: price.close)


def _inferred(found: Candidates, places: list[int], wanted: Wanted) -> list[Price]:
    if not any(found.word[at] in _CLOSES for at in places) and (bars := _by_behaviour(found, places)):
        return [bars]
    for at in _named_like_fields(found, places):
        found.word[at], found.owner[at] = None, found.columns.name(at)
    named: dict[str, list[int]] = {}
    for at in places:
        if found.word[at] in _CLOSES:
            named.setdefault(fold(found.owner[at]), []).append(at)
    closes = {whose: _best(found, among) for whose, among in named.items()}
    plain = [at for at in places if not found.word[at] and fold(found.owner[at]) not in closes]
    has_ranges = any(found.word[at] in RANGE_ROLES for at in places)
    if "" in closes or (len(closes) == 1 and has_ranges):
        close = closes.pop("") if "" in closes else closes.popitem()[1]
        return _one_asset(found, close, sorted([*closes.values(), *plain]), places, wanted)
    if not (closes or plain) and len(places) == 1 and found.columns.options.values == "prices":
        plain = places  # a rate or another series, whatever it is called
    _refuse_parts_of_bars(found, sorted([*closes.values(), *plain]), places)
    return _with_fields(found, [*closes.values(), *plain], places)


def _named_like_fields(found: Candidates, places: list[int]) -> list[int]:
    """Assets such as LOW and "High Yield", in a table that is no bars."""
    closes = [at for at in places if found.word[at] in _CLOSES]
    plain = [at for at in places if not found.word[at]]
    taken = {fold(found.owner[at]) for at in closes + plain} - {""}
    ranges = [at for at in places if found.word[at] in RANGE_ROLES]
    is_bars = {"high", "low"} <= {found.word[at] for at in ranges} and len(plain) < 4
    has_close = any(not (found.owner[at] or _is_short(found.name[at], 3)) for at in closes)

    def may_be_asset(at: int) -> bool:
        name, word = found.name[at], found.word[at]
        if _is_short(name, 4) and not (is_bars or has_close):
            is_odd = word in _CLOSES or name.islower()
            return len(plain) + len(ranges) * (word in _CLOSES) > 1 if is_odd else bool(plain) or at in ranges
        known = {each for each in words(name) if vocabulary.role(each) in (*FIELD_ROLES, "other")}
        is_title = known <= vocabulary.folded(
            vocabulary.IN_TITLES if found.owner[at] or len(known) > 1 else "shares vol"
        )
        return is_title and word not in _CLOSES and bool(found.owner[at] or not closes)

    loose = (at for at in places if found.word[at] and at not in found.told and fold(found.owner[at]) not in taken)
    return [at for at in loose if may_be_asset(at) and found.is_price_like(at)]


def _is_short(name: str, most: int) -> bool:
    """As a ticker is."""
    return len(name) <= most and bool(re.fullmatch("[A-Z]+|[a-z]+", name))


def _best(found: Candidates, places: list[int]) -> int:
    """The adjusted close, else the close, else the price."""
    if len(places) == 1:
        return places[0]
    columns = found.columns
    empty = [at for at in places if columns.kind(at) == "missing"]
    if empty and empty != places and columns.log.choices.get("format", "").startswith("workbook"):
        raise found.unclear("one is empty, or holds formulas that no spreadsheet has worked out", places)
    ranks = {at: (at in empty, _CLOSES.index(str(found.word[at])), found.side(at)) for at in places}
    best = [at for at in places if ranks[at] == min(ranks.values())]
    if any(not columns.column(at).equals(columns.column(best[0])) for at in best[1:]):
        raise found.unclear("several columns could be the price", best)
    return best[0]


def _one_asset(found: Candidates, close: int, rivals: list[int], places: list[int], wanted: Wanted) -> list[Price]:
    """Unless the `rivals` may as well be assets. Whole bars, or the word close where one is wanted, settle that."""
    [price] = _with_fields(found, [close], places)
    is_weak = found.word[close] == "price" or _is_short(found.name[close], 3)
    is_open = {*RANGE_ROLES}.isdisjoint(price.fields) and (is_weak or (wanted.several and not wanted.others))
    with_bars = {found.owner[at] for at in places if found.word[at] in ("open", "adjusted")}
    if rivals := [at for at in rivals if (is_open or found.owner[at] in with_bars) and found.is_price_like(at)]:
        every = found.advice([close, *rivals], "asset", "to hold each as an asset")
        raise found.unclear("several columns could be prices", [close, *rivals], *[every] * wanted.several)
    return [price]


def _refuse_parts_of_bars(found: Candidates, assets: list[int], places: list[int]) -> None:
    """Bars under names that are not all known must not pass for several assets."""
    if assets and any(found.word[at] in RANGE_ROLES and not found.owner[at] for at in places):
        raise found.unclear("there is part of a bar, and no column is named as its close. It could be", assets)
    if 1 < len(assets) <= _WIDEST_BARS and found.columns.options.values is None:
        jagged = [at for at in assets if not found.word[at] and found.is_jagged(at)]
        if jagged and jagged != assets:
            cause = f"{listed(map(found.columns.quoted, jagged))} jumps about as a volume does, unlike a price."
            raise Unclear(cause, found.advice(jagged, "ignore"), found.advice(jagged, "asset", "to hold it"))


def _with_fields(found: Candidates, closes: list[int], places: list[int]) -> list[Price]:
    """Each close with its owner's other columns."""
    by_owner: dict[str, list[int]] = {}
    for at in (free := sorted({*places} - {*closes})):
        by_owner.setdefault(fold(found.owner[at]), []).append(at)
    prices = []
    for close in closes:
        own, word = by_owner.get(fold(found.owner[close]), []), found.word[close]
        fields = _fields(found, close, _of_lone_close(found, close, own, free) if len(closes) == 1 else own)
        is_symbol = close in found.columns.tickers or (len(places) > 1 and word and (fields or word in PRICE_ROLES[:2]))
        others = tuple(at for at in (free if len(closes) == 1 else own) if at not in fields.values())
        prices.append(Price(found.owner[close] if is_symbol else "", close, fields, word == "adjusted", others))
    return prices


def _of_lone_close(found: Candidates, close: int, own: list[int], free: list[int]) -> list[int]:
    """It gets the columns that are nobody's too, unless those have a close of their own."""
    if found.word[close] not in _CLOSES and any(found.word[at] in _CLOSES and not found.owner[at] for at in free):
        return own + [at for at in free if at in found.told]
    return [at for at in free if at in own or at in found.told or not found.owner[at] or found.word[at] == "volume"]


def _fields(found: Candidates, close: int, places: list[int]) -> dict[str, int]:
    columns, is_adjusted = found.columns, found.word[close] == "adjusted"

    def rank(at: int) -> tuple[bool, ...]:
        """As told, and then like the close. Shares traded come before money, and before a column of 0."""
        differs = has_any(found.name[at], ROLES["adjusted"]) != is_adjusted, found.side(at) != found.side(close)
        is_money, is_foreign = has_any(found.name[at], vocabulary.TURNOVER), found.owner[at] != found.owner[close]
        return at not in found.told, *differs, is_money, is_foreign, found.word[at] == "price", columns.matches(at, "0")

    fields = {}
    for name in (*RANGE_ROLES, "volume", *["plain"] * is_adjusted) if places else ():
        among = [at for at in places if found.word[at] in (("close", "price") if name == "plain" else (name,))]
        if among := [at for at in among if columns.cell(0, at) or columns.kind(at) != "missing"]:
            fields[name] = among[0] if len(among) == 1 else min(among, key=rank)
    return fields


def _by_behaviour(found: Candidates, places: list[int]) -> Price | None:
    """Without known names, bars show themselves: high and low bracket the rest, and the next open follows the close."""
    if not 4 <= len(places) <= _WIDEST_BARS or found.columns.options.values in RETURNS:
        return None
    numbers = {at: np.where((values := found.numbers(at)) > 0, values, np.nan) for at in places}
    letters, is_headed = {fold(found.name[at]): at for at in places}, found.columns.headed
    usual = [letters[letter] for letter in "ohlc"] if {*"ohlc"} <= {*letters} else None if is_headed else places[:4]
    if not (four := _four_of_a_bar(numbers, usual)):
        return None
    *ranges, close = four
    rest = [at for at in places if at not in four]
    twins = [at for at in rest if at > close and _moves_with(numbers[at], numbers[close])]
    volumes = [
        at
        for at in rest
        if at not in twins and (found.word[at] == "volume" or re.fullmatch(r"(?i)v|\d*", found.name[at]))
    ]
    fields = dict(zip((*RANGE_ROLES, "volume"), ranges + volumes, strict=False)) | ({"plain": close} if twins else {})
    return Price("", [*twins, close][0], fields, bool(twins), tuple(sorted({*rest} - {*fields.values(), *twins[:1]})))


def _moves_with(other: Floats, close: Floats) -> bool:
    """As an adjusted close does."""
    other, close = np.log([other, close])[:, ~np.isnan(other + close)]
    is_parallel = len(close) > 2 and np.median(np.abs(np.diff(other - close))) < np.median(np.abs(np.diff(close))) / 10
    return bool(is_parallel and np.median(other - close) < 3)


def _four_of_a_bar(numbers: dict[int, Floats], usual: list[int] | None) -> list[int] | None:
    """The open, high, low and close. The `usual` order needs only that nothing speaks against it."""
    places, table = list(numbers), np.array(list(numbers.values()))
    # [i, j]: how far i starts from where j left off, how far apart they are, and whether i is never below j.
    gaps = np.nansum(np.abs(table[:, np.newaxis, 1:] - table[:, :-1]), axis=2)
    spreads = table[:, np.newaxis] - table
    apart, known = np.nansum(np.abs(spreads), axis=2), np.isfinite(spreads).sum(axis=2)
    is_above = (np.sum(spreads >= 0, axis=2) >= 0.98 * known) & (known > 0)
    is_near = apart <= 10 * gaps.diagonal()
    if usual:
        start, high, low, end = map(places.index, usual)
        may_follow = known[start, end] <= 10 or (is_near[start, end] and gaps[start, end] <= 1.5 * gaps[end, start])
        if may_follow and is_above[[high, high, start, end], [start, end, low, low]].all():
            return usual
    follows = (known > 10) & (gaps < gaps.T / (1.5 + 15 / np.maximum(known, 1)))
    for start, end in sorted(np.argwhere(follows).tolist(), key=lambda pair: gaps[*pair] / gaps.T[*pair]):
        near = [at for at in np.argsort(apart[end]) if at not in (start, end) and is_near[at, end]]
        for high, low in permutations(near, 2):
            if is_above[[high, high, start, end], [start, end, low, low]].all():
                return [places[at] for at in (start, high, low, end)]
    return None
