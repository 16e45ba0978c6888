"""Cosines between factor rows: the nearest items or people, and the evidence for a reason."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from heedful.compute.arrays import Array, aligned_zeros, with_room
from heedful.compute.kernel import inline, kernel
from heedful.compute.selection import drain, floor, new_top_n, offer
from heedful.compute.simd import (
    LANES,
    Vector,
    fma,
    larger,
    load,
    lowest_bit,
    reaching,
    splat,
    store,
    total,
)
from heedful.models.base import Ranked
from heedful.models.lists import ALLOW_ALL

_SUPPORT = 3.0
_PLAIN_SHARE, _FADES_BELOW = 0.15, 0.35
_FLOAT_ERROR = 1e-4
_ROW_LEVELS, _QUERY_LEVELS = 127, 4_095
ABOVE_ZERO = 1e-30


class CosineIndex:
    """Each row's direction in a byte a factor, which screens a tile of `LANES` rows at once.

    Likeness is the cosine over the first `width` factors, times a trust that is low where a row
    rests on so few links that its direction is mostly chance. A row with no `support` is never
    listed. The screen allows for its own rounding, so the lists are exact.

    With `weights`, likeness rests mostly on the cosine of the rows times those. It fades where the
    plain cosine is low, since on data with a few broad tastes the weighted one is all chance.
    """

    def __init__(
        self,
        table: Array,
        count: int,
        width: int,
        support: Callable[[Array], Array],
        weights: Array | None = None,
    ) -> None:
        width, tiles = min(width, table.shape[1]), -(-count // LANES)
        self._weights = np.ones(width, np.float32) if weights is None else weights[:width].copy()
        self._plain_share = 1.0 if weights is None else _PLAIN_SHARE
        supports, self._count = support(np.arange(count, dtype=np.int32)), count
        # The most trusted first, so that a search reads one stretch of memory and skips the rest.
        order = np.argsort(-supports).astype(np.int32)
        self._places = np.empty(count, np.int32)
        self._places[order] = np.arange(count)
        self._tiles = (
            np.zeros((tiles, LANES), np.int32),
            aligned_zeros((tiles, width // 2, LANES, 2), np.int8),
            aligned_zeros((tiles, LANES)),
            aligned_zeros((tiles, LANES)),
        )
        self.refresh(table, order, supports[order])

    def refresh(self, table: Array, rows: Array, support: Array) -> None:
        """Take in these changed rows, and among them all the new ones."""
        if len(added := rows[rows >= self._count]):
            self._count += len(added)
            self._places = with_room(self._places, self._count)
            self._places[added] = added
            ids, codes, steps, trusts = (
                with_room(a, self._count // LANES + 1) for a in self._tiles
            )
            self._tiles = ids, codes, steps, trusts
        _take_in(table, self._weights, rows, support, self._places, *self._tiles)

    def nearest(
        self,
        vector: Array,
        table: Array,
        skipped: int,
        allowed: Array | None,
        ties: Array,
        n: int,
        least: float = -2.0,
    ) -> Ranked:
        """The best n rows, of those whose likeness is at least `least`."""
        best, scores = np.empty(n := min(n, len(ties)), np.int32), np.empty(n, np.float32)
        if n:
            limits = skipped, ALLOW_ALL if allowed is None else allowed, least
            asked = vector, self._weights, self._plain_share
            n = _nearest(*asked, table, *self._tiles, *limits, ties, best, scores)
        return best[:n], scores[:n]


@intrinsic
def _tile_products(typing: Any, codes: Any, tile: Any, own: Any) -> Any:
    """Each lane's dot product of a tile's int8, which lie in pairs of factors, with int16 `own`."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        byte, half, whole = (ir.IntType(bits) for bits in (8, 16, 32))
        theirs, mine = (
            context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 2)
        )
        pairs, lanes = builder.extract_value(theirs.shape, 1), ir.VectorType(whole, LANES)
        cells = builder.bitcast(theirs.data, ir.VectorType(byte, 2 * LANES).as_pointer())
        cells = builder.gep(cells, [builder.mul(args[1], pairs)])
        factors = builder.bitcast(mine.data, whole.as_pointer())
        sums, wide = (
            cgutils.alloca_once_value(builder, lanes(None)),
            ir.VectorType(whole, 2 * LANES),
        )
        with cgutils.for_range(builder, pairs) as loop:
            pair = builder.load(builder.gep(factors, [loop.index]), align=2)
            pair = builder.insert_element(lanes(None), pair, whole(0))
            pair = builder.shuffle_vector(pair, pair, lanes(None))
            each = builder.mul(
                builder.sext(builder.load(builder.gep(cells, [loop.index]), align=1), wide),
                builder.sext(builder.bitcast(pair, ir.VectorType(half, 2 * LANES)), wide),
            )
            # Adding neighbours first lets x86 multiply and add in one instruction.
            even, odd = (
                builder.shuffle_vector(each, each, lanes([*range(at, 2 * LANES, 2)]))
                for at in (0, 1)
            )
            builder.store(builder.add(builder.load(sums), builder.add(even, odd)), sums)
        return builder.sitofp(builder.load(sums), ir.VectorType(ir.FloatType(), LANES))

    return Vector(LANES)(codes, tile, own), codegen


