"""Blend's weighted features, gathered into terms with the people and items behind each."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.rows import Rows
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend import shortlist as signal
from heedful.models.blend.item_stats import LIKES, STRENGTH
from heedful.models.community import GUEST, Query
from heedful.models.factors.scorer import EVIDENCE

if TYPE_CHECKING:
    from heedful.models.blend.serving import BlendScorer


def reasons(
    scorer: BlendScorer,
    scratch: signal.Scratch,
    query: Query,
    item: int,
    weighted: Array,
    score: float,
) -> list[Term]:
    community = scorer.community
    parts = weighted.astype(np.float64).reshape(4, 8)
    signals, item_stats_of = parts[:3].sum(0).tolist(), parts[3]
    quality = float(item_stats_of[LIKES] + item_stats_of[STRENGTH])
    liked = query.items[community.feedback.liked(query.values)]
    raters = community.raters.row(item)[0]
    fans = NO_ROWS if query.row == GUEST else community.followers.row(query.row)[0]

    def foremost(people: Array) -> Array:
        """The most selective raters first, as they count for most."""
        return people[np.argsort(community.ratings.degrees(people), kind="stable")[:EVIDENCE]]

    nearest, _ = signal.nearest_people(scratch, query.row, query.items, scorer.parts.graph)
    shared = [
        community.ratings.row(person)[0] for person in foremost(_among(nearest, raters)).tolist()
    ]
    common = _in_both(query.items, distinct(NO_ROWS, *shared))
    common = common[np.argsort(community.raters.degrees(common), kind="stable")[:EVIDENCE]]
    poisson, taste = scorer.poisson, signals[signal.TASTE] + signals[signal.BROAD_TASTE]
    terms = [
        Term(
            "taste",
            "like",
            taste,
            NO_ROWS,
            scorer.taste.akin(liked if len(liked) else query.items, item),
        ),
        Term(
            "related",
            "notice",
            signals[signal.RELATED],
            NO_ROWS,
            _sources(scorer.related, query.items, item),
        ),
        Term("neighbours", "notice", signals[signal.NEIGHBOURS], NO_ROWS, common),
        Term(
            "followees",
            "notice",
            signals[signal.FOLLOWEES],
            foremost(_in_both(query.follows, raters)),
        ),
        Term("followers", "notice", signals[signal.FOLLOWERS], foremost(_in_both(fans, raters))),
        Term(
            "attention",
            "notice",
            signals[signal.ATTENTION],
            poisson.leaders(query, item),
            poisson.akin(query.items, item),
        ),
        Term("preference", "like", signals[signal.PREFERENCE], NO_ROWS, poisson.akin(liked, item)),
        Term("popularity", "notice", float(item_stats_of.sum()) - quality),
        Term("quality", "like", quality),
    ]
    squeeze = score - float(parts.sum())
    if abs(squeeze) > 1e-5:
        terms.append(Term("shortlist", "baseline", squeeze))
    return [term for term in terms if term.contribution]


def _among(rows: Array, rising: Array) -> Array:
    return rows[rising.searchsorted(rows) < rising.searchsorted(rows, "right")]


def _in_both(one: Array, other: Array) -> Array:
    """Of two rising arrays, at a cost set by the shorter."""
    return _among(*sorted((one, other), key=len))


def _sources(related: Rows, history: Array, item: int) -> Array:
    """The items of a history that are most strongly related to `item`."""
    lists = related.take(history, 0)
    found = np.flatnonzero(lists.indices == item)
    found = found[np.argsort(-lists.values[found], kind="stable")[:EVIDENCE]]
    return history[lists.entry_rows()[found]]
