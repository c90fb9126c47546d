"""Loading and running users' own Python files and functions."""

import copy
import dis
import hashlib
import inspect
import sys
import threading
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from leaderlab.core.errors import InputError

WarningPlace = tuple[type[Warning], str, int]
_WARNING_FILTERS = threading.RLock()  # they are one for the whole process
_LOADED: ContextVar[dict[Path, ModuleType]] = ContextVar("loaded")

MODULE_PREFIX = "leaderlab_user_"


def file_and_name(spec: str) -> tuple[Path, str | None] | None:
    if spec.endswith(".py"):
        return Path(spec), None
    file, _, name = spec.rpartition(":")
    return (Path(file), name) if file.endswith(".py") else None


def name_of(function: Any) -> str | None:
    return getattr(function.func if isinstance(function, partial) else function, "__name__", None)


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


@contextmanager
def each_file_once() -> Iterator[None]:
    """Meanwhile `load` runs no file twice, however many learners and experts are taken from it."""
    token = _LOADED.set(_LOADED.get({}))
    try:
        yield
    finally:
        _LOADED.reset(token)


def load(path: Path) -> ModuleType:
    """Run a user's file as a module. As with a script, it may import the files beside it."""
    loaded = _LOADED.get({})
    if path.resolve() in loaded:
        return loaded[path.resolve()]
    source = read(path)
    module = ModuleType(f"{MODULE_PREFIX}{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Last in the search order, so that a user's data.py or signal.py shadows nothing.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    with blamed_on(f"The file {path}"):
        exec(compile(source, str(path), "exec"), vars(module))
    loaded[path.resolve()] = module
    return module


@contextmanager
def blamed_on(culprit: str, advice: str = "") -> Iterator[None]:
    """Turn an error in a user's code into an InputError that names `culprit` and the line."""
    try:
        yield
    except SyntaxError as error:
        raise InputError(f"{culprit} has a syntax error at line {error.lineno}: {error.msg}.") from error
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        package = str(Path(__file__).parent.parent)
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(package) and Path(frame.filename).name != "contextlib.py"
        ]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f" at line {own[-1].lineno} of {own[-1].filename}" if own else ""
        raise InputError(
            f"{culprit} failed{place}: {type(error).__name__}: {error}" + f".{advice}" * bool(advice)
        ) from error


@contextmanager
def warning_once(shown: set[WarningPlace]) -> Iterator[None]:
    """Pass on only warnings from places that are not yet in `shown`.

    Python would do so itself, but it forgets what it has shown whenever pandas touches the warning filters.
    """
    with _WARNING_FILTERS:
        with warnings.catch_warnings(record=True) as caught:
            yield
        for warning in caught:
            if (place := (warning.category, warning.filename, warning.lineno)) not in shown:
                shown.add(place)
                warnings.showwarning(warning.message, *place)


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


def untouched_copy(value: Any, copies: dict[int, Any]) -> Any:
    """A user's callable with its own copy of all that it could remember things in. Start `copies` empty."""
    again = partial(untouched_copy, copies=copies)
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, partial):
        return partial(again(value.func), *map(again, value.args), **{k: again(v) for k, v in value.keywords.items()})
    if isinstance(value, MethodType):
        return MethodType(again(value.__func__), again(value.__self__))
    if isinstance(value, staticmethod | classmethod):
        return type(value)(again(value.__func__))
    if type(value) is type and not (_is_library(value) or value.__module__.startswith("leaderlab.")):
        with suppress(TypeError):  # a class may refuse to have subclasses
            kind = copies[id(value)] = type(value.__name__, (value,), {"__slots__": ()})
            for name, member in vars(value).items():
                if not name.startswith("__"):
                    setattr(kind, name, again(member))
            return kind
    if not isinstance(value, FunctionType):
        with suppress(Exception):  # what cannot be copied, such as a module or a lock, is shared
            return value if hasattr(value, "__array__") else copy.deepcopy(value, copies)
        return value
    if _is_library(value) or str(value.__module__).startswith("leaderlab."):
        return value
    return _function_copy(value, copies)


