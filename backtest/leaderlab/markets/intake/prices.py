"""Which columns are whose prices. Their names propose a reading, and their numbers may speak against it."""

import re
from contextlib import suppress
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import listed
from leaderlab.markets.intake import vocabulary
from leaderlab.markets.intake.columns import Columns
from leaderlab.markets.intake.numbers import read_numbers
from leaderlab.markets.intake.options import RETURNS, Advice, Unclear
from leaderlab.markets.intake.vocabulary import (
    FIELD_ROLES,
    PRICE_ROLES,
    RANGE_ROLES,
    ROLES,
    fold,
    has_any,
    is_one_of,
    words,
)
from leaderlab.markets.suspect import roughness

CLOSES = ("returns", *PRICE_ROLES)  # best first
_FEWEST_TO_JUDGE = 30  # rows
_WORD_OR_TICKER = rf"(?i)(?<![a-z])(?:{vocabulary.TICKERS.replace(' ', '|')})(?![a-z])"
_LETTERS = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}
_WIDEST_BARS = 16  # columns


def is_short(name: str, most: int) -> bool:
    """As a ticker is."""
    return len(name) <= most and bool(re.fullmatch("[A-Z]+|[a-z]+", name))


def _spelled_out(names: dict[int, str]) -> dict[int, str]:
    """With words for o, h, l, c and v, wherever the first four stand together."""
    lettered = {at: found for at, name in names.items() if (found := re.fullmatch(r"(?i)(.*[ ._]|)([ohlcv])", name))}
    present = {found[0].lower() for found in lettered.values()}
    whole = {at: found for at, found in lettered.items() if all(found[1].lower() + each in present for each in "ohlc")}
    return names | {at: found[1] + _LETTERS[found[2].lower()] for at, found in whole.items()}


