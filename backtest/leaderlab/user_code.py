"""Loading and running users' own Python files and functions."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from leaderlab.errors import InputError


def file_and_name(spec: str) -> tuple[Path, str | None] | None:
    """The parts of `FILE.py` or `FILE.py:name`, or None for any other spec."""
    if spec.endswith(".py"):
        return Path(spec), None
    file, _, name = spec.rpartition(":")
    return (Path(file), name) if file.endswith(".py") else None


def load(path: Path) -> ModuleType:
    """Run a user's file as a module. As with a script, it may import the files beside it."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    module = ModuleType(f"leaderlab_user_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Last in the search order, so that a user's data.py or signal.py shadows nothing.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    with blamed_on(f"The file {path}"):
        exec(compile(source, str(path), "exec"), vars(module))
    return module


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Turn an error in a user's code into an InputError that names `culprit` and the line."""
    try:
        yield
    except SyntaxError as error:
        raise InputError(f"{culprit} has a syntax error at line {error.lineno}: {error.msg}.") from error
    except (Exception, SystemExit) as error:
        package = str(Path(__file__).parent)
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(package) and Path(frame.filename).name != "contextlib.py"
        ]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f" at line {own[-1].lineno} of {own[-1].filename}" if own else ""
        raise InputError(f"{culprit} failed{place}: {type(error).__name__}: {error}") from error