def _function_copy(value: FunctionType, copies: dict[int, Any]) -> FunctionType:
    again = partial(untouched_copy, copies=copies)
    names = copies.setdefault(id(value.__globals__), dict(value.__globals__))
    cells = tuple(copies.setdefault(id(cell), CellType()) for cell in value.__closure__ or ())
    twin = copies[id(value)] = FunctionType(value.__code__, names, value.__name__, None, cells)
    names |= {name: again(value.__globals__[name]) for name in _global_names(value.__code__) & names.keys()}
    for cell, original in zip(cells, value.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            cell.cell_contents = again(original.cell_contents)
    twin.__defaults__, twin.__kwdefaults__ = tuple(map(again, value.__defaults__ or ())), again(value.__kwdefaults__)
    vars(twin).update(again(vars(value)))
    return twin


@lru_cache(maxsize=256)
def _global_names(code: CodeType) -> set[str]:
    loaded = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return loaded.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def fingerprint(code: Any) -> str:
    """A hash of a function or a class, of those that it calls, and of the constants that they use."""
    return hashlib.sha256(b"\0".join(_ingredients(code, set(), None))).hexdigest()


def _ingredients(value: Any, seen: set[int], caller: str | None) -> Iterator[bytes]:
    """Installed code counts by name alone, unless it is what was asked for or lies in its `caller`'s package."""
    parts: Iterable[Any] = ()
    if isinstance(value, int | float | complex | str | bytes | None):
        yield repr(value).encode()
    elif isinstance(value, tuple):
        parts = len(value), *value
    elif isinstance(value, CodeType):
        parts = value.co_code, value.co_names, value.co_consts
    elif isinstance(value, partial):
        parts = value.func, value.args, *value.keywords.items()
    elif isinstance(value, type | FunctionType):
        yield value.__qualname__.encode()
        if id(value) not in seen and not _is_library(value, caller or _package(value)):
            seen.add(id(value))
            parts, caller = _members(value) if isinstance(value, type) else _referred_to(value), _package(value)
    elif callable(value):
        caller = None if hasattr(value, "py_func") else caller  # a kernel is merged into its callers, wherever it lies
        parts = [getattr(value, "__wrapped__", None) or getattr(value, "__func__", type(value))]
    elif not isinstance(value, ModuleType) and hasattr(value, "tobytes") and value.dtype.kind != "O":
        parts = str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()
    for part in parts:
        yield from _ingredients(part, seen, caller)


def _package(value: Any) -> str:
    return str(value.__name__ if isinstance(value, ModuleType) else value.__module__).partition(".")[0]


def _is_library(value: Any, own: str = "") -> bool:
    """Python's own code, or that of an installed package other than ours and `own`."""
    module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
    is_installed = "-packages" in str(getattr(module, "__file__", "")) and _package(value) not in ("leaderlab", own)
    return is_installed or _package(value) in sys.stdlib_module_names


def _members(kind: type) -> list[Any]:
    own = (base for base in kind.__mro__ if _package(base) != "leaderlab" and not _is_library(base, _package(kind)))
    return [item for base in own for item in vars(base).items() if not item[0].startswith("__") or callable(item[1])]


def _referred_to(function: FunctionType) -> list[Any]:
    names = sorted(_all_names(function.__code__))
    used = [function.__globals__.get(name) for name in names]
    modules: set[ModuleType] = set()
    for value in used:  # it grows as it goes, to follow `package.module.CONSTANT`
        if isinstance(value, ModuleType) and value not in modules and not _is_library(value, _package(function)):
            modules.add(value)
            used += [vars(value).get(name) for name in names]
    return [
        function.__code__,
        function.__defaults__,
        *(function.__kwdefaults__ or {}).items(),
        *used,
        *(cell.cell_contents for cell in function.__closure__ or ()),
    ]


def _all_names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_all_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