class Candidates:
    """Whose each column is, and the word for what it holds. A plain one has no word, and is its own owner."""

    def __init__(self, columns: Columns, places: list[int], told: dict[int, str], rows: Ints) -> None:
        """`rows` are some of one asset's, in time order."""
        self.columns, self.places, self.told, self._rows = columns, places, told, rows
        self.are_returns = columns.options.values in RETURNS
        names = {at: columns.names[at].removesuffix(f" {columns.tickers.get(at)}") for at in places}
        self.name = names if self._are_letters_tickers(names) else _spelled_out(names)
        self.word = {at: self._word(at) for at in places}
        self.owner = {at: columns.tickers.get(at) or self._owner(at) for at in places}
        self._follow_pattern()

    def _are_letters_tickers(self, names: dict[int, str]) -> bool:
        """O, H, L and C are listed companies too. Among other tickers, they are a bar only if they move as one."""
        by_name = {name.lower(): at for at, name in names.items() if at not in self.columns.tickers}
        if not by_name.keys() >= {*"ohlc"}:
            return False
        others = [name for name in names.values() if is_short(name, 5) and name.lower() not in _LETTERS]
        if sum(not vocabulary.role(name) for name in others) < 4:
            return False
        bar = [by_name[letter] for letter in "ohlc"]
        return four_of_a_bar(self.positive(bar), bar) != bar or any(self.strays_from(at, bar[-1]) for at in bar[:-1])

    def _word(self, at: int) -> str | None:
        word = self.told[at] if self.told.get(at) in (*RANGE_ROLES, "volume") else vocabulary.role(self.name[at])
        is_flag = word == "adjusted" and len(self.columns.lines) > 2 and self.columns.matches(at, r"[01]\.?0*")
        if is_flag or self.columns.is_boolean(at):
            return "other"
        if word == "other" and self.are_returns and has_any(self.name[at], vocabulary.RETURNS):
            return "returns"
        return word if word in (*FIELD_ROLES, "other") else None

    def _owner(self, at: int) -> str:
        return vocabulary.owner(self.name[at]) if self.word[at] else self.columns.name(at)

    def _follow_pattern(self) -> None:
        """Beside AAPL_CLOSE, LOW_CLOSE is the close of LOW."""
        owned = (at for at in self.places if self.word[at] in FIELD_ROLES and self.owner[at] in self.name[at])
        patterns = {self.name[at].replace(self.owner[at], "{}"): self.word[at] for at in owned if self.owner[at]}
        for at in (at for at in self.places if patterns and not self.owner[at]):
            for ticker in re.findall(_WORD_OR_TICKER, self.name[at]):
                if word := patterns.get(self.name[at].replace(ticker, "{}", 1)):
                    self.word[at], self.owner[at] = word, ticker

    def find_assets_named_like_fields(self, places: list[int]) -> None:
        """Such as LOW and "High Yield" become plain, if they move like prices and the table is no bars."""
        closes = [at for at in places if self.word[at] in CLOSES]
        taken = {fold(self.owner[at]) for at in places if self.word[at] in (None, *CLOSES)} - {""}
        if self.are_returns and not any(self.word[at] != "price" and not self.owner[at] for at in closes):
            has_close = any(self.word[at] in PRICE_ROLES[:2] for at in closes)
            found = [] if has_close else [at for at in places if self.word[at] != "volume"]
        else:
            loose = [at for at in places if self.word[at] and at not in self.told and fold(self.owner[at]) not in taken]
            named = {*self._tickers(loose, places), *(at for at in loose if self._is_title(at, bool(closes)))}
            found = list(filter(self.is_price_like, sorted(named)))
        for at in found:
            self.word[at], self.owner[at] = None, self.columns.name(at)

    def _tickers(self, loose: list[int], places: list[int]) -> list[int]:
        words = [self.word[at] for at in places]
        plain, ranges = words.count(None), sum(word in RANGE_ROLES for word in words)
        has_close = any(self.word[at] in CLOSES and not (self.owner[at] or is_short(self.name[at], 3)) for at in places)
        if has_close or ({"high", "low"} <= {*words} and plain < 4):
            return []

        def has_company(at: int) -> bool:
            if self.word[at] in CLOSES:
                return plain + ranges > 1
            return plain > 1 if self.name[at].islower() else bool(plain) or self.word[at] in RANGE_ROLES

        return [at for at in loose if is_short(self.name[at], 4) and has_company(at)]

    def _is_title(self, at: int, is_beside_close: bool) -> bool:
        """A fund's name may hold any word but those of figures that are never prices."""
        name = self.name[at]
        if self.word[at] in CLOSES or has_any(name, vocabulary.NEVER_PRICES):
            return False
        if any(map(str.isalpha, self.owner[at])):
            return True
        is_known = is_one_of(name, vocabulary.TITLES if len(words(name)) > 1 else "shares vol")
        return is_known and not is_beside_close

    @cached_property
    def _sample(self) -> Columns:
        return self.columns.take(self._rows)

    def numbers(self, at: int) -> Floats:
        """A column that cannot be read gives no evidence here. If it is used, it is read again and refused."""
        with suppress(InputError):
            return np.nan_to_num(read_numbers(self._sample, [at]), posinf=0, neginf=0).ravel()
        return np.zeros(len(self._rows))

    def positive(self, places: list[int]) -> dict[int, Floats]:
        return {at: np.where((values := self.numbers(at)) > 0, values, np.nan) for at in places}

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
        return bool((values < 0).any() if self.are_returns else is_positive and not self.is_jagged(at))

    def strays_from(self, at: int, close: int) -> bool:
        """As no open, high or low does."""
        own, closes = self.numbers(at), self.numbers(close)
        own, closes = np.log([own[both := (own > 0) & (closes > 0)], closes[both]])
        is_long = len(own) >= _FEWEST_TO_JUDGE
        return is_long and np.median(np.abs(own - closes)) > max(10 * np.median(np.abs(np.diff(closes))), 0.05)

    def side(self, at: int) -> int:
        sides = vocabulary.SIDES.split()
        return max((1 + sides.index(word) for word in words(self.name[at]) if word in sides), default=0)

    def advice(self, places: list[int], role: str, purpose: str = "") -> Advice:
        names = self.columns.names
        given = [f"{names[at] if names[at] and names.count(names[at]) == 1 else at + 1}={role}" for at in places]
        outdated = ("asset", "close") if role == "close" else ()
        earlier = [f"{name}={told}" for name, told in self.columns.options.roles().items() if told not in outdated]
        return Advice("columns", ",".join(earlier + given), purpose)

    def unclear(self, cause: str, places: list[int], *more: Advice) -> Unclear:
        each = [self.advice([at], "close", "for that one alone") for at in places[:2]]
        return Unclear(f"{cause}: {listed(map(self.columns.name, places))}.", *each, *more)


