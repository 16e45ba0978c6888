"""What a caller can say about how their tables are written."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from heedful.data.tables.schemas import SCHEMAS
from heedful.errors import HeedfulError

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

    @classmethod
    def of(
        cls,
        columns: Mapping[str, Any] | Sequence[str] | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        dates: str | None = None,
        **others: Any,
    ) -> Options:
        if others:
            raise HeedfulError(f"{next(iter(others))} is not an option for reading this table")
        if decimal not in (None, ".", ","):
            raise HeedfulError(f'decimal must be "." or ",", not {decimal!r}')
        if dates not in (None, "dmy", "mdy"):
            raise HeedfulError(f'dates must be "dmy" or "mdy", not {dates!r}')
        if encoding:
            try:
                "a".encode(encoding)
            except LookupError:
                raise HeedfulError(
                    f"{encoding!r} is not a text encoding; usual ones are utf-8, cp1252 and utf-16"
                ) from None
            encoding = codecs.lookup(encoding).name
        return cls(_naming(columns) if columns else (), encoding or "utf-8", decimal, dates)


def _naming(columns: Mapping[str, Any] | Sequence[str]) -> Naming:
    if isinstance(columns, Mapping):
        pairs = [(str(key), "" if name is None else str(name)) for key, name in columns.items()]
    else:
        pairs = []
        for text in [columns] if isinstance(columns, str) else columns:
            for part in text.split(",") if str(text).count("=") > 1 else [str(text)]:
                key, equals, name = part.partition("=")
                if not equals:
                    raise HeedfulError(f"columns: write ROLE=NAME, as in user=buyer, not {part!r}")
                pairs.append((key, name))
    naming = tuple((key.strip().lower(), name.strip()) for key, name in pairs)
    for key, _ in naming:
        if key not in _KEYS:
            raise HeedfulError(
                f"columns: {key!r} is not a role; the roles are {', '.join(_ROLES)}, "
                "and a table's name may come first, as in follows.user=NAME"
            )
    return naming
