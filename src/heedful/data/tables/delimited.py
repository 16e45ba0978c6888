"""Text with commas, tabs, semicolons, bars, `::` or blanks between its cells."""

from __future__ import annotations

import mmap
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.data.tables import scanning
from heedful.data.tables.column import Source, counted, quoted
from heedful.data.tables.content import Content, line_at, not_text, too_long
from heedful.data.tables.header import HEAD_ROWS, filled, find_header, known_roles
from heedful.data.tables.layout import Layout
from heedful.data.tables.limits import MAX_COLUMNS, MAX_LINE_BYTES
from heedful.data.tables.options import Options
from heedful.data.tables.schemas import Schema
from heedful.data.tables.stamps import ISO, WHOLE, read_stamps
from heedful.errors import HeedfulError

_SEPARATORS = "\t;,|: "
_BLOCK_CELLS = 2**16
_PART_BYTES = 2**22
_LINE_END = re.compile(rb"\r\n?|\n")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_PREAMBLE = re.compile(
    rb"(?:\xef\xbb\xbf)*(?P<matrix>%%MatrixMarket matrix coordinate \w+ general\s+"
    rb"(?:%.*\s+)*+\d+ +\d+ +\d+[ \r]*\n)?"
)
_COMMENT = re.compile(r"[#%]+(\s|$)")


@dataclass
class _Part:
    """What one thread made of its stretch of the text."""

    start: int
    numberings: list[scanning.Numbering]
    blocks: list[list[Array]] = field(default_factory=list)
    end: int = 0
    status: int = scanning.FINE
    cells: int = 0
    spellings: int = 0


class Delimited(Source):
    def __init__(self, content: Content, label: str, schema: Schema, options: Options) -> None:
        self.content, self.label = content, label
        self.text = np.frombuffer(content, np.uint8)
        preamble = _PREAMBLE.match(content)
        start = preamble.end() if preamble else 0
        heads = {mark: self._head(start, mark) for mark in _SEPARATORS}
        self.separator = max(heads, key=lambda mark: _fit(heads[mark][0], schema, options))
        rows, starts = heads[self.separator]
        if not rows:
            # The fault, if there is one, is in the first row.
            self.start, self.widths, self.names = start, (0, MAX_COLUMNS), []
            self._check(self._scan(start, len(self.text), [], None))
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
        self.start = starts[layout.first]

    def load(self, places: Sequence[int], time: int | None) -> list[tuple[Any, Array | None]]:
        executor = Executor()
        wanted = [place + self.skip for place in places]
        clock = None if time is None or len(self.text) < _PART_BYTES else places.index(time)
        parts = executor.map(lambda cut: self._scan(*cut, wanted, clock), self._cuts(executor))
        for part, following in pairwise(parts):
            if part.status == scanning.FINE and part.end != following.start:
                # A cut fell inside a quoted cell.
                parts = [self._scan(self.start, len(self.text), wanted, clock)]
                break
            self._check(part)
        self._check(parts[-1])
        columns = executor.map(lambda at: self._join(parts, at, at == clock), range(len(places)))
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
        mark = ord(self.separator or ",")
        return scanning.split_rows(self.text, at, stop, mark, self.widths, MAX_LINE_BYTES, *arrays)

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

    def _cuts(self, executor: Executor) -> list[tuple[int, int]]:
        """One stretch of whole lines for each thread."""
        size = len(self.text)
        count = max(min(executor.threads, (size - self.start) // _PART_BYTES, 16), 1)
        bounds = [self.start]
        for part in range(1, count):
            guess = self.start + (size - self.start) * part // count
            if line_end := _LINE_END.search(self.content, guess, guess + _PART_BYTES // 2):
                bounds.append(line_end.end())
        return list(pairwise([*bounds, size]))

    def _scan(self, start: int, stop: int, wanted: Sequence[int], clock: int | None) -> _Part:
        part = _Part(start, [scanning.Numbering(self.text) for _ in wanted], end=start)
        part.blocks = [[] for _ in wanted]
        slots = np.full(max(wanted, default=-1) + 1, len(wanted))
        slots[list(wanted)] = np.arange(len(wanted))
        starts = np.empty(max(_BLOCK_CELLS // (len(wanted) + 1), 256), np.int64)
        spans = np.empty((len(wanted) + 1, len(starts), 2), np.int64)
        while part.end < stop and part.status == scanning.FINE:
            rows, part.end, part.status, part.cells = self._split(
                part.end, stop, slots, spans, starts
            )
            for at, blocks in enumerate(part.blocks):
                if at == clock:
                    blocks.append(np.empty(rows, np.int64))
                    part.spellings |= read_stamps(self.text, spans[at, :rows], blocks[-1])
                else:
                    blocks.append(part.numberings[at].codes(spans[at, :rows]))
        return part

    def _join(self, parts: list[_Part], at: int, clock: bool) -> tuple[Any, Array | None]:
        """One column from all the parts, whose blocks are let go on the way."""
        rows = sum(len(block) for part in parts for block in part.blocks[at])
        joined, done = np.empty(rows, np.int64 if clock else np.int32), 0
        numbering = parts[0].numberings[at]
        for part in parts:
            recode = numbering.codes(part.numberings[at].distinct)
            for block in part.blocks[at]:
                if clock or part is parts[0]:
                    joined[done : done + len(block)] = block
                else:
                    recode.take(block, out=joined[done : done + len(block)], mode="wrap")
                done += len(block)
            part.blocks[at] = []
        if not clock:
            return self._decode(numbering.distinct), joined
        spellings = {part.spellings for part in parts} - {0}
        if spellings == {ISO}:
            return joined.view("datetime64[us]"), None
        return (joined if spellings <= {WHOLE} else None), None

    def _decode(self, spans: Array) -> list[str]:
        content, cells = self.content, []
        try:
            for start, end in zip(*spans.T.tolist(), strict=True):
                cells.append(content[start:end].decode())
        except UnicodeDecodeError as error:
            raise not_text(self._line(start + error.start), error) from None
        for at in np.flatnonzero(self.text.take(spans[:, 0], mode="clip") == ord('"')).tolist():
            if _QUOTED.fullmatch(cells[at]):
                cells[at] = cells[at][1:-1].replace('""', '"')
        return cells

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
                f"{place}: a quote in {quoted(line)} is never closed; close it or remove it"
            )
        if not self.names:
            raise HeedfulError(
                f"{place}: there are over {MAX_COLUMNS:,} columns; keep only those that you need"
            )
        few = part.cells < self.widths[0]
        fix = "add the missing cell or remove the line"
        raise HeedfulError(
            f"{place}: {quoted(line)} has {counted(part.cells, 'cell')} where the table has "
            f"{self.widths[0 if few else 1]}; "
            + (fix if few else "put quotes around a value that holds the separator")
        )


def _fit(rows: list[list[str]], schema: Schema, options: Options) -> tuple[int, int]:
    """How well a separator does: the known names in its header, then its rows of equal width."""
    header = find_header(rows, schema, options.columns)
    known = 0 if header is None else known_roles(rows[header], schema, options.columns)
    widths = Counter(len(row) for row in rows[header or 0 :] if len(row) > 1 and filled(row))
    agreeing = max(widths.values(), default=0)
    # Words in a title or a name such as "User ID" must not count for blanks as the separator.
    return (known if 2 * agreeing >= len(rows) - (header or 0) else 0), agreeing