@inline
def _cosine(vector: Array, table: Array, row: int, width: int, weights: Array | None) -> float:
    product = square = own_square = splat(0)
    for k in range(0, width, LANES):
        own, part = load(vector, k), load(table, row * table.shape[1] + k)
        if weights is not None:
            own, part = own * load(weights, k), part * load(weights, k)
        product, square = fma(part, own, product), fma(part, part, square)
        own_square = fma(own, own, own_square)
    sizes = np.sqrt(total(own_square)) * np.sqrt(total(square))
    return total(product) / sizes if sizes > 0 else np.float32(0)  # type: ignore[return-value]


@inline
def _rounded(vector: Array, at: int, weights: Array, levels: int, codes: Array) -> float:
    """Write a weighted row's direction in whole steps, as floats. Returns the step."""
    square, peak = splat(0), np.float32(0)
    for k in range(0, len(weights), LANES):
        part = load(vector, at + k) * load(weights, k)
        square = fma(part, part, square)
        store(codes, k, part)
    for k in range(len(codes)):
        peak = max(peak, abs(codes[k]))
    size = np.sqrt(total(square))
    scale = np.float32(levels / peak if size > 0 else 0)
    for k in range(len(codes)):
        codes[k] = np.rint(codes[k] * scale)
    return peak / levels / size if size > 0 else 0.0


@kernel
def _take_in(
    table: Array,
    weights: Array,
    changed: Array,
    support: Array,
    places: Array,
    rows: Array,
    codes: Array,
    steps: Array,
    trusts: Array,
) -> None:
    own = np.empty(len(weights), np.float32)
    for entry in range(len(changed)):
        row = changed[entry]
        tile, lane = places[row] // LANES, places[row] % LANES
        rows[tile, lane], trusts[tile, lane] = row, support[entry] / (support[entry] + _SUPPORT)
        if support[entry]:
            steps[tile, lane] = _rounded(table, row * table.shape[1], weights, _ROW_LEVELS, own)
            for k in range(len(own)):
                codes[tile, k >> 1, lane, k & 1] = np.int8(own[k])


@kernel
def _nearest(
    vector: Array,
    weights: Array,
    plain_share: float,
    table: Array,
    rows: Array,
    codes: Array,
    steps: Array,
    trusts: Array,
    skipped: int,
    allowed: Array,
    least: float,
    ties: Array,
    best: Array,
    scores: Array,
) -> int:
    """Fill `best` and `scores`, and return the number of places filled."""
    width, top_n, found = len(weights), new_top_n(len(best)), 0
    rounded, own = np.empty(width, np.float32), np.empty(width, np.int16)
    step = _rounded(vector, 0, weights, _QUERY_LEVELS, rounded)
    for k in range(width):
        own[k] = np.int16(rounded[k])
    error_a_step = np.sqrt(width) / 2
    error, needed = step * error_a_step, least
    for tile in range(len(rows)):
        trust = load(trusts, tile * LANES)
        passing = reaching(trust, max(needed, ABOVE_ZERO))
        if passing == 0:
            continue
        most = fma(_tile_products(codes, tile, own), step, error_a_step * (1 + error))
        most = fma(most, load(steps, tile * LANES), error + _FLOAT_ERROR)
        if plain_share < 1:
            most = fma(larger(most, 0), 1 - plain_share, plain_share)
        most = most * trust
        passing &= reaching(most, needed)
        while passing:
            lane = lowest_bit(passing)
            passing &= passing - 1
            row = rows[tile, lane]
            if row == skipped or (len(allowed) > 0 and not allowed[row]):
                continue
            likeness = _cosine(vector, table, row, width, None)
            if plain_share < 1:
                finer = max(_cosine(vector, table, row, width, weights), 0)
                fade = min(max(likeness / _FADES_BELOW, 0), 1)
                likeness = fade * fade * (plain_share * likeness + (1 - plain_share) * finer)
            likeness *= trusts[tile, lane]
            if likeness >= least:
                offer(top_n, likeness, row, ties)
                found, needed = found + 1, max(needed, floor(top_n))
                passing &= reaching(most, needed)
    drain(top_n, best, scores)
    return min(found, len(best))


@kernel
def cosines_of(vector: Array, table: Array, rows: Array) -> Array:
    cosines = np.empty(len(rows), np.float32)
    for place in range(len(rows)):
        cosines[place] = _cosine(vector, table, rows[place], table.shape[1], None)
    return cosines
