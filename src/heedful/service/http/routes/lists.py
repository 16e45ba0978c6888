"""Reads. None of them writes anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query

from heedful.errors import HeedfulError
from heedful.recommender.recommender import Recommender
from heedful.service.faults import Refused
from heedful.service.http import answers, requests
from heedful.service.http.routes import Current
from heedful.service.limits import MAX_DETAILED

router = APIRouter(tags=["Lists"])
_SPARSE: dict[str, Any] = {"response_model_exclude_unset": True}


def list_for(rec: Recommender, query: requests.ListQuery) -> dict[str, Any]:
    listing = rec.plain.recommend(query.user, query.n, query.where or None, offset=query.offset)
    return {"items": listing.records(), "basis": listing.basis}


@router.get("/recommendations", response_model=answers.Recommendations, **_SPARSE)
async def recommendations(rec: Current, query: Annotated[requests.ListQuery, Query()]) -> Any:
    """A person's best unseen items. An unknown person gets popular ones."""
    with _blaming("where"):
        return list_for(rec, query)


@router.post("/recommendations", response_model=answers.Recommendations, **_SPARSE)
async def recommendations_with_options(rec: Current, body: requests.ListRequest) -> Any:
    """The same for a guest, or with `among` and `exclude`."""
    if body.details and body.n > MAX_DETAILED:
        raise Refused("n", f"with details, the limit is {MAX_DETAILED}")
    person, trials = body.person, _checked_trials(rec, body)
    with _blaming("where"):
        listing = rec.plain.recommend(
            person, body.n, body.where or None, body.among, body.exclude, body.offset, trials
        )
    items = listing.records()
    for item, record in zip(items, rec.plain.records(listing.ids * body.details), strict=False):
        reasons = rec.plain.explain(person, item["item"], trials)
        item |= {"attributes": record["attributes"], "reasons": list(map(asdict, reasons))}
    return {"items": items, "basis": listing.basis}


@router.post("/rank", response_model=answers.Recommendations, **_SPARSE)
async def rank(rec: Current, body: requests.RankRequest) -> Any:
    """Order your own candidates for a person, whether or not they have seen them."""
    trials = _checked_trials(rec, body)
    with _blaming("items"):
        listing = rec.plain.rerank(body.person, body.items, trials)
    return {"items": listing.records(), "basis": listing.basis}


@router.get("/explanation", response_model=answers.Explanation)
async def explanation(rec: Current, query: Annotated[requests.ExplanationQuery, Query()]) -> Any:
    """The parts of an item's score, in words."""
    with _blaming(None):
        reasons = rec.plain.explain(query.user, query.item)
    return {"score": sum(r.contribution for r in reasons), "reasons": list(map(asdict, reasons))}


@router.get("/profile", response_model=answers.Profile)
async def profile(rec: Current, query: Annotated[requests.UserQuery, Query()]) -> Any:
    """What a person's choices say about each attribute."""
    with _blaming(None):
        return {"attributes": rec.plain.profile(query.user)}


@router.post("/profile", response_model=answers.Profile)
async def profile_after_trials(rec: Current, body: requests.PersonRequest) -> Any:
    """The same for a guest, or after choices that are not stored."""
    trials = _checked_trials(rec, body)
    with _blaming(None):
        return {"attributes": rec.plain.profile(body.person, trials)}


@router.get("/similar-items", response_model=answers.ScoredItems, **_SPARSE)
async def similar_items(rec: Current, query: Annotated[requests.SimilarItemsQuery, Query()]) -> Any:
    """The items that draw the same people as this one."""
    with _blaming("where" if query.where else None):
        return {
            "items": rec.plain.similar_items(query.item, query.n, query.where or None).records()
        }


@router.get("/similar-users", response_model=answers.ScoredUsers)
async def similar_users(rec: Current, query: Annotated[requests.UserListQuery, Query()]) -> Any:
    """The people whose taste is nearest to this one's."""
    with _blaming(None):
        return {"users": rec.plain.similar_users(query.user, query.n).records("user")}


@router.get("/suggested-follows", response_model=answers.ScoredUsers)
async def suggested_follows(rec: Current, query: Annotated[requests.UserListQuery, Query()]) -> Any:
    """Whom a person is likeliest to follow, and does not yet."""
    with _blaming(None):
        return {"users": rec.plain.suggest_follows(query.user, query.n).records("user")}


@router.get("/history", response_model=answers.Person, **_SPARSE)
async def history(rec: Current, query: Annotated[requests.UserQuery, Query()]) -> Any:
    """The ratings and follows that are held on a person."""
    ratings = rec.plain.history(query.user).records()
    for record in ratings:
        record["rating"] = None if record["score"] < 0 else float(f"{record['score']:.7g}")
    follows = rec.plain.follows(query.user)
    return {"known": rec.knows(query.user), "ratings": ratings, "follows": follows}


@router.get("/users", response_model=answers.People)
async def users(rec: Current, query: Annotated[requests.SearchQuery, Query()]) -> Any:
    """Some ids, for picking a person by hand."""
    matching = (text for text in rec.plain.people() if text.startswith(query.starting))
    return {"users": list(islice(matching, query.n))}


@router.get("/random-items", response_model=answers.Items)
async def random_items(rec: Current, query: Annotated[requests.SampleQuery, Query()]) -> Any:
    """Items with their attributes, drawn at random: something for a newcomer to choose from."""
    with _blaming("where"):
        return {
            "items": rec.plain.records(rec.plain.sample(query.n, query.seed, query.where or None))
        }


def _checked_trials(rec: Recommender, body: requests.PersonRequest) -> list[tuple[Any, Any]]:
    for place, (shown, chosen) in enumerate(trials := body.trials):
        with _blaming(f"trying[{place}]"):
            rec.check_choice("anyone", shown, chosen)
    return trials


@contextmanager
def _blaming(otherwise: str | None) -> Iterator[None]:
    """Name the field that a recommender's error is about."""
    try:
        yield
    except HeedfulError as error:
        raise Refused(
            otherwise if error.field in (None, "shown", "chosen") else error.field, error.problem
        ) from None
