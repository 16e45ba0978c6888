"""What each read takes."""

from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from heedful.ranking.guest import Guest
from heedful.service import limits
from heedful.service.http.fields import Chosen, Id, Rating, Shown, Strict

Count = Annotated[int, Field(ge=0, le=limits.MAX_N, description="The length of the list.")]
Offset = Annotated[int, Field(ge=0, le=limits.MAX_OFFSET, description="Places to skip.")]
Ids = Annotated[list[Id], Field(max_length=limits.MAX_IDS)]
Where = Annotated[
    list[Annotated[str, StringConstraints(max_length=limits.MAX_FILTER_LENGTH)]],
    Field(max_length=limits.MAX_FILTERS, description="Filters such as `price<=200`. All apply."),
]


class UserQuery(Strict):
    user: Id


class UserListQuery(UserQuery):
    n: Count = 10


class ListQuery(UserListQuery):
    offset: Offset = 0
    where: Where = Field(default_factory=list)


class ExplanationQuery(UserQuery):
    item: Id


class SimilarItemsQuery(Strict):
    item: Id
    n: Count = 10
    where: Where = Field(default_factory=list)


class SearchQuery(Strict):
    starting: str = Field("", max_length=200, description="The first characters of an id.")
    n: Count = 10


class SampleQuery(Strict):
    n: Count = 10
    seed: int = Field(0, ge=0, le=2**32)
    where: Where = Field(default_factory=list)


class Visitor(Strict):
    """Someone who is described in the request. Nothing of them is stored."""

    ratings: Annotated[dict[Id, Rating], Field(max_length=limits.MAX_IDS)] = Field(
        default_factory=dict, description="A value for each item, or null if it was only seen."
    )
    follows: Ids = Field(default_factory=list)


class Trial(Strict):
    shown: list[Shown] = Field(min_length=1, max_length=limits.MAX_TRIAL_SHOWN)
    chosen: Chosen


class PersonRequest(Strict):
    """Name a `user`, or describe a `guest`."""

    user: Id | None = None
    guest: Visitor | None = None
    trying: list[Trial] = Field(
        default_factory=list,
        max_length=limits.MAX_TRIALS,
        description="Choices that count for this request alone, and are not stored.",
    )

    @model_validator(mode="after")
    def _one_person(self) -> Self:
        if (self.user is None) == (self.guest is None):
            raise ValueError('give either "user" or "guest"')
        return self

    @property
    def person(self) -> Any:
        return self.user if self.guest is None else Guest(self.guest.ratings, self.guest.follows)

    @property
    def trials(self) -> list[tuple[Any, Any]]:
        return [(trial.shown, trial.chosen) for trial in self.trying]


class ListRequest(PersonRequest):
    n: Count = 10
    offset: Offset = 0
    where: Where = Field(default_factory=list)
    among: Ids | None = Field(None, description="Only these items.")
    exclude: Ids | None = Field(None, description="Not these items.")
    details: bool = Field(
        False, description=f"Add attributes and reasons, for n up to {limits.MAX_DETAILED}."
    )


class RankRequest(PersonRequest):
    items: list[Shown] = Field(max_length=limits.MAX_IDS)
