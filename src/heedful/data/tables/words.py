"""Reading text several bytes at a time, from any offset."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline

TAB, LF, CR, SPACE, QUOTE, COLON = b'\t\n\r ":'


def _read(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address = builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())
    return builder.load(address, align=1, typ=kind)


@intrinsic
def _load(context: Any, text: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _read(context, builder, signature, arguments, ir.IntType(64))

    return types.uint64(text, types.int64), build


@intrinsic
def marks_at(context: Any, text: Any, at: Any, separator: Any) -> Any:
    """One bit for each of 64 bytes, set for a separator, a quote or a byte up to CR."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, places = (ir.VectorType(ir.IntType(bits), 64) for bits in (8, 32))
        block = _read(context, builder, signature, arguments, kind)
        one = builder.insert_element(kind(None), arguments[2], ir.IntType(32)(0))
        hits = builder.icmp_unsigned("==", block, builder.shuffle_vector(one, one, places(None)))
        hits = builder.or_(hits, builder.icmp_unsigned("==", block, kind([QUOTE] * 64)))
        hits = builder.or_(hits, builder.icmp_unsigned("<=", block, kind([CR] * 64)))
        return builder.bitcast(hits, ir.IntType(64))

    return types.uint64(text, types.int64, types.uint8), build


@inline
def word_at(text: Array, at: int) -> np.uint64:
    """The eight bytes from `at`, lowest first. Past the end of the text they are line feeds."""
    if at + 8 <= len(text):
        return _load(text, at)
    word, place = np.uint64(0x0A0A0A0A0A0A0A0A), len(text) - 1
    while place >= at:
        word, place = word << np.uint64(8) | np.uint64(text[np.uint64(place)]), place - 1
    return word


@inline
def digits_at(text: Array, at: int, size: int) -> int:
    """The number that one to eight digits spell, or -1 if they are not all digits."""
    word = (word_at(text, at) ^ np.uint64(0x3030303030303030)) << np.uint64(64 - 8 * size & 63)
    wrong = (word | word + np.uint64(0x7676767676767676)) & np.uint64(0x8080808080808080)
    word = word * np.uint64(10 << 8 | 1) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
    word = word * np.uint64(100 << 16 | 1) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
    word = word * np.uint64(10_000 << 32 | 1) >> np.uint64(32)
    return np.int64(word) | -np.int64(wrong != 0)  # type: ignore[return-value]
