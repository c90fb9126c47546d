"""What a column's name says about it."""

import re
import unicodedata
from functools import cache, lru_cache

from leaderlab.markets.files import vocabulary

PRICE_ROLES = ("adjusted", "close", "price")  # best first
TIME_ROLES = ("date", "time")

_CHINESE = sorted(
    re.findall(r"[\u4e00-\u9fff]+", " ".join([*vocabulary.ROLES.values(), vocabulary.FILLERS])),
    key=len,
    reverse=True,
)
_WORD = re.compile("|".join([*_CHINESE, r"[\u4e00-\u9fff]", r"[^\W\d_\u4e00-\u9fff]+", r"\d+", "[%#]"]))


def fold(text: str) -> str:
    """`text` without case, accents and stray spaces."""
    if not text.isascii():
        text = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return " ".join(text.casefold().split())


@cache
def folded(table: str) -> frozenset[str]:
    return frozenset(fold(table).split())


_ROLE = {word: role for role, table in vocabulary.ROLES.items() for word in folded(table)}


@lru_cache(maxsize=1 << 16)
def words(name: str) -> tuple[str, ...]:
    name = re.sub(r"^\d[a-z]?\. ", "", name)  # Alpha Vantage numbers its names: "4. close"
    # What a price is adjusted for does not make it a column of splits or dividends.
    name = re.sub(r"(?i)(?:split|dividend)[-_ ](?=adj)|(?<=close price) adjusted for .*", "", name)
    if fold(name) not in _ROLE:
        name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return tuple(_WORD.findall(fold(name)))


def role(name: str) -> str | None:
    found = {_ROLE.get(word) for word in words(name)}
    return next((role for role in vocabulary.ROLES if role in found), None)


def subject(name: str) -> tuple[str, ...]:
    """The words that are left to say whose column it is: ("aapl",) for "AAPL Adj Close"."""
    return tuple(word for word in words(name) if word not in _ROLE and word not in folded(vocabulary.FILLERS))


def is_one_of(name: str, table: str) -> bool:
    """Whether `name` has no words but those in `table`, numbers aside."""
    letters = {word for word in words(name) if not word.isdigit()}
    return bool(letters) and letters <= folded(table)


def is_currency(word: str) -> bool:
    return word in folded(vocabulary.CURRENCIES)
