"""Opening any source as a table whose columns have roles."""

import io
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import polars as pl

from heedful.data.tables import database, frames, records
from heedful.data.tables.column import Column, Source, listed
from heedful.data.tables.content import Content, as_utf8, file_content, is_zip, unpacked
from heedful.data.tables.delimited import Delimited
from heedful.data.tables.header import assign, missing
from heedful.data.tables.limits import check_size
from heedful.data.tables.options import Options
from heedful.data.tables.schemas import Schema
from heedful.data.tables.shapes import Adjacency, is_adjacency, one_in_a_cell, refuse_shapes
from heedful.errors import HeedfulError

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"

Review = Callable[[Source, dict[str, int], Options], None]
"""Corrects the place that each role has by the names alone, once the cells are considered."""


@dataclass(frozen=True, eq=False, slots=True)
class Table:
    """The columns that play a role, and the `others` if the schema takes attributes."""

    source: Source
    roles: dict[str, Column]
    others: list[Column]
    headings: dict[str, str]
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(next(iter(self.roles.values())))

    def missing(self, role: str, schema: Schema) -> HeedfulError:
        error = missing(role, self.source.names, self.source.headed, schema)
        error.source = self.source.header_place or self.source.label
        return error


def read_table(
    table: Any,
    schema: Schema,
    options: Options,
    empty_ok: bool = False,
    review: Review | None = None,
) -> Table:
    source = open_source(table, schema, options)
    if not source.names:
        if not empty_ok:
            raise HeedfulError("there are no rows; the table is empty", source=source.label)
        required = [role.name for role in schema.roles if role.required]
        return Table(source, {r: Column(r, [], None, source, options) for r in required}, [], {})
    check_size(source.label, columns=len(source.names))
    try:
        refuse_shapes(source, schema, options)
        places = dict(assign(tuple(source.names), source.headed, schema, options.columns))
        if review:
            review(source, places, options)
    except HeedfulError as error:
        error.source = error.source or source.header_place or source.label
        raise
    rest = [at for at, name in enumerate(source.names) if name and at not in places.values()]
    wanted = [*places.values(), *(rest if schema.attributes else ())]
    names = [*places, *(source.names[at] for at in rest)]
    loaded = source.load(wanted, places.get("time"))
    columns = [
        Column(name, *cells, source, options) for name, cells in zip(names, loaded, strict=False)
    ]
    if not len(columns[0]) and not empty_ok:
        raise HeedfulError("there are no rows, only a header", source=source.label)
    check_size(source.label, len(columns[0]))
    notes = source.notes
    if source.separator and not source.headed:
        order = ", ".join(sorted(places, key=places.__getitem__))
        notes += (f"no header, so the columns were taken as {order}",)
    if rest and not schema.attributes:
        notes += (f"columns not used: {listed(names[len(places) :])}",)
    headings = {role: source.heading(at) for role, at in places.items()}
    roles = dict(zip(places, columns, strict=False))
    for role in schema.listing:
        roles = one_in_a_cell(roles, role, headings[role])
    return Table(source, roles, columns[len(places) :], headings, notes)


def open_source(table: Any, schema: Schema, options: Options) -> Source:
    if isinstance(table, list | tuple):
        return records.from_rows(table, schema.name, schema, options)
    if isinstance(table, Source):
        return table
    if isinstance(table, str | os.PathLike):
        path = os.fsdecode(table)
        if database.is_query(path) and not os.path.exists(path):
            label = f"the {schema.name} query"
            if options.source is None:
                problem = "a query needs a database; name it with --source"
                raise HeedfulError(problem, field="source", source=label)
            return database.from_query(path, options.source, label)
        if re.match(r"postgres\S*:/|\w+:/+\S*:\S*@", path):
            problem = "give the database as --source, and the table as a query"
            raise HeedfulError(problem, field="source", source=schema.name)
        if path and os.path.isdir(os.path.expanduser(path)):
            return frames.from_folder(Path(path).expanduser(), path)
        label = "standard input" if path == "-" else path
        return from_content(file_content(path), label, schema, options)
    if isinstance(table, io.IOBase):
        content, label = table.read(), str(getattr(table, "name", schema.name))
        if isinstance(content, str):
            content = content.encode(options.encoding)
        return from_content(content, label, schema, options)
    if source := frames.from_object(table, schema.name):
        return source
    if isinstance(table, Iterable) and not isinstance(table, bytes):
        return records.from_rows(list(table), schema.name, schema, options)
    raise HeedfulError(
        f"{type(table).__name__} is not a table; give a path, a frame, or a list of records",
        source=schema.name,
    )


def from_content(content: Content, label: str, schema: Schema, options: Options) -> Source:
    """A file's first bytes say what it is, whatever its name."""
    content = unpacked(content, label)
    if content[:5] == b"PAR1\x15" or content[:4] == content[-4:] == b"PAR1":
        return frames.Query(pl.scan_parquet(io.BytesIO(content)), label)
    if content[:8] == b"ARROW1\0\0":
        return frames.Query(pl.scan_ipc(io.BytesIO(content)), label)
    if content[:16] == b"SQLite format 3\0":
        raise HeedfulError(
            "this is a database; give it as --source, and the table as a query", source=label
        )
    if is_zip(content) or content[:4] == _OLD_EXCEL:
        return records.from_workbook(content, label, schema, options)
    content = as_utf8(content, label, options.encoding)
    if records.looks_like_json(content):
        return records.from_json(content, label)
    text = Delimited(content, label, schema, options)
    listing = not schema.attributes and not options.names(schema) & {"user", "item", "target"}
    return Adjacency(text) if listing and is_adjacency(text) else text
