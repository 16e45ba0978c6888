"""Kernels that cut delimited text into cells and number the distinct ones.

General readers pad short rows, refuse a bare quote or lose line numbers, and make a string for
every cell. Here a cell is two offsets into the file, and only distinct cells become strings.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel

FINE, WRONG_WIDTH, TOO_LONG, OPEN_QUOTE = range(4)

_TAB, _LF, _CR, _SPACE, _QUOTE, _COLON = b'\t\n\r ":'
_ONES = np.uint64(0x0101010101010101)
_HIGHS = np.uint64(0x8080808080808080)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_BARE, _UNCLOSED = -1, -2


@intrinsic
def _load(context: Any, text: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(64).as_pointer())
        return builder.load(address, align=1)

    return types.uint64(text, types.int64), build


@inline
def _word(text: Array, at: int) -> np.uint64:
    """The eight bytes from `at`, lowest first. Past the end of the text they are line feeds."""
    if at + 8 <= len(text):
        return _load(text, at)
    word = np.uint64(0)
    for place in range(at + 7, at - 1, -1):
        word = (word << np.uint64(8)) | np.uint64(text[place] if place < len(text) else _LF)
    return word


@inline
def _byte(text: Array, at: int) -> int:
    return np.int64(text[np.uint64(at)]) if at < len(text) else _LF


@inline
def _ends_cell(text: Array, at: int, separator: int) -> bool:
    byte = _byte(text, at)
    if byte == separator:
        return separator != _COLON or _byte(text, at + 1) == _COLON
    return (byte == _LF) | (byte == _CR) | ((byte == _TAB) & (separator == _SPACE))


@inline
def _cell_end(text: Array, at: int, limit: int, separator: int) -> int:
    """The next separator or line end, looking at eight bytes a time."""
    while at <= limit:
        word = _word(text, at)
        other = word ^ (_ONES * np.uint64(separator))
        hits = ((other - _ONES) & ~other | (word - _ONES * np.uint64(_CR + 1)) & ~word) & _HIGHS
        if hits == 0:
            at += 8
            continue
        at += np.int64(trailing_zeros(hits)) >> 3
        if _ends_cell(text, at, separator):
            break
        at += 1
    return at


@inline
def _closing_quote(text: Array, opening: int, limit: int, separator: int) -> tuple[int, int, bool]:
    """Where a quoted cell closes, where it ends, and whether it holds doubled quotes.

    A quote that closes in mid-cell, as in `"Weird Al" Yankovic`, was part of the text.
    """
    at, doubled, broken, tabbed = opening + 1, False, False, False
    while at < min(limit + 1, len(text)):
        byte = _byte(text, at)
        if byte == _QUOTE:
            if _byte(text, at + 1) != _QUOTE:
                end = at + 1
                while _byte(text, end) == _SPACE and separator != _SPACE:
                    end += 1
                if _ends_cell(text, end, separator):
                    return at, end, doubled
                if not broken:
                    return _BARE, 0, False
                break
            doubled = True
            at += 1
        broken |= (byte == _LF) | (byte == _CR)
        tabbed |= byte == _TAB
        if broken & tabbed & (separator == _TAB):
            break
        at += 1
    # Tab-separated files are often written with no quoting at all.
    return (_BARE if separator == _TAB else _UNCLOSED), 0, False


@kernel
def split_rows(
    text: Array,
    at: int,
    stop: int,
    separator: int,
    widths: tuple[int, int],
    longest: int,
    slots: Array,
    spans: Array,
    starts: Array,
) -> tuple[int, int, int, int]:
    """Cut rows that start in `at:stop`, passing over blank ones, until `starts` is full.

    Cell c of row r goes to `spans[slots[c], r]`. A space as separator stands for any run of
    blanks, and a colon for two. A row needs `widths[0]` cells, and may fill `widths[1]`. Returns
    the rows cut, where the next starts, a status and the last row's cells. A cell with doubled
    quotes keeps its outer ones.
    """
    row, cells = 0, 0
    spaced = separator == _SPACE
    step = 2 if separator == _COLON else 1
    while at < stop and row < len(starts):
        first, limit = at, at + longest
        cells, filled = 0, 0
        while True:
            byte = _byte(text, at)
            while (byte == _SPACE) | (spaced & (byte == _TAB)) and at <= limit:
                at += 1
                byte = _byte(text, at)
            start, end, closing = at, at, _BARE
            if byte == _QUOTE:
                closing, after, doubled = _closing_quote(text, at, limit, separator)
                if closing == _UNCLOSED:
                    return row, first, OPEN_QUOTE, cells
                if closing != _BARE:
                    start, end, at = start + 1 - doubled, closing + doubled, after
            if closing == _BARE:
                at = end = _cell_end(text, at, limit, separator)
            if at > limit:
                return row, first, TOO_LONG, cells
            if cells < len(slots):
                slot = np.uint64(slots[np.uint64(cells)])
                spans[slot, np.uint64(row), 0], spans[slot, np.uint64(row), 1] = start, end
            cells += 1
            filled = cells if end > start else filled
            byte = _byte(text, at)
            if (byte == _LF) | (byte == _CR):
                cells -= spaced & (at == start)
                at += 1 + ((byte == _CR) & (_byte(text, at + 1) == _LF))
                break
            at += step
        if filled:
            if (cells < widths[0]) | (filled > widths[1]):
                return row, first, WRONG_WIDTH, cells
            for missing in range(cells, len(slots)):
                spans[slots[missing], row, 0] = spans[slots[missing], row, 1] = 0
            starts[np.uint64(row)] = first
            row += 1
    return row, at, FINE, cells


@inline
def _tail(text: Array, at: int, size: int) -> np.uint64:
    return _word(text, at) & ((np.uint64(1) << np.uint64(8 * size)) - np.uint64(1))


@inline
def _key(text: Array, start: int, end: int) -> np.uint64:
    """Never 0. Up to seven bytes are their own key; more are hashed, with the top bit set."""
    size = end - start
    key = _tail(text, end - (size & 7), size & 7) | np.uint64((size & 7) + 1) << np.uint64(56)
    if size < 8:
        return key
    for at in range(start, end - 7, 8):
        key = (key ^ (key >> np.uint64(29)) ^ _word(text, at)) * _MIX
    return key | np.uint64(1 << 63)


@inline
def _same(text: Array, start: int, end: int, other: int, other_end: int) -> bool:
    """Whether two cells of eight bytes or more are equal."""
    if end - start != other_end - other:
        return False
    difference = _word(text, end - 8) ^ _word(text, other_end - 8)
    for offset in range(0, end - start - 8, 8):
        difference |= _word(text, start + offset) ^ _word(text, other + offset)
    return difference == 0


@kernel
def _number(
    text: Array, spans: Array, table: Array, firsts: Array, count: int, codes: Array
) -> tuple[int, int]:
    """Give cells their codes until `firsts` is full. Returns the cells done and distinct ones."""
    mask = np.uint64(len(table) - 1)
    shift = np.uint64(64 - trailing_zeros(len(table)))
    for cell in range(len(spans)):
        start, end = spans[cell, 0], spans[cell, 1]
        key = _key(text, start, end)
        mixed = key * _MIX
        slot = ((mixed ^ (mixed >> np.uint64(32))) * _MIX) >> shift
        while True:
            code = table[slot, 1]
            if table[slot, 0] == key:
                if end - start < 8 or _same(text, start, end, firsts[code, 0], firsts[code, 1]):
                    break
            elif table[slot, 0] == 0:
                if count == len(firsts):
                    return cell, count
                code = np.uint64(count)
                table[slot, 0], table[slot, 1] = key, code
                firsts[code, 0], firsts[code, 1] = start, end
                count += 1
                break
            slot = (slot + np.uint64(1)) & mask
        codes[cell] = code
    return len(spans), count


class Numbering:
    """Numbers the distinct cells of one column of a text, in the order that they first appear."""

    def __init__(self, text: Array) -> None:
        self.text = text
        self._table = np.zeros((256, 2), np.uint64)
        self._firsts = np.empty((64, 2), np.int64)
        self._count = 0

    @property
    def distinct(self) -> Array:
        """The span of each code's first cell."""
        return self._firsts[: self._count]

    def codes(self, spans: Array) -> Array:
        codes = np.empty(len(spans), np.int32)
        done = self._assign(spans, codes)
        while done < len(spans):
            known = self.distinct
            self._table = np.zeros((4 * len(self._table), 2), np.uint64)
            self._firsts, self._count = np.empty((len(self._table) // 2, 2), np.int64), 0
            self._assign(known, np.empty(len(known), np.int32))
            done += self._assign(spans[done:], codes[done:])
        return codes

    def _assign(self, spans: Array, codes: Array) -> int:
        done, self._count = _number(self.text, spans, self._table, self._firsts, self._count, codes)
        return done


def number_values(values: Array) -> tuple[Array, Array]:
    """The distinct values of a numeric array in the order that they first appear, and the codes."""
    text = np.ascontiguousarray(values).view(np.uint8)
    text.flags.writeable = False
    numbering, size = Numbering(text), values.itemsize
    codes = np.empty(len(values), np.int32)
    block = size * (np.arange(min(len(values), 2**15))[:, None] + np.arange(2))
    for start in range(0, len(values), 2**15):
        spans = block[: len(values) - start] + start * size
        codes[start : start + len(spans)] = numbering.codes(spans)
    return values[numbering.distinct[:, 0] // size], codes
