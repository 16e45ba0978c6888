"""Numbering the distinct cells of a column, so that only those ever become strings."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from heedful.compute.arrays import Array, aligned_zeros, with_room
from heedful.compute.kernel import inline, kernel
from heedful.compute.simd import prefetch
from heedful.data.tables.words import word_at

_MIX = np.uint64(0x9E3779B97F4A7C15)
_LONG = np.uint64(1 << 63)
_BATCH = 64


class Numbering:
    """Codes for the cells of a text, in the order that they first appear.

    A slot of the hash table holds a key, then a code and a place in the heap. A cell of up to
    seven bytes is its own key. A longer one is hashed, and checked against its copy in the heap.
    """

    def __init__(self, text: Array) -> None:
        self.text = text
        self._count = self._used = 0
        self._heap = np.empty(64, np.uint64)
        self._make_table(256)

    @property
    def distinct(self) -> Array:
        """The span of each code's first cell."""
        return self._firsts[: self._count]

    def assign(self, spans: Array, codes: Array) -> Array:
        """Fill in the int32 `codes` of the cells at `spans`, and return them."""
        done = 0
        while done < len(spans):
            state = (self._table, self._firsts, self._heap, self._count, self._used)
            more, self._count, self._used = _number(self.text, spans[done:], codes[done:], *state)
            done += more
            if done == len(spans):
                break
            if self._count == len(self._firsts):
                known, self._count, self._used = self.distinct, 0, 0
                self._make_table(len(self._table) * (2 if len(known) > 2**14 else 8))
                self.assign(known, np.empty(len(known), np.int32))
            else:
                needed = 2 * self._used + int(spans[done, 1] - spans[done, 0]) // 8 + 2
                self._heap = with_room(self._heap, needed)
        return codes

    def _make_table(self, slots: int) -> None:
        self._table = aligned_zeros((slots, 2), np.uint64)
        self._firsts = np.empty((slots // 3, 2), np.int64)


def number_values(values: Array) -> tuple[Array, Array]:
    """Where each distinct value of a numeric array first appears, and every value's code."""
    text = np.ascontiguousarray(values).view(np.uint8)
    text.flags.writeable = False
    numbering, size = Numbering(text), values.itemsize
    # Small whole numbers end in a zero byte, and are their own keys without it.
    small = size == 8 and values.dtype.kind in "iu" and not text[7::8].any()
    block = size * np.arange(min(len(values), 2**15))[:, None] + np.array([0, size - small])
    codes = np.empty(len(values), np.int32)
    for start in range(0, len(values), len(block)):
        spans = block[: len(values) - start] + start * size
        numbering.assign(spans, codes[start : start + len(spans)])
    return numbering.distinct[:, 0] // size, codes


@inline
def _key(text: Array, start: int, end: int) -> np.uint64:
    """Never 0."""
    size = end - start
    if size < 8:
        top = np.uint64(1) << np.uint64(8 * size)
        return word_at(text, start) & (top - np.uint64(1)) | top
    key = word_at(text, end - 8) * _MIX + np.uint64(size)
    for at in range(start, end - 8, 8):
        key = (key ^ (key >> np.uint64(29)) ^ word_at(text, at)) * _MIX
    return key | _LONG


@inline
def _is_copy(text: Array, start: int, end: int, heap: Array, at: np.uint64) -> bool:
    """A copy is the cell's size, its last eight bytes, then the words from its start."""
    if heap[at] != np.uint64(end - start):
        return False
    at += np.uint64(1)
    difference = heap[at] ^ word_at(text, end - 8)
    for offset in range(start, end - 8, 8):
        at += np.uint64(1)
        difference |= heap[at] ^ word_at(text, offset)
    return difference == 0


@kernel
def _number(
    text: Array,
    spans: Array,
    codes: Array,
    table: Array,
    firsts: Array,
    heap: Array,
    count: int,
    used: int,
) -> tuple[int, int, int]:
    """Go on until `firsts` or `heap` is full. Returns the cells done, `count` and `used`.

    The table outgrows the cache, so each batch asks for all its slots before it reads any.
    """
    mask, shift = np.uint64(len(table) - 1), np.uint64(64 - trailing_zeros(len(table)))
    keys, slots = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.uint64)
    for first in range(0, len(spans), _BATCH):
        size, met = np.uint64(min(_BATCH, len(spans) - first)), np.uint64(0)
        for at in range(size):
            cell = np.uint64(first) + at
            keys[at] = key = _key(text, spans[cell, 0], spans[cell, 1])
            met |= key
            slots[at] = slot = (key ^ key >> np.uint64(23)) * _MIX >> shift
            prefetch(table, 2 * np.int64(slot))
        if met & _LONG:
            for at in range(size):
                prefetch(heap, np.int64(table[slots[at], 1] >> np.uint64(31)))
        for at in range(size):
            cell, key, slot = np.uint64(first) + at, keys[at], slots[at]
            while True:
                entry = table[slot, 1]
                if table[slot, 0] == key:
                    if key < _LONG or _is_copy(
                        text, spans[cell, 0], spans[cell, 1], heap, entry >> np.uint64(31)
                    ):
                        break
                elif table[slot, 0] == 0:
                    start, end = spans[cell, 0], spans[cell, 1]
                    if count == len(firsts) or used + (end - start) // 8 + 2 > len(heap):
                        return np.int64(cell), count, used  # type: ignore[return-value]
                    entry = np.uint64(count | used << 31)
                    table[slot, 0], table[slot, 1] = key, entry
                    firsts[count, 0], firsts[count, 1] = start, end
                    count += 1
                    if key >= _LONG:
                        heap[used], heap[used + 1] = end - start, word_at(text, end - 8)
                        used += 2
                        for offset in range(start, end - 8, 8):
                            heap[used] = word_at(text, offset)
                            used += 1
                    break
                slot = (slot + np.uint64(1)) & mask
            codes[cell] = entry & np.uint64(2**31 - 1)
    return len(spans), count, used


@kernel
def translate(table: Array, codes: Array, out: Array) -> None:
    """`out[:] = table[codes]`, with no copy of the codes."""
    for at in range(len(codes)):
        out[at] = table[np.uint32(codes[at])]


@kernel
def count_codes(codes: Array, size: int) -> Array:
    """`np.bincount`, with no copy of the codes."""
    counts = np.zeros(size, np.int64)
    for code in codes:
        counts[np.uint32(code)] += 1
    return counts
