"""What is held on people and items. None of these writes anything."""

from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from heedful.recommender.listing import Listing
from heedful.recommender.recommender import Recommender
from heedful.service.http import answers, requests
from heedful.service.http.routes import Current, RawRoute, ThisWorker

router = APIRouter(prefix="/v1", tags=["People and items"], route_class=RawRoute)


@router.get("/explanation", response_model=answers.Explanation)
def explanation(
    worker: ThisWorker, rec: Current, query: Annotated[requests.ExplanationQuery, Query()]
) -> Any:
    """The parts of an item's score, in words."""
    names = worker.settings.public_activity
    reasons = rec.plain.explain(query.user, query.item, (), names, **query.options)
    return {"score": sum(reason.contribution for reason in reasons), "reasons": reasons}


@router.get("/profile", response_model=answers.Profile)
def profile(rec: Current, query: Annotated[requests.ProfileQuery, Query()]) -> Any:
    """What a person's choices say about each attribute."""
    return {"attributes": rec.plain.profile(query.user, **query.options)}


@router.post("/profile", response_model=answers.Profile)
def profile_after_trials(
    rec: Current, body: Annotated[requests.PersonRequest, Body(examples=[{"guest": {}}])]
) -> Any:
    """The same for a guest, or after choices that are not stored."""
    return {"attributes": rec.plain.profile(body.person, body.trials, **body.options)}


@router.get("/similar-users", response_model=answers.ScoredUsers)
def similar_users(rec: Current, query: Annotated[requests.UserListQuery, Query()]) -> Any:
    """The people whose taste is nearest to this one's."""
    return _people(rec.plain.similar_users(query.user, query.n))


@router.get("/suggested-follows", response_model=answers.ScoredUsers)
def suggested_follows(rec: Current, query: Annotated[requests.UserListQuery, Query()]) -> Any:
    """Whom a person is likeliest to follow, and does not yet."""
    return _people(rec.plain.suggest_follows(query.user, query.n))


@router.get("/history", response_model=answers.Person)
def history(rec: Current, query: Annotated[requests.HistoryQuery, Query()]) -> Any:
    """A page of each list that is held on a person, and each one's whole length."""
    plain, user, lowest = rec.plain, query.user, rec.feedback.lowest
    held: dict[str, list[Any]] = {
        "ratings": plain.history(user).records(),
        "follows": plain.follows(user),
        "dislikes": plain.dislikes(user),
        "blocks": plain.blocks(user),
    }
    page = {name: query.of(entries) for name, entries in held.items()}
    for record in page["ratings"]:
        score = record.pop("score")
        record["rating"] = None if score < lowest else float(f"{score:.7g}")
    page["dislikes"] = _titled(rec, page["dislikes"])
    totals = {name: len(entries) for name, entries in held.items()}
    return {"known": rec.knows(user), **page, "totals": totals}


@router.get("/users", response_model=answers.People)
def users(rec: Current, query: Annotated[requests.SearchQuery, Query()]) -> Any:
    """Some ids, for picking a person by hand."""
    matching = (text for text in rec.plain.people() if text.startswith(query.starting))
    return {"users": [*islice(matching, query.n)]}


@router.get("/items", response_model=answers.Items)
def items(rec: Current, query: Annotated[requests.ItemsQuery, Query()]) -> Any:
    """The titles and attributes of those of these items that are known."""
    return {"items": rec.plain.records([*filter(rec.plain.has_item, query.item)])}


@router.get("/hidden", response_model=answers.Hidden)
def hidden(rec: Current, query: Annotated[requests.Slice, Query()]) -> Any:
    """The items that are kept out of every list."""
    ids = rec.plain.hidden()
    return {"items": _titled(rec, query.of(ids)), "total": len(ids)}


@router.get("/random-items", response_model=answers.Items)
def random_items(rec: Current, query: Annotated[requests.SampleQuery, Query()]) -> Any:
    """Items with their attributes, drawn at random: something for a newcomer to choose from."""
    drawn = rec.plain.sample(query.n, query.seed, query.where, query.near)
    return {"items": rec.plain.records(drawn, query.near)}


def _titled(rec: Recommender, ids: list[Any]) -> list[dict[str, Any]]:
    """An item may be hidden before it is known."""
    known = rec.plain.records([*filter(rec.plain.has_item, ids)])
    titles = {str(record["item"]): record["title"] for record in known}
    return [{"item": item, "title": titles.get(str(item))} for item in ids]


def _people(listing: Listing) -> dict[str, Any]:
    return {"users": listing.records("user")}
