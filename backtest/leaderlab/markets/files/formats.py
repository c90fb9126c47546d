"""A path, standard input or an open file as a grid, whatever its format and whatever its name claims."""

import datetime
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
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa

from leaderlab.core.errors import InputError
from leaderlab.markets.files import cells, layout
from leaderlab.markets.files.grid import Cells, Grid, Reading, check_shape, check_size, listed
from leaderlab.markets.files.vocabulary import TIME_ROLES, fold, role

Source = str | os.PathLike[str] | IO[str] | IO[bytes]
_Sheets = dict[str, tuple[bool, Callable[[], Iterable[Sequence[Any]]]]]  # by title: is it visible, and its rows

_ENCODINGS = """ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1254 cp932 cp949
    gb18030 big5"""
_ZIP = b"PK\x03\x04"
_NOT_TABLES = {
    rb"(?is)\s*(?:<!--.*?-->\s*)*<(?:!doctype|html|head|body|script|meta|table|div|\?xml)\b": (
        "this is a web page, not a table. The download probably needs a login: fetch it in a browser."
    ),
    rb'\s*(?:\{\s*"|\[\s*[\[{])': "this is JSON, perhaps a vendor's error message. Open it, and export CSV.",
    rb"version https://git-lfs": "this is a Git LFS pointer. Fetch the data with `git lfs pull`.",
    rb"%PDF|(?s:.*?)\x00.{0,8}\x00": "this is no text, workbook or Parquet. Save it as one, or give --encoding.",
    rb"\s*\Z": "the file is empty. Download or save it again.",
}


def name_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if not hasattr(source, "read"):
        raise InputError(f"Give a path, '-' or an open file to read, not a {type(source).__name__}.")
    name = getattr(source, "name", None)
    return name if isinstance(name, str) and name != "<stdin>" else "-"


def read_grid(source: Source, reading: Reading) -> tuple[Grid, str]:
    """The rows of data, and the SHA-256 of the file as it was given."""
    try:
        if source == "-" or not isinstance(source, str | os.PathLike):
            data = b"".join(_blocks(sys.stdin.buffer if isinstance(source, str) else source))
        else:
            check_size((path := Path(source).expanduser()).stat().st_size, "bytes")
            with path.open("rb") as file:
                data = file.read() if path.is_file() else b"".join(_blocks(file))
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror or error}). Check the path.") from None
    except UnicodeError:
        raise InputError("it was opened in the wrong encoding. Give its path instead.") from None
    sha256 = hashlib.sha256(data).hexdigest()
    try:
        data = _unpack(data)
    except (OSError, EOFError, RuntimeError, UnicodeError, zlib.error, lzma.LZMAError, BadZipFile) as error:
        raise InputError(f"it cannot be unpacked ({error}). Download or save it again.") from None
    if data.startswith(b"PAR1"):
        reading.choices["format"] = "Parquet"
        return layout.trim(_read_parquet(data, reading)), sha256
    if data.startswith((_ZIP, b"\xd0\xcf\x11\xe0")):
        return _read_workbook(data, reading), sha256
    data = _as_utf8(data, reading)
    for pattern, cause in _NOT_TABLES.items():
        if re.match(pattern, data[:4096]):
            raise InputError(cause)
    return layout.read_text(data, reading), sha256


def _blocks(stream: IO[Any] | gzip.GzipFile) -> Iterator[bytes]:
    size = rows = 0
    while block := stream.read(1 << 21):
        yield (block := block.encode() if isinstance(block, str) else block)
        check_size(size := size + len(block), "bytes")
        check_size(rows := rows + (lines := layout.count_lines(block)), "rows")
        check_size(0 if lines else len(block), "bytes in a line")


def _unpack(data: bytes) -> bytes:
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


def _as_utf8(data: bytes, reading: Reading) -> bytes:
    """Only the heading tells the encoding, since more figures would drown its letters."""
    heading = b"".join([line for line in data[: 1 << 16].splitlines(keepends=True) if line.strip()][:2])
    heading += bytes(-len(heading) % 4 * (0 in heading))  # the rest of UTF-32's last letter
    encoding = reading.options.encoding or chardet.detect(heading, include_encodings=_ENCODINGS.split())["encoding"]
    reading.choices["format"] = f"text in {encoding}"
    if encoding == "ascii" and data.isascii():
        return data
    try:  # below a plain heading there may be any letter
        return data.decode("utf-8" if encoding in ("ascii", None) else encoding).lstrip("\ufeff").encode()
    except (LookupError, UnicodeError) as error:
        raise InputError(f"its letters cannot be read ({error}). Give its --encoding: cp1252 is common.") from None


