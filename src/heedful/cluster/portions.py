"""Partitioned Parquet as portions of rows, each read by a worker with the usual reader."""

import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
lazy import polars as pl

from heedful.cluster.shards import overlaps
from heedful.data.io.ratings import Log
from heedful.data.io.values import Stated
from heedful.data.tables.frames import Query, parquet_parts
from heedful.data.tables.options import Options
from heedful.errors import HeedfulError

PORTION_ROWS = 8_000_000


@dataclass(frozen=True)
class Part:
    """A file, as it was when the job began."""

    path: Path
    label: str
    rows: int
    stamp: tuple[int, int]

    @classmethod
    def of(cls, path: Path, label: str) -> Part:
        return cls(path, label, Query(pl.scan_parquet(path, glob=False), label).rows, _stamp(path))

    def check(self) -> None:
        """A lost shard is read again, and has to come out the same."""
        if not os.access(self.path, os.R_OK):
            raise HeedfulError(
                f"a worker cannot read {self.path}; every worker needs the ratings at that path"
            )
        if _stamp(self.path) != self.stamp:
            raise HeedfulError(f"{self.label} changed while it was in use; run again")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, int(status.st_mtime)


@dataclass(frozen=True)
class Portion:
    """`rows` rows of some neighbouring parts, after the first `skipped`."""

    parts: tuple[Part, ...]
    skipped: int
    rows: int
    partitioned: bool
    label: str

    def query(self) -> pl.LazyFrame:
        paths = [part.path for part in self.parts]
        scan = pl.scan_parquet(paths, glob=False, hive_partitioning=self.partitioned)
        return scan.slice(self.skipped, self.rows)

    def place(self, row: int) -> str:
        row += self.skipped
        for part in self.parts:
            if row < part.rows:
                break
            row -= part.rows
        return f"{part.label}, row {row + 1}"

    def read(self, whole: Portion, stated: Stated, form: Options, titled: bool) -> Log:
        """Every portion judges its columns by the `whole` table's sample, so that all agree."""
        for part in self.parts:
            part.check()
        source, table = Query(self.query(), self.label), Query(whole.query(), self.label)
        if source.names != table.names:
            problem = "it cannot be read as one table; its parts' columns differ"
            raise HeedfulError(problem, source=self.label)
        source.place, source.sample = self.place, table.sample  # type: ignore[method-assign]
        return Log.read(source, stated, form, titled=titled)


def portions_of(source: Any, workers: int) -> list[Portion]:
    """Equal portions, the same number for each worker. None at all unless `source` is Parquet."""
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        return []
    label, whole = os.fspath(source), Path(source).expanduser().absolute()
    if whole.is_dir():
        paths = parquet_parts(whole)
        parts = [Part.of(path, os.path.join(label, path.relative_to(whole))) for path in paths]
    elif whole.suffix in (".parquet", ".pq") and whole.is_file():
        parts = [Part.of(whole, label)]
    else:
        return []
    bounds = np.cumsum([0, *(part.rows for part in parts)]).tolist()
    count = workers * (bounds[-1] // (workers * PORTION_ROWS) + 1)
    partitioned = any("=" in os.path.dirname(part.label[len(label) :]) for part in parts[:1])
    portions = []
    for lo, hi in pairwise(sorted({bounds[-1] * cut // count for cut in range(count + 1)})):
        spans = list(overlaps(bounds, lo, hi))
        own = tuple(parts[part] for part, _, _ in spans)
        portions.append(Portion(own, spans[0][1], hi - lo, partitioned, label))
    return portions
