"""Files that appear whole or not at all."""

import codecs
import json
import math
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from leaderlab.errors import InputError
from leaderlab.text import cell_text

if TYPE_CHECKING:
    import pandas as pd

Content = bytes | Callable[[BinaryIO], None]
PathLike = str | os.PathLike[str]


def strict(value: Any) -> Any:
    """`value` in JSON's own types: None stands for NaN and infinity."""
    if isinstance(value, Mapping):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if hasattr(value, "tolist"):
        return strict(value.tolist())
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else None  # adding 0.0 turns -0.0 into 0.0
    return value


def json_text(value: Any) -> str:
    return json.dumps(strict(value), indent=2, allow_nan=False) + "\n"


def csv_content(frame: "pd.DataFrame") -> Content:
    """`frame` without its index, such that a spreadsheet shows text as text."""
    import pandas as pd
    import pyarrow
    import pyarrow.csv

    cells, words = {}, [str(name) for name in frame.columns]
    for name, column in frame.items():
        if column.dtype.kind == "M":
            cells[cell_text(name)] = column.astype(str)
        elif column.dtype.kind == "f":
            cells[cell_text(name)] = column + 0.0  # no negative zeros
        elif column.dtype.kind in "iub":
            cells[cell_text(name)] = column
        else:
            codes, labels = pd.factorize(column)
            words += map(str, labels)
            safe = pyarrow.array([cell_text(label) for label in labels], pyarrow.string())
            cells[cell_text(name)] = safe.take(pyarrow.array(codes, mask=codes < 0))

    def write(file: BinaryIO) -> None:
        if not all(word.isascii() for word in words):
            file.write(codecs.BOM_UTF8)  # without it Excel reads UTF-8 as the local code page
        pyarrow.csv.write_csv(pyarrow.table(cells), file)

    return write


def write_files(files: Mapping[Path, Content]) -> None:
    """Write all to drafts, and only then move them into place. Links and permissions stay as they were."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            if path.exists() and not path.is_file():
                kind = "a folder" if path.is_dir() else "not a regular file"
                raise InputError(f"Cannot write {path}: it is {kind}. Choose another place.")
            target = Path(os.path.realpath(path))
            draft = target.with_name(f".{secrets.token_hex(8)}.part")
            with draft.open("xb") as file:
                drafts[target] = draft
                if target.exists():
                    shutil.copymode(target, draft)
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    content(file)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def write_file(path: PathLike, content: Content) -> Path:
    target = Path(path)
    with output_folder(target.parent):
        write_files({target: content})
    return target


@contextmanager
def output_folder(out: PathLike | None, prefix: str = "run") -> Iterator[Path]:
    """A writable folder: `out`, or a new one under reports/. What stays empty is removed again."""
    base = Path("reports" if out is None else out)
    made: list[Path] = []
    try:
        try:
            made = list(takewhile(lambda folder: not folder.exists(), [base, *base.parents]))
            base.mkdir(parents=True, exist_ok=True)
            if out is None:
                base = _new_folder(base, prefix)
                made.insert(0, base)
            probe = base / f".{secrets.token_hex(8)}.part"
            probe.touch()
            probe.unlink()
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(f"Cannot write to the folder {base}: {cause}. Choose another one.") from None
        yield base
    finally:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()


def _new_folder(parent: Path, prefix: str) -> Path:
    name = f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}"
    attempts = count(2)
    folder = parent / name
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = parent / f"{name}-{next(attempts)}"
        else:
            return folder


def write_result(folder: Path, summary: Any, tables: Mapping[str, "pd.DataFrame"], pdf: bytes | None) -> None:
    """A result's files: summary.json, its CSV tables and, if there is one, report.pdf."""
    report, summary_file = folder / "report.pdf", folder / "summary.json"
    replaces_a_result = summary_file.exists()
    files = {folder / name: csv_content(table) for name, table in tables.items()}
    files[summary_file] = json_text(summary).encode()
    write_files(files if pdf is None else {**files, report: pdf})
    if pdf is None and replaces_a_result and report.is_file():
        report.unlink()  # it describes the figures that were just replaced
