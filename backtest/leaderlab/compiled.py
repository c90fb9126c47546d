"""Compilation with numba: on first use, without the GIL, cached on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _source(path: str) -> bytes:
    return Path(path).read_bytes()


def _compile(function: Any, **options: object) -> Any:
    # numba checks only a function's own file, so a cached caller would keep the old code of a kernel
    # from another file. The cache is filed under the qualified name: put the imports' digest in it.
    imported = {
        value.source_digest
        for value in function.__globals__.values()
        if isinstance(value, numba.core.dispatcher.Dispatcher) and hasattr(value, "source_digest")
        if value.py_func.__module__ != function.__module__
    }
    sources = _source(__file__) + _source(function.__code__.co_filename) + "".join(sorted(imported)).encode()
    digest = hashlib.sha256(sources).hexdigest()[:12]
    function.__qualname__ += f"_{digest}"
    dispatcher = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    dispatcher.source_digest = digest
    return dispatcher


def kernel(function: Function) -> Function:
    """Compile `function`. Import other files' kernels by name, so that the cache follows their edits."""
    return cast(Function, _compile(function, fastmath=False, _nrt=True))


def step_kernel(function: Function) -> Function:
    """A kernel that runs once a step. It cannot allocate, and so need not count references to its arrays."""
    return cast(Function, _compile(function, fastmath=False, _nrt=False))


def inlined(function: Function) -> Function:
    """A small kernel that is merged into its callers, so that their loops can use vector instructions."""
    return cast(Function, _compile(function, fastmath={"contract"}, forceinline=True))


def on_first_compilation(notify: Callable[[], None]) -> None:
    """Call `notify` once, if this process has to compile anything."""

    class Listener(event.Listener):  # type: ignore[misc]
        notified = False

        def on_start(self, _: object) -> None:
            if not self.notified:
                self.notified = True
                notify()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())
