"""One cell taken apart. This finds the layout; `numbers` and `dates` read whole columns strictly."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

from leaderlab.markets.intake import vocabulary
from leaderlab.markets.intake.vocabulary import fold

Kind = Literal["missing", "number", "date", "clock", "text"]

MISSING = frozenset(["", "#n/a n/a", *vocabulary.MISSING.split()])
# Python's re and pyarrow's RE2 read these two alike.
CURRENCY = "[A-Z]{0,3}[$€£¥₹₽₩₺₪₫฿₿]|(?:" + "|".join(vocabulary.CURRENCIES.split()[::-1]) + r")\.?"
STAMP = (
    "(?s)^(?P<day>.*?)(?:[ \xa0T_,]+(?:at )?"
    r"(?P<clock>(?:[上下]午 ?)?\d{1,2}(?::\d\d|[- ]?[AP]M$|\d{4}(?:\d{3})?(?:[ Z+-]|$)).*))?$"
)

_PLAIN = re.compile(r"-?\d*[.,]?\d+")
_NUMBER = re.compile(r"[-+−–(]* ?[.,]?\d[\d.,'’ ]*(?:[eE][-+]?\d+)?[-)]? ?%?|[-+]?(?i:inf|infinity)")
_MONTHS = {start: at for at, starts in enumerate(fold(vocabulary.MONTHS).split(","), 1) for start in starts.split()}
_NOISE = re.compile(
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|{fold(vocabulary.WEEKDAYS).replace(' ', '|')})|(?:星期|周).$"
    r"|(?<=\d)(?:st|nd|rd|th|er)\b|\bde\b|г\.?$|^'|\(\w\)$"
)
_FIELD, _BREAK = r"(\d{1,4}|[a-zа-я]{3,12})", r"[-/.,' 年月년월]+"
_DAYS = (
    rf"{_FIELD}{_BREAK}{_FIELD}(?:{_BREAK}(\d{{1,4}}))?[.日月일월]?",
    r"([12]\d{3})([01]\d)([0-3]\d)",
    r"(\d\d?)([a-z]{3})(\d{1,4})",
)
_CLOCK = re.compile(
    r"(?i)(?P<half>[上下]午)? ?(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,:]?(?P<part>\d+))?)?)?"
    r"[- ]?(?P<meridiem>[ap]\.?m\b\.?)? ?(?P<zone>.*)"
)


@lru_cache(maxsize=1 << 12)
def kind(cell: str) -> Kind:
    if _PLAIN.fullmatch(cell):
        return "number"
    if (cell := unicodedata.normalize("NFKC", cell[:100]).strip()).lower() in MISSING:
        return "missing"
    if re.fullmatch(r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[aApP][mM])?", cell):
        return "clock"
    if not re.fullmatch(r"(?!\d{8} )-?[\d ]*[.,]?\d*", cell) and split_day(re.sub(STAMP, r"\g<day>", cell)):
        return "date"
    return "number" if _NUMBER.fullmatch(re.sub(CURRENCY, "", cell).strip()) else "text"


def is_value(cell: str) -> bool:
    return kind(cell) in ("number", "date", "clock")


def split_day(text: str) -> tuple[int, int, int, str, bool] | None:
    """Three fields as written, their order if the spelling settles it, and whether the year has two digits."""
    text = _NOISE.sub("", fold(text)).strip(" ,.")
    if found := re.fullmatch(r"(\d{4})[- ]?(?:q([1-4])|m(\d\d?))", re.sub(r"^(q\d)[- ]?(\d{4})$", r"\2\1", text)):
        return int(found[1]), int(found[3] or 3 * int(found[2]) - 2), 1, "ymd", False
    if found := re.fullmatch(r"(?:([1-4])q|q([1-4])[- '])[- ']?(\d\d|\d{4})", text):
        return int(found[3]), 3 * int(found[1] or found[2]) - 2, 1, "ymd", len(found[3]) == 2
    if not (found := next(filter(None, (re.fullmatch(pattern, text) for pattern in _DAYS)), None)):
        return None
    parts = [part for part in found.groups() if part]
    values = [int(part) if part.isdigit() else _MONTHS.get(part[:4], _MONTHS.get(part[:3], -1)) for part in parts]
    shape = "".join("M" if not part.isdigit() else "nn?Y"[len(part) - 1] for part in parts)
    if -1 in values:
        return None
    if shape in ("Yn", "YM", "nM", "nY", "MY", "Mn"):  # a spreadsheet turns "Jan 24" into 24-Jan
        year, month = values if shape in ("Yn", "YM", "nM") else values[::-1]
        return year, month, 1, "ymd" if "Y" in shape else "ym", "Y" not in shape
    orders = {"Ynn": "ymd", "YMn": "ymd", "nMY": "dmy", "nMn": "dmy", "MnY": "mdy", "Mnn": "mdy", "nnY": "", "nnn": ""}
    return (values[0], values[1], values[2], orders[shape], "Y" not in shape) if shape in orders else None


def split_clock(text: str) -> tuple[int, float] | None:
    """Microseconds since midnight, and the offset from UTC in minutes (NaN if there is none)."""
    if not text:
        return 0, float("nan")
    if not (found := _CLOCK.fullmatch(" ".join(text.split()))) or (offset := offset_minutes(found["zone"])) is None:
        return None
    hour, minute, second = (int(found[name] or 0) for name in ("hour", "minute", "second"))
    if half := found["half"] or found["meridiem"]:
        hour = hour % 12 + 12 * (half[0] in "下pP")
    if hour > 24 or minute > 59 or second > 59:
        return None
    microseconds = int((found["part"] or "")[:6].ljust(6, "0"))
    return ((hour * 60 + minute) * 60 + second) * 1_000_000 + microseconds, offset


def offset_minutes(zone: str) -> float | None:
    if zone and (found := re.fullmatch(r"(?:Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?", zone)):
        minutes = 60 * int(found[2] or 0) + int(found[3] or 0)
        return None if minutes >= 24 * 60 else -minutes if found[1] == "-" else minutes
    return float("nan") if re.fullmatch(r"[A-Z]{1,4}T|MSK|[A-Z]\w+/\w+|", zone) else None
