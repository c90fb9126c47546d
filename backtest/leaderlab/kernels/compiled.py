"""Compilation with numba: on first use, and without the GIL.

Only the package's own kernels are cached on disk. numba freezes whatever a kernel reads into its machine code, and no
hash sees all that a user's may read.

With NUMBA_DISABLE_JIT=1 every kernel runs as the plain Python that it is written in.
"""

import atexit
import hashlib
import importlib.util
import inspect
import pickle
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import caching, codegen, errors, event, serialize
from numba.core.compiler import Compiler, CompileResult
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox
from numba.misc.appdirs import AppDirs

from leaderlab.core.errors import InputError
from leaderlab.core.user_code import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILES = not numba.config.DISABLE_JIT


class _PartLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever merged into its callers, and so is neither optimised nor assembled by itself.

    That halves the time to compile. And a loop that was optimised for any length is never unrolled for a known one.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _WholeLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        """Align the stack. Lanes that spill from registers would straddle cache lines, at a cost of up to 40%."""
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.alignstack = 64
                function.attributes.add("noredzone")  # llvmlite drops the alignment if there is no other attribute
        super().add_ir_module(module)


def _compiler(kind: Any) -> Any:
    def compiler(typing: Any, target: Any, _: None, *rest: Any) -> Any:
        library = kind(target.codegen(), "kernel")
        library.enable_object_caching()
        return Compiler(typing, target, library, *rest)

    return compiler


