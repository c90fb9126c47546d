"""UTF-8 text as a grid of cells."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from leaderlab.arrays import Ints
from leaderlab.errors import InputError
from leaderlab.markets.files import cells, separators, sizes
from leaderlab.markets.files.calendar_text import split_clock, split_stamp
from leaderlab.markets.files.grid import Cells, Grid, tidy
from leaderlab.markets.files.header import find_header
from leaderlab.markets.files.request import Account, Request

_HEAD = 120  # lines searched for the header


def read_delimited(text: bytes, request: Request, account: Account, separator: str | None = None) -> Grid:
    if b"\r" in text:  # twice, for the \r\r\n that Python's csv module can leave on Windows
        text = text.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    line_count = text.count(b"\n") + (not text.endswith(b"\n"))
    sizes.check_size(line_count, sizes.MAX_ROWS, "rows")
    raw_head = list(islice(io.BytesIO(text), _HEAD + (request.header_line or 0)))
    sizes.check_size(max(map(len, raw_head), default=0), 100 * sizes.MAX_COLUMNS, "bytes in a line")
    head = [line.decode().rstrip("\n") for line in raw_head]
    if _is_wrapped(head):
        return read_delimited(_unwrap(text), request, account)
    if separator is None:
        separator = separators.named(request.separator) if request.separator else separators.guess(head)
        account.choices["separator"] = separators.NAMES.get(separator, separator)

    numbered = list(_records(b"".join(raw_head), separator, 1))
    rows: list[list[str]] = [[] for _ in head]
    for line, row in numbered:
        rows[line - 1] = row
    header = find_header(rows, request.header_line)
    first = header.first_data_row
    width = len(header.names) or max(map(len, rows[first:]), default=1)
    sizes.check_shape(line_count, width)
    account.choices["header"] = "none" if header.row is None else f"line {header.row + 1}"
    account.choices["data"] = f"from line {first + 1}"

    start = sum(map(len, raw_head[:first]))
    padded_quotes = separator == " " or any(f'{separator} "' in line for line in head[first:])
    columns = None if padded_quotes else _split_regular(text, start, separator, width)
    if columns is not None and len(columns[0]) == line_count - first:
        lines = np.arange(first + 1, line_count + 1)
    else:
        columns, lines = _split_irregular(text[start:], separator, width, first + 1)
    return Grid(header.names or [""] * width, columns, lines, header.tickers or [""] * width, separator)


def _is_wrapped(head: list[str]) -> bool:
    """Whether a spreadsheet took each whole line for one cell, as it does with a foreign separator."""
    lines = [line.rstrip(";\t") for line in head[-10:] if line.strip(';\t"')]
    return bool(lines) and all(
        line.startswith('"')
        and len(row := separators.split(line, ",")) == 1
        and len(separators.split(line, ";")) == len(separators.split(line, "\t")) == 1
        and any(mark in row[0] for mark in ",;\t")
        and not (cells.is_value(row[0]) and split_clock(split_stamp(row[0])[1]))
        for line in lines
    )


def _unwrap(text: bytes) -> bytes:
    lines = (line.rstrip(b";\t") for line in text.split(b"\n"))
    return b"\n".join(line[1:-1].replace(b'""', b'"') if line.startswith(b'"') else line for line in lines)


def _split_regular(text: bytes, start: int, separator: str, width: int) -> list[Cells] | None:
    labels = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:]),
            pyarrow.csv.ReadOptions(column_names=labels, block_size=max(1 << 22, width << 14)),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return list(table.columns)


def _records(text: bytes, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for row in reader:
            if first_line + reader.line_num > line + 1 and _swallows_rows(row, separator):
                raise csv.Error
            yield line, row
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(f"line {line} opens a quotation mark that does not close. Remove it.") from None


def _swallows_rows(row: list[str], separator: str) -> bool:
    inner = (line for cell in row for line in cell.split("\n")[1:])
    return any(cells.is_value(cell) for line in inner for cell in line.split(separator))


def _split_irregular(text: bytes, separator: str, width: int, first_line: int) -> tuple[list[Cells], Ints]:
    """Rows of uneven length, or with line breaks inside cells."""
    records = _records(text, separator, first_line)
    chunks: list[list[Cells]] = [[pa.array([], pa.string())] for _ in range(width)]
    lines: list[int] = []
    short: dict[int, int] = {}
    while batch := list(islice(records, 10_000)):
        for line, row in batch:
            lines.append(line)
            if len(row) == width:
                continue
            if any(cells.is_value(cell) for cell in row[:width]):
                if any(cell.strip() for cell in row[width:]):
                    raise _uneven(line, len(row), width)
                if 1 < len(row) < width and "number" in map(cells.kind, row):
                    short[len(lines) - 1] = len(row)
            row[:] = (row + [""] * width)[:width]
        for chunk, column in zip(chunks, zip(*(row for _, row in batch), strict=True), strict=True):
            chunk.append(pa.array(column, pa.string()))
    columns = [pa.chunked_array(chunk) for chunk in chunks]
    # Rows may leave off an optional last cell. If all other rows have a number there, one was lost.
    last = tidy(columns[-1]).drop_null()
    full_rows = len(tidy(columns[0]).drop_null()) - len(short)
    if short and len(last) >= max(full_rows - 1, 1) and cells.kind(last[0].as_py()) == "number":
        at, length = next(iter(short.items()))
        raise _uneven(lines[at], length, width)
    return columns, np.array(lines, dtype=np.int64)


def _uneven(line: int, length: int, width: int) -> InputError:
    return InputError(
        f"line {line} has {length} cells where the header has {width}. Mend the line, put numbers that "
        "hold the separator in quotes, or give --separator or --header-line."
    )
