"""Each person's choices, kept as a few bytes until their state would be the smaller."""

import os
import struct
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.vocabulary import pack_texts, unpack_texts
from heedful.errors import HeedfulError
from heedful.profiles.learner import CHOICES, UNKNOWN, Engine
from heedful.profiles.people.items import Choice, ItemValues

MOST_REPLAYED = 100
"""Building a state from more clicks than this would keep a request waiting."""

_CACHE_SETTING, _CACHE_MB = "HEEDFUL_PROFILE_CACHE_MB", "128"
_ENTRY_BYTES = 300
_MOST_CARRIED = 1000
"""Changed items whose earlier values are carried to new axes as they are."""
_PERSON = struct.Struct("<HH")
"""The lists and the clicks that follow."""
_LIST = struct.Struct("<IHBBB")
"""The edition of the catalogue, and the numbers of items, clicks, columns and bytes in a value.
Then come the rows, the float16 scores, the places clicked, the columns and their values."""


class Visitors:
    """`held` has a person's packed choices, or else their state.

    A packed choice has only the columns that differed from the catalogue's. When an item in one
    changes, `earlier` keeps its values, with the last edition that had them. So a state is the
    same whenever and wherever it is built. The states built last are cached.
    """

    def __init__(self, table: ItemValues, engine: Engine) -> None:
        self.table, self.engine = table, engine
        self.held: dict[str, bytes | Array] = {}
        self.earlier: dict[int, list[tuple[int, Array]]] = {}
        self.edition = 0
        self._in_use: set[int] = set()
        self._cache: OrderedDict[str, tuple[int, Array]] = OrderedDict()
        self._room = _cache_bytes() // (engine.start.nbytes + _ENTRY_BYTES)

    def state(self, user: str) -> Array | None:
        """Readers may race here: each step on the cache is atomic, and states never change."""
        held = self.held.get(user)
        if not isinstance(held, bytes):
            return held
        done, state = self._cache.pop(user, (_PERSON.size, self.engine.start))
        if done < len(held):
            for choice in self._unpacked(held, done):
                state = choice.taught(self.engine, state)
        self._cache[user] = len(held), state
        if len(self._cache) > self._room:
            with suppress(KeyError):
                self._cache.popitem(last=False)
        return state

    def choices(self, user: str) -> int:
        held = self.held.get(user, bytes(_PERSON.size))
        return _PERSON.unpack_from(held)[0] if isinstance(held, bytes) else int(held[CHOICES])

    def add(self, user: str, choice: Choice) -> None:
        held = self.held.get(user, bytes(_PERSON.size))
        if not isinstance(held, bytes):
            self.held[user] = choice.taught(self.engine, held)
            return
        lists, clicks = _PERSON.unpack_from(held)
        clicks += np.count_nonzero(choice.chosen)
        held = _PERSON.pack(lists + 1, clicks) + held[_PERSON.size :] + self._packed(choice)
        self.held[user] = held
        if clicks > MOST_REPLAYED or len(held) > self.engine.start.nbytes:
            self.held[user] = self.state(user)  # type: ignore[assignment]
            self._cache.pop(user, None)

    def forget(self, user: str) -> bool:
        self._cache.pop(user, None)
        return self.held.pop(user, None) is not None

    def refresh(self, rows: Array) -> None:
        """Let the table read these rows again, and keep the values that packed choices need."""
        used = sorted(self._in_use.intersection(rows.tolist()))
        before = self.table.values[used]
        self.table.refresh(rows)
        changed = np.flatnonzero(_differs(before, self.table.values[used]).any(axis=1))
        for place in changed.tolist():
            self.earlier.setdefault(used[place], []).append((self.edition, before[place].copy()))
            self._in_use.remove(used[place])
        self.edition += bool(len(changed))

    def take_over(self, old: Visitors, users: Iterable[str], moved: Array) -> None:
        """Pack these people's packed choices afresh. Row r of `old` is now `moved[r]`, or -1."""
        keys = [[(a.name, a.kind, a.levels) for a in each.table.space] for each in (old, self)]
        columns = {at: keys[1].index(key) for at, key in enumerate(keys[0]) if key in keys[1]}
        unmoved = np.array_equal(moved, np.arange(len(moved)))
        moved = np.append(np.where(moved < 0, UNKNOWN, moved), [UNKNOWN] * 2).astype(np.int32)
        # Otherwise the earlier values are spelled out in the choices, where they take less room.
        if by_edition := len(old.earlier) <= (0 if self.held else _MOST_CARRIED):
            self.edition = old.edition
            self._in_use.update(moved[[*old._in_use]].tolist())
            for row, entries in old.earlier.items():
                rows, then = np.full(len(entries), row, np.int32), [v for _, v in entries]
                relaid = self._relaid(old.table, rows, moved[rows], np.array(then))
                editions = (edition for edition, _ in entries)
                if moved[row] >= 0:
                    self.earlier[int(moved[row])] = [*zip(editions, relaid, strict=True)]
        for user in users:
            self.held.pop(user, None)
            packed = old.held[user]
            assert isinstance(packed, bytes)
            if by_edition and (
                renumbered := _renumbered(packed, None if unmoved else moved, columns)
            ):
                self.held[user] = renumbered
                continue
            for rows, values, scores, chosen in old._unpacked(packed):
                values = self._relaid(old.table, rows, moved[rows], values)
                self.add(user, Choice(moved[rows], values, scores, chosen))

    def export(self) -> dict[str, Array]:
        """A person's size is that of their packed choices, or 0 if they have a state."""
        packed = [held if isinstance(held, bytes) else b"" for held in self.held.values()]
        states = [held for held in self.held.values() if not isinstance(held, bytes)]
        kept = [(row, *entry) for row, entries in self.earlier.items() for entry in entries]
        values = np.array([entry[2] for entry in kept]).reshape(len(kept), len(self.table.space))
        people, ends = pack_texts(self.held)
        return {
            "people": people,
            "people_ends": ends,
            "sizes": np.fromiter(map(len, packed), np.int32, len(packed)),
            "packed": np.frombuffer(b"".join(packed), np.uint8),
            "states": np.array(states).reshape(-1, len(self.engine.start)),
            "editions": np.array([(0, self.edition), *(entry[:2] for entry in kept)], np.int64),
            "earlier": values.view(np.int64),  # A model file holds no NaN.
            "in_use": np.array(sorted(self._in_use), np.int32),
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        states, packed = iter(np.asarray(arrays["states"])), memoryview(arrays["packed"])
        sizes, people = arrays["sizes"], unpack_texts(arrays["people"], arrays["people_ends"])
        shape = np.count_nonzero(sizes == 0), len(self.engine.start)
        if arrays["states"].shape != shape or sizes.sum() != len(packed):
            raise ValueError("the profiles do not fit their catalogue")
        for user, size, end in zip(people, sizes.tolist(), sizes.cumsum().tolist(), strict=True):
            self.held[user] = bytes(packed[end - size : end]) if size else next(states)
        (_, self.edition), *editions = arrays["editions"].tolist()
        for (row, edition), values in zip(editions, arrays["earlier"], strict=True):
            self.earlier.setdefault(row, []).append((edition, np.array(values).view(np.float64)))
        self._in_use = set(arrays["in_use"].tolist())

    def _relaid(self, old: ItemValues, rows: Array, moved: Array, values: Array) -> Array:
        """Values on this table's axes. Those that were the old table's are now this one's."""
        own, relaid = _differs(values, old.of(rows)) | (moved < 0)[:, None], self.table.of(moved)
        for column in np.flatnonzero(own.any(axis=0)).tolist():
            cells = own[:, column]
            self.table.put(relaid, cells, old.space[column], values[cells, column])
        return relaid

    def _packed(self, choice: Choice) -> bytes:
        rows, values, scores, chosen = choice
        self._in_use.update(rows.tolist())
        picks, usual = chosen.nonzero()[0], self.table.of(rows)
        parts, width, size = [rows, scores.astype("<f2"), picks.astype("<u2")], 0, 8
        if values.tobytes() != usual.tobytes():
            columns = np.flatnonzero(_differs(values, usual).any(axis=0))
            own = values.take(columns, 1)
            if not _differs(own, narrow := own.clip(-1e38, 1e38).astype("<f4")).any():
                own = narrow
            parts += columns.astype(np.uint8), own
            width, size = len(columns), own.itemsize
        head = _LIST.pack(self.edition, len(rows), len(picks), width, size)
        return head + b"".join([part.tobytes() for part in parts])

    def _unpacked(self, packed: bytes, at: int = _PERSON.size) -> Iterator[Choice]:
        while at < len(packed):
            edition, items, clicks, width, size = _LIST.unpack_from(packed, at)
            at, parts = at + _LIST.size, []
            counts = items, items, clicks, width, items * width
            for dtype, count in zip(("<i4", "<f2", "<u2", "u1", f"<f{size}"), counts, strict=True):
                parts.append(np.frombuffer(packed, dtype, count, at))
                at += parts[-1].nbytes
            rows, chosen = parts[0].copy(), np.zeros(items, np.bool_)
            values, chosen[parts[2]] = self.table.of(rows), True
            for place, row in enumerate(rows.tolist() if edition < self.edition else ()):
                then = (kept for last, kept in self.earlier.get(row, ()) if last >= edition)
                values[place] = next(then, values[place])
            if width:
                values[:, parts[3]] = parts[4].reshape(items, width)
            yield Choice(rows, values, parts[1].astype(np.float64), chosen)


def _renumbered(packed: bytes, moved: Array | None, columns: Mapping[int, int]) -> bytes | None:
    """Packed choices with new rows and columns, or None if one of either has gone."""
    result, at = bytearray(packed), _PERSON.size
    while at < len(packed):
        _, items, clicks, width, size = _LIST.unpack_from(packed, at)
        at += _LIST.size
        if moved is not None:
            rows = np.frombuffer(result, "<i4", items, at)
            unknown, rows[:] = rows.tolist().count(UNKNOWN), moved.take(rows)
            if rows.tolist().count(UNKNOWN) > unknown:
                return None
        at += 6 * items + 2 * clicks
        for place in range(at, at + width):
            if packed[place] not in columns:
                return None
            result[place] = columns[packed[place]]
        at += width + items * width * size
    return bytes(result)


def _differs(one: Array, other: Array) -> Array:
    return (one != other) & ((one == one) | (other == other))


def _cache_bytes() -> int:
    size = os.environ.get(_CACHE_SETTING) or _CACHE_MB
    if not size.isdecimal():
        problem = f"{_CACHE_SETTING} must be a whole number of megabytes, not {size!r}"
        raise HeedfulError(problem, field=_CACHE_SETTING, value=size)
    return int(size) * 10**6
