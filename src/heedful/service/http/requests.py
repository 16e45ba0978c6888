"""What each read takes: a `Query` in the address, a `Request` as JSON."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StringConstraints,
    TypeAdapter,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from heedful.ranking.guest import Guest
from heedful.ranking.request import MAX_PINS, MAX_PLACE, ListOptions
from heedful.service import limits
from heedful.service.http import fields
from heedful.service.http.fields import Id, Strict, at_most, counted_first
from heedful.service.outcomes.report import USUAL_DAYS
from heedful.service.outcomes.table import KEPT_DAYS

SOME_USER, SOME_ITEM = "SOME_USER", "SOME_ITEM"
"""The ids in the examples. The documentation's page puts the site's own in their place."""

_OPTIONS = frozenset(ListOptions.__annotations__)
_QUICK_PLACES = 100
_FILTERS = "Filters such as `price<=200`. All apply."


def _pairs(texts: list[str]) -> dict[str, str]:
    cuts = [max(text.rfind(":"), text.rfind("=")) for text in texts]
    if min(cuts, default=0) < 0:
        raise ValueError("write a name, a colon and a number, as in brand:2 or h3:1")
    return {text[:cut]: text[cut + 1 :] for text, cut in zip(texts, cuts, strict=True)}


def _repeats(value: Any) -> Any:
    if value != "only" and str(value).lower() not in ("true", "false", "1", "0"):
        raise ValueError('give true, false or "only"')
    return value if value == "only" else str(value).lower() in ("true", "1")


Count = Annotated[int, Field(ge=0, le=limits.MAX_N, description="The length of the list.")]
Offset = Annotated[int, Field(ge=0, le=limits.MAX_OFFSET, description="Places to skip.")]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Ids = Annotated[list[Id], *at_most(limits.MAX_IDS)]
Where = Annotated[
    list[Annotated[str, StringConstraints(max_length=limits.MAX_FILTER_LENGTH)]],
    *at_most(limits.MAX_FILTERS),
]
Places = Annotated[dict[Id, Annotated[int, Field(ge=1, le=MAX_PLACE)]], counted_first(MAX_PINS)]
Basket = Annotated[list[Id], *at_most(limits.MAX_BASKET), Field(min_length=1)]
User = Annotated[Id, fields.example_id(SOME_USER)]

_TEXTS = WithJsonSchema({"type": "array", "items": {"type": "string"}})
PlacesText = Annotated[Places, BeforeValidator(_pairs), _TEXTS]
PlaceText = Annotated[
    fields.Place, BeforeValidator(lambda text: text.split(",")), WithJsonSchema({"type": "string"})
]


class Read(Strict):
    @property
    def quick(self) -> bool:
        """Whether a request of few bytes takes about as long as one plain list."""
        return True


class Scan(Read):
    """A read that may pass over all the people, all the items, or a whole history."""

    @property
    def quick(self) -> bool:
        return False


class Moment(Read):
    """When and where a read is for."""

    at: fields.Time | None = Field(None, description="By default, the time of the latest event.")
    near: fields.Place | None = None

    @property
    def options(self) -> Any:
        return {name: getattr(self, name) for name in self.model_fields_set & _OPTIONS}


class Rules(Moment):
    repeats: Annotated[bool | Literal["only"], BeforeValidator(_repeats)] = Field(
        False, description='Whether items that the person has seen compete too, or "only" they.'
    )
    limit: Places | None = Field(None, description="The most for each value of an attribute.")
    diversity: float = Field(0, ge=0, le=1, description="Favour items unlike those above them.")
    pin: Places | None = Field(None, description="Items, and their places from 1.")
    explore: float = Field(0, ge=0, le=0.5, description="The share for little-known items.")
    seed: Seed = Field(0, description="Another seed explores other items.")


class Page(Rules):
    """What every list of items takes."""

    n: Count = 10
    offset: Offset = 0
    where: Where | None = Field(None, description=_FILTERS)
    among: Ids | None = Field(None, description="Only these items.")
    exclude: Ids | None = Field(None, description="Not these items.")

    @property
    def quick(self) -> bool:
        return self.offset + self.n <= _QUICK_PLACES


class PageQuery(Page):
    user: Id | None = Field(None, description="Leave out what this person has seen.")
    near: PlaceText | None = Field(None, description="As in `42.36,-71.06`.")
    limit: PlacesText | None = Field(None, description="As in `brand:2`.")
    pin: PlacesText | None = Field(None, description="As in `h3:1`.")

    @property
    def person(self) -> Any:
        return self.user


class ListQuery(PageQuery):
    user: User


class SimilarItemsQuery(PageQuery):
    item: Basket = Field(description="Repeat it for a basket.", examples=[[SOME_ITEM]])
    together: bool = Field(False, description='"Bought with this", in place of "like this".')


class UserQuery(Read):
    user: User


class UserListQuery(UserQuery):
    n: Count = 10


class ProfileQuery(Moment, UserQuery):
    near: PlaceText | None = None


class ExplanationQuery(ProfileQuery):
    item: Annotated[Id, fields.example_id(SOME_ITEM)]


class Slice(Scan):
    n: int = Field(limits.MAX_IDS, ge=0, le=limits.MAX_IDS, description="The most in each list.")
    offset: int = Field(0, ge=0, le=2**31)

    def of(self, entries: list[Any]) -> list[Any]:
        return entries[self.offset : self.offset + self.n]


class HistoryQuery(Slice, UserQuery):
    pass


class ItemsQuery(Read):
    item: Basket = Field(examples=[[SOME_ITEM]])


class SearchQuery(Scan):
    starting: str = Field("", max_length=200, description="The first characters of an id.")
    n: Count = 10


class SampleQuery(Scan):
    n: Count = 10
    seed: int = Field(0, ge=0, le=2**32)
    where: Where | None = Field(None, description=_FILTERS)
    near: PlaceText | None = None


class OutcomesQuery(Strict):
    days: int = Field(USUAL_DAYS, ge=1, le=KEPT_DAYS, description="Today and those before it.")


class Action(Strict):
    item: Id
    rating: fields.Rating = None
    value: fields.Rating = None
    event: fields.Kind | None = None


def _action(entry: Any) -> Any:
    return entry if isinstance(entry, dict) else {"item": entry}


_Valued = Annotated[dict[Id, fields.Rating], counted_first(limits.MAX_IDS)]
_Ordered = Annotated[
    list[Annotated[Action, BeforeValidator(_action, json_schema_input_type=Action | Id)]],
    *at_most(limits.MAX_IDS),
]
_VALUED, _ORDERED = TypeAdapter[Any](_Valued), TypeAdapter[Any](_Ordered)


def _history(given: Any, _: object) -> Any:
    """Its form picks the type, so that a fault is not told once for each."""
    if isinstance(given, dict):
        return _VALUED.validate_python(given)
    return [action.model_dump(exclude_none=True) for action in _ORDERED.validate_python(given)]


class Visitor(Strict):
    """Someone who is described in the request. Nothing of them is stored."""

    ratings: Annotated[_Valued | _Ordered, WrapValidator(_history)] = Field(
        default_factory=list,
        description="What they did, oldest first: ids, records, or a value for each item.",
    )
    follows: Ids = Field(default_factory=list)


class Trial(Strict):
    shown: Annotated[list[fields.Shown], *at_most(limits.MAX_TRIAL_SHOWN)] = Field(min_length=1)
    chosen: Annotated[list[Id], *at_most(limits.MAX_TRIAL_CHOSEN), *fields.OneOrMany]


class Anyone(Moment):
    """May name a `user`, or describe a `guest`."""

    user: Id | None = None
    guest: Visitor | None = None

    @model_validator(mode="after")
    def _one_person(self) -> Self:
        named = (self.user is not None) + (self.guest is not None)
        if named > 1 or (not named and isinstance(self, PersonRequest)):
            raise ValueError('give either "user" or "guest"')
        return self

    @property
    def person(self) -> Any:
        guest: Any = self.guest
        return self.user if guest is None else Guest(guest.ratings, guest.follows)


class PersonRequest(Anyone):
    """Name a `user`, or describe a `guest`."""

    trying: Annotated[list[Trial], *at_most(limits.MAX_TRIALS)] = Field(
        default_factory=list,
        description="Choices that count for this request alone, and are not stored.",
    )

    @property
    def trials(self) -> list[tuple[Any, Any]]:
        return [(trial.shown, trial.chosen) for trial in self.trying]


class PageRequest(Page, Anyone):
    details: bool = Field(
        False, description=f"Add attributes and any reasons, for n up to {limits.MAX_DETAILED}."
    )

    @property
    def quick(self) -> bool:
        return super().quick and not self.details


class ListRequest(PageRequest, PersonRequest):
    pass


class SimilarItemsRequest(PageRequest):
    item: Annotated[Basket, *fields.OneOrMany] = Field(description="One item, or a basket.")
    together: bool = False


class RankRequest(Rules, PersonRequest):
    items: Annotated[list[fields.Shown], *at_most(limits.MAX_IDS)]
