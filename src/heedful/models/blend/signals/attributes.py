"""Attributes: how much more often a person takes an item's genres or brand than people at large do.

A tag is a category's level, or one part of a level such as `Action|Comedy`. The items' tags are
read from the catalogue as it stands. The tags' shares and leading items are those of the fit.
"""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array, nest, section
from heedful.compute.executor import Executor
from heedful.compute.kernel import kernel
from heedful.compute.rows import RowArrays
from heedful.compute.sparse import Csr
from heedful.data.attributes import Attribute, level_key
from heedful.models.base import Term
from heedful.models.blend.people import People, Recent
from heedful.models.blend.scales import Weighing, aversion, disliked
from heedful.models.blend.signal import Column, Parts, Signal, Votes
from heedful.models.community import Community, Query
from heedful.models.factors.scorer import EVIDENCE

_MOST_ATTRIBUTES, _LEADERS, _MOST_TAGS, _MOST_READ = 3, 24, 3, 32
_IMAGINED_ITEMS = 5.0
_LEAST_SHARE = 1e-4
_SHORT_HISTORY = 6
_BY_CHANCE, _MOST_SURPRISE = 3.5, 4.0


class Tags:
    """One attribute's tags, numbered as they first appear among its levels."""

    def __init__(self, attribute: Attribute) -> None:
        numbers: dict[str, int] = {}
        parts = [
            sorted({numbers.setdefault(level_key(tag), len(numbers)) for tag in tags})
            for tags in attribute.tags()
        ]
        indptr = np.cumsum([0, *map(len, parts)])
        tags = np.array([tag for part in parts for tag in part], np.int32)
        self.attribute, self.levels = attribute, len(parts)
        self.matrix = Csr(indptr, tags, np.empty(0, np.float32), len(numbers))

    def of(self, items: Array) -> tuple[Array, Array]:
        """For each tag of these items: the item's place among them, and the tag."""
        levels = self.attribute.values[items]
        places = np.flatnonzero(~np.isnan(levels))
        rows = levels[places].astype(np.int64)
        sizes = self.matrix.degrees[rows]
        entries = np.arange(sizes.sum()) + np.repeat(
            self.matrix.indptr[rows + 1] - sizes.cumsum(), sizes
        )
        return places.repeat(sizes), self.matrix.indices[entries]


class Attributes(Signal):
    """`focus` is a rule, for those who take or shun one kind of item far beyond chance.

    It fades as their history grows, since the other signals then know their taste.
    """

    name = "attributes"
    columns = (
        Column("votes", mix=0.3),
        Column("lift", {"plain": 0.3}),
        Column("focus", {"plain": 1.0}, fixed=True),
        Column("shunned", {"plain": -1.0}, fixed=True),
    )
    most_votes = _MOST_ATTRIBUTES * _MOST_TAGS * _LEADERS

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        self._tags: dict[str, Tags] = {}
        self.fitted = {
            name: section(saved, str(place)) or self._work_out(name)
            for place, name in enumerate(_categories(self.community))
            if not saved or f"{place}/shares" in saved
        }

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return bool(_categories(parts.community))

    def tags(self, name: str) -> Tags:
        attribute, tags = self.community.catalogue.attributes[name], self._tags.get(name)
        if tags is None or tags.attribute is not attribute or tags.levels < len(attribute.levels):
            tags = self._tags[name] = Tags(attribute)
        return tags

    def _work_out(self, name: str) -> dict[str, Array]:
        raters, tags = self.community.raters.degrees(), self.tags(name)
        order = np.lexsort((self.community.items.ties, -raters))[: np.count_nonzero(raters)]
        places, found = tags.of(order)
        shares = np.bincount(found, raters[order[places]], tags.matrix.columns) / max(
            raters.sum(), 1
        )
        by_tag = np.argsort(found, kind="stable")
        places, found = places[by_tag], found[by_tag]
        ranks = np.arange(len(found)) - found.searchsorted(found)
        leading, kept = np.full((len(shares), _LEADERS), -1, np.int32), ranks < _LEADERS
        leading[found[kept], ranks[kept]] = order[places[kept]]
        return {"shares": shares.astype(np.float32), "leading": leading}

    def arrays(self) -> dict[str, Array]:
        named = (nest(str(place), own) for place, own in enumerate(self.fitted.values()))
        return {name: array for own in named for name, array in own.items()}

    def _judge(self, people: People, items: Array, counts: Array, out: Array, votes: Votes) -> None:
        for name, own in self.fitted.items():
            tags, taken = self.tags(name), (people.rated, people.recent, people.weighing)
            table = tags.attribute.values, tags.matrix.indptr, tags.matrix.indices
            _judge(*taken, *table, own["shares"], own["leading"], items, counts, out, votes)

    def propose(self, people: People, votes: Votes) -> None:
        votes.counts[:] = 0
        self._judge(people, votes.items, votes.counts, _NO_COLUMNS, votes)

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        out[:, : len(people.rows)] = 0
        self._judge(people, items, counts, out, _NO_VOTES)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        shared, hated = np.zeros(len(query.items)), disliked(query.values, self.community.feedback)
        for name in self.fitted:
            places, found = self.tags(name).of(query.items)
            common = np.isin(found, self.tags(name).of(np.array([item]))[1])
            shared += np.bincount(places[common], minlength=len(shared))
        order = np.argsort(-shared, kind="stable")[: np.count_nonzero(shared)]
        order, kinds = order[query.items[order] != item], " and ".join(self.fitted)
        liked, shunned = (query.items[order[hated[order] == side]][:EVIDENCE] for side in (0, 1))
        return [
            Term(
                self.name, "like", sums["lift"] + sums["focus"], items=liked, measure=_FOR % kinds
            ),
            Term("shunned", "like", sums["shunned"], items=shunned, measure=_AGAINST % kinds),
        ]


