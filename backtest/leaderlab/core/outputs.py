"""Files that appear whole or not at all, and that never replace a user's own."""

import codecs
import json
import math
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from leaderlab.core import own_files
from leaderlab.core.errors import InputError
from leaderlab.core.own_files import MANIFEST, REPORT, SUMMARY
from leaderlab.core.text import cell_text

if TYPE_CHECKING:
    import pandas as pd

    Parts = pd.DataFrame | list[pd.DataFrame]

_CELLS_AT_ONCE = 4_000_000
RESULT_DRAFT = ".leaderlab-part"
"""Ends the drafts of a result's files, so that the next result can clear those that a kill has left."""

Content = bytes | Callable[[BinaryIO], None]
PathLike = str | os.PathLike[str]


def public_name(name: PathLike) -> str:
    """A file's name for reports, which get passed on: folders outside the current one may hold the user's name."""
    if name == "-":
        return "-"
    path, here = Path(os.path.normpath(Path(name).expanduser().absolute())), Path.cwd()
    for each in (path, path.parent.resolve() / path.name):
        if each.is_relative_to(here) and here not in Path.home().parents:
            return each.relative_to(here).as_posix()
        if each.parent in here.parents:
            return "../" * (here.parents.index(each.parent) + 1) + each.name
    return path.name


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


