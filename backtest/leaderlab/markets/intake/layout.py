"""Where the table lies among a source's rows: its header, and the rows around it that are not data."""

from collections import Counter
from itertools import accumulate, takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from leaderlab.core.arrays import Mask
from leaderlab.core.errors import InputError
from leaderlab.core.text import counted, shorten
from leaderlab.markets.intake import cells, vocabulary
from leaderlab.markets.intake.columns import Columns, Log, mask, padded
from leaderlab.markets.intake.options import Advice, Unclear
from leaderlab.markets.intake.vocabulary import FIELD_ROLES, TIME_ROLES, owner, role

_LOOKED_AT = 40  # columns
_LONGEST_FOOTER = 50
_NO_ROWS = "it has a header but no rows of numbers. Export a period that has data."

Header = tuple[list[str], dict[int, str], int]
"""The names, if any, their tickers, and how many lines lie above the data."""


def head(log: Log) -> int:
    """How many lines are searched for the header."""
    return 120 + (log.options.header_line or 0)


def find_header(rows: list[list[str]], log: Log) -> Header:
    rows = [list(map(str.strip, row)) for row in rows]
    if rows and rows[0][:1] == ["#"] and len(rows[0]) > len(rows[-1]) > 0:  # "# a b", split at its spaces
        rows[0][:2] = [" ".join(rows[0][:2])]
    if (line := log.options.header_line) and (line > len(rows) or not any(rows[line - 1])):
        raise Unclear(f"line {line} has no column names.", "header-line")
    line, first = _header_line(rows) if line is None else (line, 0)
    header = _with_lower_rows(rows, line - 1) if line else ([], {}, first)
    log.choices |= {"header": f"line {line}" if line else "none", "data": f"from line {header[2] + 1}"}
    return header


