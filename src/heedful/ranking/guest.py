"""A person whom the recommender does not know, described in the call itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.data.events.fold import fold_person
from heedful.data.events.history import Events, retracted
from heedful.data.events.kinds import DISLIKE, RATING, RETRACT, EventKinds
from heedful.data.ids import ManyIds, id_list, known_rows, noted_rows
from heedful.data.tables.options import ArrowTable, Id
from heedful.data.vocabulary import id_text
from heedful.errors import HeedfulError
from heedful.models.base import NO_ROWS
from heedful.models.community import GUEST, Query
from heedful.state.state import State

Value = float | str | None
_VALUE_NAMES = ("rating", "count", "value")


@dataclass(frozen=True)
class Guest:
    """A visitor's actions so far, oldest first, and the users they follow. Nothing is stored.

    `ratings` lists the items seen, or maps items to values on the model's own scale, as a dict or
    as pairs. Records, or a frame, have `item`, and may have `rating` and `event`.
    """

    ratings: (
        Mapping[Id, Value]
        | Iterable[Id | tuple[Id, Value] | Mapping[str, Id | Value]]
        | ArrowTable
        | None
    ) = None
    follows: ManyIds | None = None


Person = Id | Guest


def guest_query(state: State, guest: Guest, at: int | None, notes: list[str]) -> Query:
    community, follows = state.community, NO_ROWS
    try:
        if guest.follows is not None:
            follows = distinct(known_rows(state.users, guest.follows, "user", "guest.follows"))
    except HeedfulError as error:
        error.field, error.source = "guest.follows", "a guest's follows"
        raise
    try:
        items, given, words = _columns(guest.ratings)
        feedback, kinds = community.feedback, np.zeros(len(items), np.uint8)
        if any(words):
            kinds = _known_kinds(feedback.events, [str(word or "rating") for word in words])
        values = np.full(len(items), feedback.unstated, np.float32)
        if any(value is not None for value in given):
            values = feedback.stored(given)
    except HeedfulError as error:
        error.field, error.source = "guest.ratings", "a guest's ratings"
        raise
    rows = noted_rows(state.items, items, "a guest's ratings", notes)
    times = np.arange(len(rows))
    if community.order == "time":
        times[:] = community.clock.now if at is None else at
    history, kept = Events(rows, kinds, values, times), rows >= 0
    if any(words):
        kept &= ~retracted(np.zeros_like(rows), history) & (kinds != RETRACT)
    history = history if kept.all() else history.take(kept)
    return Query(GUEST, *fold_person(history, feedback), follows, history, at)


def _known_kinds(known: EventKinds, words: list[str]) -> Array:
    """The models know only the site's own kinds, so another is a plain row or a dislike."""
    grown, codes = known.including(words)
    nearest = np.where(grown.worths[codes] < 0, DISLIKE, RATING)
    return np.where(codes < len(known.names), codes, nearest).astype(np.uint8)


def _is_series(value: object) -> bool:
    return hasattr(value, "index") and hasattr(value, "dtype")


def _columns(ratings: Any) -> tuple[list[str], list[object], list[object]]:
    """A guest's items, values and kinds of event, from any of their forms."""
    if isinstance(ratings, Mapping):
        ratings = list(ratings.items())
    elif len(getattr(ratings, "columns", ())) > 1:
        names = [name for name in (*_VALUE_NAMES, "event") if name in ratings.columns] or ["rating"]
        columns = (id_list(ratings, name) for name in ("item", *names))
        ratings = [
            dict(zip(("item", *names), row, strict=True)) for row in zip(*columns, strict=True)
        ]
    elif _is_series(ratings) and ratings.dtype.kind in "iuf" and ratings.name != "item":
        raise HeedfulError(
            "a Series of numbers could hold ratings or item ids; "
            "pass its .to_dict() for ratings, or its .tolist() for ids"
        )
    items, values, words = [], [], []
    for entry in () if ratings is None else id_list(ratings, "item"):
        value = word = None
        if isinstance(entry, tuple | list) and len(entry) == 2:
            entry, value = entry
        elif type(entry) is not str and isinstance(entry, Mapping):
            for key in entry.keys() - {*_VALUE_NAMES, "item", "event", "user", "time"}:
                raise HeedfulError(
                    f'a record has item, rating and event, and no "{key}"', value=key
                )
            value = next((entry[name] for name in _VALUE_NAMES if name in entry), None)
            word, entry = entry.get("event"), entry.get("item")
        items.append(id_text(entry))
        values.append(value)
        words.append(word)
    return items, values, words