class Kernel:
    """A function that other kernels merge into their own code, and that Python calls in compiled form."""

    def __init__(self, function: Any, allocates: bool = False, small: bool = False) -> None:
        update_wrapper(self, function)
        self.py_func, self._allocates, self._small = function, allocates, small

    def __call__(self, *arguments: Any) -> Any:
        if COMPILES and not self._small:
            return self.compiled(*arguments)
        with np.errstate(all="ignore"):
            return self.py_func(*arguments)

    def require(self, signature: Any, culprit: str) -> None:
        """Compile a user's kernel, or say where it leaves the form that kernels must have."""
        try:
            if COMPILES:
                self.compiled.compile(signature)
        except errors.NumbaError as error:
            line = re.search(r'File "(.*?)", line (\d+)', str(error))
            place = f" at line {line[2]} of {line[1]}" if line else ""
            raise InputError(
                f"{culprit} cannot be compiled{place}. In a kernel, keep to the functions of leaderlab.kernels, "
                "and write where(condition, yes, no) in place of an `if` on a value."
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        module = sys.modules.get(self.py_func.__module__)
        if module and module.__name__.startswith("leaderlab.") and vars(module).get(self.py_func.__name__) is self:
            return _imported, (module.__name__, self.py_func.__name__)
        return Kernel, (self.py_func, self._allocates, self._small)

    def _jit(self, name: str, library: Any, **options: object) -> Any:
        source = self.py_func
        function = FunctionType(source.__code__, source.__globals__, None, source.__defaults__, source.__closure__)
        # Compiled code imports its module by name, which a user's file cannot be.
        function.__qualname__, function.__module__ = name, __name__
        options |= {"fastmath": {"contract"} if self._small else False, "pipeline_class": _compiler(library)}
        return numba.njit(error_model="numpy", _nrt=self._allocates, no_cfunc_wrapper=True, **options)(function)

    @property
    def _is_built_in(self) -> bool:
        """One of ours that was made around a user's kernel is not."""
        enclosed = inspect.getclosurevars(self.py_func).nonlocals.values()
        holds_only_ours = all(each._is_built_in for each in enclosed if isinstance(each, Kernel))
        return holds_only_ours and str(self.py_func.__module__).startswith("leaderlab.")

    @cached_property
    def compiled(self) -> Any:
        # Machine code is looked up by name, so two versions of a function must not share one.
        version = fingerprint((_toolchain(), self))[:20] if self._is_built_in else secrets.token_hex(10)
        name = f"{self.py_func.__name__.strip('<>')}_{version}"
        dispatcher = self._jit(name, _WholeLibrary, nogil=True)
        if self._is_built_in:
            dispatcher._cache = _DiskCache(name)
        return vars(self).setdefault("compiled", dispatcher)  # from Python 3.12, two threads may both get here

    @cached_property
    def _merged(self) -> Any:
        dispatcher = self._jit(self.py_func.__name__, _PartLibrary, forceinline=True, no_cpython_wrapper=True)
        # numba would compile it anew for each constant that it is passed, which merging folds in anyway.
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda given, named: template(tuple(map(types.unliteral, given)), named)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        return self._merged._numba_type_


def kernel(function: Function) -> Function:
    """Compile `function`, which may allocate arrays."""
    return cast(Function, Kernel(function, allocates=True))


def step_kernel(function: Function) -> Function:
    """A kernel that runs once a step. It cannot allocate, and so need not count references to its arrays."""
    return cast(Function, Kernel(function))


def inlined(function: Function) -> Function:
    """A small part of other kernels. Called from Python it is not compiled, and so works on numpy arrays too."""
    return cast(Function, Kernel(function, small=True))


def _imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


@cache
def _toolchain() -> bytes:
    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    return b"".join([f"{sys.version} {numba.__version__} {np.__version__}".encode(), *sources])


class _DiskCache(caching.NullCache):  # type: ignore[misc]
    """A file for each kernel and signature, behind its checksum. What cannot be read or written is compiled."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _files(self, signature: Any, machine: Any) -> list[Path]:
        key = hashlib.sha256(f"{signature} {machine.magic_tuple()}".encode()).hexdigest()[:16]
        own = Path(__file__).with_name("__pycache__"), AppDirs("leaderlab", False).user_cache_dir
        folders = [numba.config.CACHE_DIR] if numba.config.CACHE_DIR else own
        return [Path(folder, f"{self._name}-{key}.nbc") for folder in folders]

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for file in self._files(signature, context.codegen()):
            with suppress(OSError):
                content = file.read_bytes()
                if hashlib.sha256(content[32:]).digest() == content[:32]:
                    return CompileResult._rebuild(context, *pickle.loads(content[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        content = serialize.dumps(result._reduce())
        for file in self._files(signature, result.codegen):
            with suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=file.parent) as folder:
                    draft = Path(folder, file.name)
                    draft.write_bytes(hashlib.sha256(content).digest() + content)
                    draft.replace(file)
                return


class _PointerType(types.Callable):  # type: ignore[misc]
    def __init__(self, signature: Any) -> None:
        self.signature = signature
        super().__init__(f"pointer({signature})")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return self.signature.replace(recvr=self)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [self.signature], False

    def get_impl_key(self, signature: Any) -> Any:
        return _PointerType


register_model(_PointerType)(models.OpaqueModel)


@unbox(_PointerType)  # type: ignore[untyped-decorator]
def _unbox_pointer(_: Any, pointer: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(pointer))


@lower_builtin(_PointerType, _PointerType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _call_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    gives, takes = signature.return_type, signature.args[1:]
    function = builder.bitcast(values[0], context.call_conv.get_function_type(gives, takes).as_pointer())
    return context.call_conv.call_function(builder, function, gives, takes, values[1:])[1]


def by_pointer(caller: Any, callees: list[tuple[Any, Any]], arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """`caller`, compiled for arguments like these, with the addresses of `callees` as its leading ones.

    Each callee comes with its numba signature. All callees of one signature share one compiled caller. The
    result checks no types, which is what makes it quick to call.
    """
    addresses = []
    for callee, signature in callees:
        callee.compiled.compile(signature)
        result = callee.compiled.overloads[signature.args]
        addresses.append(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
    kinds = (*(_PointerType(signature) for _, signature in callees), *map(numba.typeof, arguments))
    return partial(caller.compiled.compile(kinds), *addresses)


def import_cached(package: str) -> Any:
    """Import a package that caches compiled code, which numba refuses to do if it finds no folder to write to."""
    spec, before = importlib.util.find_spec(package), numba.config.CACHE_DIR
    folders = before, spec and spec.origin and Path(spec.origin).parent, AppDirs("numba", False).user_cache_dir
    if package not in sys.modules and not any(_is_writable(Path(folder)) for folder in folders if folder):
        numba.config.CACHE_DIR = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)
    try:
        return importlib.import_module(package)
    finally:
        numba.config.CACHE_DIR = before


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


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