def _read_parquet(data: bytes, reading: Reading) -> Grid:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        check_size(sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)), "bytes")
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"this Parquet file is damaged ({error}). Download or save it again.") from None
    described = (table.schema.pandas_metadata or {}).get("columns", [])
    dtypes = {each.get("field_name"): each.get("numpy_type") for each in described}
    found = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if str(dtypes.get(name)).startswith("period["):  # stored as a count of periods since 1970
            counts = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
            column = pa.chunked_array([pd.arrays.PeriodArray(counts, dtypes[name]).to_timestamp().to_numpy()])
        if "binary" in str(column.type) and role(name) in TIME_ROLES:  # some writers store text as bytes
            column = pa.chunked_array([[cell and cell.decode("latin-1") for cell in column.to_pylist()]], pa.string())
        if not re.search("binary|extension", str(column.type)) and not pa.types.is_nested(column.type):
            found.append((re.sub(r"^__index_level_\d+__$", "", name).strip(), column))
    found.sort(key=lambda pair: bool(pair[0]))  # pandas stores an unnamed index last
    names, columns = [name for name, _ in found], [column for _, column in found]
    return Grid(names, columns, np.arange(1, len(table) + 1), [""] * len(found), reading)


def _read_workbook(data: bytes, reading: Reading) -> Grid:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
            sheets, serial_shift = _open_workbook(data)
            title = _choose_sheet(sheets, reading.options.sheet)
            rows = {line: row for line, row in enumerate(sheets[title][1](), 1) if row.count(None) < len(row)}
    except InputError:
        raise
    except Exception as error:  # the libraries pass on whatever their XML and zip readers raise
        raise InputError(f"this is not a readable workbook ({error}). Save it as .xlsx, with no password.") from None
    reading.choices["format"] = f"workbook, sheet {title!r}"
    last = list(rows)[-2:]
    if len(last) == 2 and last[1] > last[0] + 100 and len(rows[last[1]]) - rows[last[1]].count(None) == 1:
        reading.notes.append(f"Left out a stray cell in row {rows.popitem()[0]:,}.")
    filled = Counter(place for row in rows.values() for place, value in enumerate(row) if value is not None)
    if len(filled) == 1 and layout.holds_lines(texts := ["".join(map(_spell, row)) for row in rows.values()]):
        return layout.read_text("\n".join(texts).encode(), reading)
    width = 1 + max((place for place, count in filled.items() if count > 1), default=max(filled, default=0))
    head = [
        list(map(_spell, rows.get(line + 1, ()))) for line in range(min(layout.head(reading), max(rows, default=0)))
    ]
    *labels, first = layout.find_header([row + [""] * (width - len(row)) for row in head], reading)
    places = [place for place in range(max(filled) + 1) if place < width or any(labels[0][place : place + 1])]
    lines = sorted(line for line in {*rows, *(line + 1 for line in rows)} if line > first)  # a gap stays one row
    body = [rows.get(line, ()) for line in lines]
    check_shape(len(body), len(places))
    columns = [_column([row[place] if place < len(row) else None for row in body]) for place in places]
    names, tickers = (["".join(each[place : place + 1]) for place in places] for each in labels)
    return layout.trim(Grid(names, columns, np.array(lines), tickers, reading, serial_shift))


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
        raise InputError(f"there is no sheet {wanted!r}. Give --sheet one of: {listed(sheets)}.")
    shown = [title for title, (visible, _) in sheets.items() if visible]
    tables = [title for title in shown if len(shown) > 1 and _has_figures(sheets[title][1]())]
    if len(tables) > 1:
        raise InputError(f"several sheets hold figures: {listed(tables)}. Choose one with --sheet.")
    return (tables or shown)[0]


def _has_figures(rows: Iterable[Sequence[Any]]) -> bool:
    return sum("number" in map(cells.kind, map(_spell, row[:30])) for row in islice(rows, 100)) >= 2


def _column(values: list[Any]) -> Cells:
    """Numbers and times keep their type, unless the column mixes them with other cells."""
    filled = [value for value in values if value is not None]
    if all(type(value) in (int, float) and abs(value) < 2**53 for value in filled):
        return pa.chunked_array([values], pa.float64() if any(value % 1 for value in filled) else pa.int64())
    are_times = all(type(value) is datetime.datetime for value in filled)
    return pa.chunked_array([values if are_times else list(map(_spell, values))])


def _spell(value: Any) -> str:
    if isinstance(value, float):  # among text, a fourth decimal says that the point in 1.234 is no thousands mark
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(value).removesuffix(".0"))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else " ".join(str(getattr(value, "value", value)).splitlines())  # an error has a value
