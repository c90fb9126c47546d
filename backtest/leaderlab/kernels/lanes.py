"""Eight numbers as one value in a kernel, so that every operation on them is a vector instruction.

A kernel that keeps to the usual operators and the functions below, and does not branch on a value, has one
source for two uses. Given arrays of floats, it plays one game. Given `in_lanes` arrays, each element is eight
numbers, and it plays a game in each lane. LLVM's own vectoriser cannot do this: it gives up on short loops and
on loops over many arrays. The functions' numpy bodies say what they compute.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable, typeof_impl
from numba.np.arrayobj import populate_array

from leaderlab.core.arrays import Floats, Ints

LANES = 8  # a study's paths are numbered by it, so it cannot change

Value = Any  # a float, or lanes
Mask = Any  # a bool, or one for each lane
Words = Any  # a value's bits, as uint64
Row = Any  # a 1-D array of values
Table = Any  # a 2-D one


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"lanes({dtype}, {width})")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        """So that a sum may start from 0.0, and a constant be stored in all lanes."""
        return Conversion.safe if _is_scalar(other) and _is_scalar(self.dtype) == _is_scalar(other) else None


def _is_scalar(kind: Any) -> str | None:
    return "number" if isinstance(kind, types.Number) else "bool" if isinstance(kind, types.Boolean) else None


_FLOATS, _WORDS, _MASK = (_Vector(dtype, LANES) for dtype in (types.float64, types.uint64, types.boolean))
_WORD = _Vector(types.uint64, 1)  # numba's own uint64 turns into a float when it meets a signed constant
_IN_LLVM = {
    _FLOATS: ir.VectorType(ir.DoubleType(), LANES),
    _WORDS: ir.VectorType(ir.IntType(64), LANES),
    _MASK: ir.VectorType(ir.IntType(1), LANES),
    _WORD: ir.IntType(64),
}
_ONE_LANE = {_FLOATS: types.float64, _WORDS: _WORD, _MASK: types.boolean}
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _IN_LLVM[kind]))


@lower_cast(types.Boolean, _Vector)  # type: ignore[untyped-decorator]
@lower_cast(types.Number, _Vector)  # type: ignore[untyped-decorator]
def _spread(context: Any, builder: Any, kind: Any, wanted: _Vector, value: Any) -> Any:
    value = context.cast(builder, value, kind, wanted.dtype)
    if wanted.width == 1:
        return value
    blank, index = ir.Constant(_IN_LLVM[wanted], None), ir.IntType(32)
    first = builder.insert_element(blank, value, index(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(index, LANES), None))


def _define(function: Any, takes: tuple[Any, ...], gives: Any, emit: Callable[..., Any]) -> None:
    """Teach numba `function` on lanes, where a scalar fills them all, and on one value unless it knows that."""
    is_ours = getattr(function, "__module__", None) == __name__
    narrow = tuple(_ONE_LANE[kind] for kind in takes), _ONE_LANE.get(gives, gives)

    def form(given: tuple[Any, ...]) -> Any:
        for wanted, result in ((takes, gives), narrow):
            pairs = list(zip(given, wanted, strict=True))
            fits = all(
                a == b or (_is_scalar(a) and _is_scalar(a) == _is_scalar(getattr(b, "dtype", b))) for a, b in pairs
            )
            if fits and (any(isinstance(kind, _Vector) for kind in given) or (is_ours and wanted is not takes)):
                return wanted, result
        return None, None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        triples = zip(values, signature.args, form(signature.args)[0], strict=True)
        return emit(builder, *(context.cast(builder, *triple) for triple in triples))

    by_arity = (lambda a: form((a,))[1], lambda a, b: form((a, b))[1], lambda a, b, c: form((a, b, c))[1])
    type_callable(function)(lambda _: by_arity[len(takes) - 1])
    scalars = [types.Boolean if kind == _MASK else types.Number for kind in takes]
    for kinds in product(
        *({kind, scalar, *[_WORD] * (kind == _WORDS)} for kind, scalar in zip(takes, scalars, strict=True))
    ):
        if is_ours or any(isinstance(kind, _Vector) for kind in kinds):
            lower_builtin(function, *kinds)(lower)


def _instruction(name: str, *leading: str, **options: object) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*leading, *values, **options)


def _llvm_function(name: str, builder: Any, value: Any) -> Any:
    suffix = f"v{LANES}f64" if isinstance(value.type, ir.VectorType) else "f64"
    signature = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"{name}.{suffix}"), [value])


def _reinterpret(element: Any, builder: Any, value: Any) -> Any:
    return builder.bitcast(value, ir.VectorType(element, LANES) if isinstance(value.type, ir.VectorType) else element)


def _any_lane(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(getattr(mask.type, "count", 1))
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


def _pick(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def where(mask: Mask, yes: Value, no: Value) -> Value:
    """`yes` where the mask holds, and `no` elsewhere. Both are computed, so either may be NaN."""
    chosen: Any = np.where(mask, yes, no)
    return chosen[()]


def larger(a: Value, b: Value) -> Value:
    """The larger of the two, or `b` if either is NaN."""
    return where(a > b, a, b)


def smaller(a: Value, b: Value) -> Value:
    """The smaller of the two, or `b` if either is NaN."""
    return where(a < b, a, b)


def anywhere(mask: Mask) -> bool:
    """Whether the mask holds in any lane. A kernel may branch on this, to skip work that no lane needs."""
    return bool(np.any(mask))


def sqrt(x: Value) -> Value:
    return np.sqrt(x)


def bits_of(x: Value) -> Words:
    return np.asarray(x, np.float64).view(np.uint64)[()]


def from_bits(words: Words) -> Value:
    return np.asarray(words).view(np.float64)[()]


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), (_FLOATS,) * 2, _FLOATS, _instruction(_opcode, flags=["contract"]))
for _name, _opcode in {"add": "add", "and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl"}.items():
    _define(getattr(operator, _name), (_WORDS,) * 2, _WORDS, _instruction(_opcode))
_define(operator.rshift, (_WORDS,) * 2, _WORDS, _instruction("lshr"))
for _name in ("and_", "or_"):
    _define(getattr(operator, _name), (_MASK,) * 2, _MASK, _instruction(_name))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), (_FLOATS,) * 2, _MASK, _instruction("fcmp_ordered", _sign))
_define(operator.ne, (_FLOATS,) * 2, _MASK, _instruction("fcmp_unordered", "!="))
_define(operator.neg, (_FLOATS,), _FLOATS, _instruction("fneg"))
_define(abs, (_FLOATS,), _FLOATS, partial(_llvm_function, "llvm.fabs"))
_define(sqrt, (_FLOATS,), _FLOATS, partial(_llvm_function, "llvm.sqrt"))
_define(where, (_MASK, _FLOATS, _FLOATS), _FLOATS, _instruction("select"))
_define(larger, (_FLOATS,) * 2, _FLOATS, partial(_pick, ">"))
_define(smaller, (_FLOATS,) * 2, _FLOATS, partial(_pick, "<"))
_define(anywhere, (_MASK,), types.boolean, _any_lane)
_define(bits_of, (_FLOATS,), _WORDS, partial(_reinterpret, ir.IntType(64)))
_define(from_bits, (_WORDS,), _FLOATS, partial(_reinterpret, ir.DoubleType()))


class _InLanes(np.ndarray[Any, Any]):
    pass


_ELEMENT = np.dtype([("lanes", np.float64, LANES)])


def _array_of(element: Any, dimensions: int) -> Any:
    return types.Array(element, dimensions, "C", aligned=element != _FLOATS)


typeof_impl.register(_InLanes)(lambda array, _: _array_of(_FLOATS, array.ndim))


def table_of_lanes(*shape: int, width: int = LANES) -> Floats:
    """An empty array of `shape` × `width`. Each element of eight lanes fills one cache line."""
    size = math.prod(shape) * width
    spare = np.empty(size + LANES)
    start = -spare.__array_interface__["data"][0] // spare.itemsize % LANES
    return spare[start : start + size].reshape(*shape, width)


def in_lanes(array: Floats) -> Any:
    """A C-ordered array as a kernel takes it: the last axis, of 1 or LANES, holds the games."""
    assert array.flags.c_contiguous and array.shape[-1] in (1, LANES)
    return array[..., 0] if array.shape[-1] == 1 else _InLanes(array.shape[:-1], _ELEMENT, array)


def signature(gives_value: bool, width: int, rows: int, values: int = 0) -> Any:
    """numba's signature of a kernel that takes so many rows, and then so many values."""
    value = types.float64 if width == 1 else _FLOATS
    return (value if gives_value else types.void)(*[_array_of(value, 1)] * rows, *[value] * values)


