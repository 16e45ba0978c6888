"""One tile of a float64 matrix product, kept in vector registers.

LLVM's own vectoriser leaves most of a 13-wide row to its scalar remainder loop.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE_ROWS, TILE_COLUMNS = 4, 8

_VECTOR = ir.VectorType(ir.DoubleType(), TILE_COLUMNS)
_I32 = ir.IntType(32)


def _splat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, TILE_COLUMNS), ir.Undefined)
    zeros = ir.Constant(ir.VectorType(_I32, TILE_COLUMNS), [0] * TILE_COLUMNS)
    return builder.shuffle_vector(builder.insert_element(empty, value, _I32(0)), empty, zeros)


@intrinsic
def add_tile(typing: Any, target: Any, left: Any, right: Any, row: Any, column: Any) -> Any:
    """target += leftᵀ right, for the tile that starts at (row, column).

    The matrices are C-ordered, and `target` is at least a tile in size. A tile that would overhang
    is moved back inside, and leaves alone what its neighbour covers.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out, lefts, rights = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], args, strict=False)
        )
        (height, width), depth = (
            cgutils.unpack_tuple(builder, out.shape),
            builder.extract_value(lefts.shape, 0),
        )
        index = height.type

        def inside(start: Any, size: Any, tile: int) -> Any:
            last = builder.sub(size, index(tile))
            return builder.select(builder.icmp_signed("<", start, last), start, last)

        def cell(array: Any, stride: Any, down: Any, across: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(down, stride), across)])

        top, first = inside(args[3], height, TILE_ROWS), inside(args[4], width, TILE_COLUMNS)
        rows = [builder.add(top, index(offset)) for offset in range(TILE_ROWS)]
        zero = ir.Constant(_VECTOR, [0.0] * TILE_COLUMNS)
        sums = [cgutils.alloca_once_value(builder, zero) for _ in rows]
        fused = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_VECTOR, [_VECTOR] * 3),
            f"llvm.fmuladd.v{TILE_COLUMNS}f64",
        )
        with cgutils.for_range(builder, depth) as loop:
            pointer = builder.bitcast(cell(rights, width, loop.index, first), _VECTOR.as_pointer())
            source = builder.load(pointer, align=8)
            for down, total in zip(rows, sums, strict=True):
                factor = _splat(builder, builder.load(cell(lefts, height, loop.index, down)))
                builder.store(builder.call(fused, [factor, source, builder.load(total)]), total)
        lanes = ir.Constant(ir.VectorType(index, TILE_COLUMNS), list(range(TILE_COLUMNS)))
        own = builder.icmp_signed(">=", lanes, _splat(builder, builder.sub(args[4], first)))
        for down, total in zip(rows, sums, strict=True):
            with builder.if_then(builder.icmp_signed(">=", down, args[3])):
                pointer = builder.bitcast(cell(out, width, down, first), _VECTOR.as_pointer())
                added = builder.select(own, builder.load(total), zero)
                builder.store(builder.fadd(builder.load(pointer, align=8), added), pointer, align=8)
        return context.get_dummy_value()

    if all(m.dtype == types.float64 and m.layout == "C" for m in (target, left, right)):
        return types.none(target, left, right, types.intp, types.intp), codegen
    return None
