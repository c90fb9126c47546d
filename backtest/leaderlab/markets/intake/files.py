"""A path, standard input or an open file as `Columns`, whatever its format and whatever its name claims."""

import csv
import gzip
import hashlib
import io
import lzma
import os
import re
import sys
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from leaderlab.core.arrays import Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import listed
from leaderlab.markets.intake import cells, frames, layout
from leaderlab.markets.intake.columns import Columns, Log, check_shape, check_size, from_objects, mask, padded, spelled
from leaderlab.markets.intake.options import Advice, Unclear
from leaderlab.markets.intake.vocabulary import PRICE_ROLES, fold, role

Source = str | os.PathLike[str] | IO[str] | IO[bytes]
_Sheets = dict[str, tuple[bool, Callable[[], Iterable[Sequence[Any]]]]]  # by title: is it visible, and its rows

_ENCODINGS = """ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1254 cp932 cp949
    gb18030 big5"""
_BLANK_FIGURES = bytes.maketrans(bytes(range(1, 64)), b"\n" * 63)  # they would drown the few letters
_ZIP = b"PK\x03\x04"
_WORKBOOKS = _ZIP, b"\xd0\xcf\x11\xe0"
_detect = partial(chardet.detect, include_encodings=_ENCODINGS.split())
_NOT_TABLES = {
    rb"%PDF|(?s:.*?)\x00.{0,8}\x00": "this is no text, workbook or Parquet. Save it as one.",
    rb"(?is)\s*(?:<!--.*?-->\s*)*<(?:!doctype|html|head|body|script|meta|table|div|\?xml)\b": (
        "this is a web page, not a table. The download probably needs a login: fetch it in a browser."
    ),
    rb'\s*(?:\{\s*"|\[\s*[\[{])': "this is JSON, perhaps a vendor's error message. Open it, and export CSV.",
    rb"version https://git-lfs": "this is a Git LFS pointer. Fetch the data with `git lfs pull`.",
    rb"\s*\Z": "the file is empty. Download or save it again.",
}
_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_QUOTED_LINE = r'"((?:[^"]|"")*+)"[;\t]*'
_OPEN_QUOTE = "opens a quotation mark that does not close. Remove it."


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or callable(getattr(type(source), "read", None))


def name_of(source: Source) -> str:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return name if isinstance(name, str) and name != "<stdin>" else "-"


def read_columns(source: Source, log: Log) -> tuple[Columns, str]:
    with ThreadPoolExecutor(1) as aside:
        sha256 = aside.submit(hashlib.sha256, given := _content(source))
        if (data := _unpacked(given)).startswith(b"PAR1"):
            columns = _read_parquet(data, log)
        elif data.startswith(_WORKBOOKS):
            columns = _read_workbook(data, log)
        else:
            columns = read_text(_as_utf8(data, log), log)
    return columns, sha256.result().hexdigest()


def read_rows(source: Any, log: Log) -> dict[int, list[str]]:
    """Every line's cells by its number, for a small file that may be more than one table."""
    data = _unpacked(_content(source)) if is_file(source) else b""
    if is_file(source) and not data.startswith(b"PAR1"):
        if data.startswith(_WORKBOOKS):
            found = {line: list(map(spelled, row)) for line, row in _sheet(data, log)[0].items()}
        else:
            found = dict(enumerate(split_lines(_as_utf8(data, log), log, None)[1], 1))
        texts = ["".join(found.get(line + 1, "")) for line in range(max(found, default=0))]
        if any(any(row[1:]) for row in found.values()) or not holds_lines([*filter(None, texts)]):
            return found
        return dict(enumerate(split_lines("\n".join(texts).encode(), log, None)[1], 1))
    table = _read_parquet(data, log) if data else frames.columns_of(frames.in_pandas(source), log)
    rows = zip(*(map(spelled, table.column(at).to_pylist()) for at in table.places), strict=True)
    return dict(enumerate(map(list, [table.names, *rows]), 1))


