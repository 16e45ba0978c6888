"""Recent taste: how like the person's latest items an item is, by ALS's vectors."""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import leaf
from heedful.compute.simd import LANES, splat, store
from heedful.compute.vectors import add_scaled, dot
from heedful.models.base import Term
from heedful.models.blend.people import People, Recent
from heedful.models.blend.signal import Column, Parts, Signal
from heedful.models.community import Query

_FADING = 0.7
_CITED_FROM = 5


class RecentTaste(Signal):
    """An item fades with the places since, for `latest`, and with the time since, for `current`."""

    name = "recent_taste"
    columns = tuple(Column(name, {"plain": 1.0, "share": 0.3}) for name in ("latest", "current"))

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return parts.community.order != "none"

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        vectors = self.parts.taste.arrays["traits"]
        means = np.empty((2, vectors.shape[1]), np.float32)
        pause = self.parts.scales.pause if self.community.order == "time" else 0.0
        _cosines(len(people.rows), people.recent, pause, vectors, means, items, counts, out)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        own = people.recent.items[0, : min(people.recent.counts[0], _CITED_FROM)]
        cited = self.parts.taste.akin(own[own != item], item)
        return self.term("like", sums, "How like your latest items it is", cited)


@leaf
def _cosines(
    people: int,
    recent: Recent,
    pause: float,
    vectors: Array,
    means: Array,
    items: Array,
    counts: Array,
    out: Array,
) -> None:
    width = vectors.shape[1]
    for person in range(people):
        for k in range(0, 2 * width, LANES):
            store(means, k, splat(0))
        faded = 1.0
        for back in range(recent.counts[person] * (counts[person] > 0)):
            at, strength = recent.items[person, back] * width, recent.strengths[person, back]
            scale = strength / np.sqrt(dot(vectors, at, vectors, at, width) + 1e-20)
            since = recent.ages[person, back]
            current = 1 / (1 + 2 * since / pause) if pause else 1.0 * (back == 0)
            add_scaled(means, 0, vectors, at, width, np.float32(scale * faded))
            add_scaled(means, width, vectors, at, width, np.float32(scale * current))
            faded *= _FADING
        first = 1 / np.sqrt(dot(means, 0, means, 0, width) + 1e-20)
        second = 1 / np.sqrt(dot(means, width, means, width, width) + 1e-20)
        for place in range(counts[person]):
            at = items[person, place] * width
            scale = np.float32(1) / np.sqrt(
                dot(vectors, at, vectors, at, width) + np.float32(1e-20)
            )
            out[0, person, place] = dot(means, 0, vectors, at, width) * scale * first
            out[1, person, place] = dot(means, width, vectors, at, width) * scale * second
