"""Every read for one person, returning plain Python values. The frames are made from these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.history import NEVER
from heedful.data.guest import Guest
from heedful.data.selection import Where, count, id_list, known_row, known_rows
from heedful.models.base import NO_ROWS, Scorer
from heedful.models.community import Query
from heedful.ranking.reasons import CHOICE_ASPECT, Reason, reason_for
from heedful.recommender.listing import BASES, Listing
from heedful.state.state import State

Trying = Sequence[tuple[Any, Any]]
"""(shown, chosen) pairs that are learned for one call only, and never stored."""

_NO_SCORES = np.empty(0, np.float32)


class Plain:
    """`Recommender.plain`: the same reads without frames, for a service's request path."""

    def __init__(self, site: State) -> None:
        self._site = site

    def recommend(
        self,
        user: Any,
        n: int = 10,
        where: Where = None,
        among: Any = None,
        exclude: Any = None,
        offset: int = 0,
        trying: Trying = (),
    ) -> Listing:
        site, n, offset = self._site, count("n", n), count("offset", offset)
        with site.lock:
            query = site.query(user)
            scorer, basis = site.serving(query)
            allowed, excluded = site.selector.select(where, among, exclude)
            state = (
                site.state(user, scorer, query, trying) if site.book is not None or trying else None
            )
            rows, scores = best_items(site, scorer, query, state, offset + n, allowed, excluded)
            if offset:
                rows, scores = rows[offset:], scores[offset:]
            return Listing.of(
                site.items, rows, scores, site.catalogue.titles, BASES[basis], offset + 1
            )

    def rerank(self, user: Any, items: Any, trying: Trying = ()) -> Listing:
        site = self._site
        with site.lock:
            query = site.query(user)
            scorer, basis = site.serving(query)
            state = site.state(user, scorer, query, trying)
            if site.book is None:
                listed = id_list(items, "item")
                ids = [item.get("item") if isinstance(item, Mapping) else item for item in listed]
                rows = known_rows(site.items, ids, "item", "rerank")
                scores = scorer.scores(query, rows)
            else:
                showing = site.book.showing(items)
                rows = showing.rows
                scores = site.book.scores(state, showing, partial(scorer.scores, query))
            order = np.lexsort((site.items.ties[rows], -scores))
            return Listing.of(
                site.items, rows[order], scores[order], site.catalogue.titles, BASES[basis]
            )

    def probabilities(self, user: Any, items: Any, trying: Trying = ()) -> Array:
        site = self._site
        with site.lock:
            book, query = site.profiles(), site.query(user)
            scorer, _ = site.serving(query)
            state = site.state(user, scorer, query, trying)
            return book.probabilities(state, book.showing(items), partial(scorer.scores, query))

    def profile(self, user: Any, trying: Trying = ()) -> list[dict[str, Any]]:
        site = self._site
        with site.lock:
            query = site.query(user)
            return site.profiles().describe(site.state(user, site.serving(query)[0], query, trying))

    def explain(self, user: Any, item: Any, trying: Trying = ()) -> list[Reason]:
        site = self._site
        with site.lock:
            query, row = site.query(user), known_row(site.items, item, "item")
            scorer, _ = site.serving(query)
            reasons = [reason_for(site, query, row, term) for term in scorer.explain(query, row)]
            state = site.state(user, scorer, query, trying)
            if state is not None:
                parts = site.profiles().contributions(state, row, partial(scorer.scores, query))
                reasons += [
                    Reason(CHOICE_ASPECT, part.attribute, float(part.contribution), part.text)
                    for part in parts
                ]
        return sorted(reasons, key=lambda each: (each.aspect == "baseline", -each.contribution))

    def similar_items(
        self, item: Any, n: int = 10, where: Where = None, among: Any = None, exclude: Any = None
    ) -> Listing:
        site, n = self._site, count("n", n)
        with site.lock:
            row = known_row(site.items, item, "item")
            allowed, excluded = site.selector.select(where, among, exclude)
            if len(excluded):
                allowed = site.selector.without(allowed, excluded)
            found = site.scorer.similar_items(row, min(n, len(site.items)), allowed)
            return Listing.of(site.items, *found, site.catalogue.titles)

    def similar_users(self, user: Any, n: int = 10) -> Listing:
        site, n = self._site, count("n", n)
        with site.lock:
            if not isinstance(user, Guest):
                known_row(site.users, user, "user")
            query = site.query(user)
            n = min(n, len(site.users)) if len(query.items) or len(query.follows) else 0
            return Listing.of(site.users, *site.scorer.similar_users(query, n))

    def suggest_follows(self, user: Any, n: int = 10) -> Listing:
        site, n = self._site, count("n", n)
        with site.lock:
            found = site.scorer.suggest_follows(site.query(user), min(n, len(site.users)))
            return Listing.of(site.users, *found)

    def history(self, user: Any) -> Listing:
        """A person's rated items, best first. The score is the rating or count, and -1 if empty."""
        site = self._site
        with site.lock:
            query = site.query(user)
            order = np.argsort(-query.values, kind="stable")
            return Listing.of(
                site.items, query.items[order], query.values[order], site.catalogue.titles
            )

    def follows(self, user: Any) -> list[Any]:
        """The ids of the users whom a person follows."""
        site = self._site
        with site.lock:
            return [site.users.id(row) for row in site.query(user).follows.tolist()]

    def records(self, items: Any) -> list[dict[str, Any]]:
        """Each item's id, title and attributes."""
        site = self._site
        with site.lock:
            rows = known_rows(site.items, items, "item", "").tolist()
            titles = site.catalogue.titles
            return [
                {
                    "item": site.items.id(row),
                    "title": None if titles is None else titles[row],
                    "attributes": site.catalogue.record(row),
                }
                for row in rows
            ]

    def people(self) -> list[str]:
        """The id, as text, of everyone on whom anything is held."""
        with self._site.lock:
            return self._site.everyone()

    def sample(self, n: int, seed: int = 0, where: Where = None) -> list[Any]:
        """The ids of up to n items, drawn at random from those that pass the filters."""
        site = self._site
        with site.lock:
            allowed, _ = site.selector.select(where, None, None)
            rows = np.arange(len(site.items)) if allowed is None else np.flatnonzero(allowed)
            drawn = np.random.default_rng(seed).choice(rows, min(n, len(rows)), replace=False)
            return [site.items.id(row) for row in drawn.tolist()]

    def has_item(self, item: Any) -> bool:
        with self._site.lock:
            return self._site.items.row(item) >= 0

    def attribute_names(self) -> list[str]:
        with self._site.lock:
            return list(self._site.catalogue.attributes)

    def attributes(self) -> list[dict[str, Any]]:
        """Each attribute's name and kind, with a number's range or a category's levels."""
        described = []
        with self._site.lock:
            for name, attribute in self._site.catalogue.attributes.items():
                record: dict[str, Any] = {"name": name, "kind": attribute.kind}
                values = attribute.values[~np.isnan(attribute.values)]
                if attribute.kind == "category":
                    record["levels"] = sorted({tag for tags in attribute.tags() for tag in tags})
                elif attribute.kind == "number" and len(values):
                    record |= {"low": float(values.min()), "high": float(values.max())}
                described.append(record)
        return described

    def fitted_times(self, users: Sequence[Any], items: Sequence[Any]) -> list[int]:
        """When each pair was rated, as fitted or loaded: microseconds since 1970, or `NEVER`."""
        site = self._site
        with site.lock:
            if site.times is None:
                return [NEVER] * len(users)
            return site.times.fitted(site.users.rows(users), site.items.rows(items)).tolist()

    def fitted_until(self, user: str) -> int:
        """The same for a person's last list in the choices that were fitted."""
        with self._site.lock:
            book = self._site.book
            return NEVER if book is None else book.fitted_until.get(user, NEVER)


def best_items(
    site: State,
    scorer: Scorer,
    query: Query,
    state: Any,
    n: int,
    allowed: Array | None,
    excluded: Array,
) -> tuple[Array, Array]:
    """A person's top n by the served score: the model's, plus their profile's if they have one."""
    n = min(n, len(site.items))
    if n == 0:
        return NO_ROWS, _NO_SCORES
    if state is None:
        return scorer.top(query, n, allowed, excluded)
    eligible = site.selector.without(allowed, np.concatenate((excluded, query.items)))
    with scorer.outlook(query) as outlook:
        leaders = partial(outlook.top, allowed=allowed, exclude=excluded)
        return site.profiles().top(state, n, eligible, outlook.scores, leaders)
