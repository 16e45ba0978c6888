"""The client's copy of the ratings, which is kept on disk and never has to fit in memory.

A recommender leaves out what a person has rated, and its model file holds everyone's history.
"""

import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from heedful.cluster.connection import Cluster
from heedful.cluster.shards import Sharded
from heedful.compute.arrays import Array
from heedful.compute.executor import SERIAL, Executor
from heedful.compute.sparse import Csr
from heedful.errors import HeedfulError

FETCH_ENTRIES = 1_000_000


@dataclass(frozen=True, eq=False)
class OnDisk(Csr):
    """A matrix whose entries are mapped from a temporary file, as those of its transpose are."""

    counts: list[Array] = field(default_factory=list, init=False)

    def column_counts(self) -> Array:
        """Known beforehand, so that the entries need not be read."""
        return self.counts[0].copy() if self.counts else super().column_counts()

    def transposed(
        self, executor: Executor = SERIAL, allocate: Callable[[Array], Array] | None = None
    ) -> Csr:
        return super().transposed(executor, allocate or _on_disk_like)


def copy_to_disk(ratings: Sharded, times: list[Any] | None) -> tuple[Csr, Array | None]:
    """Fetch the shards, and the futures for their entries' times, a little at a time."""
    cluster, sizes = ratings.cluster, np.diff(ratings.indptr[ratings.bounds]).tolist()

    def fetched(blocks: list[Any], name: str | None, dtype: DTypeLike) -> Array:
        return on_disk(stretches(cluster, blocks, sizes, name), dtype)

    indices = fetched(ratings.blocks, "indices", np.int32)
    values = fetched(ratings.blocks, "values", np.float32)
    matrix = OnDisk(ratings.indptr, indices, values, ratings.columns)
    matrix.counts.append(ratings.column_counts())
    return matrix, None if times is None else fetched(times, None, np.int64)


def stretches(
    cluster: Cluster, blocks: list[Any], sizes: list[int], name: str | None
) -> Iterator[Array]:
    futures = [
        cluster.submit(_stretch, block, name, lo, lo + FETCH_ENTRIES)
        for block, size in zip(blocks, sizes, strict=True)
        for lo in range(0, size, FETCH_ENTRIES)
    ]
    for future in futures:
        yield cluster.gather([future])[0]


def _stretch(block: Any, name: str | None, lo: int, hi: int) -> Array:
    return (block if name is None else getattr(block, name))[lo:hi]


def on_disk(parts: Iterable[Array], dtype: DTypeLike) -> Array:
    with _scratch() as file:
        for stretch in parts:
            file.write(stretch.data)
        file.flush()
        return np.frombuffer(mmap.mmap(file.fileno(), 0), dtype)


def _on_disk_like(array: Array) -> Array:
    # Written out, not left sparse, so that a full disk is an error here and not a fault later.
    parts = (array[lo : lo + FETCH_ENTRIES] for lo in range(0, len(array), FETCH_ENTRIES))
    return on_disk(parts, array.dtype)


@contextmanager
def _scratch() -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        raise HeedfulError(
            f"cannot keep the ratings in {tempfile.gettempdir()}: {error.strerror}; "
            "set TMPDIR to a folder with more room"
        ) from error
