"""Dates and times as people write them, to microseconds since 1970 in UTC."""

import re
import unicodedata
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.tables.cells import MISSING, cell_text
from heedful.data.tables.column import NO_TIME, Column, quoted
from heedful.data.tables.numbers import read_numbers, reading
from heedful.data.tables.stamps import read_stamps, typed

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MANY = 10_000
_SERIAL_OF_EPOCH = 25_569
_MICROSECOND = timedelta(microseconds=1)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_OF = {
    name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)
}
_CLOCK = re.compile(
    r"(?:t|\b)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap])\.?m\.?)?"
    r"(?: ?(?:z|utc|gmt))?(?: ?([-+])(\d\d):?(\d\d)?)?(?!\d)"
)
_ZONE_NAME = re.compile(r"(?<=[-+]\d{4}) ([A-Z]{2,5}|[-+]\d{2,4}|\(.*\))( m=[-+][\d.]+)?$")
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(at|of)\b")


def read_times(column: Column) -> Array:
    """int64 microseconds for each row, and NO_TIME for an empty cell."""
    cells, scanned = _in_bulk(column.cells), column.source.separator is not None
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
        return column.spread(cells.astype("datetime64[us]", copy=False).view(np.int64))
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "i":
        return column.spread(_from_whole(cells.astype(np.int64, copy=False), scanned))
    counts = [True] if isinstance(cells, np.ndarray) else list(map(_is_count, cells))
    if all(counts):
        return column.spread(_from_numbers(column))
    both = list(map(moments, cells))
    unread = [at for at, pair in enumerate(both) if pair == (None, None)]
    if unread:
        # A number among dates is taken for a time only if it is plainly a count since 1970.
        stray = [at for at in unread if not counts[at] or len(cell_text(cells[at])) < 9]
        if stray:
            raise column.fault(
                min(stray, key=counts.__getitem__),
                "is not a date or a time; write it as 2024-01-31 18:30:00, "
                "or name another column with --columns time=NAME",
            )
        numbers = [cell if count else None for cell, count in zip(cells, counts, strict=True)]
        micros = _from_numbers(replace(column, cells=numbers)).tolist()
        for at in unread:
            both[at] = (micros[at], micros[at])
    order = _order(column, both)
    return column.spread(np.array([pair[order] for pair in both], np.int64))


def _in_bulk(cells: Any) -> Any:
    """Many texts as an array, if the compiled reader knows their spelling."""
    if len(cells) < _MANY or not isinstance(cells, list) or set(map(type, cells)) != {str}:
        return cells
    text = "".join(cells)
    if not text.isascii():
        return cells
    sizes, stamps = np.fromiter(map(len, cells), np.int64), np.empty(len(cells), np.int64)
    spans = np.cumsum(sizes)[:, None] - sizes[:, None] * np.array([1, 0])
    spellings = read_stamps(np.frombuffer(text.encode(), np.uint8), spans, stamps)
    found = typed(stamps, spellings)
    return cells if found is None else found


def is_epoch(text: str) -> bool:
    """Whether text counts seconds, or thousandths and so on, from 1970 to between 1990 and 2040."""
    whole = re.fullmatch(r"([0-9]{9,19})(\.[0-9]*)?", text)
    return bool(whole and any(6.3e8 < int(whole[1]) / 1000**power < 2.2e9 for power in range(4)))


def is_date(text: str) -> bool:
    return bool(set(moments(text)) - {None, NO_TIME})


def _is_count(cell: Any) -> bool:
    return (
        type(cell) is int
        or (isinstance(cell, str) and cell.isdecimal())
        or reading(cell) is not None
    )


def _from_numbers(column: Column) -> Array:
    try:
        return _from_whole(np.array([int(cell_text(c)) for c in column.cells], np.int64))
    except ValueError, OverflowError:
        numbers = read_numbers(column).astype(np.float64)
    known = np.nan_to_num(numbers)
    if np.abs(known).max() > 9e18:
        raise column.fault(int(np.abs(known).argmax()), "is too large to be a time")
    if _are_serials(np.nanmin(numbers, initial=np.inf), known.max()):
        seconds = np.rint((known - _SERIAL_OF_EPOCH) * 86_400).astype(np.int64)
        return np.where(np.isnan(numbers), NO_TIME, seconds * 1_000_000)
    whole = _from_whole(np.where(np.isnan(numbers), NO_TIME, known.astype(np.int64)))
    fraction = (known - np.trunc(known)) * _nanoseconds(np.abs(known).max()) / 1000
    return whole + np.rint(fraction).astype(np.int64)


def _are_serials(low: float, high: float) -> bool:
    """Whether numbers are a spreadsheet's days, from 1970 to 2099. Their order holds either way."""
    return _SERIAL_OF_EPOCH <= low <= high < 73_051