def moves_with(other: Floats, close: Floats) -> bool:
    """As an adjusted close does."""
    other, close = np.log([other, close])[:, ~np.isnan(other + close)]
    is_parallel = len(close) > 2 and np.median(np.abs(np.diff(other - close))) < np.median(np.abs(np.diff(close))) / 10
    return bool(is_parallel and np.median(other - close) < 3)


def four_of_a_bar(numbers: dict[int, Floats], usual: list[int] | None) -> list[int] | None:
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


class Wanted(NamedTuple):
    several: bool = False
    """Whether the caller takes more than one asset."""
    bars: bool = False
    """Whether it needs more of each bar than the close."""
    others: bool = False
    """Whether it takes the further columns beside an asset's bars."""
    is_aside: bool = False
    """Whether it is a rate or an extra series, whose file takes only its own options."""


class Price(NamedTuple):
    symbol: str  # "" if no name says whose they are
    close: int
    fields: dict[str, int]  # open, high, low, volume and, beside an adjusted close, the "plain" one
    adjusted: bool = False
    others: tuple[int, ...] = ()


def find_prices(found: Candidates, wanted: Wanted) -> list[Price]:
    closes, assets = ([at for at in found.places if found.told.get(at) == role] for role in ("close", "asset"))
    free = sorted({*found.places} - {*assets})
    if wanted.is_aside and not (closes or assets):
        closes = _the_series(found)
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
    if not any(found.word[at] in CLOSES for at in places) and (bars := _by_behaviour(found, places)):
        return [bars]
    found.find_assets_named_like_fields(places)
    named: dict[str, list[int]] = {}
    for at in places:
        if found.word[at] in CLOSES:
            named.setdefault(fold(found.owner[at]), []).append(at)
    closes = {whose: _best(found, among) for whose, among in named.items()}
    plain = [at for at in places if not found.word[at] and fold(found.owner[at]) not in closes]
    has_ranges = any(found.word[at] in RANGE_ROLES for at in places)
    if "" in closes or (len(closes) == 1 and has_ranges):
        close = closes.pop("") if "" in closes else closes.popitem()[1]
        return _one_asset(found, close, sorted([*closes.values(), *plain]), places, wanted)
    if not (closes or plain) and len(places) == 1 and found.columns.options.values == "prices":
        plain = places  # whatever it is called
    _refuse_parts_of_bars(found, sorted([*closes.values(), *plain]), places, wanted)
    return _with_fields(found, [*closes.values(), *plain], places)


def _the_series(found: Candidates) -> list[int]:
    """The only column, or none if these are bars. No other name tells which figure is meant."""
    filled = [at for at in found.places if found.columns.kind(at) != "missing"]
    if len(filled) < 2 or any(found.word[at] in (*RANGE_ROLES, *PRICE_ROLES[:2]) for at in filled):
        return filled * (len(filled) == 1)
    if _by_behaviour(found, filled):
        return []
    raise Unclear("several columns could be the series.", Advice.among("column", map(found.columns.name, filled), 20))


