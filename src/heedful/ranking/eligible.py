"""Which items a request allows: the one place for filters, and for hidden and removed items."""

import re
import time
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.data import filters
from heedful.data.catalogue import Catalogue
from heedful.data.events.kinds import DISLIKE
from heedful.data.ids import noted_rows
from heedful.errors import HeedfulError
from heedful.models.base import NO_ROWS
from heedful.models.community import Query
from heedful.ranking.request import Request
from heedful.state.state import State

_MINUTE = 60_000_000
_RADIUS = re.compile(r"distance *<(=?) *(\d{1,5}(?:\.\d+)?)")


class Eligible(NamedTuple):
    """A mask of allowed items, which must not be written to, and rising rows to leave out too."""

    allowed: Array | None
    excluded: Array = NO_ROWS

    def less(self, rows: Array) -> Eligible:
        return Eligible(self.allowed, distinct(self.excluded, rows)) if len(rows) else self

    def within(self, mask: Array) -> Eligible:
        return Eligible(mask if self.allowed is None else mask & self.allowed, self.excluded)

    def holds(self, rows: Array) -> Array:
        """Whether each of these rows is eligible."""
        passing = np.ones(len(rows), np.bool_) if self.allowed is None else self.allowed[rows]
        if len(self.excluded):
            passing &= self.excluded.take(self.excluded.searchsorted(rows), mode="clip") != rows
        return passing

    def mask(self, count: int) -> Array:
        """A new mask that says it all."""
        mask = np.ones(count, np.bool_) if self.allowed is None else self.allowed.copy()
        mask[self.excluded] = False
        return mask

    def merged(self, count: int) -> Array | None:
        """The same, or `allowed` itself where that says it all."""
        return self.mask(count) if len(self.excluded) else self.allowed


def eligible_for(state: State, request: Request, notes: list[str]) -> Eligible:
    """What holds for everyone. An unknown item in `exclude` needs no note: it cannot be listed."""
    if request.near is not None and state.catalogue.place is None:
        problem = "near needs a latitude and a longitude in the items table"
        raise HeedfulError(problem, field="near", value=request.near)
    allowed = _passing(state, request)
    if request.among is not None:
        rows = noted_rows(state.items, request.among, "among", notes)
        rows, listed = rows[rows >= 0], np.zeros(len(state.items), np.bool_)
        listed[rows] = True if allowed is None else allowed[rows]
        allowed = listed
    if not request.exclude:
        return Eligible(allowed)
    excluded = state.items.rows(request.exclude)
    return Eligible(allowed, distinct(excluded[excluded >= 0]))


def turned_down(query: Query) -> Array:
    """The items in which a person said they are not interested. They never return."""
    return query.history.items[query.history.kinds == DISLIKE]


def passing(catalogue: Catalogue | None, request: Request, now: int | None = None) -> Array:
    """Which items pass a request's filters, of which it has some."""
    described = catalogue is not None and (catalogue.kinds or catalogue.left_out)
    extra = {}
    if catalogue is not None and catalogue.place and _reads_distance(request):
        extra["distance"] = catalogue.place.distances(request.near)  # type: ignore[arg-type]
    mask = filters.mask(request.where, catalogue if described else None, now=now, extra=extra)
    assert mask is not None
    return mask


def _reads_distance(request: Request) -> bool:
    return request.near is not None and any("distance" in text.lower() for text in request.where)


def _passing(state: State, request: Request) -> Array | None:
    visible = (
        state.cached("visible", lambda: _visible(state))
        if state.controls.hidden or state.removed
        else None
    )
    if not request.where:
        return visible
    if (close := _within_radius(state, request)) is not None:
        return close

    def both() -> Array:
        mask = passing(state.catalogue, request, now)
        return mask if visible is None else mask & visible

    now = request.at
    if now is None and state.catalogue.extras:
        # "The last 30 days" end at the site's present, to the minute so that the mask can be kept.
        now = (state.community.clock.now or time.time_ns() // 1000) // _MINUTE * _MINUTE
    return both() if _reads_distance(request) else state.cached((request.where, now), both)


def _within_radius(state: State, request: Request) -> Array | None:
    """`_passing`, if a radius spares measuring the distance to every item of a large catalogue."""
    near, store = request.near, state.profiles
    radius = near and next(filter(None, map(_RADIUS.fullmatch, request.where)), None)
    if not radius or near is None or store is None:
        return None
    if (found := store.ceilings.around(near, km := float(radius[2]))) is None:
        return None
    rows = found[0][found[1] <= km if radius[1] else found[1] < km]
    others = tuple(text for text in request.where if text != radius[0])
    allowed = _passing(state, request._replace(where=others))
    mask = np.zeros(len(state.items), np.bool_)
    mask[rows] = True if allowed is None else allowed[rows]
    return mask


def _visible(state: State) -> Array:
    hidden = state.items.rows(state.controls.hidden)
    mask = np.ones(len(state.items), np.bool_)
    mask[hidden[hidden >= 0]] = mask[state.removed] = False
    return mask
