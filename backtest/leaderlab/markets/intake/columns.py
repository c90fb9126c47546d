"""Named columns of cells, which every source becomes, and the log of what was done to them."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.core import limits
from leaderlab.core.arrays import Ints, Mask
from leaderlab.core.errors import InputError
from leaderlab.core.text import listed, shorten
from leaderlab.markets.intake import cells
from leaderlab.markets.intake.options import Advice, Options, Unclear
from leaderlab.markets.intake.vocabulary import fold, role

Cells = Any  # a pyarrow chunked array, which has no type annotations

LIMITS = {
    "bytes": 2_000_000_000,
    "bytes of unpacked workbook": 500_000_000,
    "bytes in a line": 200 * limits.MAX_EXPERTS,
    "rows": limits.MAX_STEPS + 1_000,
    "columns": 2 * limits.MAX_EXPERTS,
    "cells": 3 * limits.MAX_CELLS,
}
_SAMPLE = 24
_MISSING = pa.array(["NaN", "NaT", *(each for word in cells.MISSING for each in (word, word.upper(), word.title()))])


def check_size(count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise InputError(f"it is past the limit of {LIMITS[unit]:,} {unit}. Split it, or export less.")


def check_shape(rows: int, columns: int) -> None:
    for count, unit in ((rows, "rows"), (columns, "columns"), (rows * columns, "cells")):
        check_size(count, unit)


@dataclass
class Log:
    """One reading of a source. `choices` say what was chosen, `notes` and `counts` what was dropped or moved."""

    options: Options
    choices: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    guessed_encoding: str | None = None


@dataclass(frozen=True)
class Columns:
    names: list[str]  # "" where a column has none
    data: list[Any]  # Cells, numbers in numpy, or a DatetimeIndex
    lines: Any  # the line or row that each row came from, counted from 1
    log: Log
    tickers: dict[int, str] = field(default_factory=dict)  # from a second row of the header
    serial_shift: int = 0  # days to add to a spreadsheet's serial numbers
    labels: pd.Index | None = None  # a pandas table's index. Its levels are the first `levels` columns
    levels: int = 0
    block: Any = None  # the other columns as one array, if they are all numbers

    @property
    def options(self) -> Options:
        return self.log.options

    @property
    def headed(self) -> bool:
        return any(self.names)

    @property
    def places(self) -> range:
        return range(len(self.data))

    def name(self, place: int) -> str:
        return self.names[place] or f"column {place + 1}"

    def quoted(self, place: int) -> str:
        return repr(shorten(self.name(place), 60))

    def role(self, place: int) -> str | None:
        return role(self.names[place])

    def column(self, place: int) -> Cells:
        return _in_arrow(self.data[place])

    def text(self, place: int) -> Cells:
        """A column as trimmed text, null where the cell is missing."""
        return tidy(self.column(place))

    def cell(self, row: int, place: int) -> str:
        found = self.data[place][row]
        found = found.as_py() if isinstance(found, pa.Scalar) else found
        return "" if pd.isna(found) else str(found).strip()

    def row(self, row: int) -> list[str]:
        return [self.cell(row, place) for place in self.places]

    @cached_property
    def _samples(self) -> dict[int, list[str]]:
        return {}

    def sample(self, place: int) -> list[str]:
        """Some cells that are not missing, from top to bottom."""
        if place not in self._samples:
            found = tidy(_spread(self.data[place])).drop_null()
            is_enough = len(found) >= min(_SAMPLE // 2, len(self.lines))
            self._samples[place] = (found if is_enough else _spread(self.text(place).drop_null())).to_pylist()
        return self._samples[place]

    def matches(self, place: int, pattern: str) -> bool:
        return bool(self.sample(place)) and all(re.fullmatch(pattern, cell) for cell in self.sample(place))

    def kind(self, place: int) -> cells.Kind:
        """That of most cells."""
        if isinstance(column := self.data[place], np.ndarray):
            return "missing" if column[0] != column[0] and np.isnan(column).all() else "number"
        if isinstance(column, pd.DatetimeIndex):
            return "date"
        return next((kind for kind, _ in Counter(map(cells.kind, self.sample(place))).most_common(1)), "missing")

    def is_boolean(self, place: int) -> bool:
        if not isinstance(column := self.data[place], pa.ChunkedArray):
            return bool(column.dtype == np.bool_)
        return self.cell(0, place).lower() in ("true", "false", "") and self.matches(place, "(?i)true|false")

    def has_numbers(self, place: int) -> bool:
        """One is enough: a column with bad cells must be refused, not lost."""
        if not isinstance(self.data[place], pa.ChunkedArray):
            return self.kind(place) == "number"
        return cells.kind(self.cell(0, place)) == "number" or "number" in map(cells.kind, self.sample(place))

    def take(self, rows: Ints) -> "Columns":
        data = [column[: rows.max(initial=0) + 1].take(rows) for column in self.data]
        return replace(self, data=data, lines=self.lines[rows], block=None)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place in self.places:
            places.setdefault(fold(self.name(place)), []).append(place)
        return places

    def find(self, wanted: object, option: str) -> int:
        """The column with this name or, failing that, this number from 1."""
        wanted = str(wanted)
        alike = self._by_folded_name.get(fold(wanted), [])
        found = [place for place in alike if self.name(place) == wanted] or alike
        if len(found) > 1:
            numbers = listed(place + 1 for place in found)
            raise Unclear(f"columns {numbers} are all named {wanted!r}.", Advice(option, purpose="with a number"))
        if found or (wanted.isdecimal() and 1 <= int(wanted) <= len(self.data)):
            return found[0] if found else int(wanted) - 1
        raise Unclear(f"there is no column {wanted!r}.", Advice.among(option, map(self.name, self.places)))

    def where(self, *rows: int) -> str:
        unit = "line" if "header" in self.log.choices else "row"
        return f"{unit}{'s' * (len(rows) > 1)} {' and '.join(str(self.lines[row]) for row in rows)}"

    def refuse(self, row: int, place: int, cause: str, *advice: Advice | str) -> Unclear:
        cell = self.cell(row, place)
        name = f"column {self.quoted(place)}" if self.names[place] else self.name(place)
        if row == 0 and self.log.choices.get("header") == "none" and cells.kind(cell) != "number":
            advice = (*advice, Advice("header-line", str(self.lines[0]), "if that line holds the columns' names"))
        if self.log.guessed_encoding and not cell.isascii():
            advice = (Advice("encoding", purpose=f"if the text is not in {self.log.guessed_encoding}"), *advice)
        return Unclear(f"{self.where(row)}, {name}: {shorten(cell, 50)!r} {cause}", *advice)


def padded(row: Sequence[Any], width: int, empty: Any = "") -> list[Any]:
    return [*row[:width], *[empty] * (width - len(row))]


def _in_arrow(column: Any) -> Cells:
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([pa.array(column, from_pandas=True)])


def from_objects(values: Any) -> Any:
    """Numbers and times keep their type, unless the column mixes them with other cells. None is an empty cell."""
    filled = [value for value in values if value is not None]
    if all(type(value) in (int, float) and abs(value) < 2**53 for value in filled):
        return np.array(values, float if None in values or any(value % 1 for value in filled) else np.int64)
    if all(type(value) is datetime.datetime and not value.tzinfo for value in filled):
        return pd.DatetimeIndex(values)
    return pa.chunked_array([list(map(spelled, values))], pa.string())


def spelled(value: Any) -> str:
    if isinstance(value, float):  # among text, a fourth decimal says that the point in 1.234 is no thousands mark
        return re.sub(r"\.\d{3}$", r"\g<0>0", str(value).removesuffix(".0"))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    text = value.decode("latin-1") if isinstance(value, bytes) else getattr(value, "value", value)  # as errors have
    return "" if value is None else " ".join(str(text).splitlines())


def tidy(column: Cells) -> Cells:
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    missing = pc.is_in(text, _MISSING)
    return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text


def _spread(column: Any) -> Cells:
    rows = np.unique(np.arange(_SAMPLE) * (len(column) - 1) // (_SAMPLE - 1))[: len(column)]
    if len(column) < 10_000 or not isinstance(column, pa.ChunkedArray):  # `take` first joins all the column's chunks
        return _in_arrow(column.take(rows))
    return pa.chunked_array([chunk for row in rows for chunk in column.slice(row, 1).chunks], column.type)


def mask(flags: Cells) -> Mask:
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def distinct(column: Cells) -> tuple[list[str], Ints]:
    """The different cells, and for each row its place among them. A null is an empty cell."""
    column = column.fill_null("")
    found = pc.unique(column)
    return found.to_pylist(), pc.index_in(column, found).to_numpy(zero_copy_only=False).astype(np.int64)
