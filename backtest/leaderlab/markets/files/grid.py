"""A file's cells by column, with the line that each row came from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from leaderlab.arrays import Ints
from leaderlab.errors import InputError
from leaderlab.markets.files import cells
from leaderlab.markets.files.names import fold
from leaderlab.text import shorten

Cells = Any  # a pyarrow chunked array, which has no type annotations
Mask = NDArray[np.bool_]

_SAMPLE = 24
_MISSING = pa.array(
    ["NaN", "NaT", *(spelling for word in cells.MISSING for spelling in (word, word.upper(), word.title()))]
)


@dataclass(frozen=True)
class Grid:
    names: list[str]  # "" where a column has none
    columns: list[Cells]
    lines: Ints
    tickers: list[str]  # from a second header row; "" where there is none
    separator: str = ""
    unit: str = "line"
    _kinds: dict[int, Counter[cells.Kind]] = field(default_factory=dict, init=False)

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

    def text(self, place: int) -> Cells:
        """A column as trimmed text, null where the cell is missing."""
        return tidy(self.columns[place])

    def sample(self, place: int) -> list[str]:
        """Some cells that are not missing, from top to bottom."""
        found = _spread(tidy(_spread(self.columns[place])).drop_null())
        if len(found) < _SAMPLE // 2:
            found = _spread(self.text(place).drop_null())
        return list(found.to_pylist())

    def kinds(self, place: int) -> Counter[cells.Kind]:
        if place not in self._kinds:
            self._kinds[place] = Counter(map(cells.kind, self.sample(place)))
        return self._kinds[place]

    def kind(self, place: int) -> cells.Kind:
        return next((kind for kind, _ in self.kinds(place).most_common(1)), "missing")

    def take(self, rows: Mask) -> "Grid":
        if rows.all():
            return self
        return replace(self, columns=[column.filter(rows) for column in self.columns], lines=self.lines[rows])

    def find(self, wanted: object, option: str) -> int:
        """The column with this name or, failing that, this number from 1."""
        wanted = str(wanted)
        found = [place for place in self.places if self.name(place) == wanted] or [
            place for place in self.places if fold(self.name(place)) == fold(wanted)
        ]
        if len(found) > 1:
            numbers = listed(place + 1 for place in found)
            raise InputError(f"columns {numbers} are all named {wanted!r}. Give {option} a number.")
        if found or (wanted.isdecimal() and 1 <= int(wanted) <= len(self.columns)):
            return found[0] if found else int(wanted) - 1
        raise InputError(f"there is no column {wanted!r}. Give {option} one of: {listed(map(self.name, self.places))}.")

    def refuse(self, row: int, place: int, cause: str) -> InputError:
        cell = str(self.columns[place][row].as_py() or "").strip()
        where = f"{self.unit} {self.lines[row]}, " + ("column " * bool(self.names[place]))
        name = self.quoted(place) if self.names[place] else self.name(place)
        if row == 0 and not self.headed and cells.kind(cell) != "number":
            cause += f" If the line holds the columns' names, give --header-line={self.lines[0]}."
        return InputError(f"{where}{name}: {shorten(cell, 50)!r} {cause}")


def tidy(column: Cells) -> Cells:
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    missing = pc.is_in(text, _MISSING)
    return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text


def _spread(column: Cells) -> Cells:
    if len(column) <= _SAMPLE:
        return column
    rows = np.linspace(0, len(column) - 1, _SAMPLE).astype(int)
    # `take` would first join all the column's chunks.
    return pa.chunked_array([chunk for row in rows for chunk in column.slice(row, 1).chunks], column.type)


def mask(flags: Cells) -> Mask:
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def distinct(column: Cells) -> tuple[list[str], Ints]:
    """The different cells, and for each row its place among them. A null is an empty cell."""
    column = column.fill_null("")
    found = pc.unique(column)
    return found.to_pylist(), pc.index_in(column, found).to_numpy(zero_copy_only=False).astype(np.int64)


def listed(items: Iterable[object], most: int = 12) -> str:
    words: Sequence[str] = [shorten(str(item), 40) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")
