"""The spelling of one date or one time of day, taken apart."""

import re
from typing import NamedTuple

from leaderlab.markets.files import vocabulary
from leaderlab.markets.files.names import fold

# Python's re and pyarrow's RE2 read it alike.
STAMP = (
    "(?s)^(?P<day>.*?)(?:[ \xa0T_,]+(?:at )?"
    r"(?P<clock>(?:[上下]午 ?)?\d{1,2}(?::\d\d|[- ]?[AP]M$|\d{4}(?:[ Z+-]|$)).*))?$"
)

_MONTHS = {start: month for month, starts in enumerate(vocabulary.MONTHS, 1) for start in fold(starts).split()}
_NOISE = re.compile(
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|{fold(vocabulary.WEEKDAYS).replace(' ', '|')})|(?:星期|周).$"
    r"|(?<=\d)(?:st|nd|rd|th|er)\b|\bde\b|г\.?$|^'"
)
_FIELD = r"(\d{1,4}|[a-zа-я]{3,12})"
_BREAK = r"[-/.,' 年月]+"
_DAY = re.compile(rf"{_FIELD}{_BREAK}{_FIELD}(?:{_BREAK}(\d{{1,4}}))?[.日月]?")
_CLOCK = re.compile(
    r"(?P<half>[上下]午)? ?(?P<hour>\d\d?)"
    r"(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,:](?P<part>\d+))?)?)?"
    r"[- ]?(?P<meridiem>[ap]\.?m\b\.?)? ?(?P<zone>.*)",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"(?:Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?")
_ZONE_NAME = re.compile(r"[A-Z]{1,4}T|MSK|[A-Z]\w+/\w+|")


class Day(NamedTuple):
    """Three fields as written, and their `order` if the spelling settles it."""

    first: int
    second: int
    third: int
    order: str | None
    short_year: bool


def split_stamp(text: str) -> tuple[str, str]:
    found = re.match(STAMP, text)
    return (found["day"], found["clock"] or "") if found else (text, "")


def split_day(text: str) -> Day | None:
    text = _NOISE.sub("", fold(text)).strip(" ,.")
    if found := re.fullmatch(r"(\d{4})[- ]?(?:q([1-4])|m(\d\d?))", text):
        return Day(int(found[1]), int(found[3] or 3 * int(found[2]) - 2), 1, "ymd", False)
    if found := re.fullmatch(r"([12]\d{3})([01]\d)([0-3]\d)", text):
        return Day(int(found[1]), int(found[2]), int(found[3]), "ymd", False)
    if not (found := _DAY.fullmatch(re.sub(r"^(\d\d?)([a-z]{3})(\d+)$", r"\1-\2-\3", text))):
        return None
    parts = [part for part in found.groups() if part]
    values = [int(part) if part.isdigit() else _MONTHS.get(part[:4], _MONTHS.get(part[:3], -1)) for part in parts]
    shape = "".join("M" if not part.isdigit() else "nn?Y"[len(part) - 1] for part in parts)
    if -1 in values:
        return None
    if shape in ("Yn", "YM", "nM", "nY", "MY", "Mn"):  # a spreadsheet turns "Jan 24" into 24-Jan
        year, month = values if shape in ("Yn", "YM", "nM") else values[::-1]
        return Day(year, month, 1, "ymd" if "Y" in shape else "ym", "Y" not in shape)
    orders = {"Ynn": "ymd", "YMn": "ymd", "nMY": "dmy", "nMn": "dmy", "MnY": "mdy", "Mnn": "mdy"}
    if shape not in (*orders, "nnY", "nnn"):
        return None
    return Day(values[0], values[1], values[2], orders.get(shape), "Y" not in shape)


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
    if zone and (found := _OFFSET.fullmatch(zone)):
        minutes = 60 * int(found[2] or 0) + int(found[3] or 0)
        return None if minutes >= 24 * 60 else -minutes if found[1] == "-" else minutes
    return float("nan") if _ZONE_NAME.fullmatch(zone) else None
