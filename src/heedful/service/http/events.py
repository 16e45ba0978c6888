"""The five kinds of event, as callers send them."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from heedful.data.events.shown import MAX_SHOWN
from heedful.data.tables.limits import MAX_ATTRIBUTES
from heedful.service.http.fields import Chosen, Id, Rating, Shown, Strict, Value

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_YEAR = 1975

Record = dict[str, Any]
"""An event as it is stored: JSON, with canonical ids, and any `time` in microseconds."""


def _plausible(time: datetime) -> datetime:
    if time.year < _FIRST_YEAR:
        raise ValueError(f"the time is before {_FIRST_YEAR}")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class _Event(Strict):
    id: Id = Field(description="Your own unique id. An event counts once, however often sent.")
    time: Annotated[datetime, AfterValidator(_plausible)] | None = Field(
        None, description="When it happened, as ISO 8601 or Unix time. By default, on arrival."
    )

    def record(self) -> Record:
        record = {name: value for name, value in vars(self).items() if value is not None}
        if self.time is not None:
            record["time"] = (self.time - _EPOCH) // timedelta(microseconds=1)
        return record


class RatingEvent(_Event):
    """A person rated, played or visited an item. Either may be new."""

    type: Literal["rating"]
    user: Id
    item: Id
    rating: Rating = Field(
        None, description="Stars, or a count to add. Left out: seen but not rated, or one visit."
    )


class FollowEvent(_Event):
    """`user` began, or ceased, to follow `target`."""

    type: Literal["follow", "unfollow"]
    user: Id
    target: Id


class ItemEvent(_Event):
    """A new item, or changes to one. Attributes that are left out stay as they are."""

    type: Literal["item"]
    item: Id
    title: str | None = None
    attributes: dict[Annotated[str, StringConstraints(min_length=1, max_length=200)], Value] = (
        Field(default_factory=dict, max_length=MAX_ATTRIBUTES)
    )


class ChoiceEvent(_Event):
    """The list that a person really saw, in its order, and what they picked from it."""

    type: Literal["choice"]
    user: Id
    shown: list[Shown] = Field(min_length=1, max_length=MAX_SHOWN)
    chosen: Chosen


Event = Annotated[RatingEvent | FollowEvent | ItemEvent | ChoiceEvent, Field(discriminator="type")]
