"""Lists of items. Each has an id and an arm, and none writes anything."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from heedful.errors import HeedfulError
from heedful.ranking.guest import Guest
from heedful.recommender.listing import Listing
from heedful.recommender.recommender import Recommender
from heedful.service.faults import Refused
from heedful.service.http import answers, requests
from heedful.service.http.fields import shown_id
from heedful.service.http.requests import SOME_ITEM, SOME_USER
from heedful.service.http.routes import Current, RawRoute, ThisWorker
from heedful.service.limits import MAX_DETAILED
from heedful.service.outcomes.arms import HOLDBACK, arm_of, new_list_id
from heedful.service.worker import Worker

router = APIRouter(prefix="/v1", tags=["Lists"], route_class=RawRoute)
_LIST: dict[str, Any] = {"response_model": answers.ItemList}
_PERSONAL: dict[str, Any] = {"response_model": answers.Recommendations}


@router.get("/recommendations", **_PERSONAL)
def recommendations(
    worker: ThisWorker, rec: Current, query: Annotated[requests.ListQuery, Query()]
) -> Any:
    """A person's best unseen items. An unknown person gets what is trending."""
    return _personal(worker, rec, query)


@router.post("/recommendations", **_PERSONAL)
def recommendations_from_json(
    worker: ThisWorker,
    rec: Current,
    body: Annotated[
        requests.ListRequest, Body(examples=[{"guest": {"ratings": [SOME_ITEM]}, "details": True}])
    ],
) -> Any:
    """The same for a user or a guest, with trial choices and reasons."""
    answer = _detailed(rec, body, _personal(worker, rec, body, body.trials))
    if body.details and answer["arm"] != HOLDBACK:
        items, names = answer["items"], worker.settings.public_activity
        asked = body.person, [item["item"] for item in items], body.trials, names
        for item, reasons in zip(items, rec.plain.explain_all(*asked, **body.options), strict=True):
            item["reasons"] = reasons
    return answer


@router.get("/trending", **_LIST)
def trending(
    worker: ThisWorker, rec: Current, query: Annotated[requests.PageQuery, Query()]
) -> Any:
    """What is popular now and well liked."""
    return _shared(worker, rec.plain.trending, query)


@router.post("/trending", **_LIST)
def trending_from_json(
    worker: ThisWorker,
    rec: Current,
    body: Annotated[requests.PageRequest, Body(examples=[{"details": True}])],
) -> Any:
    """The same, less what a user or a guest has seen."""
    return _detailed(rec, body, _shared(worker, rec.plain.trending, body))


@router.get("/newest", **_LIST)
def newest(worker: ThisWorker, rec: Current, query: Annotated[requests.PageQuery, Query()]) -> Any:
    """The items that were added last."""
    return _shared(worker, rec.plain.newest, query)


@router.post("/newest", **_LIST)
def newest_from_json(
    worker: ThisWorker,
    rec: Current,
    body: Annotated[requests.PageRequest, Body(examples=[{"details": True}])],
) -> Any:
    """The same, less what a user or a guest has seen."""
    return _detailed(rec, body, _shared(worker, rec.plain.newest, body))


@router.get("/similar-items", **_LIST)
def similar_items(
    worker: ThisWorker, rec: Current, query: Annotated[requests.SimilarItemsQuery, Query()]
) -> Any:
    """The items like this one or this basket or, with `together`, those taken with it."""
    return _shared(worker, rec.plain.similar_items, query, item=query.item, together=query.together)


@router.post("/similar-items", **_LIST)
def similar_items_from_json(
    worker: ThisWorker,
    rec: Current,
    body: Annotated[requests.SimilarItemsRequest, Body(examples=[{"item": [SOME_ITEM]}])],
) -> Any:
    """The same, for a user or a guest."""
    answer = _shared(worker, rec.plain.similar_items, body, item=body.item, together=body.together)
    return _detailed(rec, body, answer)


@router.post("/rank", **_PERSONAL)
def rank(
    worker: ThisWorker,
    rec: Current,
    body: Annotated[
        requests.RankRequest, Body(examples=[{"user": SOME_USER, "items": [SOME_ITEM]}])
    ],
) -> Any:
    """Order your own candidates for a person, seen or not. Unknown ones come last."""
    arm, person, items = _arm(worker, body.user), body.person, body.items
    if arm == HOLDBACK:  # A newcomer's order, less what they have turned down.
        barred, person = {*map(str, rec.plain.dislikes(person))}, Guest()
        items = [each for each in items if shown_id(each) not in barred]
    try:
        listing = rec.plain.rerank(person, items, body.trials, **body.options)
    except HeedfulError as error:
        error.field = "items" if error.field == "shown" else error.field
        raise
    return _answer(listing, arm) | {"basis": listing.basis}


def _arm(worker: Worker, user: str | None) -> str:
    return arm_of(user, worker.settings.holdback)


def _answer(listing: Listing, arm: str) -> dict[str, Any]:
    named = {"list": new_list_id(arm), "arm": arm}
    return {"items": listing.records(), **named, "notes": listing.notes}


def _personal(worker: Worker, rec: Recommender, asked: Any, trials: Any = ()) -> dict[str, Any]:
    arm = _arm(worker, asked.user)
    if arm == HOLDBACK:
        return _shared(worker, rec.plain.trending, asked) | {"basis": "popular"}
    page = asked.n, asked.where, asked.among, asked.exclude, asked.offset
    listing = rec.plain.recommend(asked.person, *page, trials, **asked.options)
    return _answer(listing, arm) | {"basis": listing.basis}


def _shared(
    worker: Worker, listing: Callable[..., Listing], asked: Any, **more: Any
) -> dict[str, Any]:
    """A list that is made the same way in every arm."""
    page = {name: getattr(asked, name) for name in ("n", "where", "among", "exclude", "offset")}
    made = listing(user=asked.person, **page, **more, **asked.options)
    return _answer(made, _arm(worker, asked.user))


def _detailed(rec: Recommender, body: requests.PageRequest, answer: dict[str, Any]) -> Any:
    if body.details:
        if body.n > MAX_DETAILED:
            raise Refused("n", f"with details, the limit is {MAX_DETAILED}")
        items = answer["items"]
        records = rec.plain.records([item["item"] for item in items], body.near)
        for item, record in zip(items, records, strict=True):
            item["attributes"] = record["attributes"]
    return answer
