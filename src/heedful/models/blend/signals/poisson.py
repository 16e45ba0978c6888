"""HTPF's two rates: would the person notice the item, and would they like it."""

from collections.abc import Mapping

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.kernel import leaf
from heedful.compute.vectors import dot, prefetch_row
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import disliked
from heedful.models.blend.signal import Column, Parts, Signal, shares
from heedful.models.community import Query


class Poisson(Signal):
    name = "poisson"
    columns = (Column("attention", shares(0.3)), Column("preference", shares(0.3)))

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        assert parts.poisson is not None
        self.poisson = parts.poisson

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        """With an order to go by, it adds nothing."""
        return parts.poisson is not None and parts.community.order == "none"

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        traits = self.poisson.arrays["traits"]
        _rates(people.attention, people.preference, traits, items, counts, out)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        poisson, feedback = self.poisson, self.community.feedback
        noticed = poisson.akin(query.items[~disliked(query.values, feedback)], item)
        liked = poisson.akin(query.items[feedback.liked(query.values)], item)
        return [
            Term("attention", "notice", sums["attention"], poisson.leaders(query, item), noticed),
            Term("preference", "like", sums["preference"], NO_ROWS, liked),
        ]


@leaf
def _rates(
    attention: Array, preference: Array, traits: Array, items: Array, counts: Array, out: Array
) -> None:
    width = traits.shape[1]
    for person in range(len(attention)):
        for place in range(counts[person]):
            prefetch_row(traits, items[person, min(place + 12, counts[person] - 1)] * width)
            at = items[person, place] * width
            out[0, person, place] = dot(attention, person * width, traits, at, width)
            out[1, person, place] = dot(preference, person * width, traits, at, width)