def _content(source: Source) -> bytes:
    try:
        if source == "-" or not isinstance(source, str | os.PathLike):
            return b"".join(_blocks(sys.stdin.buffer if isinstance(source, str) else source))
        check_size((path := Path(source).expanduser()).stat().st_size, "bytes")
        with path.open("rb") as file:
            return file.read() if path.is_file() else b"".join(_blocks(file))
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror or error}). Check the path.") from None
    except UnicodeError:
        raise InputError("it was opened in the wrong encoding. Give its path instead.") from None


def _blocks(stream: IO[Any] | gzip.GzipFile) -> Iterator[bytes]:
    size = rows = 0
    while block := stream.read(1 << 21):
        yield (block := block.encode() if isinstance(block, str) else block)
        check_size(size := size + len(block), "bytes")
        check_size(rows := rows + (lines := count_lines(block)), "rows")
        check_size(0 if lines else len(block), "bytes in a line")


def _unpacked(data: bytes) -> bytes:
    try:
        if data.startswith(b"\x1f\x8b"):
            blocks = _blocks(gzip.GzipFile(fileobj=io.BytesIO(data)))
            start = list(islice(blocks, 128))  # the rest is measured before it is kept
            return gzip.decompress(data) if sum(map(len, blocks)) else b"".join(start)
        if not data.startswith(_ZIP) or "[Content_Types].xml" in (archive := ZipFile(io.BytesIO(data))).namelist():
            return data
        files = [each for each in archive.infolist() if not each.is_dir() and "__MACOSX" not in each.filename]
        if len(files) != 1:
            raise InputError(f"the archive holds {len(files)} files. Unpack it and give one of them.")
        check_size(files[0].file_size, "bytes")
        return b"".join(_blocks(archive.open(files[0])))
    except (OSError, EOFError, RuntimeError, UnicodeError, zlib.error, lzma.LZMAError, BadZipFile) as error:
        raise InputError(f"it cannot be unpacked ({error}). Download or save it again.") from None


def _as_utf8(data: bytes, log: Log) -> bytes:
    encoding = log.options.encoding
    if encoding or not data.isascii() or 0 in data[:2]:  # else it is UTF-8 already
        encoding = encoding or _detect(data.translate(_BLANK_FIGURES), max_bytes=len(data))["encoding"]
        try:
            data = data.decode(str(encoding)).lstrip("\ufeff").encode()
        except (LookupError, UnicodeError):
            cause = "this is no workbook, Parquet or text whose letters can be read."
            raise Unclear(cause, Advice("encoding", purpose="if it is text: cp1252 is common")) from None
        log.guessed_encoding = None if log.options.encoding or str(encoding).lower().startswith("utf") else encoding
    log.choices["format"] = f"text in {encoding or 'ascii'}"
    for pattern, cause in _NOT_TABLES.items():
        if re.match(pattern, data[:4096]):
            raise InputError(cause)
    return data


def _read_parquet(data: bytes, log: Log) -> Columns:
    import pyarrow.parquet as pq

    log.choices["format"] = "Parquet"
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        check_size(sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)), "bytes")
        frame = frames.from_arrow(file.read())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"this Parquet file is damaged ({error}). Download or save it again.") from None
    return frames.columns_of(frame, log)


