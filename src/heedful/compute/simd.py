"""Explicit float32 vectors for kernels, which LLVM lowers to whatever the processor has.

A vector is a value with `+`, `-`, `*` and `/`; a number on either side is broadcast. Arrays are
C-contiguous and are addressed by flat offset, with no bounds check. Factor rows are padded with
zeros to a multiple of `LANES`, so one compiled kernel serves any number of factors.

`load` and `store` also take a uint16 array, as bfloat16: the upper half of each float32.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32

_I16, _I32 = ir.IntType(16), ir.IntType(32)
_FLOAT = ir.FloatType()


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"heedful_vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.lanes))


def _shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: int) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(ir.VectorType(_FLOAT, lanes), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, types.float32), _I32(0)
    )
    return _shuffle(builder, first, empty, [0] * lanes)


def _address(
    context: Any, builder: Any, signature: Any, args: Any, pointee: Any, at: int = 0
) -> Any:
    """Where the array that is argument `at`, and the offset after it, point."""
    data = context.make_array(signature.args[at])(context, builder, args[at]).data
    offset = context.cast(builder, args[at + 1], signature.args[at + 1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _holds(array: Any, dtype: Any = types.float32) -> bool:
    return array.dtype == dtype and array.layout == "C"


def _holds_floats(array: Any) -> bool:
    return _holds(array) or _holds(array, types.uint16)


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = args[0].type
    signature = ir.FunctionType(kind, [kind] * len(args))
    name = f"llvm.{name}.v{kind.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an operation on vectors and broadcast numbers."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, vector.lanes) for pair in pairs))

    return vector(*kinds), codegen


def _loader(lanes: int, array: Any, offset: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, bits, halves = (ir.VectorType(cell, lanes) for cell in (_FLOAT, _I32, _I16))
        if _holds(array):
            return builder.load(_address(context, builder, signature, args, floats), align=4)
        upper = builder.load(_address(context, builder, signature, args, halves), align=2)
        return builder.bitcast(builder.shl(builder.zext(upper, bits), bits([16] * lanes)), floats)

    return (Vector(lanes)(array, offset), codegen) if _holds_floats(array) else None


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    return _loader(LANES, array, offset)


@intrinsic
def load8(typing: Any, array: Any, offset: Any) -> Any:
    """Eight lanes, for kernels that keep one lane for each of a few signals."""
    return _loader(8, array, offset)


@intrinsic
def load_bytes(typing: Any, array: Any, offset: Any) -> Any:
    """`LANES` int8, as floats."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _address(context, builder, signature, args, ir.VectorType(ir.IntType(8), LANES))
        return builder.sitofp(builder.load(pointer, align=1), ir.VectorType(_FLOAT, LANES))

    return (Vector(LANES)(array, offset), codegen) if _holds(array, types.int8) else None


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[2]
        if not _holds(array):
            bits, halves = (ir.VectorType(cell, vector.lanes) for cell in (_I32, _I16))
            rounded = builder.add(builder.bitcast(value, bits), bits([0x8000] * vector.lanes))
            value = builder.trunc(builder.lshr(rounded, bits([16] * vector.lanes)), halves)
        builder.store(value, _address(context, builder, signature, args, value.type), align=2)
        return context.get_dummy_value()

    return (types.none(array, offset, vector), codegen) if _holds_floats(array) else None


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], signature.args[0], LANES)

    return Vector(LANES)(number), codegen


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line that holds an element. Any offset is safe."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.none(array, offset), codegen


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""
    return _lanewise(lambda builder, *args: _call(builder, "fmuladd", *args), a, b, c)


@intrinsic
def root(typing: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "sqrt", a), a)


@intrinsic
def larger(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), a, b
    )


@intrinsic
def rough_log2(typing: Any, a: Any) -> Any:
    """Between log2(a) − 0.0861 and log2(a), read from the float's own bits."""

    def emit(builder: Any, a: Any) -> Any:
        bits = builder.sitofp(builder.bitcast(a, ir.VectorType(_I32, a.type.count)), a.type)
        step, bias = (ir.Constant(a.type, [value] * a.type.count) for value in (2.0**-23, -127.0))
        return _call(builder, "fmuladd", bits, step, bias)

    return _lanewise(emit, a)


def _halves(builder: Any, value: Any) -> tuple[Any, Any]:
    lanes = list(range(value.type.count))
    half = len(lanes) // 2
    return _shuffle(builder, value, value, lanes[:half]), _shuffle(
        builder, value, value, lanes[half:]
    )


def _summed(builder: Any, value: Any, add: str = "fadd") -> Any:
    while value.type.count > 1:
        value = getattr(builder, add)(*_halves(builder, value))
    return builder.extract_element(value, _I32(0))


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, added in one fixed order on every processor."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _summed(builder, args[0])

    return types.float32(vector), codegen


@intrinsic
def inner(typing: Any, a: Any, b: Any) -> Any:
    """`total(a * b)`, with the first round of additions fused into the products."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low, high = zip(*(_halves(builder, vector) for vector in args), strict=True)
        return _summed(builder, _call(builder, "fmuladd", *high, builder.fmul(*low)))

    return types.float32(a, b), codegen


@intrinsic
def reaching(typing: Any, vector: Any, floor: Any) -> Any:
    """A bit for each lane that is at least `floor`."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        level = _broadcast(context, builder, args[1], signature.args[1], vector.lanes)
        bits = builder.bitcast(builder.fcmp_ordered(">=", args[0], level), ir.IntType(vector.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, floor), codegen


@intrinsic
def flags(typing: Any, mask: Any, offset: Any) -> Any:
    """A bit for each of `LANES` booleans."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), LANES)
        cells = builder.load(_address(context, builder, signature, args, kind), align=1)
        bits = builder.bitcast(builder.icmp_unsigned("!=", cells, kind(None)), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return (types.int64(mask, offset), codegen) if _holds(mask, types.boolean) else None


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), codegen


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b), a, b)

    @overload(symbol, jit_options={"forceinline": True})
    def choose(a: Any, b: Any) -> Any:
        def operate(a: Any, b: Any) -> Any:
            return apply(a, b)

        return operate if isinstance(a, Vector) or isinstance(b, Vector) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
