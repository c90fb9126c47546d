"""The columns that may hold prices: what each one's name says, and what its numbers show."""

import re
from contextlib import suppress
from functools import cached_property
from itertools import permutations

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import listed
from leaderlab.markets.intake import vocabulary
from leaderlab.markets.intake.columns import Columns
from leaderlab.markets.intake.numbers import read_numbers
from leaderlab.markets.intake.options import RETURNS, Advice, Unclear
from leaderlab.markets.intake.vocabulary import FIELD_ROLES, PRICE_ROLES, RANGE_ROLES, fold, has_any, is_one_of, words
from leaderlab.markets.suspect import roughness

CLOSES = ("returns", *PRICE_ROLES)  # best first
_FEWEST_TO_JUDGE = 30  # rows
_WORD_OR_TICKER = rf"(?i)(?<![a-z])(?:{vocabulary.TICKERS.replace(' ', '|')})(?![a-z])"
_LETTERS = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}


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
        """The numbers, with NaN where there is no price."""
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
        """With the advice to take one of the first `places` for the price."""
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