def _sheet(data: bytes, log: Log) -> tuple[dict[int, Sequence[Any]], int]:
    """The rows that are not empty, by number, and the days to add to serial numbers."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
            sheets, serial_shift = _open_workbook(data)
            title = _choose_sheet(sheets, log.options.sheet)
            rows = {line: row for line, row in enumerate(sheets[title][1](), 1) if row.count(None) < len(row)}
    except InputError:
        raise
    except Exception as error:  # the libraries pass on whatever their XML and zip readers raise
        raise InputError(f"this is not a readable workbook ({error}). Save it as .xlsx, with no password.") from None
    log.choices["format"] = f"workbook, sheet {title!r}"
    last = list(rows)[-2:]
    if len(last) == 2 and last[1] > last[0] + 100 and len(rows[last[1]]) - rows[last[1]].count(None) == 1:
        log.notes.append(f"Left out a stray cell in row {rows.popitem()[0]:,}.")
    return rows, serial_shift


def _read_workbook(data: bytes, log: Log) -> Columns:
    rows, serial_shift = _sheet(data, log)
    filled = Counter(place for row in rows.values() for place, value in enumerate(row) if value is not None)
    if len(filled) == 1 and holds_lines(texts := ["".join(map(spelled, row)) for row in rows.values()]):
        return read_text("\n".join(texts).encode(), log)
    width = 1 + max((place for place, count in filled.items() if count > 1), default=max(filled, default=0))
    head = (list(map(spelled, rows.get(line + 1, ()))) for line in range(min(layout.head(log), max(rows, default=0))))
    names, tickers, first = layout.find_header([row + [""] * (width - len(row)) for row in head], log)
    width = max(width, 1 + np.flatnonzero(names).max(initial=0))
    lines = sorted(line for line in {*rows, *(line + 1 for line in rows)} if line > first)  # a gap stays one row
    check_shape(len(lines), width)
    body = zip(*(padded(rows.get(line, ()), width, None) for line in lines), strict=True)
    names = padded(names, width)
    return layout.trim(Columns(names, list(map(from_objects, body)), np.array(lines), log, tickers, serial_shift))


def _open_workbook(data: bytes) -> tuple[_Sheets, int]:
    """The sheets. calamine holds a full rectangle, which one stray cell makes gigabytes large in an .xlsx."""
    if data.startswith(_ZIP):
        import openpyxl

        check_size(sum(each.file_size for each in ZipFile(io.BytesIO(data)).infolist()), "bytes of unpacked workbook")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers state a wrong size, which would cut the table short
        sheets: _Sheets = {
            each.title: (each.sheet_state == "visible", partial(each.iter_rows, values_only=True))
            for each in book.worksheets
        }
        return sheets, 1462 * (book.epoch.year == 1904)
    from python_calamine import SheetVisibleEnum, load_workbook

    old, sheets = load_workbook(io.BytesIO(data)), {}
    for each in old.sheets_metadata:
        read = old.get_sheet_by_name(each.name, load_merged_cells=False).to_python
        rows = partial(read, skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        sheets[each.name] = each.visible == SheetVisibleEnum.Visible, rows
    return sheets, 0


def _choose_sheet(sheets: _Sheets, wanted: str | None) -> str:
    if wanted is not None:
        if found := [title for title in sheets if fold(title) == fold(str(wanted))]:
            return found[0]
        raise Unclear(f"there is no sheet {wanted!r}.", Advice.among("sheet", sheets))
    shown = [title for title, (visible, _) in sheets.items() if visible]
    tables = [title for title in shown if len(shown) > 1 and _has_figures(sheets[title][1]())]
    if len(tables) > 1:
        raise Unclear(f"several sheets hold figures: {listed(tables)}.", "sheet")
    return (tables or shown)[0]


def _has_figures(rows: Iterable[Sequence[Any]]) -> bool:
    return sum("number" in map(cells.kind, map(spelled, row[:30])) for row in islice(rows, 100)) >= 2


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
    lines, rows, separator = split_lines(text, log, layout.head(log))
    quoted = (re.fullmatch(_QUOTED_LINE, line.strip(" \r\n")) for line in lines if line.strip(' ;\t"\r\n'))
    if holds_lines([found[1] if found else "" for found in quoted]):
        wrapped = _split(text, "\t", 1, count)[0][0].fill_null("").to_pylist()
        return read_text("\n".join(line.rstrip(";") for line in wrapped).encode(), log)
    names, tickers, first = layout.find_header(rows, log)
    body = memoryview(text)[len("".join(lines[:first]).encode()) :]
    usual = Counter(len(row) for row in rows[first:] if row).most_common(1)
    width = len(names) or max(map(len, rows[first:]), default=1)
    table, lengths, spans = _split(body, separator, usual[0][0] if usual else width, count - first)
    numbers = first + 1 + np.cumsum(spans) - spans
    for at in np.flatnonzero(spans > 1):
        _refuse_swallowed_rows([column[at].as_py() or "" for column in table.columns], separator, numbers[at])
    data = table.columns + [pa.chunked_array([pa.nulls(len(table), pa.string())])] * (width - table.num_columns)
    columns = layout.trim(Columns(padded(names, len(data)), data, numbers, log, tickers))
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
