"""HTPF's score of every item for a block of people, with both products and logs in one pass."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.simd import LANES, fma, load, splat, store

_LN2 = float(np.log(2))
_HALF_ROOT_BITS = int(np.float32(0.5**0.5).view(np.int32))


@intrinsic
def _scientific(typing: Any, a: Any) -> Any:
    """(m, e) with a = m·2^e, e whole and m between √½ and √2, for a positive vector."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, whole = args[0].type, ir.VectorType(ir.IntType(32), LANES)
        bits, shift = builder.bitcast(args[0], whole), whole([23] * LANES)
        exponent = builder.ashr(builder.sub(bits, whole([_HALF_ROOT_BITS] * LANES)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), floats)
        parts = mantissa, builder.sitofp(exponent, floats)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(a, 2)(a), codegen


@inline
def _log(a: Any) -> Any:
    """ln m = 2·atanh s, where s = (m − 1)/(m + 1). Four terms leave an error under 3e-8."""
    mantissa, exponent = _scientific(a)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    series = fma(fma(fma(square, 2 / 7, 2 / 5), square, 2 / 3), square, 2.0)
    return fma(exponent, _LN2, series * s)


@kernel
def log_scores(first: Array, second: Array, w: float, table: Array, factors: int) -> Array:
    """w·ln(p·x) + (1 − w)·ln(q·x), for the rows p and q of `first` and `second`, by x of `table`.

    A tile of rows is turned factor by factor once, and then serves everyone from the cache.
    """
    count = len(table)
    scores = np.empty((len(first), count), np.float32)
    tile, last = np.ones((factors, LANES), np.float32), np.empty(LANES, np.float32)
    for start in range(0, count, LANES):
        lanes = min(LANES, count - start)
        for lane in range(np.uint64(lanes)):
            for k in range(np.uint64(factors)):
                tile[k, lane] = table[np.uint64(start) + lane, k]
        for person in range(np.uint64(len(first))):
            product, other = splat(0), splat(0)
            for k in range(factors):
                column = load(tile, k * LANES)
                product = fma(column, first[person, k], product)
                other = fma(column, second[person, k], other)
            score = fma(_log(other / product), 1 - w, _log(product))
            if lanes == LANES:
                store(scores, np.int64(person) * count + start, score)
            else:
                store(last, 0, score)
                for lane in range(lanes):
                    scores[person, start + lane] = last[lane]
    return scores
