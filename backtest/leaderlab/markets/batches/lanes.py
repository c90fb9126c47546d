"""Eight numbers as one value in a kernel, so that every operation on them is a vector instruction.

LLVM's own vectoriser gives up on short loops and on loops over many arrays, and keeps their state in
memory. Lanes take the usual operators, with lanes or with a scalar, and the functions below, whose
numpy bodies say what they compute. They exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from leaderlab.arrays import Floats
from leaderlab.compiled import inlined

LANES = 8  # a study's paths are numbered by it, so it cannot change

Lanes = Floats
Words = Any  # eight uint64, whose operations with plain ints numpy's stubs get wrong


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


_FLOATS, _WORDS, _MASK = _Vector(types.float64), _Vector(types.uint64), _Vector(types.boolean)
_IN_LLVM = {
    kind: ir.VectorType(element, LANES)
    for kind, element in {_FLOATS: ir.DoubleType(), _WORDS: ir.IntType(64), _MASK: ir.IntType(1)}.items()
}
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _IN_LLVM[kind]))


def _define(function: Any, takes: tuple[_Vector, ...], gives: _Vector, emit: Callable[..., Any]) -> None:
    """Teach numba `function`. A scalar in place of lanes fills them all."""

    def typer(*given: Any) -> _Vector | None:
        fits = all(kind == wanted or isinstance(kind, types.Number) for kind, wanted in zip(given, takes, strict=True))
        return gives if fits and any(isinstance(kind, _Vector) for kind in given) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _align_stack(builder.function)
        triples = zip(values, signature.args, takes, strict=True)
        return emit(builder, *(_spread(context, builder, *triple) for triple in triples))

    by_arity = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
    type_callable(function)(lambda _: by_arity[len(takes) - 1])
    for kinds in product(*((wanted, types.Number) for wanted in takes)):
        if any(isinstance(kind, _Vector) for kind in kinds):
            lower_builtin(function, *kinds)(lower)


def _align_stack(function: Any) -> None:
    """Otherwise lanes that spill from registers straddle cache lines, which makes a kernel up to 40% slower."""
    function.attributes.alignstack = 8 * LANES
    function.attributes.add("noredzone")  # llvmlite drops the alignment from a function with no other attribute


def _spread(context: Any, builder: Any, value: Any, kind: Any, wanted: _Vector) -> Any:
    if kind == wanted:
        return value
    blank, index = ir.Constant(_IN_LLVM[wanted], None), ir.IntType(32)
    first = builder.insert_element(blank, context.cast(builder, value, kind, wanted.dtype), index(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(index, LANES), None))


def _instruction(name: str, *leading: str, **options: object) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*leading, *values, **options)


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        signature = ir.FunctionType(value.type, [value.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{LANES}f64"), [value])

    return emit


def where(mask: NDArray[np.bool_], yes: Lanes | float, no: Lanes | float) -> Lanes:
    return np.where(mask, yes, no)


def larger(a: Lanes | float, b: Lanes | float) -> Lanes:
    return np.where(a > b, a, b)


def smaller(a: Lanes | float, b: Lanes | float) -> Lanes:
    return np.where(a < b, a, b)


def sqrt(x: Lanes) -> Lanes:
    return np.sqrt(x)


def bits_of(x: Lanes) -> Words:
    return x.view(np.uint64)


def from_bits(words: Words) -> Lanes:
    return np.asarray(words).view(np.float64)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), (_FLOATS,) * 2, _FLOATS, _instruction(_opcode, flags=["contract"]))
for _name, _opcode in {"add": "add", "and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl"}.items():
    _define(getattr(operator, _name), (_WORDS,) * 2, _WORDS, _instruction(_opcode))
_define(operator.rshift, (_WORDS,) * 2, _WORDS, _instruction("lshr"))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), (_FLOATS,) * 2, _MASK, _instruction("fcmp_ordered", _sign))
_define(operator.neg, (_FLOATS,), _FLOATS, _instruction("fneg"))
_define(abs, (_FLOATS,), _FLOATS, _llvm_function("llvm.fabs"))
_define(sqrt, (_FLOATS,), _FLOATS, _llvm_function("llvm.sqrt"))
_define(where, (_MASK, _FLOATS, _FLOATS), _FLOATS, _instruction("select"))
_define(larger, (_FLOATS,) * 2, _FLOATS, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(smaller, (_FLOATS,) * 2, _FLOATS, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(bits_of, (_FLOATS,), _WORDS, lambda builder, x: builder.bitcast(x, _IN_LLVM[_WORDS]))
_define(from_bits, (_WORDS,), _FLOATS, lambda builder, words: builder.bitcast(words, _IN_LLVM[_FLOATS]))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _IN_LLVM[_FLOATS].as_pointer()), [values[1]])


def _is_table(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype == types.float64 and kind.layout == "C"


@intrinsic  # type: ignore[untyped-decorator]
def _load(_: Any, table: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return (_FLOATS(table, types.intp), lower) if _is_table(table) else None


@intrinsic  # type: ignore[untyped-decorator]
def _store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return (types.void(table, types.intp, _FLOATS), lower) if _is_table(table) else None


@intrinsic  # type: ignore[untyped-decorator]
def _filled(_: Any, value: Any) -> Any:
    return _FLOATS(value), lambda context, builder, _, values: _spread(context, builder, values[0], value, _FLOATS)


# Kernels import these three, and so their cache follows edits to this file.
@inlined
def load(table: Floats, row: int) -> Lanes:
    """Row `row` of a C-ordered array, taken as rows of LANES. Nothing checks the index."""
    lanes: Lanes = _load(table, row)
    return lanes


@inlined
def store(table: Floats, row: int, lanes: Lanes) -> None:
    _store(table, row, lanes)


@inlined
def filled(value: float) -> Lanes:
    lanes: Lanes = _filled(value)
    return lanes


def table_of_lanes(*shape: int) -> Floats:
    """An empty array of `shape` × LANES whose rows each fill one cache line."""
    size = math.prod(shape) * LANES
    spare = np.empty(size + LANES)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start + size].reshape(*shape, LANES)
