"""Making sure that a long-running process has no slow first calls."""

from collections.abc import Callable
from contextlib import suppress

from heedful.compute.executor import SERIAL
from heedful.data.events.batch import Batch, Flags
from heedful.data.events.shown import shown_of
from heedful.data.io.reading import read
from heedful.errors import HeedfulError
from heedful.ranking.guest import Guest
from heedful.recommender.plain import Plain
from heedful.state.apply import apply
from heedful.state.check import from_tables
from heedful.state.state import State
from heedful.state.training import train
from heedful.storage import layout


def warm(state: State) -> None:
    """Rehearse the writes on a throwaway state, and the reads on both."""
    small = _small_state(state)
    for each in (small, state):
        with each.lock.writing():
            each.community.prepare()
            if each.community.likeness:
                each.community.likeness.prepare()
            users, items = each.everyone()[:1], [*filter(None, each.items.texts[:50])][:2]
        for user in users if items else ():
            _read_everything(Plain(each), user, items, each is small)
    added = {"items": [{"item": "new", "size": 1.5}], "follows": [("new", "u1")]}
    apply(small, from_tables(small, ratings=[("new", "i1", 5)], **added))
    apply(small, from_tables(small, dislikes=[("u2", "i7")], retract=[("u2", "i2")]))
    apply(small, Batch(choices=(shown_of("u3", ["i1", "i2"], "i1", "list"),)))
    Plain(small).recommend("u3")
    apply(small, Batch(flags=Flags(removed=("i3",), erased=("u1",))))
    layout.export(small)  # A forked child saves snapshots, and must not need the compiler.


def _small_state(state: State) -> State:
    dated = state.community.order == "time"
    ratings = [
        (f"u{user}", f"i{(user + step * step) % 12}", 1 + (user + step) % 5)
        + (1_700_000_000 + step,) * dated
        for user in range(12)
        for step in range(4)
    ]
    follows = [(f"u{user}", f"u{(user + 1) % 12}") for user in range(12)]
    items = [
        {"item": f"i{item}", "title": f"Part {item % 5}", "size": item / 2} for item in range(12)
    ]
    return train(read(ratings, follows, items), state.model, SERIAL, state.learner)


def _read_everything(plain: Plain, user: str, items: list[str], small: bool) -> None:
    for person in (user, Guest(items[:1], [user] if plain.follows(user) else None), Guest()):
        plain.recommend(person, among=items)
        plain.explain(person, items[-1], names=True)
        plain.rerank(person, items)
    plain.recommend(user, repeats=True, diversity=0.5, limit={"size": 1} if small else None)
    trying = [(items, items[0])]
    optional: list[Callable[[], object]] = [
        plain.newest,
        lambda: plain.similar_items(items[0]),
        lambda: plain.similar_items(items, n=1000),
        lambda: plain.similar_items(items, together=True),
        lambda: plain.similar_users(user),
        lambda: plain.suggest_follows(user),
        lambda: plain.recommend(user, trying=trying),
        lambda: plain.probabilities(user, items, trying),
        lambda: plain.profile(user, trying),
    ]
    for call in optional:
        with suppress(HeedfulError):  # This model, or this data, does not offer it.
            call()
