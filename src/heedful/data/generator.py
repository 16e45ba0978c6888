"""Generated ratings and follows of any size, with planted tastes and social influence.

Each item has a topic. Each person has a main and a second topic, and mostly follows people who
share one. A person's picks come from their topics, from what the people they follow picked, and
from overall popularity. Stars rise with an item's quality and its fit to the person's topics.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, cut
from heedful.compute.kernel import inline, kernel
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.feedback import Feedback
from heedful.data.io.reading import with_note
from heedful.data.tables.limits import MAX_ROWS
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError

DOUBAN: dict[str, Any] = {
    "users": 129_490,
    "items": 58_541,
    "ratings": 16_800_000,
    "follows": 1_700_000,
}

_MAIN, _SECOND, _COPIED = 0.55, 0.2, 0.3
_TICKETS_EACH = 8
_FIRST_TIME, _SPAN = 1_672_531_200, 2 * 365 * 86_400


@dataclass(frozen=True, eq=False)
class Planted:
    """Generated data and the truth behind it. `tastes` holds each user's two topics."""

    data: Dataset
    tastes: Array
    topics: Array
    quality: Array


def generate(
    users: int = 10_000,
    items: int = 5_000,
    ratings: int = 200_000,
    follows: int = 0,
    seed: int = 0,
    *,
    popularity: str = "heavy",
    times: bool = False,
) -> Dataset:
    """Exactly this many star ratings and follows, the same for a seed on any number of threads.

    `popularity` is "heavy", for long tails of activity and popularity, or "flat".
    """
    return plant(users, items, ratings, follows, seed, popularity=popularity, times=times).data