def csv_content(table: "Parts") -> Content:
    """A frame, or several with the same columns, without the index. A spreadsheet shows its text as text."""
    import pyarrow
    import pyarrow.csv

    frames = table if isinstance(table, list) else [table]
    texts = [column for frame in frames for _, column in frame.items() if column.dtype.kind not in "Mfiub"]
    words = [*frames[0].columns, *(word for column in texts for word in column.unique())]

    def write(file: BinaryIO) -> None:
        if not all(str(word).isascii() for word in words):
            file.write(codecs.BOM_UTF8)  # without it Excel reads UTF-8 as the local code page
        rows, header = max(1000, _CELLS_AT_ONCE // frames[0].shape[1]), True
        for frame in frames:
            # Times are turned into text all at once, as the column as a whole decides their format.
            times = {name: _time_texts(column) for name, column in frame.items() if column.dtype.kind == "M"}
            for first in range(0, len(frame) or 1, rows):
                part = frame.iloc[first : first + rows].items()
                cells = {cell_text(name): _cells(column) for name, column in part}
                cells |= {cell_text(name): column.iloc[first : first + rows] for name, column in times.items()}
                pyarrow.csv.write_csv(pyarrow.table(cells), file, pyarrow.csv.WriteOptions(include_header=header))
                header = False

    return write


def _time_texts(times: "pd.Series") -> "pd.Series":
    """As `astype(str)`, which takes times with a zone one by one. Here only each distinct ending is taken so."""
    if not (is_new := times != times.shift()).all():  # the fills of many assets share their times
        return _time_texts(times[is_new]).take(is_new.cumsum().to_numpy() - 1)
    if times.dt.tz is None or times.hasnans:
        return times.astype(str)
    import numpy as np
    import pyarrow

    seconds = times.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    _, firsts, kinds = np.unique(times.dt.tz_convert(None) - seconds, return_index=True, return_inverse=True)
    endings = times.iloc[firsts].astype(str).str[len("2024-03-15 09:30:00") :].array.take(kinds)
    return cast("pd.Series", pyarrow.array(seconds).cast("string").to_pandas().astype(str) + endings)


def _cells(column: "pd.Series") -> Any:
    import pyarrow

    if column.dtype.kind in "Mfiub":
        return column + 0.0 if column.dtype.kind == "f" else column  # no negative zeros
    codes, labels = column.factorize()
    safe = pyarrow.array([cell_text(label) for label in labels], pyarrow.string())
    return safe.take(pyarrow.array(codes, mask=codes < 0))


@dataclass(frozen=True)
class _Draft:
    file: Path
    target: Path

    def publish(self) -> None:
        with _writing(self.target):
            self.file.replace(self.target)


@contextmanager
def _drafted(path: Path, content: Content, suffix: str) -> Iterator[_Draft]:
    """The content in a hidden file, ready to take the place of `path`. Links and permissions stay as they were."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(8)}{suffix}")
    try:
        with _writing(path):
            if path.exists() and not path.is_file():
                kind = "a folder" if path.is_dir() else "not a regular file"
                raise InputError(f"Cannot write {path}: it is {kind}. Choose another place.")
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    content(file)
                file.flush()
                os.fsync(file.fileno())
        yield _Draft(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Close it if it is open, or choose" if isinstance(error, PermissionError) else "Choose"
        raise InputError(f"Cannot write {path}: {error.strerror or error}. {remedy} another place.") from None


def write_file(path: PathLike, content: Content, draft_suffix: str = ".part") -> Path:
    target = Path(path)
    with output_folder(target.parent), _drafted(target, content, draft_suffix) as draft:
        draft.publish()
    return target


def write_pdf(path: PathLike, make: Callable[[], bytes]) -> Path:
    if Path(path).suffix.lower() != ".pdf":
        raise InputError(f"A report is a PDF, and {path} is not named like one. End the name with .pdf.")
    require_replaceable(path, own_files.is_report, "report")
    with output_folder(Path(path).parent):
        return write_file(path, make())


def require_replaceable(path: PathLike, is_ours: Callable[[Path], bool], kind: str) -> None:
    """A file that the user names may be new, empty, or an earlier one of the same kind."""
    with _reading(file := Path(path)):
        if file.is_file() and file.stat().st_size and not is_ours(file):
            raise InputError(f"{file} exists, and is not a {kind} as leaderlab wrote it. Move it, or use another name.")


@contextmanager
def _reading(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or place}: {error.strerror}. Choose another place.") from None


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
            tempfile.TemporaryFile(dir=base).close()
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


def replaceable_result(folder: Path, names: Iterable[str] = (), inputs: Iterable[PathLike] = ()) -> list[Path]:
    """The files of leaderlab's earlier result in `folder`, which a new one replaces.

    Raises if that would cost one of the `inputs`, or if a file of the user's has one of the new result's `names`.
    """
    with _reading(folder):
        ours = own_files.result_files(folder)
        foreign = [path for name in names if (path := folder / name).exists() and path not in ours]
        for source in inputs:
            if os.path.exists(source) and any(path.samefile(source) for path in ours + foreign):  # noqa: PTH110
                raise InputError(f"The result would overwrite its input, {source}. Choose another output folder.")
    if foreign:
        raise InputError(
            f"The result would overwrite {', '.join(map(str, foreign))}, which leaderlab did not write as part of one, "
            "or which changed since. Move it away, or choose another output folder."
        )
    return ours


def result_names(tables: Iterable[str]) -> list[str]:
    """report.pdf is one of them even if there is no PDF: beside the new figures it would pass for their report."""
    return [*tables, SUMMARY, REPORT, MANIFEST]


def remove(files: Iterable[Path]) -> None:
    for file in files:
        with _writing(file):
            file.unlink(missing_ok=True)


def _require_closed(files: Iterable[Path]) -> None:
    """Windows does not let an open file be renamed, even to its own name."""
    for file in files:
        with _writing(file):
            file.replace(file)


def _write_manifest(folder: Path, digests: Mapping[str, str]) -> None:
    write_file(folder / MANIFEST, json_text({"sha256": digests}).encode(), RESULT_DRAFT)


def remove_result(folder: Path, files: Collection[Path], rewritten: Collection[str] = ()) -> None:
    """Remove these files of the result in `folder`. If that is cut short, what is left is still known to be ours.

    A link with one of the `rewritten` names stays, and the file behind it goes.
    """
    _require_closed(files)
    if files and not (folder / MANIFEST).exists():  # release 0.1's tables are known only by their summary
        _write_manifest(folder, {file.name: own_files.digest(file) for file in files})
    places = {REPORT: 0, SUMMARY: 1, MANIFEST: 3}
    in_order = sorted(files, key=lambda file: places.get(file.name, 2))
    remove(file.resolve() if file.name in rewritten else file for file in in_order)


def write_result(
    folder: Path, summary: Any, tables: Mapping[str, "Parts"], pdf: bytes | None, is_same_result: bool = False
) -> None:
    """Replace any earlier result by the CSV tables, summary.json and, if there is one, report.pdf.

    The earlier files go first, then the manifest names the new ones, and summary.json comes last. So wherever this is
    cut short, the folder holds files of one result only. An earlier report stays if the figures are the same, byte for
    byte or on the caller's word.
    """
    earlier = replaceable_result(folder, result_names(tables))  # a file may have come while the result was computed
    remove(folder.glob(f".*{RESULT_DRAFT}"))
    contents = {name: csv_content(table) for name, table in tables.items()}
    contents |= {} if pdf is None else {REPORT: pdf}
    contents[SUMMARY] = json_text(summary).encode()
    with ExitStack() as stack:
        drafts = {
            name: stack.enter_context(_drafted(folder / name, content, RESULT_DRAFT))
            for name, content in contents.items()
        }
        digests = {name: own_files.digest(draft.file) for name, draft in drafts.items()}
        keeps_report = folder / REPORT in earlier and (is_same_result or own_files.has_figures(folder, digests))
        if keeps_report and pdf is None:
            digests[REPORT] = own_files.digest(folder / REPORT)
        elif keeps_report:
            _require_closed([folder / REPORT])
        staying = {MANIFEST, REPORT} if keeps_report else {MANIFEST}
        remove_result(folder, [file for file in earlier if file.name not in staying], rewritten=drafts)
        _write_manifest(folder, digests)
        for draft in drafts.values():
            draft.publish()
