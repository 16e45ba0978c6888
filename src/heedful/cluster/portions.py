"""Partitioned Parquet as portions of rows, each read by a worker with the usual reader."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from heedful.cluster.shards import overlaps
from heedful.compute.arrays import Array
from heedful.data.events.actions import Actions
from heedful.data.feedback import Feedback
from heedful.data.io.ratings import read_ratings
from heedful.data.tables.frames import Frame, Query, parquet_parts
from heedful.errors import HeedfulError

PORTION_ROWS = 8_000_000
_MOST_SAMPLE_ROWS = 200_000
_ENOUGH_AT_TOP = 100
_TOP_GRADE = 201


@dataclass(frozen=True)
class Part:
    """A file, as it was when the job began."""

    path: Path
    label: str
    rows: int
    stamp: tuple[int, int]

    @classmethod
    def of(cls, path: Path, label: str) -> Part:
        query = pl.scan_parquet(path, glob=False)
        Query(query, label)  # Refuses what is not Parquet.
        return cls(path, label, query.select(pl.len()).collect().item(), _stamp(path))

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

    def read(self, kind: str | None, options: dict[str, Any]) -> Actions:
        """As counts, which have no scale: one portion cannot tell what the whole table's is."""
        for part in self.parts:
            part.check()
        source = Query(self.query(), self.label)
        source.place = self.place  # type: ignore[method-assign]
        return read_ratings(source, kind="visits" if kind == "visits" else "counts", **options)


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


@dataclass(frozen=True)
class Sample:
    """A row for each kind of value that a portion holds, where it is, and how many are like it."""

    rows: pl.DataFrame
    places: list[str]
    kinds: pl.DataFrame

    @classmethod
    def of(cls, portion: Portion, values: Array) -> Sample:
        """Values are of one kind if no rule about scales could tell them apart."""
        doubled = 2 * pl.col("value")
        grade = doubled.ceil().clip(-2, _TOP_GRADE).cast(pl.Int16) * 2 + (doubled % 1 == 0)
        kinds = (
            pl.LazyFrame({"value": values})
            .with_row_index("row")
            .group_by(grade.alias("grade"))
            .agg(_highest("row"), pl.col("value").max(), count=pl.len().cast(pl.Int64))
            .sort("row")
            .collect()
        )
        rows = kinds["row"].to_list()
        query = portion.query().with_row_index("\0row").filter(pl.col("\0row").is_in(rows))
        frame = query.drop("\0row").collect(engine="streaming")
        return cls(frame, list(map(portion.place, rows)), kinds)


def _highest(name: str) -> pl.Expr:
    return pl.col(name).get(pl.col("value").arg_max())


def whole_feedback(samples: Sequence[Sample], label: str, **options: Any) -> Feedback:
    """What the usual reader makes of a small table with the whole one's values, in proportion."""
    kinds = (
        pl.concat([sample.kinds for sample in samples])
        .with_row_index("place")
        .group_by("grade")
        .agg(_highest("place"), pl.col("value").max(), pl.col("count").sum())
        .sort("value")
    )
    counts = kinds["count"].to_numpy()
    scaled = np.ceil(counts * min(_MOST_SAMPLE_ROWS / counts.sum(), 1)).astype(np.int64)
    scaled[-1] = max(scaled[-1], min(counts[-1], _ENOUGH_AT_TOP))
    chosen = np.repeat(kinds["place"].to_numpy(), scaled)
    try:
        frame = pl.concat([sample.rows for sample in samples], how="diagonal_relaxed")
    except pl.exceptions.PolarsError:
        frame = None
    if frame is None or any(sample.rows.width < frame.width for sample in samples):
        raise HeedfulError(f"{label}: it cannot be read as one table; its parts' columns differ")
    places = [place for sample in samples for place in sample.places]
    source = Frame([(column.name, column.gather(chosen)) for column in frame], label)
    source.place = lambda row: places[chosen[row]]  # type: ignore[method-assign]
    return read_ratings(source, **options).feedback
