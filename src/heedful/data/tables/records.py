"""Rows that are already Python objects: records, tuples, JSON and spreadsheets."""

import gc
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

lazy import fastexcel

from heedful.data.tables.column import ABSENT, HEAD_ROWS, Source, counted, listed, quoted
from heedful.data.tables.content import Content, line_at, not_text, too_long
from heedful.data.tables.frames import Frame
from heedful.data.tables.header import assign, filled, find_header, known_roles
from heedful.data.tables.layout import Layout
from heedful.data.tables.limits import MAX_LINE_BYTES
from heedful.data.tables.options import Options
from heedful.data.tables.schemas import Schema, plain
from heedful.errors import HeedfulError

_FILLED = re.compile(r"[^\s,]")


class Records(Frame):
    """One mapping for each row. `lines` are their line numbers, if they came from a file."""

    def __init__(
        self, records: Sequence[Any], label: str, lines: Sequence[int] | None = None
    ) -> None:
        self.records, self.label, self.lines = records, label, lines
        for row, record in enumerate(records):
            if type(record) is not dict and not isinstance(record, Mapping):
                raise self.error(
                    row, f"{quoted(record)} is not a record of names and values", None, record
                )
        self.keys = list(dict.fromkeys(chain.from_iterable(records)))
        self.names = list(map(str, self.keys))

    def column(self, place: int) -> list[Any]:
        key = self.keys[place]
        return [record.get(key, ABSENT) for record in self.records]

    def place(self, row: int) -> str:
        return f"{self.label}, line {self.lines[row]}" if self.lines else super().place(row)


class Grid(Frame):
    """One sequence of cells for each row, with or without a header."""

    def __init__(
        self, rows: Sequence[Sequence[Any]], label: str, schema: Schema, header: int | None
    ) -> None:
        self.label, self.headed = label, header is not None
        self.numbers = [at for at, row in enumerate(rows) if filled(row)]
        self.rows, self.names = [rows[at] for at in self.numbers], []
        if not self.rows:
            return
        layout = Layout.of(self.rows[:HEAD_ROWS], header, 0, schema, self.place)
        self.names, self.notes, self.skip = layout.names, layout.notes, layout.skip
        del self.rows[: layout.first], self.numbers[: layout.first]
        least, most = layout.widths
        for at, row in enumerate(self.rows):
            if len(row) < least or (len(row) > most and filled(row) > most):
                raise self.error(
                    at,
                    f"{quoted(row)} has {counted(len(row), 'cell')} where the "
                    f"table has {most}; give every row the same cells, with None for an empty one",
                    value=row,
                )

    def column(self, place: int) -> list[Any]:
        at = place + self.skip
        return [row[at] if at < len(row) else None for row in self.rows]

    def place(self, row: int) -> str:
        return f"{self.label}, row {self.numbers[row] + 1}"


def from_rows(rows: Sequence[Any], label: str, schema: Schema, options: Options) -> Source:
    first = rows[0] if rows else {}
    if isinstance(first, Mapping):
        return Records(rows, label)
    if hasattr(first, "_asdict") and all(hasattr(row, "_asdict") for row in rows):
        return Records([row._asdict() for row in rows], label)
    for at, row in enumerate(rows):
        if not isinstance(row, tuple | list):
            raise HeedfulError(
                f"{quoted(row)} is not a row; give a list of tuples or of "
                f"dicts, with {', '.join(role.name for role in schema.placed)}",
                row=at,
                value=row,
                source=f"{label}, row {at + 1}",
            )
    # In a program's own rows, a first row is a header only if all that it holds is names.
    named = (
        len(rows) > 1
        and all(isinstance(cell, str) for cell in first)
        and known_roles(first, schema, options.columns) > 1
        and find_header(rows[:HEAD_ROWS], schema, options.columns) == 0
    )
    return Grid(rows, label, schema, 0 if named else None)


def looks_like_json(content: Content) -> bool:
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]', content))


def from_json(content: Content, label: str) -> Records:
    """One list of records, or records one after another, each over any number of lines."""
    try:
        text = str(content, "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise not_text(f"{label}, line {line_at(content, error.start)}", error) from None
    with _no_collection():
        if re.match(r"\s*\[", text):
            values = _values(text, label)[0]
            return Records([r for v in values for r in (v if type(v) is list else [v])], label)
        text = text if "\n" in text else text.replace("\r", "\n")
        texts = text.split("\n")
        if max(map(len, texts)) > MAX_LINE_BYTES:
            raise too_long(f"{label}, line {texts.index(max(texts, key=len)) + 1}")
        lines = [line for line, one in enumerate(texts, 1) if one.strip()]
        # One call is far quicker than one for each line, but cannot say where a fault is.
        with suppress(ValueError, RecursionError):
            if len(records := json.loads(f"[{','.join(texts[n - 1] for n in lines)}]")) == len(
                lines
            ):
                return Records(records, label, lines)
        records, lines = _values(text, label)
    return Records(records, label, lines)


def _values(text: str, label: str) -> tuple[list[Any], list[int]]:
    """Each JSON value in the text, and the line that it starts on."""
    values, lines, line, start, end, decoder = [], [], 1, 0, 0, json.JSONDecoder()
    while found := _FILLED.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            before = text[start : error.pos].rstrip()
            near = quoted(before[-30:] + text[error.pos : error.pos + 20])
            problem = f"{near} is not JSON ({error.msg}); write one whole record on each line"
            line += before.count("\n")
            raise HeedfulError(problem, source=f"{label}, line {line}") from None
        except RecursionError, ValueError:
            problem = "the record is nested too deeply, or holds a huge number"
            raise HeedfulError(problem, source=f"{label}, line {line}") from None
        values.append(value)
        lines.append(line)
    return values, lines


@contextmanager
def _no_collection() -> Iterator[None]:
    """Parsed JSON holds no cycles, and looking for them takes longer than parsing it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def from_workbook(content: Content, label: str, schema: Schema, options: Options) -> Grid:
    """The sheet that is named after the table, or else the only one with its header."""
    try:
        book = fastexcel.read_excel(io.BytesIO(content).getvalue())
        names = [name for name in book.sheet_names if plain(name) == schema.name]
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in names or book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        problem = str(error).splitlines()[0]
        raise HeedfulError(f"it cannot be read as a workbook ({problem})", source=label) from None
    grids = {name: frame.fill_null("").rows() for name, frame in sheets.items() if frame.height}
    heads = {name: list(filter(filled, rows))[:HEAD_ROWS] for name, rows in grids.items()}
    headers = {name: find_header(head, schema, options.columns) for name, head in heads.items()}
    fitting = [
        name
        for name, at in headers.items()
        if at is not None and _has_roles(heads[name][at], schema, options)
    ] or list(grids)
    if len(fitting) > 1:
        raise HeedfulError(
            f'the sheets {listed(fitting)} could each be meant; name the right one "{schema.name}"',
            source=label,
        )
    if not fitting:
        return Grid([], label, schema, None)
    return Grid(grids[fitting[0]], label, schema, headers[fitting[0]])


def _has_roles(header: tuple[str, ...], schema: Schema, options: Options) -> bool:
    try:
        return bool(assign(header, True, schema, options.columns))
    except HeedfulError:
        return False
