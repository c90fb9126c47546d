"""Text as `Columns`: its separator, its quotation marks, and rows of uneven length."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from leaderlab.core.arrays import Ints
from leaderlab.core.errors import InputError
from leaderlab.markets.intake import cells
from leaderlab.markets.intake.columns import Columns, Log, check_shape, check_size, mask, padded
from leaderlab.markets.intake.layout import find_header, head, trim
from leaderlab.markets.intake.options import Advice, Unclear
from leaderlab.markets.intake.vocabulary import PRICE_ROLES, role

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_QUOTED_LINE = r'"((?:[^"]|"")*+)"[;\t]*'
_OPEN_QUOTE = "opens a quotation mark that does not close. Remove it."


def count_lines(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def holds_lines(texts: list[str]) -> bool:
    """Whether a spreadsheet took each whole line for one cell, as it does with a foreign separator."""
    are_lines = [bool(re.search("[,;\t|]", text)) and cells.kind(text) != "number" for text in texts[-10:]]
    return 2 * sum(are_lines) > len(are_lines)


def split_lines(text: bytes, log: Log, most: int | None) -> tuple[list[str], list[list[str]], str]:
    """The first lines, a row of cells for each, and the separator."""
    lines = list(islice(io.TextIOWrapper(io.BytesIO(text), "utf-8", newline=""), most))
    check_size(max(map(len, lines), default=0), "bytes in a line")
    given, bare = log.options.separator, [line.strip(" \r\n") for line in lines if line.strip(' ;\t"\r\n')]
    separator = _named_separator(given) if given else _guess_separator(bare)
    log.choices["separator"] = _SEPARATORS.get(separator, separator)
    rows: list[list[str]] = []
    try:
        for row in (reader := csv.reader(lines, delimiter=separator, skipinitialspace=True)):
            rows += [row * (row != [""]), *[[]] * (reader.line_num - len(rows) - 1)]
    except csv.Error:
        raise InputError(f"line {len(rows) + 1} {_OPEN_QUOTE}") from None
    return lines, rows, separator


def read_text(text: bytes, log: Log) -> Columns:
    check_size(count := count_lines(text) + (not text.endswith((b"\n", b"\r"))), "rows")
    lines, rows, separator = split_lines(text, log, head(log))
    quoted = (re.fullmatch(_QUOTED_LINE, line.strip(" \r\n")) for line in lines if line.strip(' ;\t"\r\n'))
    if holds_lines([found[1] if found else "" for found in quoted]):
        wrapped = _split(text, "\t", 1, count)[0][0].fill_null("").to_pylist()
        return read_text("\n".join(line.rstrip(";") for line in wrapped).encode(), log)
    names, tickers, first = find_header(rows, log)
    body = memoryview(text)[len("".join(lines[:first]).encode()) :]
    usual = Counter(len(row) for row in rows[first:] if row).most_common(1)
    width = len(names) or max(map(len, rows[first:]), default=1)
    table, lengths, spans = _split(body, separator, usual[0][0] if usual else width, count - first)
    numbers = first + 1 + np.cumsum(spans) - spans
    for at in np.flatnonzero(spans > 1):
        _refuse_swallowed_rows([column[at].as_py() or "" for column in table.columns], separator, numbers[at])
    data = table.columns + [pa.chunked_array([pa.nulls(len(table), pa.string())])] * (width - table.num_columns)
    columns = trim(Columns(padded(names, len(data)), data, numbers, log, tickers))
    if (lengths != width).any():
        _check_lengths(columns, lengths[np.searchsorted(numbers, columns.lines)], width)
    return replace(columns, names=columns.names[:width], data=columns.data[:width])


def _refuse_swallowed_rows(row: list[str], separator: str, line: int) -> None:
    below = (text for cell in row for text in cell.splitlines()[1:])
    if any(cells.is_value(cell) for text in below for cell in text.split(separator)):
        raise InputError(f"line {line} {_OPEN_QUOTE}")


def _named_separator(name: str) -> str:
    found = {"\\t": "\t", **{name: mark for mark, name in _SEPARATORS.items()}}.get(name, str(name))
    if not re.fullmatch(r"(?![\"\r\n])[\x01-\x7f]", found):
        raise Unclear(f"a separator is one character or {', '.join(_SEPARATORS.values())}.", "separator")
    return found


def _marks_in_numbers(lines: list[str]) -> str:
    """Where most lines are one number, a space or a comma may be a mark inside it."""
    numbers = [line for line in lines if len(line) < 50 and cells.kind(line.strip('"')) in ("number", "missing")]
    others = [line for line in lines if line not in numbers]
    if len(others) > len(numbers):
        return ""
    has_spaces = all(re.fullmatch(r"\D*\d{1,3}(?: \d{3})*(?:[.,]\d+)?\D*|\S*", line) for line in numbers)
    return " " * has_spaces + "," * bool(others and "," not in others[-1] and role(others[-1]) in PRICE_ROLES)


def _guess_separator(lines: list[str]) -> str:
    """The separator that frees the most numbers and dates. A single column gets a harmless tab."""
    if lines and (told := re.fullmatch(r'(?i)"?sep=(.)"?[,;\t]*', lines[0])):
        return _named_separator(told[1])
    inside = _marks_in_numbers(lines[:120])
    scores: dict[str, tuple[int, float]] = {}
    for mark in _SEPARATORS:
        cell = '(?:^|{0})((?:"[^"]*"|[^{0}])*)'.format(re.escape(mark))
        rows = [row for line in lines[:: max(1, len(lines) // 30)] if len(row := re.findall(cell, line[:500])) > 1]
        values = sum(cells.is_value(text.strip(' "')) for row in rows for text in row[:20])
        if values and (mark != " " or not scores) and mark not in inside:
            scores[mark] = (values, values / sum(len(row[:20]) for row in rows))
    return max(scores, key=scores.__getitem__, default="\t")


def _split(body: Any, separator: str, width: int, lines: int) -> tuple[Any, Ints, Ints]:
    """A table of text, null where a cell is empty, and how many cells and how many lines each row has."""
    if separator == " " or f'{separator} "'.encode() in bytes(body[:100_000]):  # padding, which pyarrow keeps
        body = re.sub(rb"(?m)(^|%b) +" % re.escape(separator.encode()), rb"\1", bytes(body))
    uneven: dict[int, Any] = {}

    def parse(text: Any, width: int, **careful: Any) -> Any:
        check_shape(lines, width)
        labels = list(map(str, range(width)))
        return pyarrow.csv.read_csv(
            pa.BufferReader(text or b"\n"),
            pyarrow.csv.ReadOptions(use_threads=not careful, block_size=max(1 << 22, width << 14), column_names=labels),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, **careful),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(labels, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row
        return "skip"

    def filled_up(row: Any, width: int) -> str:
        is_open = row.text.count('"') % 2 and f'{separator}"' in separator + row.text
        return f"""{row.text}{'"' * is_open}{separator * (width - row.actual_columns)}\n"""

    try:
        try:
            table = parse(body, width)
        except pa.ArrowInvalid:  # only a single thread can say where the uneven rows are
            table = parse(body, width, newlines_in_values=True, invalid_row_handler=set_aside)
        lengths = np.full(len(table) + len(uneven), width)
        if uneven:
            lengths[list(uneven)] = [row.actual_columns for row in uneven.values()]
            widest = int(lengths.max())
            text = "".join(filled_up(row, widest) for row in uneven.values())
            rest = parse(text.encode(), widest, newlines_in_values=True)
            order = np.argsort(np.argsort(lengths != width, kind="stable"))
            table = pa.concat_tables([table, rest], promote_options="default").take(order)
    except (pa.ArrowInvalid, IndexError):
        raise InputError(f"some line {_OPEN_QUOTE}") from None
    spans = np.ones(len(table), dtype=np.int64)
    for column in table.columns if len(table) < lines else []:
        spans += pc.count_substring_regex(column, "\r\n?|\n").fill_null(0).to_numpy()
    return table, lengths, spans


def _check_lengths(columns: Columns, lengths: Ints, width: int) -> None:
    faulty = np.zeros(len(lengths), dtype=bool)
    for place in columns.places[width:]:
        faulty |= mask(pc.not_equal(pc.utf8_trim_whitespace(columns.data[place]), ""))
    # Rows may leave off an optional last cell. If all other rows have a number there, one was lost.
    short, filled = (lengths > 1) & (lengths < width), len(columns.text(width - 1).drop_null())
    if columns.kind(width - 1) == "number" and filled >= max(int(np.sum(lengths >= width)) - 1, 1):
        faulty |= short
    for row in np.flatnonzero(faulty):
        if any(cells.kind(cell) == "number" for cell in columns.row(int(row))):
            cause = f"line {columns.lines[row]} has {lengths[row]} cells where the header has {width}."
            cause += " Mend the line, or put numbers that hold the separator in quotes."
            raise Unclear(cause, Advice("separator", purpose="if it was misjudged"), "header-line")