def scratch(length: int, like: Row) -> Row:
    """A row on the stack, which the compiler can keep in registers. `length` must be a constant."""
    return np.empty(length)


@type_callable(scratch)  # type: ignore[untyped-decorator]
def _type_scratch(_: Any) -> Any:
    return lambda length, like: _array_of(like.dtype, 1)(length, like) if hasattr(length, "literal_value") else None


@lower_builtin(scratch, types.IntegerLiteral, types.Array)  # type: ignore[untyped-decorator]
def _lower_scratch(context: Any, builder: Any, signature: Any, _: Any) -> Any:
    kind, length = signature.return_type, signature.args[0].literal_value
    element = context.get_data_type(kind.dtype)
    with builder.goto_entry_block():
        data = builder.bitcast(builder.alloca(ir.ArrayType(element, length)), element.as_pointer())
    row, size = context.make_array(kind)(context, builder), context.get_abi_sizeof(element)
    shape, strides = ([context.get_constant(types.intp, each)] for each in (length, size))
    return populate_array(row, data, shape, strides, strides[0], None)._getvalue()


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _IN_LLVM[_FLOATS].as_pointer()), [values[1]])


def load(table: Floats, row: int) -> Value:
    """Row `row` of a C-ordered array of floats, taken as rows of LANES. Nothing checks the index."""
    return table.reshape(-1, LANES)[row].copy()


