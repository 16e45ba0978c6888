"""The one function that ranks: eligible items, the person's order of them, then the rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.ids import noted_rows
from heedful.data.vocabulary import Ids
from heedful.models.base import NO_ROWS, Ranked
from heedful.models.community import Query
from heedful.ranking.eligible import Eligible, eligible_for, turned_down
from heedful.ranking.guest import Guest, guest_query
from heedful.ranking.orders import Given, Newest, Order, Trends
from heedful.ranking.personal import Personal, in_order
from heedful.ranking.request import NO_RULES, Request
from heedful.ranking.rules import Arrangement
from heedful.ranking.similar import Similar
from heedful.state.state import NOBODY, POPULAR, State

Who = str | Guest | None
"""A user's canonical id, known or not, a guest, or nobody in particular."""


class Ranking(NamedTuple):
    """People by places from the request's offset, with item -1 in a vacant place."""

    items: Array
    scores: Array
    basis: Sequence[int] | Array
    notes: list[str]


def rank(state: State, people: Sequence[Who], request: Request) -> Ranking:
    """The caller holds the state's lock."""
    notes: list[str] = []
    eligible, skip = eligible_for(state, request, notes), request.offset
    depth = min(skip + request.n, len(state.items)) if request.n else 0
    if len(people) == 1:
        rows, scores, basis = _list_for(state, people[0], request, depth, eligible, notes)
        return Ranking(rows[None, skip:], scores[None, skip:], (basis,), notes)

    allowed = eligible.merged(len(state.items))
    depth = depth if allowed is None else min(depth, int(np.count_nonzero(allowed)))
    items, scores = np.full((len(people), depth), -1, np.int32), np.zeros((len(people), depth))
    rows, bases = _plain_rows(state, people, request), np.full(len(people), POPULAR, np.uint32)
    known, community = rows >= 0, state.community
    links = (each.degrees(rows[known]) for each in (community.ratings, community.follows))
    bases[known] = state.basis(*links)
    for scorer, served in (state.scorer, bases != POPULAR), (state.popular, bases == POPULAR):
        group = np.flatnonzero(served & known)
        if len(group) and depth:
            items[group], scores[group] = scorer.top_for(
                rows[group], depth, state.executor, allowed
            )
    for place in np.flatnonzero(~known).tolist():
        best, own, bases[place] = _list_for(state, people[place], request, depth, eligible, notes)
        items[place, : len(best)], scores[place, : len(best)] = best, own
    return Ranking(items[:, skip:], scores[:, skip:], bases, list(dict.fromkeys(notes)))


def query_for(state: State, who: Who, at: int | None, notes: list[str]) -> Query:
    if isinstance(who, Guest):
        return guest_query(state, who, at, notes)
    return NOBODY if who is None else state.query(who, at)


def personal_for(state: State, who: Who, request: Request, notes: list[str]) -> Personal:
    query = query_for(state, who, request.at, notes)
    return Personal(state, _user(state, who, query), query, request, notes)


def _user(state: State, who: Who, query: Query) -> str | None:
    """A user's id as it is held, which for a number may be its other spelling."""
    return state.users.texts[query.row] if query.row >= 0 else who if type(who) is str else None


def _list_for(
    state: State, who: Who, request: Request, depth: int, eligible: Eligible, notes: list[str]
) -> tuple[Array, Array, int]:
    person = personal_for(state, who, request, notes)
    order: Order = person
    if request.repeats or request.shown is not None:
        eligible = eligible.less(turned_down(person.query))
    if request.repeats == "only":
        eligible = eligible.within(~Eligible(None, person.query.items).mask(len(state.items)))
    if request.shown is not None:
        order = Given(*_given(person, request, notes))
    elif request.order in ("similar", "together"):
        order = Similar(person, request, notes)
    elif request.order != "personal":
        seen = NOBODY if request.repeats else person.query
        order = (Trends if request.order == "trending" else Newest)(state, seen)
    user = _user(state, who, person.query)
    rotates = request.shown is None and user is not None and state.showings.rotates(user)
    if not depth:
        return NO_ROWS, np.empty(0, np.float32), person.basis
    if request.rules is NO_RULES and not rotates:
        return *order.top(depth, eligible), person.basis
    arrangement = Arrangement(state, user, rotates, order, eligible, request.rules)
    return *arrangement.top(depth, notes), person.basis


def _given(person: Personal, request: Request, notes: list[str]) -> Ranked:
    """A caller's known items, best first. With nothing to go on, they keep their order."""
    assert request.shown is not None
    state = person.state
    placed = person.unknown_scores(request.shown)
    others = (item for item in dict.fromkeys(request.shown[0]) if item not in placed)
    rows = noted_rows(state.items, others, "rerank", notes)
    rows = rows[rows >= 0]
    scores = person.scores(rows, request.shown)
    if state.rated:
        return in_order(state, rows, scores, len(rows))
    order = np.argsort(-scores, kind="stable")
    return rows[order], scores[order]


def _plain_rows(state: State, people: Sequence[Who], request: Request) -> Array:
    """The row of each user whose list is simply the model's, and -1 for everyone else."""
    store, usual = state.profiles, Request()
    asked = request._replace(n=usual.n, offset=0, where=(), among=None, exclude=())
    if asked != usual or (store is not None and store.reorders_everyone):
        return np.full(len(people), -1, np.int32)
    texts = [who if type(who) is str else "" for who in people]
    rows = state.users.translation(Ids(texts, NO_ROWS))
    if store:
        rows[np.fromiter(map(store.__contains__, texts), np.bool_, len(texts))] = -1
    if state.showings:
        rows[np.fromiter(map(state.showings.rotates, texts), np.bool_, len(texts))] = -1
    return rows
