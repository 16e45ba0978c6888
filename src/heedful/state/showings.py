"""What each person was lately shown and passed over."""

import zlib
from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.data.vocabulary import pack_texts, unpack_texts

KEPT = 240
"""How many of a person's showings of an item are kept. An older one is forgiven."""
PASSES = 2
"""An item sinks once it has been passed over this often."""

_SLOTS = 512
_ENTRY = np.dtype([("list", "<u4"), ("item", "<u4")])
_PICKED, _CHOSEN, _NAMED = 1, 2, 4
"""The low bits of an entry's `list`: something was chosen from it, this item was, and it has a
name. A chosen item counts as no pass, and is kept only so that its choice is not taken twice."""
_FLAGS = _PICKED | _CHOSEN


class Showings:
    """Items go by their ids' hashes, so a refit takes this as it is. An entry is 8 bytes."""

    def __init__(self) -> None:
        self._passed: dict[str, bytes] = {}

    def __contains__(self, user: object) -> bool:
        return user in self._passed

    def __len__(self) -> int:
        return len(self._passed)

    def people(self) -> list[str]:
        return list(self._passed)

    def add(self, user: str, items: Array, chosen: Array, name: str | None) -> tuple[bool, Array]:
        """Record a list of items' hashes. Returns whether no list of this name was recorded
        already, and which items are newly chosen."""
        key = 0 if name is None else (zlib.crc32(name.encode()) | _NAMED) & ~_FLAGS
        before, newly = np.frombuffer(self._passed.get(user, b""), np.uint32), chosen.copy()
        held, fresh = _recorded(before, items, newly, key)
        if len(held):
            self._passed[user] = held.tobytes()
        else:
            self.forget(user)
        return fresh, newly

    def rotates(self, user: str) -> bool:
        """Whether a person has passed over any item often enough for it to sink."""
        return user in self._passed and _any_sunk(np.frombuffer(self._passed[user], np.uint32))

    def passes(self, user: str, items: Array) -> Array:
        """How often each item was passed over. Losing to another item of its list counts half."""
        held = np.frombuffer(self._passed[user], _ENTRY)
        return (items[:, None] == held["item"]) @ _weights(held)

    def forget(self, user: str) -> None:
        self._passed.pop(user, None)

    def arrays(self) -> dict[str, Array]:
        people, ends = pack_texts(self._passed)
        sizes = np.fromiter(map(len, self._passed.values()), np.int64, len(self._passed))
        entries = np.frombuffer(b"".join(self._passed.values()), np.uint8)
        return {"people": people, "people_ends": ends, "sizes": sizes, "entries": entries}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array]) -> Showings:
        showings, entries = cls(), arrays["entries"].tobytes()
        ends, sizes = np.cumsum(arrays["sizes"]).tolist(), arrays["sizes"].tolist()
        people = unpack_texts(arrays["people"], arrays["people_ends"])
        for user, end, size in zip(people, ends, sizes, strict=True):
            showings._passed[user] = entries[end - size : end]
        return showings


def _weights(entries: Array) -> Array:
    return np.array([1, 0.5, 0, 0])[entries["list"] & _FLAGS]


@kernel
def _any_sunk(entries: Array) -> bool:
    halves, items = np.zeros(_SLOTS, np.uint8), np.zeros(_SLOTS, np.uint32)
    for at in range(0, len(entries), 2):
        if entries[at] & _CHOSEN:
            continue
        slot = np.int64(entries[at + 1]) % _SLOTS
        while halves[slot] and items[slot] != entries[at + 1]:
            slot = (slot + 1) % _SLOTS
        items[slot] = entries[at + 1]
        halves[slot] += 1 if entries[at] & 1 else 2
        if halves[slot] >= 2 * PASSES:
            return True
    return False


@kernel
def _recorded(held: Array, items: Array, chosen: Array, key: int) -> tuple[Array, bool]:
    """The entries with a list added, unless its key is there. An item that is chosen loses its
    passes. `chosen` loses those that were chosen from this list before."""
    fresh = True
    for at in range(0, len(held), 2):
        if key and held[at] & ~_FLAGS == key:
            fresh = False
            for place in range(len(items) if held[at] & _CHOSEN else 0):
                chosen[place] &= items[place] != held[at + 1]
    picks = items[chosen]
    entries, size, picked = np.empty(len(held) + 4 * len(items), np.uint32), 0, len(picks) > 0
    for at in range(0, len(held) + 2 * len(items) * fresh, 2):
        if at < len(held):
            own, item = held[at] | (picked and key > 0 and held[at] & ~_FLAGS == key), held[at + 1]
        else:  # Backwards, so that the top of a long list is what is kept.
            own, item = key | picked, items[len(items) - 1 - (at - len(held)) // 2]
        entries[size], entries[size + 1], kept = own, item, True
        for place in range(0 if own & _CHOSEN else len(picks)):
            kept &= picks[place] != item
        size += 2 * kept
    latest = 0
    for place in range(len(picks) if key else 0):
        entries[size], entries[size + 1], size = key | _FLAGS, picks[place], size + 2
    while key and latest < size and entries[size - latest - 2] == key | _FLAGS:
        latest += 2
    return entries[max(size - max(2 * KEPT, latest), 0) : size], fresh
