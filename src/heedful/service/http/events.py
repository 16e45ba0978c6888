"""The types of event, as callers send them."""

import builtins
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from heedful.data.events.records import Record
from heedful.data.events.shown import MAX_SHOWN
from heedful.data.tables.limits import MAX_ATTRIBUTES
from heedful.ranking.request import moment
from heedful.service.http import fields
from heedful.service.http.fields import Id, at_most
from heedful.service.limits import (
    MAX_ARM_LENGTH,
    MAX_CHOSEN,
    MAX_CHOSEN_IN_BATCH,
    MAX_EVENTS,
    MAX_TEXT_LENGTH,
)

_Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
_Arm = Annotated[
    str, StringConstraints(min_length=1, max_length=MAX_ARM_LENGTH, pattern=r"^[^\x00-\x1f]*$")
]


class _Event(fields.Strict):
    id: Id = Field(description="Your own unique id. An event counts once, however often sent.")
    time: fields.Time | None = Field(
        None, description="When it happened, as ISO 8601 or Unix time. By default, on arrival."
    )

    def record(self) -> Record:
        record = {name: value for name, value in vars(self).items() if value is not None}
        if self.time is not None:
            record["time"] = moment(self.time)
        if "near" in record:  # As it comes back from JSON, so that a resent event equals it.
            record["near"] = list(record["near"])
        return record


class RatingEvent(_Event):
    """A person rated, played or visited an item. Either may be new."""

    type: Literal["rating"]
    user: Id
    item: Id
    rating: fields.Rating = Field(
        None, description="Stars, or a count to add. Left out: seen but not rated, or one visit."
    )


class ActionEvent(_Event):
    """A person did something to an item that the site has a word for."""

    type: Literal["action"]
    user: Id
    item: Id
    event: fields.Kind
    value: fields.Rating = Field(None, description="A count, or stars. Left out: once.")


class PairEvent(_Event):
    """`dislike`: never list this item for this person. `retract`: undo all they did to it."""

    type: Literal["dislike", "retract"]
    user: Id
    item: Id


class FollowEvent(_Event):
    """`user` began, or ceased, to follow or to block `target`."""

    type: Literal["follow", "unfollow", "block", "unblock"]
    user: Id
    target: Id


class ItemEvent(_Event):
    """A new item, or changes to one. Attributes that are left out stay as they are."""

    type: Literal["item"]
    item: Id
    title: Annotated[str, StringConstraints(max_length=MAX_TEXT_LENGTH)] | None = None
    attributes: Annotated[dict[_Name, fields.Value], fields.counted_first(MAX_ATTRIBUTES)] = Field(
        default_factory=dict
    )


class FlagEvent(_Event):
    """`hide` keeps an item out of every list until `show`. `remove` deletes it and its events."""

    type: Literal["hide", "show", "remove"]
    item: Id


class ChoiceEvent(_Event):
    """The list that a person really saw, in its order, and what they picked from it, if any."""

    type: Literal["choice"]
    user: Id
    shown: Annotated[builtins.list[fields.Shown], *at_most(MAX_SHOWN)] = Field(min_length=1)
    chosen: Annotated[builtins.list[Id], *at_most(MAX_CHOSEN), *fields.OneOrMany] = Field(
        default_factory=builtins.list, description="The item or items picked from `shown`."
    )
    list: Id | None = Field(None, description="One person's choices with one id are one showing.")
    arm: _Arm | None = Field(None, description="Who made the list, if it was not this service.")
    near: fields.Place | None = None


Event = Annotated[
    RatingEvent | ActionEvent | PairEvent | FollowEvent | ItemEvent | FlagEvent | ChoiceEvent,
    Field(discriminator="type"),
]


def _few_picks(events: list[Event]) -> list[Event]:
    """Each pick teaches a profile, and everyone else's events wait for that."""
    picks = sum(len(event.chosen) for event in events if isinstance(event, ChoiceEvent))
    if picks > MAX_CHOSEN_IN_BATCH:
        raise ValueError(
            f"a batch may have at most {MAX_CHOSEN_IN_BATCH} chosen items, not {picks}"
        )
    return events


Events = Annotated[list[Event], *at_most(MAX_EVENTS), AfterValidator(_few_picks)]
