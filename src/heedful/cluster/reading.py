"""`read` for ratings in Parquet: the workers read them, and deal them into shards by user."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from heedful.cluster.connection import Cluster
from heedful.cluster.disk_copy import copy_to_disk
from heedful.cluster.portions import Portion, Sample, portions_of, whole_feedback
from heedful.cluster.shards import Sharded, homes, shard_bounds
from heedful.compute.arrays import Array
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.events.actions import Actions
from heedful.data.events.fold import Axis, fold
from heedful.data.feedback import Feedback
from heedful.data.io.reading import read
from heedful.data.tables.column import counted
from heedful.data.vocabulary import Ids, Vocabulary

_FORMAT = ("columns", "encoding", "decimal", "dates")
_UNDATED = " with no time, taken as the earliest"

Entries = list[Array]
"""The rows, columns, values and, if there are any, times of some ratings."""


@dataclass(frozen=True, eq=False, repr=False)
class ShardedDataset(Dataset):
    """`ratings` and `times` lie on the client's disk, and `shards` in the workers' memory."""

    shards: Sharded | None = None


@dataclass(frozen=True)
class _Outline:
    """What the client learns of a portion. The ids come without their codes."""

    users: Ids
    items: Ids
    sample: Sample
    no_value: int
    undated: int
    earliest: int | None
    notes: tuple[str, ...]


def read_sharded(cluster: Cluster | None, ratings: Any, **options: Any) -> ShardedDataset | None:
    """`read(ratings, **options)`, or None without a cluster and the path of rows in Parquet."""
    if cluster is None or not (portions := portions_of(ratings, len(cluster.workers()))):
        return None
    form = {name: options[name] for name in _FORMAT if name in options}
    kind, label = options.get("kind"), portions[0].label
    tables = [
        cluster.submit(Portion.read, portion, kind, form, on=home)
        for portion, home in zip(portions, homes(cluster, len(portions)), strict=True)
    ]
    outlines = [cluster.submit(_outline, *pair) for pair in zip(portions, tables, strict=True)]
    users: dict[str, None] = {}
    items: dict[str, None] = {}
    found: list[_Outline] = []
    while outlines:
        one = cluster.gather([outlines.pop(0)])[0]
        users |= dict.fromkeys(one.users.texts)
        items |= dict.fromkeys(one.items.texts)
        found.append(
            replace(one, users=replace(one.users, texts=[]), items=replace(one.items, texts=[]))
        )
    samples = [one.sample for one in found]
    feedback = whole_feedback(samples, label, kind=kind, scale=options.get("scale"), **form)
    data = read(_stand_in(list(users), list(items), found, feedback, label), **options)
    del users, items

    times = [one.earliest for one in found if one.earliest is not None]
    undated_time = min(times) - 1 if times else None
    shards, shard_times = _deal(cluster, tables, data, undated_time)
    matrix, entry_times = copy_to_disk(shards, shard_times)
    rows = sum(portion.rows for portion in portions)
    assert data.report is not None
    report = replace(
        data.report,
        rows=rows,
        ratings=shards.nnz,
        repeats=rows - shards.nnz,
        no_value=sum(one.no_value for one in found),
    )
    whole = replace(data, ratings=matrix, times=entry_times, report=report)
    return ShardedDataset(**vars(whole), shards=shards)


def _outline(portion: Portion, table: Actions) -> _Outline:
    undated = _undated(table)
    earliest = None if table.times is None else int(table.times[~undated].min())
    return _Outline(
        replace(table.users, codes=np.empty(0, np.int32)),
        replace(table.items, codes=np.empty(0, np.int32)),
        Sample.of(portion, table.values),
        int(np.count_nonzero(table.values < 0)),
        int(np.count_nonzero(undated)),
        earliest,
        tuple(note for note in table.notes if not note.endswith(_UNDATED)),
    )


def _undated(table: Actions) -> Array:
    """The rows with no time, which the reader has put just before its own portion's earliest."""
    if table.times is not None and any(note.endswith(_UNDATED) for note in table.notes):
        return table.times == table.times.min()
    return np.full(len(table), table.times is None)


