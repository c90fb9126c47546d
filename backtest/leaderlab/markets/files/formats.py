"""Bytes as a grid, whatever the file's format and whatever its name claims."""

import re

import chardet
import numpy as np
import pyarrow as pa

from leaderlab.errors import InputError
from leaderlab.markets.files import sizes
from leaderlab.markets.files.delimited import read_delimited
from leaderlab.markets.files.grid import Grid
from leaderlab.markets.files.request import Account, Request
from leaderlab.markets.files.trimming import trim
from leaderlab.markets.files.workbook import sheet_as_text

_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1250 cp1251 gb18030 big5"
_SAMPLE_BYTES = 200_000  # as many as chardet reads
_NOT_TABLES = {
    rb"(?is)\s*(?:<!--.*?-->\s*)*<(?:!doctype|html|head|body|script|meta|table|div|\?xml)\b": (
        "this is a web page, not a table. The download probably needs a login: fetch it in a browser."
    ),
    rb'\s*(?:\{\s*"|\[\s*[\[{])': (
        "this is JSON, not a table. It may be a vendor's error message: open it, and export CSV."
    ),
    rb"version https://git-lfs": "this is a Git LFS pointer. Fetch the data with `git lfs pull`.",
    rb"%PDF|(?s:.*?)\x00.{0,8}\x00": (
        "this is not text, .xlsx, Parquet, .gz or .zip. Save it as one of them, or give --encoding."
    ),
    rb"\s*\Z": "the file is empty. Download or save it again.",
}


def read_grid(data: bytes, request: Request, account: Account) -> Grid:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("this is an old .xls workbook, or one with a password. Save it as .xlsx or CSV.")
    if data.startswith(b"PAR1"):
        account.choices["format"] = "Parquet"
        return trim(_read_parquet(data), account)
    if data.startswith(b"PK\x03\x04"):
        text = sheet_as_text(data, request, account)
        return trim(read_delimited(text, request, account, "\t" if b"\t" in text else None), account)
    text = _as_utf8(data, request, account)
    for pattern, cause in _NOT_TABLES.items():
        if re.match(pattern, text[:4096]):
            raise InputError(cause)
    return trim(read_delimited(text, request, account), account)


def _as_utf8(data: bytes, request: Request, account: Account) -> bytes:
    blocks = (data[start : start + _SAMPLE_BYTES] for start in range(0, len(data), _SAMPLE_BYTES))
    sample = next((block for block in blocks if not block.isascii()), data[:_SAMPLE_BYTES])
    words = re.sub(rb'[\d\s.,;:/"%KMB+-]{6,}', b" ", sample)  # figures would drown the few letters
    encoding = request.encoding or chardet.detect(words, include_encodings=_ENCODINGS.split())["encoding"]
    account.choices["format"] = f"text in {encoding}"
    try:
        return data.decode(encoding or "utf-8", errors="replace").lstrip("\ufeff").encode()
    except (LookupError, UnicodeError):
        raise InputError(f"unknown --encoding {encoding!r}. Give a name such as utf-8 or cp1252.") from None


def _read_parquet(data: bytes) -> Grid:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        sizes.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        sizes.check_size(sum(group.total_byte_size for group in groups), sizes.MAX_BYTES, "bytes")
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"this Parquet file is damaged ({error}). Download or save it again.") from None
    flat = [
        place
        for place, kind in enumerate(table.schema.types)
        if not (pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind))
    ]
    # pandas stores an unnamed index last, under a name of its own making.
    flat.sort(key=lambda place: not table.column_names[place].startswith("__index_level_"))
    names = [re.sub(r"^__index_level_\d+__$", "", table.column_names[place]).strip() for place in flat]
    columns = [table.column(place) for place in flat]
    return Grid(names, columns, np.arange(1, len(table) + 1), [""] * len(flat), unit="row")
