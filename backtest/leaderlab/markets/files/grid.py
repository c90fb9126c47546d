"""What every step of reading works on: the user's options, a record of what was done, and the file's cells."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from leaderlab.core import checks, limits
from leaderlab.core.arrays import Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import shorten
from leaderlab.markets.files import cells
from leaderlab.markets.files.vocabulary import fold, role, subject

Cells = Any  # a pyarrow chunked array, which has no type annotations
Mask = NDArray[np.bool_]

LIMITS = {
    "bytes": 2_000_000_000,
    "bytes of unpacked workbook": 500_000_000,
    "bytes in a line": 200 * limits.MAX_EXPERTS,
    "rows": limits.MAX_STEPS + 1_000,
    "columns": 2 * limits.MAX_EXPERTS,
    "cells": 3 * limits.MAX_CELLS,
}
RETURNS = ("returns", "percent")  # the --values that are compounded
_SAMPLE = 24
_MISSING = pa.array(["NaN", "NaT", *(each for word in cells.MISSING for each in (word, word.upper(), word.title()))])


def check_size(count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise InputError(f"it holds more than the limit of {LIMITS[unit]:,} {unit}. Split it, or export less.")


def check_shape(rows: int, columns: int) -> None:
    for count, unit in ((rows, "rows"), (columns, "columns"), (rows * columns, "cells")):
        check_size(count, unit)


@dataclass(frozen=True)
class Options:
    """docs/price-files.md explains them."""

    column: str | None = None
    symbol: str | None = None
    symbol_column: str | None = None
    keep_zeros: bool = False
    values: str | None = None
    start: str | datetime.date | None = None
    end: str | datetime.date | None = None
    date_column: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    duplicates: str | None = None
    keep_column: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",", "point", "comma"):
            raise InputError(f"--decimal must be point or comma, not {self.decimal!r}.")
        if self.duplicates is not None:
            checks.one_of("--duplicates", self.duplicates, ("first", "last"))
        if self.header_line is not None:
            checks.whole("--header-line", self.header_line, 0, 100_000)
        try:
            ZoneInfo("UTC" if self.timezone is None else self.timezone)
        except (KeyError, ValueError, OSError, TypeError):
            raise InputError(f"Unknown --timezone {self.timezone!r}. Give a name such as America/New_York.") from None

    def arguments(self) -> list[str]:
        """The same options for the command line."""
        given = {name.replace("_", "-"): value for name, value in asdict(self).items() if value is not None}
        return [f"--{name}" + f"={value}" * (value is not True) for name, value in given.items() if value is not False]


@dataclass
class Reading:
    """One reading of a file. `choices` say what was chosen and why, `notes` and `counts` what was dropped or moved."""

    options: Options = field(default_factory=Options)
    choices: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Grid:
    """A file's cells by column, with the line that each row came from."""

    names: list[str]  # "" where a column has none
    columns: list[Cells]
    lines: Ints
    tickers: list[str]  # from a second header row; "" where there is none
    reading: Reading
    serial_shift: int = 0  # days to add to a spreadsheet's serial numbers
    _samples: dict[int, list[str]] = field(default_factory=dict, init=False)
    _kinds: dict[int, Counter[cells.Kind]] = field(default_factory=dict, init=False)

    @property
    def options(self) -> Options:
        return self.reading.options

    @property
    def headed(self) -> bool:
        return any(self.names)

    @property
    def places(self) -> range:
        return range(len(self.columns))

    def name(self, place: int) -> str:
        return self.names[place] or f"column {place + 1}"

    def quoted(self, place: int) -> str:
        return repr(shorten(self.name(place), 60))

    def role(self, place: int) -> str | None:
        return role(self.names[place])

    def subject(self, place: int) -> tuple[str, ...]:
        return subject(self.names[place])

    def text(self, place: int) -> Cells:
        """A column as trimmed text, null where the cell is missing."""
        return tidy(self.columns[place])

    def row(self, row: int) -> list[str]:
        return ["" if (cell := column[row].as_py()) is None else str(cell).strip() for column in self.columns]

    def sample(self, place: int) -> list[str]:
        """Some cells that are not missing, from top to bottom."""
        if place not in self._samples:
            found = tidy(_spread(self.columns[place])).drop_null()
            found = found if len(found) >= _SAMPLE // 2 else _spread(self.text(place).drop_null())
            self._samples[place] = found.to_pylist()
        return self._samples[place]

    def matches(self, place: int, pattern: str) -> bool:
        return bool(self.sample(place)) and all(re.fullmatch(pattern, cell) for cell in self.sample(place))

    def kinds(self, place: int) -> Counter[cells.Kind]:
        if place not in self._kinds:
            self._kinds[place] = Counter(map(cells.kind, self.sample(place)))
        return self._kinds[place]

    def kind(self, place: int) -> cells.Kind:
        return next((kind for kind, _ in self.kinds(place).most_common(1)), "missing")

    def renamed(self, names: list[str]) -> "Grid":
        other = replace(self, names=names)
        vars(other).update(_samples=self._samples, _kinds=self._kinds)
        return other

    def take(self, rows: Mask) -> "Grid":
        if rows.all():
            return self
        return replace(self, columns=[column.filter(rows) for column in self.columns], lines=self.lines[rows])

    def find(self, wanted: object, option: str) -> int:
        """The column with this name or, failing that, this number from 1."""
        wanted = str(wanted)
        found = [place for place in self.places if self.name(place) == wanted]
        found = found or [place for place in self.places if fold(self.name(place)) == fold(wanted)]
        if len(found) > 1:
            numbers = listed(place + 1 for place in found)
            raise InputError(f"columns {numbers} are all named {wanted!r}. Give {option} a number.")
        if found or (wanted.isdecimal() and 1 <= int(wanted) <= len(self.columns)):
            return found[0] if found else int(wanted) - 1
        raise InputError(f"there is no column {wanted!r}. Give {option} one of: {listed(map(self.name, self.places))}.")

    def refuse(self, row: int, place: int, cause: str) -> InputError:
        cell = self.row(row)[place]
        name = f"column {self.quoted(place)}" if self.names[place] else self.name(place)
        if row == 0 and not self.headed and cells.kind(cell) != "number":
            cause += f" If the line holds the columns' names, give --header-line={self.lines[0]}."
        unit = "line" if "header" in self.reading.choices else "row"
        return InputError(f"{unit} {self.lines[row]}, {name}: {shorten(cell, 50)!r} {cause}")


def tidy(column: Cells) -> Cells:
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    missing = pc.is_in(text, _MISSING)
    return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text


def _spread(column: Cells) -> Cells:
    if len(column) <= _SAMPLE:
        return column
    rows = np.arange(_SAMPLE) * (len(column) - 1) // (_SAMPLE - 1)
    if len(column) < 10_000:  # `take` first joins all the column's chunks
        return column.take(rows)
    return pa.chunked_array([chunk for row in rows for chunk in column.slice(row, 1).chunks], column.type)


def mask(flags: Cells) -> Mask:
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def distinct(column: Cells) -> tuple[list[str], Ints]:
    """The different cells, and for each row its place among them. A null is an empty cell."""
    column = column.fill_null("")
    found = pc.unique(column)
    return found.to_pylist(), pc.index_in(column, found).to_numpy(zero_copy_only=False).astype(np.int64)


def listed(items: Iterable[object], most: int = 12) -> str:
    words = [shorten(str(item), 40) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")
