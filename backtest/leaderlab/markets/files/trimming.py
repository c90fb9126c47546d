"""Rows that are not data: blank ones, repeated headers, a live quote, totals and footnotes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.errors import InputError
from leaderlab.markets.files import cells, names, vocabulary
from leaderlab.markets.files.grid import Grid, Mask, mask
from leaderlab.markets.files.request import Account
from leaderlab.text import counted, shorten

_LONGEST_FOOTER = 50


def trim(grid: Grid, account: Account) -> Grid:
    blank = _rows_equal_to(grid, [""] * len(grid.columns))
    repeated = _rows_equal_to(grid, grid.names) & ~blank
    if repeated.any():
        account.note(f"Skipped {counted(int(repeated.sum()), 'row')} repeating the header.")
    keep = ~(blank | repeated)
    top = np.flatnonzero(keep)[:2]
    if [cells.kind(str(grid.columns[0][row].as_py())) for row in top] == ["clock", "date"]:  # as Nasdaq.com did
        keep[top[0]] = False
        account.note(f"Skipped {grid.unit} {grid.lines[top[0]]}, a live quote with a time but no date.")
    footer = None
    for row in np.flatnonzero(keep)[: -_LONGEST_FOOTER - 1 : -1]:
        if not (label := _footer_label(grid, int(row))):
            break
        keep[row] = False
        footer = f"from {grid.unit} {grid.lines[row]} on ({shorten(label, 40)!r})"
    if footer:
        account.note(f"Skipped the footer {footer}.")
    if not keep.any():
        raise InputError("it has a header but no rows. Export a period that has data.")
    kept = np.flatnonzero(keep)
    account.blank_rows = int(blank[kept[0] : kept[-1]].sum())
    return grid.take(keep)


def _rows_equal_to(grid: Grid, wanted: list[str]) -> Mask:
    same = np.ones(len(grid.lines), dtype=bool)
    for column, cell in zip(grid.columns, wanted, strict=True):
        if not same.any():
            break
        if pa.types.is_string(column.type):
            rows = slice(int(same.argmax()), len(same) - int(same[::-1].argmax()))
            same[rows] &= mask(pc.equal(pc.utf8_trim(column[rows].fill_null(""), " \t\xa0\ufeff\x1a"), cell))
        else:
            same &= mask(column.is_null()) & (not cell)
    return same


def _footer_label(grid: Grid, row: int) -> str | None:
    values = (column[row].as_py() for column in grid.columns)
    filled = [text for value in values if value is not None and (text := str(value).strip())]
    words = [cell for cell in filled if cells.kind(cell) == "text"]
    if words and names.is_one_of(words[0], vocabulary.TOTALS + " grand"):
        above = {str(column[row - 1].as_py()).strip() for column in grid.columns}
        return None if words[0] in above else words[0]  # Total is a company too
    if len(words) < len(filled) or not words:
        return None
    # Plain words in every column are a row of bad cells, which must be refused.
    is_remark = len(words) < len(grid.columns) or words[0].startswith(("# ", "```")) or ":" in words[0]
    return words[0] if is_remark else None
