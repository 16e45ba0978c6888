"""Text with commas, tabs, semicolons, bars, `::` or blanks between its cells."""

import mmap
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, pairwise
from operator import or_
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.data.tables import scanning
from heedful.data.tables.column import HEAD_ROWS, STRETCH_ROWS, STRETCHES, Source, counted, quoted
from heedful.data.tables.content import Content, line_at, not_text, too_long, with_doubled_quotes
from heedful.data.tables.header import find_header, is_number, known_roles
from heedful.data.tables.layout import Layout
from heedful.data.tables.limits import MAX_COLUMNS, MAX_LINE_BYTES, check_size
from heedful.data.tables.numbering import Numbering, translate
from heedful.data.tables.options import Options
from heedful.data.tables.schemas import Schema
from heedful.data.tables.stamps import read_stamps, typed
from heedful.errors import HeedfulError

_SEPARATORS = "\t;,:| "
_BLOCK_CELLS = 2**16
_PART_BYTES = 2**22
_LINE_END = re.compile(rb"\r\n?|\n")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_PREAMBLE = re.compile(
    rb"(?:\xef\xbb\xbf)*(?P<matrix>%%MatrixMarket matrix coordinate \w+ (?P<form>\w+)\s+"
    rb"(?:%.*\s+)*+\d+[ \t]+\d+[ \t]+\d+[ \r]*\n)?",
    re.IGNORECASE,
)
_GUARDED = re.compile(r"'+\s*[=+\-@]")
_COMMENT = re.compile(r"[#%]+(\s|$)")


@dataclass
class _Part:
    """One thread's stretch of the text. Its rows go to the columns from the row `offset` on."""

    start: int
    stop: int
    offset: int = 0
    numberings: list[Numbering] = field(default_factory=list)
    rows: int = 0
    end: int = 0
    status: int = scanning.FINE
    cells: int = 0
    spellings: int = 0


