"""A kernel for the two spellings of time that large files use: whole numbers, and ISO 8601."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.data.tables.column import NO_TIME
from heedful.data.tables.words import digits_at

WHOLE, ISO, OTHER = 1, 2, 4
_ZERO, _DASH, _PLUS, _COLON, _DOT, _SPACE, _T, _Z = b"0-+:. TZ"
_DAYS_BEFORE = np.array([0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365])


def typed(stamps: Array, spellings: int) -> Array | None:
    """What `read_stamps` filled in, as times or as numbers. None if it could not read them all."""
    if spellings == ISO:
        return stamps.view("datetime64[us]")
    return stamps if spellings <= WHOLE else None


@kernel
def read_stamps(text: Array, spans: Array, stamps: Array) -> int:
    """Fill in numbers as written, or microseconds. Returns the spellings met, as bits."""
    met = 0
    for cell in range(len(spans)):
        start, end = spans[cell, 0], spans[cell, 1]
        stamp = NO_TIME
        if end - start >= 10 and text[start + 4] == _DASH:
            stamp = _iso(text, start, end)
            met |= ISO if stamp != NO_TIME else OTHER
        elif end > start:
            stamp = _digits(text, start, end) if end - start < 19 else -1
            met |= WHOLE if stamp >= 0 else OTHER
        stamps[cell] = stamp
    return met


@inline
def _digits(text: Array, start: int, end: int) -> int:
    """A whole number, or -1."""
    value = 0
    while start < end and value >= 0:
        size = (end - start - 1 & 7) + 1
        part = digits_at(text, start, size)
        value, start = (value * 100_000_000 + part if part >= 0 else -1), start + size
    return value


@inline
def _iso(text: Array, at: int, end: int) -> int:
    """`2024-01-31`, with `T10:20:30`, `.123` and `Z`, `+01` or `+01:00` if present, or NO_TIME."""
    year, month = _digits(text, at, at + 4), _digits(text, at + 5, at + 7)
    day = _digits(text, at + 8, at + 10)
    if text[at + 7] != _DASH or year < 1 or not 1 <= month <= 12:
        return NO_TIME
    leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    if not 1 <= day <= _DAYS_BEFORE[month] - _DAYS_BEFORE[month - 1] + (leap & (month == 2)):
        return NO_TIME
    past = year - 1
    days = 365 * past + past // 4 - past // 100 + past // 400 - 719_163
    seconds = 86_400 * (days + _DAYS_BEFORE[month - 1] + (leap & (month > 2)) + day)
    at += 10
    if at < end and end - at < 6:
        return NO_TIME
    for unit, most in ((3600, 23), (60, 59), (1, 59)):
        if at + 3 > end:
            break
        if unit == 3600 and text[at] != _T and text[at] != _SPACE:
            return NO_TIME
        if unit < 3600 and text[at] != _COLON:
            break
        part = _digits(text, at + 1, at + 3)
        if not 0 <= part <= most:
            return NO_TIME
        seconds, at = seconds + unit * part, at + 3
    micros = 0
    if at < end and text[at] == _DOT and text[at - 6] == _COLON:
        at, worth = at + 1, 100_000
        while at < end and _ZERO <= text[at] <= _ZERO + 9:
            micros, at, worth = micros + worth * (text[at] - _ZERO), at + 1, worth // 10
    if at + 1 == end and text[at] == _Z:
        at = end
    elif (text[min(at, end - 1)] == _PLUS) | (text[min(at, end - 1)] == _DASH):
        if end - at != 3 and (end - at != 6 or text[at + 3] != _COLON):
            return NO_TIME
        hours, minutes = _digits(text, at + 1, at + 3), _digits(text, min(at + 4, end), end)
        if not (0 <= hours < 24 and 0 <= minutes < 60):
            return NO_TIME
        seconds += (3600 * hours + 60 * minutes) * (1 if text[at] == _DASH else -1)
        at = end
    return 1_000_000 * seconds + micros if at == end else NO_TIME
