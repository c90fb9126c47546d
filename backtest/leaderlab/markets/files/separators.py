"""The character between the cells of a text table."""

import csv
import re
from collections.abc import Sequence

from leaderlab.errors import InputError
from leaderlab.markets.files import cells, names

NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}


def named(separator: str) -> str:
    found = {"\\t": "\t", **{name: mark for mark, name in NAMES.items()}}.get(separator, separator)
    if not isinstance(found, str) or len(found) != 1 or not found.isascii() or found in '"\r\n\0':
        raise InputError(f"--separator must be one character or {', '.join(NAMES.values())}.")
    return found


def split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def guess(lines: Sequence[str]) -> str:
    """The separator that frees the most numbers and dates. A single column gets a harmless tab."""
    lines = [line.strip(" ") for line in lines if line.strip()]
    if lines and (told := re.fullmatch(r'"?sep=(.)"?[,;\t]*', lines[0], re.IGNORECASE)):
        return named(told[1])
    body = [line[:500] for line in lines[:: max(1, len(lines) // 30)]]
    scores: dict[str, tuple[int, float]] = {}
    for separator in NAMES:
        rows = [row for line in body if len(row := split(line, separator)) > 1]
        values = sum(cells.is_value(cell) for row in rows for cell in row)
        if values and (separator != " " or not scores) and not _one_column(lines, separator):
            scores[separator] = (values, values / sum(map(len, rows)))
    return max(scores, key=scores.__getitem__, default="\t")


def _one_column(lines: Sequence[str], separator: str) -> bool:
    """Whether the separator is only a mark inside the numbers of a single column."""
    others = [line for line in lines if cells.kind(line.strip('"')) not in ("number", "missing")]
    if separator == " ":
        grouped = re.compile(r"\D*\d{1,3}(?: \d{3})*(?:[.,]\d+)?\D*|\S*")
        numbers = [line for line in lines if line not in others]
        return len(numbers) >= len(others) and all(map(grouped.fullmatch, numbers))
    return (
        separator == ","
        and 0 < 2 * len(others) <= len(lines)
        and "," not in others[-1]
        and names.role(others[-1]) in names.PRICE_ROLES
    )