class Delimited(Source):
    def __init__(self, content: Content, label: str, schema: Schema, options: Options) -> None:
        self.content = content = with_doubled_quotes(content)
        self.label = label
        self.text = np.frombuffer(content, np.uint8)
        preamble = _PREAMBLE.match(content)
        start = preamble.end() if preamble else 0
        self.symmetric = bool(preamble and (preamble["form"] or b"").lower() == b"symmetric")
        heads = {mark: self._head(start, mark) for mark in _SEPARATORS}
        fits = {mark: _fit(rows, mark, schema, options) for mark, (rows, _) in heads.items()}
        self.separator = max(fits, key=fits.__getitem__)
        if self.separator == " " or not fits[self.separator][1]:
            # A first row that a likelier separator finds blank or faulty is not one long cell.
            self.separator = next((mark for mark in ",;\t" if not heads[mark][0]), self.separator)
        rows, starts = heads[self.separator]
        if not rows:
            # The fault, if there is one, is in the first row.
            self.start, self.widths, self.names = start, (0, MAX_COLUMNS), []
            self._check(self._scan(_Part(start, len(self.text)), [], None, []))
            return
        header = find_header(rows, schema, options.columns)
        comments = 0
        while header is None and comments + 1 < len(rows) and _COMMENT.match(rows[comments][0]):
            comments += 1
        if header is not None and self.separator == " " and _COMMENT.match(rows[header][0]):
            rows[header] = rows[header][1:]
        layout = Layout.of(rows, header, comments, schema, lambda row: self._line(starts[row]))
        self.names, self.headed, self.notes = layout.names, header is not None, layout.notes
        self.header_place = self._line(starts[header or 0])
        self.widths, self.skip = layout.widths, layout.skip
        self.start, self.first_rows = starts[layout.first], rows[layout.first :]

    def sample(self, place: int) -> list[Any]:
        slots, most = np.ones(self.widths[1], np.int64), STRETCHES * STRETCH_ROWS
        slots[place + self.skip] = 0
        spans, starts = np.empty((2, most, 2), np.int64), np.empty(most, np.int64)
        rows, end, *_ = self._split(self.start, len(self.text), slots, spans, starts)
        found = spans[0, :rows].tolist()
        if rows == most and end < len(self.text):
            found, end = found[:STRETCH_ROWS], int(starts[STRETCH_ROWS])
            size = end - self.start
            for guess in np.linspace(self.start, len(self.text) - size, STRETCHES)[1:]:
                if line_end := _LINE_END.search(self.content, max(int(guess), end - 1)):
                    stop = min(line_end.end() + size, len(self.text))
                    rows, end, *_ = self._split(line_end.end(), stop, slots, spans, starts)
                    found += spans[0, :rows].tolist()
        return [self.content[start:end].decode(errors="replace") for start, end in found]

    def load(self, places: Sequence[int], time: int | None) -> list[tuple[Any, Array | None]]:
        large = len(self.text) > _PART_BYTES
        executor = Executor(None if large else 1)
        wanted = [place + self.skip for place in places]
        clock = places.index(time) if large and time is not None else None
        parts = self._cut(executor.threads)
        rooms = executor.map(self._room, parts)
        for part, offset in zip(parts, accumulate(rooms, initial=0), strict=False):
            part.offset = offset
        kinds = [np.int64 if at == clock else np.int32 for at in range(len(places))]
        arrays: list[Array] = [np.empty(sum(rooms), kind) for kind in kinds]
        executor.map(lambda part: self._scan(part, wanted, clock, arrays), parts)
        for part, following in pairwise(parts):
            self._check(part)
            if part.end > following.start:  # A cut fell inside a quoted cell.
                parts = [self._scan(_Part(self.start, len(self.text)), wanted, clock, arrays)]
                break
        self._check(parts[-1])
        columns = executor.map(
            lambda at: self._join(parts, at, arrays[at], at == clock), range(len(places))
        )
        if clock is not None and columns[clock][0] is None:
            columns[clock] = self.load([places[clock]], None)[0]
        if isinstance(self.content, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.content.madvise(mmap.MADV_DONTNEED)
        return columns

    def place(self, row: int) -> str:
        at, spans = self.start, np.empty((1, 0, 2), np.int64)
        while True:
            starts = np.empty(min(row + 1, _BLOCK_CELLS), np.int64)
            rows, at, *_ = self._split(at, len(self.text), np.empty(0, np.int64), spans, starts)
            if row < rows or not rows:
                return self._line(int(starts[row]) if rows else at)
            row -= rows

    def _split(self, at: int, stop: int, *arrays: Array) -> tuple[int, int, int, int]:
        rules = (self._mark, self.widths, MAX_LINE_BYTES)
        return scanning.split_rows(self.text, at, stop, *rules, *arrays)

    @property
    def _mark(self) -> int:
        return ord(self.separator or ",")

    def _head(self, at: int, separator: str) -> tuple[list[list[str]], list[int]]:
        """The first rows as this separator cuts them; where each starts, and where they end."""
        self.separator, self.widths = separator, (0, MAX_COLUMNS)
        rows: list[list[str]] = []
        starts: list[int] = []
        slots, start = np.arange(64), np.empty(1, np.int64)
        stop = min(at + MAX_LINE_BYTES, len(self.text))
        while len(rows) < HEAD_ROWS:
            spans = np.empty((len(slots), 1, 2), np.int64)
            found, after, _, cells = self._split(
                at, stop if rows else len(self.text), slots, spans, start
            )
            if not found:
                break
            if cells > len(slots) and len(slots) < MAX_COLUMNS:
                slots = np.arange(MAX_COLUMNS)
                continue
            rows.append([cell.strip() for cell in self._decode(spans[:cells, 0])])
            starts.append(int(start[0]))
            at = after
        return rows, [*starts, at]

    def _cut(self, threads: int) -> list[_Part]:
        """One stretch of whole lines for each thread."""
        size = len(self.text)
        count = max(min(threads, (size - self.start) // _PART_BYTES, 16), 1)
        bounds = [self.start]
        for part in range(1, count):
            guess = self.start + (size - self.start) * part // count
            if line_end := _LINE_END.search(self.content, guess, guess + _PART_BYTES // 2):
                bounds.append(line_end.end())
        return [_Part(start, stop) for start, stop in pairwise([*bounds, size])]

    def _room(self, part: _Part) -> int:
        """The most rows that a part can hold. In a clean, large file it is the exact number."""
        most = (part.stop - part.start) // max(self.widths[0], 1) + 1
        if most < _BLOCK_CELLS:
            return most
        return min(most, scanning.count_lines(self.text, part.start, part.stop))

    def _scan(
        self, part: _Part, wanted: Sequence[int], clock: int | None, arrays: list[Array]
    ) -> _Part:
        part.numberings, part.end = [Numbering(self.text) for _ in wanted], part.start
        slots = np.full(self.widths[1], len(wanted))
        slots[list(wanted)] = np.arange(len(wanted))
        starts = np.empty(max(_BLOCK_CELLS // (len(wanted) + 1), 256), np.int64)
        spans = np.empty((len(wanted) + 1, len(starts), 2), np.int64)
        plain = self.separator != ":" and len(self.text) > _PART_BYTES
        rows = len(starts)
        while part.end < part.stop and part.status == scanning.FINE:
            # After a row that is not plain, one block goes the careful way.
            if plain and rows == len(starts):
                rows, part.end = scanning.split_plain_rows(
                    self.text, part.end, part.stop, self._mark, MAX_LINE_BYTES, slots, spans
                )
            else:
                rows, part.end, part.status, part.cells = self._split(
                    part.end, part.stop, slots, spans, starts
                )
            for at, array in enumerate(arrays):
                out = array[part.offset + part.rows :][:rows]
                if at == clock:
                    part.spellings |= read_stamps(self.text, spans[at, : len(out)], out)
                else:
                    part.numberings[at].assign(spans[at, : len(out)], out)
            part.rows += rows
        return part

    def _join(
        self, parts: list[_Part], at: int, array: Array, clock: bool
    ) -> tuple[Any, Array | None]:
        """Close the gaps between a column's parts, and give them all the first one's codes."""
        numbering, done = parts[0].numberings[at], parts[0].rows
        for part in parts[1:]:
            own = array[part.offset : part.offset + part.rows]
            if not clock:
                distinct = part.numberings[at].distinct
                recode = numbering.assign(distinct, np.empty(len(distinct), np.int32))
                translate(recode, own, array[done:])
            elif done < part.offset:
                array[done : done + part.rows] = own
            done += part.rows
        if not clock:
            return self._unguarded(numbering.distinct), array[:done]
        return typed(array[:done], reduce(or_, (part.spellings for part in parts))), None

    def _unguarded(self, spans: Array) -> list[str]:
        """Cells, less the apostrophe that keeps a spreadsheet from running `+Kx9` as a formula."""
        cells, firsts = self._decode(spans), self.text.take(spans[:, 0], mode="clip")
        for at in np.flatnonzero((firsts == ord("'")) | (firsts == ord('"'))).tolist():
            cells[at] = cells[at][1:] if _GUARDED.match(cells[at]) else cells[at]
        return cells

    def _decode(self, spans: Array) -> list[str]:
        cells: list[str] = []
        if len(spans) > _BLOCK_CELLS // 4:
            joined = np.zeros(int(np.diff(spans).sum()) + len(spans), np.uint8)
            scanning.join_cells(self.text, spans, joined)
            with suppress(UnicodeDecodeError):
                cells = str(joined[:-1].data, "utf-8").split("\0")
        if len(cells) != len(spans):  # There are few cells, or one has a NUL or a fault.
            cells = [self._text_at(start, end) for start, end in spans.tolist()]
        for at in np.flatnonzero(self.text.take(spans[:, 0], mode="clip") == ord('"')).tolist():
            if _QUOTED.fullmatch(cells[at]):
                cells[at] = cells[at][1:-1].replace('""', '"')
        return cells

    def _text_at(self, start: int, end: int) -> str:
        try:
            return self.content[start:end].decode()
        except UnicodeDecodeError as error:
            raise not_text(self._line(start + error.start), error) from None

    def _line(self, offset: int) -> str:
        return f"{self.label}, line {line_at(self.content, offset)}"

    def _check(self, part: _Part) -> None:
        if part.status == scanning.FINE:
            return
        place = self._line(part.end)
        line = _LINE_END.split(self.content[part.end : part.end + 200])[0].decode(errors="replace")
        if part.status == scanning.TOO_LONG:
            raise too_long(place)
        if part.status == scanning.OPEN_QUOTE:
            raise HeedfulError(
                f"a quote in {quoted(line)} is never closed; close it or remove it", source=place
            )
        check_size(place, columns=0 if self.names else part.cells)
        few = part.cells < self.widths[0]
        fix = "add the missing cell or remove the line"
        raise HeedfulError(
            f"{quoted(line)} has {counted(part.cells, 'cell')} where the table has "
            f"{self.widths[0 if few else 1]}; "
            + (fix if few else "put quotes around a value that holds the separator"),
            source=place,
        )


def _fit(rows: list[list[str]], mark: str, schema: Schema, options: Options) -> tuple[int, int]:
    """How well a separator does: the known names in its header, then its rows of equal width.

    Any majority of rows scores the same, so that a faulty row cannot tip the choice.
    """
    header = find_header(rows, schema, options.columns)
    body = rows[header or 0 :]
    widths = Counter(len(row) for row in body if len(row) > 1)
    width, agreeing = widths.most_common(1)[0] if widths else (0, 0)
    known = 0 if header is None else known_roles(rows[header], schema, options.columns)
    # Blanks also cut names such as "User ID" into known words.
    if known and mark == " " and (2 * agreeing < len(body) or re.search("[,;|]", "".join(body[0]))):
        known = 0
    if 2 * agreeing <= len(body):
        return known, agreeing
    commas = [cell for row in body for cell in row if "," in cell]
    decimal_commas = mark == " " and width > 2 and bool(commas) and all(map(is_number, commas))
    return known, HEAD_ROWS + decimal_commas
