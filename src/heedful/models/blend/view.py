"""The catalogue as a block of people sees it: their shortlists, and any other item's score."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.simd import padded
from heedful.models.base import NO_ROWS, Ranked, Term
from heedful.models.blend.people import People
from heedful.models.blend.scoring import NO_FEATURES, keep_best, score
from heedful.models.blend.shortlist import BEYOND, LISTED, OWN, Scratch, Sheet, tally
from heedful.models.blend.table import SEEN, UNSEEN, Table
from heedful.models.community import Query

_CELLS_AT_ONCE = 30_000
_OUTSIDE = "Its place outside the shortlist that is scored in full"


class View:
    """It is valid for as long as it has `scratch` to itself and the community does not change.

    The score of one of the person's own items is its log odds against all that is new to them,
    plus `whole`. So seen and unseen items are on one scale.
    """

    def __init__(
        self, table: Table, weights: Array, dampers: Array, people: People, scratch: Scratch
    ) -> None:
        self.table, self.weights, self.dampers = table, weights, dampers
        self.people, self.scratch, self.count = people, scratch, len(people.rows)
        for signal, votes in zip(table.voters, scratch.votes, strict=True):
            signal.propose(people, votes)
        sheet = self.shortlists = scratch.sheet
        self._tally(sheet, True)
        for (signal, _, for_new), out in zip(table.fills, scratch.filled, strict=True):
            if for_new:
                signal.fill(people, sheet.items, sheet.counts, out)
        self._score(sheet, UNSEEN, True, NO_FEATURES)

    def _tally(self, sheet: Sheet, picking: bool) -> None:
        lists, ballot = self.shortlists[:2], self.scratch.ballot
        tally(ballot, self.people.rated, self.dampers, self.table.mixes, lists, picking, sheet)

    def _score(self, sheet: Sheet, side: int, picking: bool, kept: Array) -> None:
        scratch, weighing = self.scratch, (self.table.features, self.weights[side])
        person = self.people.contexts, scratch.peaks, scratch.ceilings, scratch.spare
        score(self.count, sheet, *weighing, *person, picking, kept)

    def sheet(self, items: Array, counts: Array | int, own: bool = False) -> Sheet:
        """The columns of each person's row of `items`, or of the one row that they share."""
        width = items.shape[-1]
        sheet = Sheet.blank(self.count, padded(width), len(self.table.columns))
        sheet.items[:, :width], sheet.counts[:] = items, counts
        self._tally(sheet, False)
        for signal, span, for_new in self.table.fills:
            if for_new or (own and (sheet.status == OWN).any()):
                signal.fill(self.people, sheet.items, sheet.counts, sheet.values[span])
        return sheet

    def features(self, sheet: Sheet) -> Array:
        """Of shape (people, features, places)."""
        kept = np.zeros((self.count, len(self.table.features), sheet.items.shape[1]), np.float32)
        self._score(sheet, UNSEEN, False, kept)
        return kept

    def whole(self) -> float:
        """The log of the sum of the exponentials of the first person's shortlist's scores."""
        scores = self.shortlists.scores[0, : self.shortlists.counts[0]].astype(np.float64)
        return float(np.logaddexp.reduce(scores)) if len(scores) else 0.0

    def scores(self, items: Array) -> Array:
        """The first person's scores."""
        scores = np.empty(len(items), np.float32)
        for lo in range(0, len(items), _CELLS_AT_ONCE):
            some = items[lo : lo + _CELLS_AT_ONCE]
            sheet, out = self.sheet(some, len(some), True), scores[lo : lo + len(some)]
            self._score(sheet, UNSEEN, False, NO_FEATURES)
            out[:] = sheet.scores[0, : len(some)]
            if len(own := np.flatnonzero(sheet.status[0] == OWN)):
                self._score(sheet, SEEN, False, NO_FEATURES)
                out[own] = sheet.scores[0, own] + np.float32(self.whole())
        return scores

    def fill(self, skipped: Array, allowed: Array, ties: Array, best: Array, scores: Array) -> None:
        """Fill blank lists with the best unseen items."""
        ceilings = self.scratch.ceilings
        request = skipped, allowed, ties, ceilings, best, scores
        if not keep_best(self.shortlists, LISTED, *request):
            return
        unsettled = (best[:, -1] < 0) | (scores[:, -1] <= ceilings[: self.count])
        rest = allowed.nonzero()[0] if len(allowed) else np.arange(len(ties))
        step = _CELLS_AT_ONCE // self.count
        for lo in range(0, len(rest), step):
            some = rest[lo : lo + step]
            sheet = self.sheet(some, len(some) * unsettled)
            self._score(sheet, UNSEEN, False, NO_FEATURES)
            keep_best(sheet, BEYOND, *request)

    def leaders(self, n: int) -> tuple[Array, float]:
        """The first person's shortlisted items that clear the ceiling, and the ceiling."""
        sheet, ceiling = self.shortlists, float(self.scratch.ceilings[0])
        listed = slice(sheet.counts[0])
        return sheet.items[0, listed][sheet.scores[0, listed] > ceiling], ceiling

    def together(self) -> Ranked:
        """The unseen items that go with the first person's own, and how strongly."""
        for signal, votes in zip(self.table.voters, self.scratch.votes, strict=True):
            for lane in (at for at, column in enumerate(signal.columns) if column.together):
                cast = slice(votes.counts[0])
                items, places = np.unique(votes.items[0, cast], return_inverse=True)
                sums = np.bincount(places, votes.values[0, cast, lane]) * self.dampers[items] ** 2
                kept = (sums > 0) & ~np.isin(items, self.people.rated[1])
                kept &= signal.community.raters.degrees(items) > 0
                return items[kept], sums[kept].astype(np.float32)
        return NO_ROWS, np.empty(0, np.float32)

    def explain(self, query: Query, item: int) -> list[Term]:
        """The first person's score, with each signal's part measured from an ordinary item's."""
        table, items = self.table, np.array([item], np.int32)
        sheet = self.sheet(items, 1, True)
        status, typical = sheet.status[0, 0], {s: s.typical() for s in table.signals}
        sheet.values[:, 0, 1] = [typical[s].get(column.name, 0) for s, column in table.columns]
        mine = self.people.contexts[0] @ self.weights[SEEN if status == OWN else UNSEEN]
        weighted = mine[:, None].astype(np.float64) * self.features(sheet)[0, :, :2]
        gains = np.bincount(table.features[:, 0], weighted @ (1, -1), len(table.columns)).tolist()
        terms = []
        for signal in table.signals:
            pairs = zip(table.columns, gains, strict=True)
            sums = {column.name: gain for (owner, column), gain in pairs if owner is signal}
            if any(sums.values()):
                terms += signal.terms(self.people, query, item, sums)
        served = float(self.scores(items)[0])
        if status == BEYOND and abs(squeeze := served - float(weighted[:, 0].sum())) > 1e-4:
            terms.append(Term("shortlist", "baseline", squeeze, measure=_OUTSIDE))
        terms.append(Term("baseline", "baseline", served - sum(t.contribution for t in terms)))
        return [term for term in terms if term.contribution]