_FOR = "How often you pick items like it in %s"
_AGAINST = "How often you disliked items like it in %s"
_NO_COLUMNS = np.empty((0, 0, 0), np.float32)
_NO_VOTES = Votes(np.empty((0, 0), np.int32), _NO_COLUMNS, np.empty(0, np.int64))


def _categories(community: Community) -> list[str]:
    held = community.catalogue.attributes.items()
    return [name for name, attribute in held if attribute.kind == "category"][:_MOST_ATTRIBUTES]


@kernel
def _judge(
    rated: RowArrays,
    recent: Recent,
    weighing: Weighing,
    levels: Array,
    indptr: Array,
    tags: Array,
    shares: Array,
    leading: Array,
    items: Array,
    counts: Array,
    out: Array,
    votes: Votes,
) -> None:
    """Add one attribute's part to `out`, or if that is empty, to `votes`.

    A tag that k of a person's n items have, and a share p of all ratings, has the lift
    log((k/p + 5) / (n + 5)). Its surprise is k·log(k/(n·p)) less what chance gives, if k > 2n/3.
    """
    (spans, own, values), known = rated, len(shares)
    tallies, worths = np.zeros((2, known), np.float32), np.zeros((3, known), np.float32)
    touched, sizes = np.empty(known + 1, np.int32), np.zeros(2, np.float32)
    for person in range(len(spans)):
        start, end, count = spans[person, 0], spans[person, 1], 0
        sizes[0] = sizes[1] = 0
        for entry in range(start - recent.counts[person], end):
            if entry < start:
                item, side, weight = recent.items[person, start - 1 - entry], 0, 1.0
            else:
                item, weight = own[entry], aversion(values[entry], weighing)
                side, weight = int(weight > 0), weight or 1.0
                sampled = (entry - start) % ((end - start) // _MOST_READ + 1) == 0
                if not side and (recent.counts[person] or not sampled):
                    continue
            if not np.isnan(levels[item]):
                sizes[side] += weight
                for at in range(indptr[int(levels[item])], indptr[int(levels[item]) + 1]):
                    tag = tags[at]
                    if tag < known:
                        touched[count] = tag
                        count += tallies[0, tag] + tallies[1, tag] == 0
                        tallies[side, tag] += weight
        for at in range(count):
            tag = touched[at]
            share = max(shares[tag], _LEAST_SHARE)
            worths[0, tag] = np.log(1 + tallies[0, tag] / share / _IMAGINED_ITEMS)
            for side in range(2):
                k, n = tallies[side, tag], sizes[side] + (tallies[0, tag] if side else 0)
                surprise = k * np.log(k / (n * share)) - _BY_CHANCE if k > max(2 * n / 3, 2) else 0
                worths[1 + side, tag] = min(max(surprise, 0), _MOST_SURPRISE)
            worths[1, tag] *= min(_SHORT_HISTORY / max(sizes[0], 1), 1) ** 2
        base = np.log(1 + sizes[0] / _IMAGINED_ITEMS)
        for place in range(counts[person] if len(out) else 0):
            level, lift = levels[items[person, place]], 0.0
            if not np.isnan(level):
                first, last, focus, shunned = indptr[int(level)], indptr[int(level) + 1], 0.0, 0.0
                for at in range(first, last):
                    tag = tags[at]
                    if tag < known:
                        lift += worths[0, tag] - base
                        focus, shunned = max(focus, worths[1, tag]), max(shunned, worths[2, tag])
                out[0, person, place] += lift / np.sqrt(max(last - first, 1))
                out[1, person, place] = max(out[1, person, place], focus)
                out[2, person, place] = max(out[2, person, place], shunned)
        for _ in range(0 if len(out) else _MOST_TAGS):
            best, most = -1, 0.0
            for at in range(count):
                tag = touched[at]
                pull = (worths[0, tag] - base + worths[1, tag]) * tallies[0, tag] / sizes[0]
                best, most = (tag, pull) if pull > most else (best, most)
            for rank in range(_LEADERS if best >= 0 else 0):
                if leading[best, rank] >= 0:
                    votes.items[person, votes.counts[person]] = leading[best, rank]
                    votes.values[person, votes.counts[person], 0] = most**2 / (4 + rank)
                    votes.counts[person] += 1
                tallies[0, best] = 0
        for at in range(count):
            tag = touched[at]
            tallies[0, tag] = tallies[1, tag] = worths[0, tag] = worths[1, tag] = worths[2, tag] = 0