def plant(
    users: int,
    items: int,
    ratings: int,
    follows: int,
    seed: int,
    *,
    popularity: str = "heavy",
    times: bool = False,
    topics: int | None = None,
) -> Planted:
    _check("users", users, 1, MAX_ROWS)
    _check("items", items, 1, MAX_ROWS // (4 * _TICKETS_EACH))
    _check("ratings", ratings, 1, min(users * items, MAX_ROWS))
    _check("follows", follows, 0, min(users * (users - 1), MAX_ROWS))
    _check("seed", seed, 0, 2**63 - 1)
    if popularity not in ("heavy", "flat"):
        raise HeedfulError(f'popularity must be "heavy" or "flat", not {popularity!r}')
    spread = 1.0 if popularity == "heavy" else 0.0
    random = np.random.default_rng(seed)
    count = topics or int(np.clip(np.sqrt(min(users, items)) / 4, 1, 32))
    item_topics = random.permutation(items) % count
    tastes = np.column_stack(
        (random.permutation(users) % count, random.integers(count, size=users))
    )
    activity = random.lognormal(0, 1.2 * spread, users)
    quality, leniency = random.normal(0, 0.5, items), random.normal(0, 0.35, users)
    appeal = random.lognormal(0.6 * spread * quality, 1.8 * spread)
    fame = random.lognormal(0.5 * np.log(activity), 1.2 * spread)
    sociability = random.lognormal(0.5 * np.log(activity), 0.9 * spread)

    sizes = _sizes(sociability, follows, users - 1)
    graph = _draw(random, sizes, tastes, tastes[:, 0], fame, Csr.empty(users, users), True)
    seen = _draw(
        random, _sizes(activity, ratings, items), tastes, item_topics, appeal, graph, False
    )
    for lo, hi in cut(seen.indptr, 2**18):
        span = slice(seen.indptr[lo], seen.indptr[hi])
        who, what = (
            np.repeat(np.arange(lo, hi), np.diff(seen.indptr[lo : hi + 1])),
            seen.indices[span],
        )
        topic = item_topics[what]
        fit = np.where(topic == tastes[who, 0], 0.8, 0.5 * (topic == tastes[who, 1]))
        noise = 0.75 * random.standard_normal(len(who), np.float32)
        seen.values[span] = np.clip(
            np.rint(3.1 + fit + quality[what] + leniency[who] + noise), 1, 5
        )
    stamps = None
    if times:
        stamps = random.integers(_FIRST_TIME, _FIRST_TIME + _SPAN, ratings)
        stamps *= 1_000_000
    names = (Vocabulary(list(map(str, range(1, size + 1)))) for size in (users, items))
    data = Dataset(next(names), next(names), seen, graph, Feedback(), stamps)
    return Planted(
        with_note(data, f"Generated data, from the seed {seed}."), tastes, item_topics, quality
    )


def _check(name: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, Integral) or not low <= value <= high:
        raise HeedfulError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")


def _sizes(weights: Array, total: int, most: int) -> Array:
    """Whole numbers in proportion to `weights` that add up to `total`, none 0 if that can be."""
    most = min(most, max(most // 3, 2 * total // len(weights) + 1))
    sizes = np.full(len(weights), int(total >= len(weights)))
    while left := total - int(sizes.sum()):
        running = np.cumsum(weights * (sizes < most))
        shares = np.diff(np.rint(running * (left / running[-1])), prepend=0).astype(np.int64)
        sizes = np.minimum(sizes + shares, most)
    return sizes


def _draw(
    random: np.random.Generator,
    sizes: Array,
    tastes: Array,
    topics: Array,
    weights: Array,
    graph: Csr,
    people: bool,
) -> Csr:
    """`sizes[u]` distinct picks for each person, among things that hold tickets by weight."""
    order = np.argsort(topics, kind="stable").astype(np.int32)
    shares = np.ceil(weights[order] * (_TICKETS_EACH / weights.mean())).astype(np.int64)
    tickets: Array = np.repeat(order, shares)
    bounds: Array = np.searchsorted(topics[tickets], np.arange(tastes.max() + 2))
    indptr = np.concatenate(([0], np.cumsum(sizes)))
    indices = np.empty(indptr[-1], np.int32)
    shared = (indptr, tastes, tickets, bounds, graph.indptr, graph.indices)
    salt = int(random.integers(2**62))

    def fill(rows: tuple[int, int]) -> None:
        keys = np.empty(indptr[rows[1]] - indptr[rows[0]], np.int64)
        taken_by = np.full(len(topics), -1, np.int32)
        _pick_rows(rows[0], rows[1], *shared, people, salt, taken_by, keys)
        keys.sort()
        indices[indptr[rows[0]] : indptr[rows[1]]] = keys & 0xFFFFFFFF

    Executor().map(fill, cut(indptr, max(2**17, len(topics))))
    return Csr(indptr, indices, np.ones(len(indices), np.float32), len(topics))


@inline
def _uniforms(salt: int, person: int, step: int) -> tuple[float, float]:
    """Two numbers in [0, 1) that depend on the arguments alone (the SplitMix64 finish)."""
    state = np.uint64(salt + (person << 32) + step) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    state ^= state >> np.uint64(31)
    return (state >> np.uint64(32)) / 2.0**32, (state & np.uint64(0xFFFFFFFF)) / 2.0**32


@kernel
def _pick_rows(
    lo: int,
    hi: int,
    indptr: Array,
    tastes: Array,
    tickets: Array,
    bounds: Array,
    follow_indptr: Array,
    followed: Array,
    people: bool,
    salt: int,
    taken_by: Array,
    keys: Array,
) -> None:
    """A person's nth own pick is a function of n, so a follower can copy it in any order."""
    done = 0
    for person in range(lo, hi):
        size, friends = (
            indptr[person + 1] - indptr[person],
            follow_indptr[person + 1] - follow_indptr[person],
        )
        goal, tries, own = done + size, 0, 0
        if people:
            taken_by[person] = person
        while done < goal:
            tries += 1
            chance, where = _uniforms(~salt, person, tries)
            source, step = person, own
            if friends and chance < _COPIED:
                source = followed[follow_indptr[person] + int(chance / _COPIED * friends)]
                step = int(where**2 * (1 - _COPIED) * (indptr[source + 1] - indptr[source]))
            else:
                own += 1
            which, place = _uniforms(salt, source, step)
            first, last = 0, len(tickets)
            if which < _MAIN + _SECOND:
                topic = tastes[source, int(which >= _MAIN)]
                if bounds[topic] < bounds[topic + 1]:
                    first, last = bounds[topic], bounds[topic + 1]
            pick = tickets[first + int(place * (last - first))]
            if tries > 4 * size + 16:  # Nearly all that this person is drawn to is taken.
                pick = int(where * len(taken_by))
            if taken_by[pick] != person:
                taken_by[pick] = person
                keys[done] = person << 32 | pick
                done += 1
