"""What one cell looks like. This finds the layout; `numbers` and `dates` do the strict reading."""

import re
import unicodedata
from typing import Literal

from leaderlab.markets.files import vocabulary
from leaderlab.markets.files.calendar_text import split_day, split_stamp

Kind = Literal["missing", "number", "date", "clock", "text"]

MISSING = frozenset(["", "#n/a n/a", *vocabulary.MISSING.split()])
# Written so that Python's re and pyarrow's RE2 read it alike. Ł and Ą are £ and ¥ in Windows-1250,
# which nothing in a file of figures tells from Windows-1252.
CURRENCY = "[A-Z]{0,3}[$€£¥₹₽₩₺₪₫฿₿ŁĄ]|(?:" + "|".join(vocabulary.CURRENCIES.split()[::-1]) + r")\.?"
_NUMBER = re.compile(r"[-+−–(]* ?[.,]?\d[\d.,'’ ]*(?:[eE][-+]?\d+)?[-)]? ?%?|[-+]?(?i:inf|infinity)")
_CLOCK = re.compile(r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[aApP][mM])?")
_CURRENCY = re.compile(CURRENCY)


def kind(cell: str) -> Kind:
    cell = unicodedata.normalize("NFKC", cell[:100]).strip()
    if cell.lower() in MISSING:
        return "missing"
    if _CLOCK.fullmatch(cell):
        return "clock"
    if not re.fullmatch(r"-?[\d ]*[.,]?\d*", cell) and split_day(split_stamp(cell)[0]):
        return "date"
    return "number" if _NUMBER.fullmatch(_CURRENCY.sub("", cell).strip()) else "text"


def is_value(cell: str) -> bool:
    return kind(cell) in ("number", "date", "clock")
