"""What is asked for each person, checked once."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypedDict

from heedful.data.events.batch import Shown
from heedful.data.events.clock import microseconds
from heedful.data.events.shown import Entries, shown_of
from heedful.data.ids import ItemList, ManyIds, id_texts
from heedful.data.place import check_point
from heedful.data.vocabulary import id_text
from heedful.errors import HeedfulError, check_number, concerning

Where = str | Iterable[str] | None
Trying = Sequence[tuple[ItemList, ItemList | None]]
"""(shown, chosen) pairs that are learned for one call only, and never stored."""

Order = Literal["personal", "trending", "newest", "similar", "together"]

MAX_PINS = 100
MAX_PLACE = 10_000


class ListOptions(TypedDict, total=False):
    """The keywords that every list of items takes."""

    repeats: bool | Literal["only"]
    """Whether items that the person has seen compete too. "only" is "buy it again"."""
    at: datetime | date | str | None
    """The moment that the list is for. By default, the time of the latest event."""
    near: tuple[float, float] | str | None
    """A latitude and longitude, which give each item a `distance` in km."""
    limit: Mapping[str, int] | None
    """At most this many items for each value of an attribute, before any more of them."""
    diversity: float
    """From 0 to 1: how much to favour items that are unlike those above them."""
    pin: Mapping[str, int] | Mapping[int, int] | None
    """Items to put at these places, which count from 1."""
    explore: float
    """The share of places, up to 0.5, that go to items with little evidence."""
    seed: int
    """Another seed explores other items."""


class Rules(NamedTuple):
    """How a list is reordered. None of them changes a score."""

    limit: tuple[tuple[str, int], ...] = ()
    diversity: float = 0.0
    pin: tuple[tuple[str, int], ...] = ()
    explore: float = 0.0
    seed: int = 0


NO_RULES = Rules()


class Request(NamedTuple):
    """`like` is the basket of a list of similar items, and `shown` a caller's own list to order."""

    n: int = 10
    offset: int = 0
    where: tuple[str, ...] = ()
    among: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    order: Order = "personal"
    like: tuple[str, ...] = ()
    shown: Entries | None = None
    trying: tuple[Shown, ...] = ()
    repeats: bool | Literal["only"] = False
    at: int | None = None
    near: tuple[float, float] | None = None
    rules: Rules = NO_RULES

    @classmethod
    def of(
        cls,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        trying: Trying = (),
        options: ListOptions | None = None,
    ) -> Request:
        request = cls(
            count("n", n),
            count("offset", offset),
            () if where is None else _filters(where),
            None if among is None else id_texts(among, "item", "among"),
            () if exclude is None else id_texts(exclude, "item", "exclude"),
        )
        if options:
            request = request._replace(**_options(**options))
        return request._replace(trying=_trials(trying, request.near)) if trying else request


def count(name: str, value: object) -> int:
    """A list's length or offset."""
    if type(value) is int and value >= 0:
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        problem = f"{name} must be a whole number, 0 or more, not {value!r}"
        raise HeedfulError(problem, field=name, value=value)
    return int(value)


def moment(at: object) -> int | None:
    """Microseconds since 1970. A time with no zone is in UTC."""
    if at is None:
        return None
    try:
        time = at if isinstance(at, datetime) else datetime.fromisoformat(str(at))
    except ValueError:
        problem = f'at must be a datetime, or text such as "2024-05-01T12:00", not {at!r}'
        raise HeedfulError(problem, field="at", value=at) from None
    return microseconds(time)


def _filters(where: Any) -> tuple[str, ...]:
    if isinstance(where, str):
        return (where,)
    if isinstance(where, Iterable) and not isinstance(where, Mapping):
        texts = tuple(where)
        if all(isinstance(text, str) for text in texts):
            return texts
    problem = f'where takes filters such as ["price<=200"], not {where!r}'
    raise HeedfulError(problem, field="where", value=where)


def _trials(trying: Trying, near: tuple[float, float] | None) -> tuple[Shown, ...]:
    trials = []
    for row, (shown, chosen) in enumerate(trying):
        try:
            trials.append(shown_of("guest", shown, chosen, near=near))
        except HeedfulError as error:
            error.field, error.row = "trying", row
            raise
    return tuple(trials)


def _options(
    repeats: Any = False,
    at: object = None,
    near: object = None,
    limit: object = None,
    diversity: Any = 0.0,
    pin: object = None,
    explore: Any = 0.0,
    seed: Any = 0,
    **unknown: object,
) -> dict[str, Any]:
    for name, value in unknown.items():
        known = ", ".join(ListOptions.__annotations__)
        raise HeedfulError(
            f'there is no option "{name}"; a list takes {known}', field=name, value=value
        )
    if repeats not in (False, True, "only"):
        problem = f'repeats must be False, True or "only", not {repeats!r}'
        raise HeedfulError(problem, field="repeats", value=repeats)
    check_number("diversity", diversity, 0, 1)
    check_number("explore", explore, 0, 0.5)
    check_number("seed", seed, 0, 2**32 - 1, whole=True)
    pins = _places("pin", pin, '{"h3": 1}')
    if len({place for _, place in pins}) < len(pins):
        raise HeedfulError("pin gives one place to two items", field="pin", value=pin)
    caps = _places("limit", limit, '{"brand": 2}')
    rules = Rules(caps, float(diversity), pins, float(explore), int(seed))
    return {
        "repeats": repeats if repeats == "only" else bool(repeats),
        "at": moment(at),
        "near": None if near is None else check_point(near),
        "rules": NO_RULES if rules == NO_RULES else rules,
    }


def _places(field: str, given: object, example: str) -> tuple[tuple[str, int], ...]:
    if given is None:
        return ()
    if not isinstance(given, Mapping) or len(given) > MAX_PINS:
        problem = f"{field} takes a dict of up to {MAX_PINS} entries, such as {example}"
        raise HeedfulError(problem, field=field, value=given)
    for number in given.values():
        check_number(field, number, 1, MAX_PLACE, whole=True)
    with concerning(field, field):
        return tuple({id_text(key): int(number) for key, number in given.items()}.items())
