"""Dislikes: an item sinks if it is nearer to what the person dislikes than to what they like.

Its weight is a rule and is not learned. People do go on rating the kinds that they dislike, so a
fit would learn to offer them more of those.
"""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import leaf
from heedful.compute.rows import RowArrays
from heedful.compute.simd import LANES, splat, store
from heedful.compute.vectors import add_scaled, dot
from heedful.models.base import Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import Weighing, aversion, disliked
from heedful.models.blend.signal import Column, Signal
from heedful.models.community import Query

_FACTORS = 128
_MOST_READ = 128


class Dislikes(Signal):
    name = "dislikes"
    columns = (Column("nearness", {"plain": -1.0}, fixed=True),)

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        if not people.averse:
            out[:, : len(people.rows)] = 0
            return
        als = self.parts.taste.arrays
        sums = np.empty((2, min(als["traits"].shape[1], _FACTORS)), np.float32)
        vectors = als["traits"], als["placed"], sums
        _nearness(people.rated, people.weighing, *vectors, items, counts, out)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        own = query.items[disliked(query.values, self.community.feedback)]
        cited = self.parts.taste.akin(own, item)
        return self.term("like", sums, "How like the items that you disliked it is", cited)


@leaf
def _nearness(
    rated: RowArrays,
    weighing: Weighing,
    vectors: Array,
    placed: Array,
    sums: Array,
    items: Array,
    counts: Array,
    out: Array,
) -> None:
    """With d and l the sums of the item's cosines with the disliked and the liked items, it is
    (d − l₊)₊, made steeper the larger the share of the person's items that they dislike."""
    (spans, own, values), width = rated, vectors.shape[1]
    depth = sums.shape[1]
    for person in range(len(spans)):
        start, end, hated = spans[person, 0], spans[person, 1], 0.0
        for entry in range(start, end if counts[person] else start):
            hated += aversion(values[entry], weighing)
        for place in range(counts[person]):
            out[0, person, place] = 0
        if hated == 0:
            continue
        for k in range(0, 2 * depth, LANES):
            store(sums, k, splat(0))
        strides = int(hated) // _MOST_READ + 1, (end - start) // _MOST_READ + 1
        for entry in range(start, end):
            liked = int(values[entry] > weighing.liked_above)
            weight = 1.0 if liked else aversion(values[entry], weighing) ** 2
            if weight and placed[own[entry]] and (entry - start) % strides[liked] == 0:
                at = own[entry] * width
                weight *= strides[liked] / np.sqrt(dot(vectors, at, vectors, at, depth) + 1e-20)
                add_scaled(sums, liked * depth, vectors, at, depth, np.float32(weight))
        sums[0, 0] = sums[1, 0] = 0  # The leading factor is little but popularity.
        steep = (1 + 10 * (hated / (end - start)) ** 2) / np.sqrt(max(hated, 1.0))
        for place in range(counts[person]):
            at = items[person, place] * width
            if placed[items[person, place]]:
                near = dot(sums, 0, vectors, at, depth)
                dear = dot(sums, depth, vectors, at, depth)
                near -= dear * (dear > 0)
                size = np.sqrt(dot(vectors, at, vectors, at, depth) + np.float32(1e-20))
                out[0, person, place] = steep * max(near, np.float32(0)) / size
