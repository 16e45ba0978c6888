"""What a long-running process needs: a description of the site, and no slow first calls."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from heedful.compute.executor import SERIAL
from heedful.data.guest import Guest
from heedful.data.io.reading import read
from heedful.errors import HeedfulError
from heedful.models.base import NO_ROWS
from heedful.models.registry import settings_of
from heedful.recommender.plain import Plain
from heedful.state import changes
from heedful.state.state import State
from heedful.state.training import train


def summary(site: State) -> dict[str, Any]:
    community, feedback = site.community, site.community.feedback
    facts = site.scorer.fitted().facts
    return {
        "model": site.model.name,
        "settings": settings_of(site.model),
        "fit": {name: facts[name] for name in facts if name not in ("users", "items")},
        "feedback": feedback.kind,
        **({"scale": feedback.scale} if feedback.kind == "stars" else {}),
        "users": len(site.users) - site.users.texts.count(""),
        "items": len(site.items),
        "ratings": int(community.ratings.degrees().sum()),
        "follows": int(community.follows.degrees().sum()),
        "times": site.times is not None,
        "titles": site.catalogue.titles is not None,
        "attributes": {name: each.kind for name, each in site.catalogue.attributes.items()},
        "profiles": 0 if site.book is None else len(site.book),
    }


def warm(site: State) -> None:
    """Rehearse the writes on a throwaway site, and the reads on both."""
    small = _small_site(site)
    for each in (small, site):
        with each.lock.writing():
            # An empty edit builds both directions' rows, and gives them arrays that can grow.
            each.community.rate(NO_ROWS, NO_ROWS, NO_ROWS)
            each.community.follow(NO_ROWS, NO_ROWS)
            each.stand_ins.build()
            users, items = each.everyone()[:1], each.items.texts[:2]
        for user in users:
            _read_everything(Plain(each), user, items)
    added = [{"item": "new", "size": 1.5}]
    changes.apply(small, changes.check(small, [("new", "i1", 5)], [("new", "u1")], None, added))
    changes.forget(small, "u1")
    small.snapshot()


def _small_site(site: State) -> State:
    ratings = [
        (f"u{user}", f"i{(user + step * step) % 12}", 1 + (user + step) % 5, 1_700_000_000 + step)
        for user in range(12)
        for step in range(4)
    ]
    follows = [(f"u{user}", f"u{(user + 1) % 12}") for user in range(12)]
    items = [{"item": f"i{item}", "size": item / 2} for item in range(12)]
    return train(read(ratings, follows, items), site.model, SERIAL, site.learner)


def _read_everything(plain: Plain, user: str, items: list[str]) -> None:
    for person in (user, Guest(items[:1], [user]), Guest()):
        plain.recommend(person, among=items)
        plain.explain(person, items[-1])
        plain.rerank(person, items)
    trying = [(items, items[0])]
    optional: list[Any] = [
        lambda: plain.similar_items(items[0]),
        lambda: plain.similar_users(user),
        lambda: plain.suggest_follows(user),
        lambda: plain.recommend(user, trying=trying),
        lambda: plain.probabilities(user, items, trying),
        lambda: plain.profile(user, trying),
    ]
    for call in optional:
        with suppress(HeedfulError):  # This model, or this data, does not offer it.
            call()
