"""`read` for ratings in Parquet: the workers read them, and deal them into shards by user."""

import operator
from collections import ChainMap
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, cast

import numpy as np

from heedful.cluster.connection import Cluster
from heedful.cluster.disk_copy import copy_to_disk, on_disk, stretches
from heedful.cluster.portions import Portion, portions_of
from heedful.cluster.shards import Sharded, homes, shard_bounds
from heedful.compute.arrays import Array
from heedful.data.dataset import Dataset
from heedful.data.events.actions import Actions, Tally
from heedful.data.events.fold import Axis, Folded, fold
from heedful.data.events.history import NO_EVENTS, Events, History
from heedful.data.events.kinds import RATING
from heedful.data.feedback import Feedback
from heedful.data.io.counting import RowCounts, row_facts
from heedful.data.io.ratings import Log, split_options
from heedful.data.io.reading import read
from heedful.data.io.values import Evidence, infer
from heedful.data.tables.options import ValueOptions
from heedful.data.vocabulary import Ids, Vocabulary, whole_text

_TABLES = ("follows", "items", "choices", "mutual", "attributes")

Entries = dict[str, Array]
"""The `rows`, `columns` and `values` of some ratings, and any `times`, `steps` and `kinds`."""


@dataclass(frozen=True, eq=False, repr=False)
class ShardedDataset(Dataset):
    """The ratings and the history lie on the client's disk, and `shards` in the workers' memory."""

    shards: Sharded | None = None


@dataclass(frozen=True)
class _Outline:
    """What the client learns of a portion. The ids come without their codes."""

    users: Ids
    items: Ids
    counts: RowCounts
    dateless: bool
    earliest: int | None
    notes: tuple[str, ...]
    titles: dict[str, str] | None


def read_sharded(cluster: Cluster | None, ratings: Any, **options: Any) -> ShardedDataset | None:
    """`read(ratings, **options)`, or None without a cluster and the path of rows in Parquet."""
    if (
        cluster is None
        or options.get("source")
        or not (portions := portions_of(ratings, len(cluster.workers())))
    ):
        return None
    stated, form = split_options(
        cast(ValueOptions, {k: v for k, v in options.items() if k not in _TABLES})
    )
    titled = options.get("items") is None
    parts = tuple(dict.fromkeys(part for portion in portions for part in portion.parts))
    table = replace(portions[0], parts=parts, rows=sum(portion.rows for portion in portions))
    logs = [
        cluster.submit(Portion.read, portion, table, stated, form, titled, on=home)
        for portion, home in zip(portions, homes(cluster, len(portions)), strict=True)
    ]
    seen = cluster.gather([cluster.submit(Log.evidence, log) for log in logs])
    feedback = infer(Evidence.joined(seen), stated)
    each = cluster.gather([cluster.submit(Log.guests, log) for log in logs])
    guests = sum(lacking for lacking, _ in each), sum(total for _, total in each)
    tables = [cluster.submit(Log.actions, log, feedback, stated, guests) for log in logs]
    del logs
    outlines = [cluster.submit(_outline, table) for table in tables]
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
    # Whether `2.0` is `2` depends on its whole column, which no portion has seen.
    if any(whole_text(text) in ids for ids in (users, items) for text in ids if "." in text):
        return None
    times = [one.earliest for one in found if one.earliest is not None]
    counts = _total(found, bool(times))
    notes = (*dict.fromkeys(note for one in found for note in one.notes), *counts.tally.notes())
    # Every id, and one rating for each user, are all that reading the other tables depends on.
    rows = np.arange(len(users), dtype=np.int32)
    people = Ids(list(users), rows, all(one.users.integer for one in found))
    things = Ids(list(items), np.zeros_like(rows), all(one.items.integer for one in found))
    ones = np.ones(len(rows), np.float32)
    titles = dict(ChainMap(*(one.titles or {} for one in found)))
    stand_in = Actions(
        people, things, ones, None, feedback, portions[0].label, notes, titles=titles
    )
    data = read(stand_in, **options)
    del users, items, people, things, stand_in

    undated_time, kinds = min(times) - 1 if times else None, bool(counts.kinds.any())
    shards, shard_times, histories = _deal(cluster, tables, data, undated_time, kinds)
    matrix, entry_times = copy_to_disk(shards, shard_times)
    history = _joined(cluster, histories)
    whole = replace(data, ratings=matrix, times=entry_times, history=history)
    assert data.report is not None
    report = replace(data.report, ratings=shards.nnz, **row_facts(whole, counts))
    return ShardedDataset(**vars(replace(whole, report=report)), shards=shards)