def _body(kinds: list[list[cells.Kind]]) -> dict[int, cells.Kind]:
    """The columns that hold dates or numbers in the later rows."""
    full = [row for row in kinds if "number" in row] or [row for row in kinds if "date" in row]
    tally = Counter(pair for row in full[len(full) // 2 :] for pair in enumerate(row) if pair[1] != "missing")
    usual = dict(pair for pair, _ in reversed(tally.most_common()))
    return {place: usual[place] for place in sorted(usual) if usual[place] in ("date", "number")}


def _header_line(rows: list[list[str]]) -> tuple[int, int]:
    """The header's line, or else 0 and the number of lines above the data."""
    body = _body(kinds := [[cells.kind(cell) for cell in row[:_LOOKED_AT]] for row in rows])
    first = next((at for at, row in enumerate(kinds) if _fits(row, body)), None)
    if first is None:
        raise Unclear("it has no rows of numbers. Check the download.", "separator", "header-line")
    if _is_numbered(rows[first], rows[first + 1 :]):
        return first + 1, 0
    touching = list(takewhile(lambda at: any(rows[at]), reversed(range(first))))
    above = [at for at in range(first) if at in touching or len(set(rows[at]) - {""}) >= len(body)]
    if not (above := [at for at in above if _may_name(rows[at], kinds[at], body)]):
        return 0, min(takewhile(lambda at: not _is_remark(rows[at]), touching), default=first)
    # With no name that we know, the header is the first of the fullest rows that touch the data.
    return 1 + max(above, key=lambda at: (_known(rows[at]), at in touching, sum(map(bool, rows[at][1:])), -at)), 0


def _fits(row: list[cells.Kind], body: dict[int, cells.Kind]) -> bool:
    found = [(row[place] if place < len(row) else "missing", kind) for place, kind in body.items()]
    dates = [have for have, want in found if want == "date"]
    if "number" in body.values() and ("number", "number") not in found:
        return False
    return dates[0] == "date" if dates else bool(found) and all(have != "text" for have, _ in found)


def _is_numbered(row: list[str], below: list[list[str]]) -> bool:
    """Whether the columns are named 0, 1, 2 as pandas does it, or 1, 2, 3, above cells of another sort."""
    numbers = row[1:] if row[0] == "" else row
    start = int(len(numbers) > 1 and numbers[0] == "1")
    if numbers != [str(start + place) for place in range(len(numbers))]:
        return False
    figures = [cell for later in below for cell in later[len(row) - len(numbers) :]]
    is_indexed = row[0] == "" and any(later[:1] == ["0"] for later in below[:1])
    return is_indexed or 3 * sum("." in cell or "," in cell for cell in figures) > 2 * len(figures)


def _is_remark(row: list[str]) -> bool:
    return row[0].startswith(("# ", "```")) or row[0].lower().startswith("sep=")


def _known(row: list[str]) -> int:
    return len({cell for cell in row[:_LOOKED_AT] if role(cell) in (*FIELD_ROLES, *TIME_ROLES) and not owner(cell)})


def _may_name(row: list[str], kinds: list[cells.Kind], body: dict[int, cells.Kind]) -> bool:
    if not any(row) or any(kinds[place] == "date" for place in body if place < len(kinds)):
        return False
    if _known(row):
        return True
    if _is_remark(row):  # numpy.savetxt writes its header as a remark
        return row[0].startswith("# ") and len(row) == len(body) > 1
    numbers = [cell for cell, kind in zip(row, kinds, strict=False) if kind == "number"]
    are_codes = all(cell.isdigit() for cell in numbers)  # such as Tokyo's tickers
    if "date" in body.values():
        return are_codes and (bool(numbers) or "text" in kinds)
    return "text" in kinds and (are_codes or 2 * len(numbers) < len(kinds))


def _with_lower_rows(rows: list[list[str]], at: int) -> Header:
    """Take in rows of tickers or units, and the row where pandas names its index."""
    header = list(rows[at])
    header[0] = header[0].removeprefix("# ")
    labels = [row for row in rows[max(at - 1, 0) : at] if _is_ticker_row(row)]
    first = at + 1
    while first < len(rows) and len(header) > 1 and _is_lower_row(row := rows[first]):
        if any(cell.strip("-") for cell in row[1:]):
            labels.append(row)
        elif row and row[0].strip("-") and (not header[0] or labels):
            header[0] = row[0]
        first += 1
    lower = padded(["", *labels[0][1:]] if labels else [], len(header))
    tickers = _tickers(header, lower, rows[at - 1] if at else [])
    header = [name or own for name, own in zip(header, lower, strict=True)]
    return *joined(header, tickers), first


def _tickers(header: list[str], lower: list[str], upper: list[str]) -> list[str]:
    """Whose each column is, by a second row of the header. Different words below different names are units."""
    is_repeated, distinct = len({*header} - {""}) < sum(map(bool, header)), {*lower} - {""}
    if (is_repeated or len(distinct) == 1) and not distinct <= {*vocabulary.CURRENCIES.split()}:
        return lower
    return _upper_half(upper, header) if is_repeated or _known(header) < 3 else []


def _upper_half(row: list[str], header: list[str]) -> list[str]:
    """Words above the names, each of which stands for the columns up to the next."""
    if not row or row[0] or {*map(cells.kind, row)} - {"missing"} != {"text"}:
        return []
    return list(accumulate(padded(row, len(header)), lambda left, own: own or left))


def joined(fields: list[str], tickers: list[str]) -> tuple[list[str], dict[int, str]]:
    """Names that tell several tickers' fields apart, and the tickers by place. The rows may come either way round."""
    pairs = [*zip(fields, padded(tickers, len(fields)), strict=True)]
    if _names_fields({ticker for _, ticker in pairs}) > _names_fields({name for name, ticker in pairs if ticker}):
        pairs = [(ticker, name) if ticker else (name, "") for name, ticker in pairs]
    by_place = {place: ticker for place, (_, ticker) in enumerate(pairs) if ticker}
    is_plain = len({*by_place.values()}) < 2 or len(dict(pairs)) == len(pairs)
    return [name if is_plain else f"{name} {ticker}".strip() for name, ticker in pairs], by_place


def _names_fields(row: set[str]) -> int:
    """How plainly it does. A short word in capitals may be a ticker."""
    known = [name for name in row if role(name) in FIELD_ROLES and not owner(name)]
    return sum(1 if name.isupper() and len(name) <= 4 else 9 for name in known) + 9 * ({*"ohlc"} <= row)


def _is_ticker_row(row: list[str]) -> bool:
    return len(row) > 1 and role(row[0]) == "symbol" and not owner(row[0])


def _is_lower_row(row: list[str]) -> bool:
    if any(cell.startswith("#") for cell in row[1:]):  # a spreadsheet's error, so data
        return False
    if len(row) > 2 and row[0] in ("0", "1") and row[1] in ("Ticker", "Date"):  # yfinance, saved twice
        row = row[1:]
    kinds = {cells.kind(cell) for cell in row[:_LOOKED_AT]}
    return not "".join(row).strip("-") or _is_ticker_row(row) or kinds - {"missing"} == {"text"}


def trim(columns: Columns) -> Columns:
    log = columns.log
    blank = _rows_equal_to(columns, [""] * len(columns.data))
    repeated = _rows_equal_to(columns, columns.names) & ~blank
    keep = ~(blank | repeated)
    top = np.flatnonzero(keep)[:2]
    if [cells.kind(columns.cell(row, 0)) for row in top] == ["clock", "date"]:  # as Nasdaq.com did
        keep[top[0]] = False
        log.notes.append(f"Skipped line {columns.lines[top[0]]}, a live quote with a time but no date.")
    if (second := _second_table(columns, blank, repeated)) is not None:
        if not log.options.header_line:
            cause = f"another table starts at line {columns.lines[second]}."
            cause += f" The first has its names on {log.choices['header']}."
            raise Unclear(cause, Advice("header-line", purpose="to choose one by the line of its names"))
        log.notes.append(f"Left out the table from line {columns.lines[second]} on.")
        keep[second:] = repeated[second:] = False
    if repeated.any():
        log.notes.append(f"Skipped {counted(int(repeated.sum()), 'row')} repeating the header.")
    if not len(kept := np.flatnonzero(keep)):
        raise InputError(_NO_ROWS)
    columns = without_footer(columns if keep.all() else columns.take(kept))
    kept = kept[: len(columns.lines)]
    is_double_spaced = len(kept) > 2 and (np.diff(kept) > 1).all()
    log.counts["blank_rows"] = 0 if is_double_spaced else int(blank[kept[0] : kept[-1]].sum())
    return columns


def without_footer(columns: Columns) -> Columns:
    rows = range(len(columns.lines))
    if not (footer := list(takewhile(lambda row: _footer_label(columns, row), rows[: -_LONGEST_FOOTER - 1 : -1]))):
        return columns
    if len(footer) == len(rows):
        raise InputError(_NO_ROWS)
    label = shorten(_footer_label(columns, footer[-1]), 40)
    columns.log.notes.append(f"Skipped the footer from {columns.where(footer[-1])} on ({label!r}).")
    return columns.take(np.arange(footer[-1]))


def _second_table(columns: Columns, blank: Mask, repeated: Mask) -> int | None:
    """A row of words after a gap or above a header, with figures below it. Dated downloads may be pasted together."""
    if not (blank.any() or repeated.any()):
        return None
    opens = ~blank & (np.roll(blank, 1) | np.roll(repeated, -1)) & (np.cumsum(~blank) > 1)
    is_dated = any(columns.kind(place) == "date" or columns.role(place) in TIME_ROLES for place in columns.places[:5])
    for row in np.flatnonzero(opens & ~(repeated & is_dated))[:1000]:
        kinds = set(map(cells.kind, columns.row(row)[:_LOOKED_AT]))
        below = (columns.row(at) for at in row + np.flatnonzero(~blank[row : row + 20]))
        if kinds - {"missing"} == {"text"} and sum("number" in map(cells.kind, each) for each in below) > 1:
            return int(row)
    return None


def _rows_equal_to(columns: Columns, wanted: list[str]) -> Mask:
    same = np.ones(len(columns.lines), dtype=bool)
    for column, cell in zip(columns.data, wanted, strict=True):
        if not same.any():
            break
        if not isinstance(column, pa.ChunkedArray):
            same &= pd.isna(column) & (not cell)
        else:
            text = (column if same.all() else column.filter(same)).fill_null("")
            same[same] = mask(pc.equal(pc.utf8_trim(text, " \t\xa0\ufeff\x1a"), cell))
    return same


def _footer_label(columns: Columns, row: int) -> str:
    filled = [cell for cell in columns.row(row) if cell]
    words = [cell for cell in filled if cells.kind(cell) == "text"]
    if words and vocabulary.is_one_of(words[0], vocabulary.TOTALS):
        return "" if words[0] in columns.row(row - 1) else words[0]  # Total is a company too
    if len(words) < len(filled) or not words:
        return ""
    # Plain words in every column are a row of bad cells, which must be refused.
    return words[0] if len(words) < len(columns.data) or _is_remark(words) or ":" in words[0] else ""