def _best(found: Candidates, places: list[int]) -> int:
    if len(places) == 1:
        return places[0]
    columns = found.columns
    empty = [at for at in places if columns.kind(at) == "missing"]
    if empty and empty != places and columns.log.choices.get("format", "").startswith("workbook"):
        raise found.unclear("one is empty, or holds formulas that no spreadsheet has worked out", places)
    ranks = {at: (at in empty, CLOSES.index(str(found.word[at])), found.side(at)) for at in places}
    best = [at for at in places if ranks[at] == min(ranks.values())]
    if any(not columns.column(at).equals(columns.column(best[0])) for at in best[1:]):
        raise found.unclear("several columns could be the price", best)
    return best[0]


def _one_asset(found: Candidates, close: int, rivals: list[int], places: list[int], wanted: Wanted) -> list[Price]:
    """Unless the `rivals` may as well be assets. Whole bars, or the word close where one is wanted, settle that."""
    [price] = _with_fields(found, [close], places)
    is_weak = found.word[close] == "price" or is_short(found.columns.names[close], 3)
    is_open = {*RANGE_ROLES}.isdisjoint(price.fields) and (is_weak or (wanted.several and not wanted.others))
    with_bars = {found.owner[at] for at in places if found.word[at] in ("open", "adjusted")}
    if wanted.several and (rivals or is_weak) and not price.adjusted:
        strays = [at for name, at in price.fields.items() if name != "volume" and found.strays_from(at, close)]
        rivals, is_open = sorted(rivals + strays), is_open or bool(strays)
    if rivals := [at for at in rivals if (is_open or found.owner[at] in with_bars) and found.is_price_like(at)]:
        every = found.advice([close, *rivals], "asset", "to hold each as an asset")
        raise found.unclear("several columns could be prices", [close, *rivals], *[every] * wanted.several)
    return [price]


def _refuse_parts_of_bars(found: Candidates, assets: list[int], places: list[int], wanted: Wanted) -> None:
    """Bars under names that are not all known must not pass for several assets."""
    if assets and (parts := [at for at in places if found.word[at] in RANGE_ROLES and not found.owner[at]]):
        every = [found.advice(parts, "asset", "if these are assets too")] * wanted.several
        raise found.unclear("there is part of a bar, and no column is named as its close. It could be", assets, *every)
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
    prices, are_all_named = [], len(places) > 1 and all(found.word[at] in PRICE_ROLES[:2] for at in closes)
    for close in closes:
        own, word = by_owner.get(fold(found.owner[close]), []), found.word[close]
        fields = _fields(found, close, _of_lone_close(found, close, own, free) if len(closes) == 1 else own)
        is_symbol = close in found.columns.tickers or are_all_named or (word and fields)
        others = tuple(at for at in (free if len(closes) == 1 else own) if at not in fields.values())
        prices.append(Price(found.owner[close] if is_symbol else "", close, fields, word == "adjusted", others))
    return prices


def _of_lone_close(found: Candidates, close: int, own: list[int], free: list[int]) -> list[int]:
    """It gets the columns that are nobody's too, unless those have a close of their own."""
    if found.word[close] not in CLOSES and any(found.word[at] in CLOSES and not found.owner[at] for at in free):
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
    if not 4 <= len(places) <= _WIDEST_BARS or found.are_returns or len({*found.columns.tickers.values()}) > 1:
        return None
    numbers = found.positive(places)
    if not (four := four_of_a_bar(numbers, None if found.columns.headed else places[:4])):
        return None
    *ranges, close = four
    rest = [at for at in places if at not in four]
    twins = [at for at in rest if at > close and moves_with(numbers[at], numbers[close])]
    unnamed = [at for at in rest if not found.name[at] or found.name[at].isdigit()]
    volumes = [at for at in rest if at not in twins and (found.word[at] == "volume" or at in unnamed)]
    fields = dict(zip((*RANGE_ROLES, "volume"), ranges + volumes, strict=False)) | ({"plain": close} if twins else {})
    return Price("", [*twins, close][0], fields, bool(twins), tuple(sorted({*rest} - {*fields.values(), *twins[:1]})))
