"""A path, standard input or an open file, as bytes."""

import gzip
import hashlib
import io
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from leaderlab.errors import InputError
from leaderlab.markets.files import sizes
from leaderlab.text import printable

Source = str | os.PathLike[str] | IO[str] | IO[bytes]

_BEST_DEFLATE = 1032  # the highest ratio of compression that the format allows


def name_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if not hasattr(source, "read"):
        raise InputError(f"Give a path, '-' or an open file to read, not a {type(source).__name__}.")
    name = getattr(source, "name", None)
    return name if isinstance(name, str) and name != "<stdin>" else "-"


def argument_for(source: Source) -> str:
    name = name_of(source)
    return f"./{name}" if name.startswith("-") and name != "-" else name


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Put the file's name before every refusal."""
    name = name_of(source)
    try:
        yield
    except InputError as error:
        raise InputError(printable(f"{'The input' if name == '-' else name}: {error}")) from None


def load(source: Source) -> tuple[bytes, str]:
    """The unpacked content, and the SHA-256 of the file as it was given."""
    try:
        data = _read(source)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror or error}). Check the path.") from None
    except UnicodeError:
        raise InputError("it was opened in the wrong encoding. Give its path instead.") from None
    try:
        return _unpack(data), hashlib.sha256(data).hexdigest()
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"it cannot be unpacked ({error}). Download or save it again.") from None


def _read(source: Source) -> bytes:
    if source == "-":
        return _drain(sys.stdin.buffer)
    if not isinstance(source, str | os.PathLike):
        return _drain(source)
    path = Path(source).expanduser()
    sizes.check_size(path.stat().st_size, sizes.MAX_BYTES, "bytes")
    with path.open("rb") as file:
        return file.read() if path.is_file() else _drain(file)


def _drain(stream: IO[Any]) -> bytes:
    content = io.BytesIO()
    while block := stream.read(1 << 22):
        content.write(block.encode() if isinstance(block, str) else block)
        sizes.check_size(content.tell(), sizes.MAX_BYTES, "bytes")
    return content.getvalue()


def _unpack(data: bytes) -> bytes:
    if data.startswith(b"\x1f\x8b"):
        return _gunzip(data)
    if not data.startswith(b"PK\x03\x04"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if "[Content_Types].xml" in archive.namelist():
            sizes.check_size(size, sizes.MAX_WORKBOOK_BYTES, "bytes of unpacked workbook")
            return data
        sizes.check_size(size, sizes.MAX_BYTES, "bytes")
        files = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(files) != 1:
            raise InputError(f"the archive holds {len(files)} files. Unpack it and give one of them.")
        with archive.open(files[0]) as file:
            return _drain(file)


def _gunzip(data: bytes) -> bytes:
    stated = int.from_bytes(data[-4:], "little")
    if sizes.MAX_BYTES < stated <= _BEST_DEFLATE * len(data):
        raise InputError(f"it is cut off, or unpacks to more than the limit of {sizes.MAX_BYTES:,} bytes.")
    # The stated size wraps at 4 GB and covers only the last member, so measure before keeping anything.
    rows = 0
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        while block := file.read(1 << 20):
            rows += block.count(b"\n")
            sizes.check_size(rows, sizes.MAX_ROWS, "rows")
            sizes.check_size(file.tell(), sizes.MAX_BYTES, "bytes")
    return gzip.decompress(data)