def _nanoseconds(largest: float) -> int:
    """The unit of a count since 1970, from its size: seconds, milli-, micro- or nanoseconds."""
    return 10 ** (9 - 3 * int(np.searchsorted([1e11, 1e14, 1e17], largest, "right")))


def _from_whole(counts: Array, scratch: bool = False) -> Array:
    """`scratch` counts are no caller's own, and may be overwritten."""
    low, high = int(counts.min()), int(counts.max())
    if low == NO_TIME:
        known, micros = counts != NO_TIME, counts.copy()
        if known.any():
            micros[known] = _from_whole(counts[known])
        return micros
    if 19000101 <= low <= high <= 21001231 or 1.9e13 < low <= high < 2.11e13:
        days, codes = np.unique(counts, return_inverse=True)
        dated = [moments(str(day))[0] for day in days.tolist()]
        if None not in dated:
            return np.array(dated, np.int64)[codes]
    unit = _nanoseconds(max(high, -low))
    if _are_serials(low, high):
        counts = (counts - _SERIAL_OF_EPOCH) * 86_400
    if unit == 1:
        return counts // 1000
    return np.multiply(counts, unit // 1000, out=counts if scratch else None)


def _order(column: Column, both: list[tuple[int | None, int | None]]) -> int:
    """0 if the whole column puts the day first, 1 if the month."""
    breaks = [next((at for at, pair in enumerate(both) if pair[o] is None), None) for o in (0, 1)]
    if column.options.dates:
        order = ("dmy", "mdy").index(column.options.dates)
        if (broken := breaks[order]) is not None:
            raise column.fault(broken, f"is not a date in the order {column.options.dates}")
        return order
    if breaks[0] is not None and breaks[1] is not None:
        early, late = sorted((breaks[0], breaks[1]))
        raise column.fault(
            late,
            f"has its day and month in another order than {quoted(column.cells[early])}; "
            "use one order for the whole column",
        )
    if breaks == [None, None]:
        for at, (day_first, month_first) in enumerate(both):
            if day_first != month_first:
                raise column.fault(
                    at, "could have its day or its month first; say which with --dates dmy or mdy"
                )
    return 0 if breaks[0] is None else 1


def moments(cell: Any) -> tuple[int | None, int | None]:
    """A cell's time if its day comes before its month, and if after. None if it is neither."""
    if isinstance(cell, date):
        cell = cell.isoformat()
    text = cell_text(cell)
    text = _ZONE_NAME.sub("", text) if len(text) > 25 else text
    text = f"{text[:8]}T{text[8:]}" if len(text) == 14 and text.isdecimal() else text
    if text.lower() in MISSING:
        return NO_TIME, NO_TIME
    try:
        micros = _micros(datetime.fromisoformat(text))
    except ValueError:
        folded = unicodedata.normalize("NFKC", text).lower()
        return _spelled(folded) if len(text) < 80 else (None, None)
    return micros, micros


def _micros(moment: datetime) -> int:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND


def _spelled(text: str) -> tuple[int | None, int | None]:
    clock = _CLOCK.search(text)
    since_midnight = _since_midnight(*clock.groups("")) if clock else 0
    words = re.findall(r"[0-9]+|[a-z]+", _FILLER.sub(" ", _CLOCK.sub(" ", text, 1)))
    months = [_MONTH_OF[word] for word in words if word in _MONTH_OF]
    numbers = [word for word in words if word.isdigit()]
    if len(words) != 3 or len(months) > 1 or len(numbers + months) != 3 or since_midnight is None:
        return None, None
    year_first = len(numbers[0]) == 4
    year = numbers.pop(0 if year_first else -1)
    if len(year) not in (2, 4):
        return None, None
    full_year = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900)
    first, second = *months, *map(int, numbers)
    month_first = _midnight(full_year, first, second)
    day_first = month_first if months or year_first else _midnight(full_year, second, first)
    return (
        None if day_first is None else day_first + since_midnight,
        None if month_first is None else month_first + since_midnight,
    )


def _midnight(year: int, month: int, day: int) -> int | None:
    try:
        return _micros(datetime(year, month, day))
    except ValueError, OverflowError:
        return None


def _since_midnight(*parts: str) -> int | None:
    hour, minute, second, fraction, half, sign, zone_hours, zone_minutes = parts
    if int(hour) > (12 if half else 23) or int(minute) > 59 or int(second or 0) > 59:
        return None
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    zone = (60 * int(zone_hours or 0) + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    seconds = 3600 * hours + 60 * (int(minute) - zone) + int(second or 0)
    return 1_000_000 * seconds + int(fraction[:6].ljust(6, "0"))
