"""What a caller can say about how their tables are written."""

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, Protocol, SupportsIndex, TextIO, TypedDict
from uuid import UUID

from heedful.data.tables.schemas import SCHEMAS, Schema
from heedful.errors import HeedfulError


class ArrowTable(Protocol):
    """A frame of Polars, pandas, Arrow or DuckDB."""

    def __arrow_c_stream__(self) -> object: ...


class LazyTable(Protocol):
    """A lazy frame of Polars."""

    def collect_schema(self) -> object: ...


class SparseMatrix(Protocol):
    """A SciPy matrix of users by items."""

    def tocoo(self) -> object: ...


Id = str | int | float | UUID | SupportsIndex
"""A user or an item. 7, 7.0 and "7" are the same id."""

TableLike = (
    str
    | os.PathLike[str]
    | BinaryIO
    | TextIO
    | ArrowTable
    | LazyTable
    | SparseMatrix
    | Mapping[str, Iterable[object]]
    | Iterable[Mapping[str, object]]
    | Iterable[Sequence[object]]
)
"""A path, a query, an open file, a frame, a matrix, a dict of columns, or dicts or tuples."""

Columns = Mapping[str, str | int | None] | Sequence[str]
Wanted = Mapping[str, str | None] | Sequence[str] | None
"""Attributes by name, as `price` or `zip:category`, or a mapping from names to kinds."""


class ReadOptions(TypedDict, total=False):
    """How any table is written. `hf.read` explains each."""

    columns: Columns | None
    encoding: str | None
    decimal: str | None
    dates: str | None
    source: str | os.PathLike[str] | None
    signs: Mapping[str, int] | None


class ValueOptions(ReadOptions, total=False):
    """Those, and what a ratings table's values mean, and which event is the goal."""

    kind: str | None
    scale: float | None
    lowest: float | None
    unrated: float | None
    goal: str | None


class DataOptions(ValueOptions, total=False):
    """Every keyword of `hf.read` but the tables."""

    mutual: bool
    attributes: Wanted


Naming = tuple[tuple[str, str], ...]

_ROLES = sorted({role.name for schema in SCHEMAS for role in schema.roles})
_KEYS = {*_ROLES, *(f"{schema.name}.{role.name}" for schema in SCHEMAS for role in schema.roles)}


@dataclass(frozen=True, slots=True)
class Options:
    """`columns` pairs a role, or `table.role`, with a name, a place from 1, or "" for none."""

    columns: Naming = ()
    encoding: str = "utf-8"
    decimal: str | None = None
    dates: str | None = None
    source: str | None = field(default=None, repr=False)
    signs: Mapping[str, int] | None = None

    @classmethod
    def of(
        cls,
        columns: Columns | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        dates: str | None = None,
        source: str | os.PathLike[str] | None = None,
        signs: Mapping[str, int] | None = None,
        **others: object,
    ) -> Options:
        for name in others:
            raise HeedfulError(f"{name} is not an option for reading this table", field=name)
        if decimal not in (None, ".", ","):
            raise HeedfulError(f'decimal must be "." or ",", not {decimal!r}', field="decimal")
        if dates not in (None, "dmy", "mdy"):
            raise HeedfulError(f'dates must be "dmy" or "mdy", not {dates!r}', field="dates")
        if signs is not None and not isinstance(signs, Mapping):
            raise HeedfulError('signs must be a mapping such as {"skip": -1}', field="signs")
        if encoding:
            try:
                "a".encode(encoding)
            except LookupError:
                raise HeedfulError(
                    f"{encoding!r} is not a text encoding; usual ones are utf-8, cp1252 and utf-16",
                    field="encoding",
                ) from None
            encoding = codecs.lookup(encoding).name
        naming, database = _naming(columns) if columns else (), os.fspath(source or "") or None
        return cls(naming, encoding or "utf-8", decimal, dates, database, signs)

    def names(self, schema: Schema) -> set[str]:
        """The roles of a table that the caller has named or turned off."""
        return {key.removeprefix(f"{schema.name}.") for key, _ in self.columns}


def _naming(columns: Columns) -> Naming:
    if isinstance(columns, Mapping):
        pairs = [(str(key), "" if name is None else str(name)) for key, name in columns.items()]
    else:
        pairs = []
        for text in [columns] if isinstance(columns, str) else columns:
            for part in text.split(",") if str(text).count("=") > 1 else [str(text)]:
                key, equals, name = part.partition("=")
                if not equals:
                    raise HeedfulError(
                        f"columns: write ROLE=NAME, as in user=buyer, not {part!r}", field="columns"
                    )
                pairs.append((key, name))
    naming = tuple((key.strip().lower(), name.strip()) for key, name in pairs)
    for key, _ in naming:
        if key not in _KEYS:
            raise HeedfulError(
                f"columns: {key!r} is not a role; the roles are {', '.join(_ROLES)}, "
                "and a table's name may come first, as in follows.user=NAME",
                field="columns",
            )
    return naming
