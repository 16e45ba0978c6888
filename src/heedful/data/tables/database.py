"""The rows of an SQL query, from SQLite or PostgreSQL."""

import json
import os
import re
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

lazy import polars as pl
lazy from sqlalchemy import URL, create_engine, exc, make_url

from heedful.data.tables.cells import cell_text
from heedful.data.tables.frames import Frame
from heedful.errors import HeedfulError, require_extra

_BATCH_ROWS = 20_000
_QUERY = re.compile(r"(\s|\(|--.*+|(?s:/\*.*?\*/))*+(select|with|values|table)[\s(*]", re.I)
_FORMS = "a SQLite file, or a URL such as postgresql://user@host/database"


def is_query(text: str) -> bool:
    return bool(_QUERY.match(text))


def from_query(query: str, source: str, label: str) -> Frame:
    """Run a query that can change nothing. Only a batch of rows at a time are Python objects."""
    require_extra("sql", "sqlalchemy")
    engine, secrets, options = _engine(source)
    try:
        with engine.connect() as connection:
            streaming = connection.execution_options(
                yield_per=_BATCH_ROWS, no_parameters=True, **options
            )
            result = streaming.exec_driver_sql(query)
            names = list(result.keys())
            batches = [
                list(map(_series, zip(*rows, strict=True)))
                for rows in result.partitions(_BATCH_ROWS)
            ]
    except (exc.SQLAlchemyError, ValueError) as error:
        problem = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        for secret in secrets:
            problem = problem.replace(secret, "***")
        raise HeedfulError(f"the database says: {problem}", field="source", source=label) from None
    finally:
        engine.dispose()
    columns = [_joined([batch[at] for batch in batches]) for at in range(len(names))]
    return Frame(list(zip(names, columns, strict=True)), label)


def _engine(source: str) -> tuple[Any, list[str], dict[str, bool]]:
    """An engine, what must never be shown of it, and the options that make it read-only."""
    # No message repeats the source: a mistyped URL would show its password.
    wrong = HeedfulError(f"the source must be {_FORMS}", field="source")
    try:
        url = make_url(source) if "://" in source else URL.create("sqlite", database=source)
    except exc.ArgumentError, ValueError:
        raise wrong from None
    if url.get_backend_name() == "sqlite":
        path = Path(url.database or "").expanduser().absolute()
        if not os.path.isfile(path):
            raise HeedfulError(f"there is no such SQLite file; {wrong}", field="source")
        address = f"file:{quote(path.as_posix())}?mode=ro"
        connect = partial(sqlite3.connect, address, uri=True)
        return create_engine("sqlite://", creator=connect), [], {}
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise wrong
    if source.partition("?")[0].count("@") > 1:
        raise HeedfulError("write an @ in the source's password as %40", field="source")
    require_extra("postgres", "psycopg")
    url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "20", **url.query})
    secrets = [str(text) for text in (url.password, url.query.get("password")) if text]
    return create_engine(url), secrets, {"postgresql_readonly": True}


def _series(cells: Sequence[Any]) -> pl.Series:
    """Numbers and times as they are, and anything else as text, each distinct one held once."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {int, float}:
        return pl.Series(cells, dtype=pl.Float64 if float in types else pl.Int64 if types else None)
    if len(types) == 1 and issubclass(*types, bool | date):  # type: ignore[call-arg]
        with suppress(TypeError, ValueError):
            return pl.Series(cells)
    texts = cells if types == {str} else list(map(_text, cells))
    return pl.Series(texts, dtype=pl.String).cast(pl.Categorical)


def _text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, default=str, ensure_ascii=False)
    return cell.hex() if isinstance(cell, bytes) else cell_text(cell)


def _joined(parts: list[pl.Series]) -> pl.Series:
    """One column from its batches. In SQLite, each cell may have a type of its own."""
    types = {part.dtype for part in parts} - {pl.Null}
    if len(types) > 1:
        types = {pl.Float64() if all(dtype.is_numeric() for dtype in types) else pl.String()}
    dtype = types.pop() if types else pl.String()
    return pl.concat([part.cast(dtype) for part in parts] or [pl.Series(dtype=dtype)])
