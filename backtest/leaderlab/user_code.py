"""Loading and running users' own Python files and functions."""

import dis
import hashlib
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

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


def values_used(function: Any) -> list[Any]:
    """What a function takes from outside its first argument: its globals, closure, defaults and bound arguments."""
    if isinstance(function, partial):
        return [*function.args, *function.keywords.values(), *values_used(function.func)]
    if not callable(function) or not inspect.isfunction(function := inspect.unwrap(function)):
        return []
    names = _global_names(function.__code__) & function.__globals__.keys()
    return [
        *(function.__globals__[name] for name in names),
        *inspect.getclosurevars(function).nonlocals.values(),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
    ]


def _global_names(code: CodeType) -> set[str]:
    loaded = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return loaded.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
