"""Tables that are already in columns: Polars, pandas, Arrow, Parquet, dicts and SciPy matrices."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
lazy import polars as pl

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.data.tables.column import Source, numbered, stretches
from heedful.data.tables.limits import check_size
from heedful.data.tables.numbering import number_values
from heedful.errors import HeedfulError

_FEW_ROWS = 1000
_BLOCK = 2**18
_UNNAMED = re.compile(r"(column_?|f)?\d+")


class Frame(Source):
    """Columns by name, each a Polars or pandas series, an array or a list."""

    def __init__(self, columns: Sequence[tuple[Any, Any]], label: str) -> None:
        self.label, self.columns = label, [column for _, column in columns]
        self.names = [str(name).strip() for name, _ in columns]
        self.headed = not all(map(_UNNAMED.fullmatch, self.names))

    def column(self, place: int) -> Any:
        return self.columns[place]

    def load(self, places: Sequence[int], time: int | None) -> list[tuple[Any, Array | None]]:
        return [_cells(self.column(place)) for place in places]

    def sample(self, place: int) -> list[Any]:
        column = self.column(place)
        rows = getattr(column, "iloc", column) if hasattr(column, "dtype") else list(column)
        parts = (rows[stretch] for stretch in stretches(len(column)))
        return [cell for part in parts for cell in getattr(part, "to_list", part.__iter__)()]


class Query(Frame):
    """A scan of files. It reads a column at a time, since text is large until it is numbered."""

    def __init__(self, query: pl.LazyFrame, label: str) -> None:
        self.query = query
        with _explained(label):
            super().__init__([(name, name) for name in query.collect_schema()], label)
            self.rows = query.select(pl.len().cast(pl.UInt64)).collect().item()
        check_size(label, self.rows)

    def column(self, place: int) -> pl.Series:
        with _explained(self.label):
            return self.query.select(pl.nth(place)).collect().to_series()

    def sample(self, place: int) -> list[Any]:
        with _explained(self.label):
            parts = [self.query.select(pl.nth(place))[stretch] for stretch in stretches(self.rows)]
            return [cell for part in parts for cell in part.collect().to_series().to_list()]


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        problem = str(error).partition("\n")[0]
        raise HeedfulError(f"it cannot be read as one table ({problem})", source=label) from None


def parquet_parts(folder: Path) -> list[Path]:
    """A folder's Parquet files, at any depth, with part 2 before part 10."""
    parts = [
        path
        for path in folder.rglob("*")
        if path.suffix in (".parquet", ".pq")
        and not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
        and path.is_file()
    ]
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def from_folder(folder: Path, label: str) -> Query:
    parts = parquet_parts(folder)
    if not parts:
        raise HeedfulError("this folder holds no Parquet files; name a table's file", source=label)
    partitioned = "=" in str(parts[0].parent.relative_to(folder))
    return Query(pl.scan_parquet(parts, glob=False, hive_partitioning=partitioned), label)


def from_object(table: Any, label: str) -> Source | None:
    """The source for a frame of any library, or None if `table` is no such thing."""
    if isinstance(table, pl.DataFrame):
        return Frame([(series.name, series) for series in table.get_columns()], label)
    if isinstance(table, pl.LazyFrame):
        # Run once: a query need not give its rows in the same order twice.
        with _explained(label):
            return from_object(table.collect(), label)
    if isinstance(table, Mapping):
        # Keys that are ids would pass for the places of unnamed columns.
        if table and all(str(key).strip().isdecimal() for key in table):
            raise HeedfulError(
                "a dict's keys must be column names, not ids; give a list of tuples", source=label
            )
        sized = all(
            hasattr(c, "__len__") and not isinstance(c, str | Mapping) for c in table.values()
        )
        if not sized or len({len(column) for column in table.values()}) > 1:
            raise HeedfulError(
                "a dict must hold columns of one length; put a single record in a list",
                source=label,
            )
        return Frame(list(table.items()), label)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return Frame([(name, table[name]) for name in table.dtype.names], label)
    if isinstance(table, np.ndarray) and table.ndim == 2:
        return Frame(list(enumerate(table.T)), label)
    if hasattr(table, "tocoo") and table.ndim == 2:
        entries = table.tocoo()
        return Frame(list(enumerate((entries.row, entries.col, entries.data))), label)
    if hasattr(table, "iloc") and table.ndim == 2:
        levels = [name for name in table.index.names if name is not None and name not in table]
        index = [(name, table.index.get_level_values(name).to_series()) for name in levels]
        return Frame([*index, *table.items()], label)
    if hasattr(table, "__arrow_c_stream__") and not hasattr(table, "to_list"):
        return from_object(pl.DataFrame(table), label)
    return None


def _cells(column: Any) -> tuple[Any, Array | None]:
    if not hasattr(column, "dtype"):
        return numbered(list(column))
    if hasattr(column, "iloc"):
        return _pandas_cells(column)
    if isinstance(column, np.ndarray):
        column = column.astype(np.float32) if column.dtype == np.float16 else column
        if column.ndim > 1:
            return list(column), None
        return (column, None) if column.dtype.kind in "iufM" else numbered(column.tolist())
    return _polars_cells(column) if isinstance(column, pl.Series) else numbered(list(column))


def _polars_cells(series: pl.Series) -> tuple[Any, Array | None]:
    dtype = series.dtype
    whole = dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128) and not series.has_nulls()
    if whole or dtype.is_float() or dtype in (pl.Datetime, pl.Date):
        return _cells(series.to_numpy())
    if dtype.is_integer() and not series.has_nulls():
        return np.array(series.to_list(), object), None
    if len(series) > _FEW_ROWS:
        if dtype.is_integer() or dtype in (pl.String, pl.Categorical, pl.Enum):
            return _numbered_texts(series.cast(pl.String).fill_null(""))
        if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_float():
            return [None if cell is None else cell.to_numpy() for cell in series], None
    return numbered(series.to_list())


def _numbered_texts(texts: pl.Series, seed: int = 0) -> tuple[list[str], Array]:
    """By their hashes, which takes under half the time of Polars' own ways. It checks each cell."""
    firsts, codes = number_values(texts.hash(seed).to_numpy())
    distinct = texts.gather(firsts).to_list()
    compact = pl.Series(distinct, dtype=pl.String)
    alike = Executor().in_blocks(
        lambda rows: compact.gather(codes[rows]).equals(texts[rows]), len(texts), _BLOCK
    )
    return (distinct, codes) if all(alike) else _numbered_texts(texts, seed + 1)


def _pandas_cells(series: Any) -> tuple[Any, Array | None]:
    if getattr(series.dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    if series.dtype == "category" and not series.hasnans:
        series = series.astype(series.cat.categories.dtype)
    if series.dtype.kind in "iufM" and (isinstance(series.dtype, np.dtype) or not series.hasnans):
        return _cells(series.to_numpy())
    if series.dtype == "string" and not series.hasnans:
        codes, distinct = series.factorize()
        return distinct.tolist(), codes.astype(np.int32)
    return numbered(series.to_numpy(object, copy=True, na_value=None).tolist())