def _outline(table: Actions) -> _Outline:
    dated = np.empty(0) if table.times is None else table.times[~_undated(table)]
    return _Outline(
        replace(table.users, codes=np.empty(0, np.int32)),
        replace(table.items, codes=np.empty(0, np.int32)),
        RowCounts.of(table),
        table.times is None,
        int(dated.min()) if len(dated) else None,
        tuple(note for note in table.notes if note not in table.tally.notes()),
        table.titles,
    )


def _undated(table: Actions) -> Array:
    """The rows with no time, which the reader has put just before its own portion's earliest."""
    if table.times is not None and table.tally.undated:
        return table.times == table.times.min()
    return np.full(len(table), table.times is None)


def _total(found: list[_Outline], timed: bool) -> RowCounts:
    rows, no_value, kinds, tallies = zip(*(one.counts for one in found), strict=True)
    tally, by_kind = Tally(*map(sum, zip(*tallies, strict=True))), np.sum(kinds, axis=0)
    if by_kind.any():
        by_kind[RATING] += sum(rows) - by_kind.sum()
    undated = tally.undated + sum(one.counts.rows for one in found if one.dateless and timed)
    return RowCounts(sum(rows), sum(no_value), by_kind, tally._replace(undated=undated))


def _joined(cluster: Cluster, histories: list[Any]) -> History | None:
    """The shards' histories as one, on the client's disk."""
    outlines = cluster.gather([cluster.submit(_without_events, one) for one in histories])
    if outlines[0] is None:
        return None
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(one.indptr) for one in outlines)]))
    blocks = [cluster.submit(getattr, one, "events") for one in histories]
    sizes = [int(one.indptr[-1]) for one in outlines]
    columns = (
        on_disk(stretches(cluster, blocks, sizes, name), empty.dtype)
        for name, empty in NO_EVENTS._asdict().items()
    )
    return History(indptr, Events(*columns), outlines[0].order)


def _without_events(history: History | None) -> History | None:
    return None if history is None else replace(history, events=NO_EVENTS)


def _deal(
    cluster: Cluster, tables: list[Any], data: Dataset, undated_time: int | None, kinds: bool
) -> tuple[Sharded, list[Any] | None, list[Any]]:
    """The shards, their times and their histories. It empties `tables`, for Dask to drop them."""
    users, items = data.ratings.shape
    # The ids alone travel. Each worker builds its own index of them.
    known = cluster.hold((Vocabulary(data.users.texts), Vocabulary(data.items.texts)))
    entries = [cluster.submit(_entries, table, known, undated_time, kinds) for table in tables]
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
    blocks, times, histories = (
        [cluster.submit(operator.getitem, one, at) for one in merged] for at in range(3)
    )
    del known, entries, tallies, piles, merged
    return Sharded(cluster, blocks, bounds), None if undated_time is None else times, histories


def _entries(
    table: Actions, known: tuple[Vocabulary, Vocabulary], undated_time: int | None, kinds: bool
) -> Entries:
    entries = {
        "rows": known[0].lookup(table.users),
        "columns": known[1].lookup(table.items),
        "values": table.values,
    }
    if undated_time is not None:
        times = 0 if table.times is None else table.times
        entries["times"] = np.where(_undated(table), np.int64(undated_time), times)
    elif table.steps is not None:
        entries["steps"] = table.steps
    if kinds:
        entries["kinds"] = np.zeros(len(table), np.uint8) if table.kinds is None else table.kinds
    return entries


def _degrees(entries: Entries, users: int) -> Array:
    return np.bincount(entries["rows"], minlength=users).astype(np.int32)


def _piles(entries: Entries, bounds: Array) -> list[Entries]:
    """Each shard's entries, with its own row numbers. Repeats keep the table's order."""
    shard_of = np.repeat(np.arange(len(bounds) - 1, dtype=np.uint16), np.diff(bounds))
    shards = shard_of[entries["rows"]]
    order = np.argsort(shards, kind="stable")
    ends = np.searchsorted(shards[order], np.arange(1, len(bounds) - 1, dtype=np.uint16))
    piles = [
        {name: array[some] for name, array in entries.items()} for some in np.split(order, ends)
    ]
    for pile, first in zip(piles, bounds.tolist(), strict=False):
        pile["rows"] -= first
    return piles


def _merged(height: int, width: int, feedback: Feedback, *piles: Entries) -> Folded:
    entries = {name: np.concatenate([pile[name] for pile in piles]) for name in piles[0]}
    rows = Axis(entries.pop("rows"), np.arange(height, dtype=np.int32), height)
    columns = Axis(entries.pop("columns"), np.arange(width, dtype=np.int32), width)
    return fold(rows, columns, feedback=feedback, **entries)