def _stand_in(
    users: list[str], items: list[str], found: list[_Outline], feedback: Feedback, label: str
) -> Actions:
    """Every id, and one rating for each user: all that reading the other tables depends on."""
    notes = dict.fromkeys(note for one in found for note in one.notes)
    undated = sum(one.undated for one in found)
    if undated and any(one.earliest is not None for one in found):
        notes[counted(undated, "row") + _UNDATED] = None
    rows = np.arange(len(users), dtype=np.int32)
    return Actions(
        Ids(users, rows, all(one.users.integer for one in found)),
        Ids(items, np.zeros_like(rows), all(one.items.integer for one in found)),
        np.ones(len(users), np.float32),
        None,
        feedback,
        label,
        tuple(notes),
    )


def _deal(
    cluster: Cluster, tables: list[Any], data: Dataset, undated_time: int | None
) -> tuple[Sharded, list[Any] | None]:
    """The shards, and their entries' times. It empties `tables`, so that Dask can drop them."""
    users, items = data.ratings.shape
    # The ids alone travel. Each worker builds its own index of them.
    known = cluster.hold((Vocabulary(data.users.texts), Vocabulary(data.items.texts)))
    entries = [cluster.submit(_entries, table, known, undated_time) for table in tables]
    tables.clear()
    tallies = [cluster.submit(_degrees, one, users) for one in entries]
    degrees = sum((cluster.gather([one])[0] for one in tallies), np.zeros(users, np.int64))
    bounds = shard_bounds(degrees, len(cluster.workers()))
    piles = [cluster.submit(_piles, one, np.array(bounds)) for one in entries]
    merged = [
        cluster.submit(
            _merged,
            hi - lo,
            items,
            data.feedback,
            *(cluster.submit(operator.getitem, one, shard) for one in piles),
            on=home,
        )
        for shard, ((lo, hi), home) in enumerate(
            zip(pairwise(bounds), homes(cluster, len(bounds) - 1), strict=True)
        )
    ]
    blocks, times = ([cluster.submit(operator.getitem, one, at) for one in merged] for at in (0, 1))
    del known, entries, tallies, piles, merged
    return Sharded(cluster, blocks, bounds), None if undated_time is None else times


def _entries(
    table: Actions, known: tuple[Vocabulary, Vocabulary], undated_time: int | None
) -> Entries:
    entries = [known[0].lookup(table.users), known[1].lookup(table.items), table.values]
    if undated_time is not None:
        times = 0 if table.times is None else table.times
        entries.append(np.where(_undated(table), np.int64(undated_time), times))
    return entries


def _degrees(entries: Entries, users: int) -> Array:
    return np.bincount(entries[0], minlength=users).astype(np.int32)


def _piles(entries: Entries, bounds: Array) -> list[Entries]:
    """Each shard's entries, with its own row numbers. Repeats keep the table's order."""
    shard_of = np.repeat(np.arange(len(bounds) - 1, dtype=np.uint16), np.diff(bounds))
    shards = shard_of[entries[0]]
    order = np.argsort(shards, kind="stable")
    ends = np.searchsorted(shards[order], np.arange(1, len(bounds) - 1, dtype=np.uint16))
    piles = [[array[some] for array in entries] for some in np.split(order, ends)]
    for pile, first in zip(piles, bounds.tolist(), strict=False):
        pile[0] -= first
    return piles


def _merged(
    height: int, width: int, feedback: Feedback, *piles: Entries
) -> tuple[Csr, Array | None]:
    rows, columns, values, *times = map(np.concatenate, zip(*piles, strict=True))
    return fold(
        Axis(rows, np.arange(height, dtype=np.int32), height),
        Axis(columns, np.arange(width, dtype=np.int32), width),
        values,
        feedback,
        times[0] if times else None,
    )[:2]