def store(table: Floats, row: int, lanes: Value) -> None:
    table.reshape(-1, LANES)[row] = lanes


def gather(table: Floats, starts: Ints, at: int) -> Value:
    """In each lane, the number `at` places after its own start in a flat array. Nothing checks the indexes."""
    return table[starts + at].squeeze()[()]


def scatter(table: Floats, starts: Ints, at: int, lanes: Value) -> None:
    table[starts + at] = lanes


type_callable(gather)(lambda _: lambda table, starts, at: _FLOATS(table, starts, types.intp))
type_callable(scatter)(lambda _: lambda table, starts, at, lanes: types.void(table, starts, types.intp, _FLOATS))
type_callable(load)(lambda _: lambda table, row: _FLOATS(table, types.intp))
type_callable(store)(lambda _: lambda table, row, lanes: types.void(table, types.intp, _FLOATS))


@lower_builtin(load, types.Array, types.intp)  # type: ignore[untyped-decorator]
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=8)


@lower_builtin(store, types.Array, types.intp, _FLOATS)  # type: ignore[untyped-decorator]
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


def _addresses(context: Any, builder: Any, signature: Any, values: Any) -> Iterator[tuple[Any, Any]]:
    """Each lane's, with the lane."""
    table, starts = (context.make_array(signature.args[k])(context, builder, values[k]).data for k in (0, 1))
    for lane in map(ir.IntType(32), range(LANES)):
        yield builder.gep(builder.gep(table, [values[2]]), [builder.load(builder.gep(starts, [lane]))]), lane


@lower_builtin(gather, types.Array, types.Array, types.intp)  # type: ignore[untyped-decorator]
def _lower_gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = ir.Constant(_IN_LLVM[_FLOATS], None)
    for address, lane in _addresses(context, builder, signature, values):
        lanes = builder.insert_element(lanes, builder.load(address), lane)
    return lanes


@lower_builtin(scatter, types.Array, types.Array, types.intp, _FLOATS)  # type: ignore[untyped-decorator]
def _lower_scatter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    for address, lane in _addresses(context, builder, signature, values):
        builder.store(builder.extract_element(values[3], lane), address)
    return context.get_dummy_value()
