"""Kernels that cut delimited text into cells, each of which is two offsets into the text.

General readers pad short rows, refuse a bare quote or lose line numbers, so none of them can say
exactly what is wrong with a file.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.data.tables.words import COLON, CR, LF, QUOTE, SPACE, TAB, marks_at, word_at

FINE, WRONG_WIDTH, TOO_LONG, OPEN_QUOTE = range(4)

_ONES = np.uint64(0x0101010101010101)
_HIGHS = np.uint64(0x8080808080808080)
_BARE, _UNCLOSED = -1, -2


@inline
def _byte(text: Array, at: int) -> int:
    return np.int64(text[np.uint64(at)]) if at < len(text) else LF  # type: ignore[return-value]


@inline
def _ends_cell(text: Array, at: int, separator: int) -> bool:
    byte = _byte(text, at)
    if byte == separator:
        return separator != COLON or _byte(text, at + 1) == COLON
    return (byte == LF) | (byte == CR) | ((byte == TAB) & (separator == SPACE))


@inline
def _cell_end(text: Array, at: int, limit: int, separator: int) -> int:
    """The next separator or line end, looking at eight bytes a time."""
    while at <= limit:
        word = word_at(text, at)
        other = word ^ (_ONES * np.uint64(separator))
        hits = ((other - _ONES) & ~other | (word - _ONES * np.uint64(CR + 1)) & ~word) & _HIGHS
        if hits == 0:
            at += 8
            continue
        at += np.int64(trailing_zeros(hits)) >> 3  # type: ignore[assignment]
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
        if byte == QUOTE:
            if _byte(text, at + 1) != QUOTE:
                end = at + 1
                while _byte(text, end) == SPACE and separator != SPACE:
                    end += 1
                if _ends_cell(text, end, separator):
                    return at, end, doubled
                if not broken:
                    return _BARE, 0, False
                break
            doubled = True
            at += 1
        broken |= (byte == LF) | (byte == CR)
        tabbed |= byte == TAB
        if broken & tabbed & (separator == TAB):
            break
        at += 1
    # Tab-separated files are often written with no quoting at all.
    return (_BARE if separator == TAB else _UNCLOSED), 0, False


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
    spaced = separator == SPACE
    step = 2 if separator == COLON else 1
    while at < stop and row < len(starts):
        first, limit = at, at + longest
        cells, filled = 0, 0
        while True:
            byte = _byte(text, at)
            while (byte == SPACE) | (spaced & (byte == TAB)) and at <= limit:
                at += 1
                byte = _byte(text, at)
            start, end, closing = at, at, _BARE
            if byte == QUOTE:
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
            if (byte == LF) | (byte == CR):
                cells -= spaced & (at == start)
                at += 1 + ((byte == CR) & (_byte(text, at + 1) == LF))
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


@kernel
def split_plain_rows(
    text: Array, at: int, stop: int, separator: int, longest: int, slots: Array, spans: Array
) -> tuple[int, int]:
    """`split_rows` for rows of `len(slots)` cells with nothing special in them, 64 bytes a time.

    Stops before the first other row. Returns the rows cut, and where the next starts.
    """
    last, base, mark = len(slots) - 1, at - 64, np.uint8(separator)
    marks, one, spaced = np.uint64(0), np.uint64(1), separator == SPACE
    for row in range(np.uint64(spans.shape[1])):
        if at >= stop or text[np.uint64(at)] <= SPACE or text[np.uint64(at)] == mark:
            return np.int64(row), at  # type: ignore[return-value]
        start, wrong = at, False
        for cell in range(np.uint64(last + 1)):
            while marks == 0:
                base += 64
                if base + 65 > len(text) or base > at + longest - 64:
                    return np.int64(row), at  # type: ignore[return-value]
                marks = marks_at(text, base, mark)
                if start > base:  # The line feed after a carriage return.
                    marks &= ~one
            end = base + np.int64(trailing_zeros(marks))
            marks &= marks - one
            slot, byte = np.uint64(slots[cell]), text[np.uint64(end)]
            spans[slot, row, 0], spans[slot, row, 1] = start, end
            wrong |= spaced & (end == start)
            start = end + 1  # type: ignore[assignment]
            if np.int64(cell) < last:
                wrong |= byte != mark
            elif byte != LF:
                wrong |= (byte != CR) | (text[np.uint64(start)] != LF)
                marks &= marks - one
                start += 1
        if wrong:
            return np.int64(row), at  # type: ignore[return-value]
        at = start
    return spans.shape[1], at


@kernel
def count_lines(text: Array, start: int, stop: int) -> int:
    """The lines that start in `start:stop`."""
    lines, one = 1, np.uint64(1)
    for first in range(start, stop - 1, 128):
        some = np.uint8(0)
        for at in range(np.uint64(first), np.uint64(min(first + 128, stop - 1))):
            some = np.uint8(some + ((text[at] == LF) | ((text[at] == CR) & (text[at + one] != LF))))
        lines += some  # type: ignore[assignment]
    return lines


@kernel
def join_cells(text: Array, spans: Array, joined: Array) -> None:
    """Copy cells into the zeros of `joined`, leaving a zero after each."""
    to = 0
    for cell in range(len(spans)):
        for at in range(spans[cell, 0], spans[cell, 1]):
            joined[to] = text[at]
            to += 1
        to += 1
