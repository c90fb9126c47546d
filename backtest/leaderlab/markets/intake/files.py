"""A path, standard input or an open file as `Columns`, whatever its format and whatever its name claims."""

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
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import chardet
import numpy as np
import pyarrow as pa

from leaderlab.core.errors import InputError
from leaderlab.core.text import listed
from leaderlab.markets.intake import cells, delimited, frames, layout
from leaderlab.markets.intake.columns import Columns, Log, check_shape, check_size, from_objects, padded, spelled
from leaderlab.markets.intake.options import Advice, Unclear
from leaderlab.markets.intake.vocabulary import fold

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


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or callable(getattr(type(source), "read", None))


def name_of(source: Source) -> str:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return name if isinstance(name, str) and name != "<stdin>" else "-"


def read_columns(source: Source, log: Log) -> tuple[Columns, str]:
    """The file's table, and the SHA-256 of the file as it was given."""
    with ThreadPoolExecutor(1) as aside:
        sha256 = aside.submit(hashlib.sha256, given := _content(source))
        if (data := _unpacked(given)).startswith(b"PAR1"):
            columns = _read_parquet(data, log)
        elif data.startswith(_WORKBOOKS):
            columns = _read_workbook(data, log)
        else:
            columns = delimited.read_text(_as_utf8(data, log), log)
    return columns, sha256.result().hexdigest()


def read_rows(source: Any, log: Log) -> dict[int, list[str]]:
    """Every line's cells by its number, for a small file that may be more than one table."""
    data = _unpacked(_content(source)) if is_file(source) else b""
    if is_file(source) and not data.startswith(b"PAR1"):
        if data.startswith(_WORKBOOKS):
            found = {line: list(map(spelled, row)) for line, row in _sheet(data, log)[0].items()}
        else:
            found = dict(enumerate(delimited.split_lines(_as_utf8(data, log), log, None)[1], 1))
        texts = ["".join(found.get(line + 1, "")) for line in range(max(found, default=0))]
        if any(any(row[1:]) for row in found.values()) or not delimited.holds_lines([*filter(None, texts)]):
            return found
        return dict(enumerate(delimited.split_lines("\n".join(texts).encode(), log, None)[1], 1))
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
        check_size(rows := rows + (lines := delimited.count_lines(block)), "rows")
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
    if len(filled) == 1 and delimited.holds_lines(texts := ["".join(map(spelled, row)) for row in rows.values()]):
        return delimited.read_text("\n".join(texts).encode(), log)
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
