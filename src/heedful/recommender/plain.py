"""Every read for one person, returning plain Python values. The frames are made from these."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from heedful.data.events.fold import refold
from heedful.data.events.history import NEVER
from heedful.data.events.shown import check_choosable, entries_of
from heedful.data.ids import ItemList, Json, ManyIds, id_texts, known_row, known_rows
from heedful.data.place import check_point
from heedful.data.tables.options import Id
from heedful.data.vocabulary import id_text
from heedful.errors import HeedfulError, concerning, pass_on
from heedful.models.base import Ranked
from heedful.ranking.eligible import eligible_for, turned_down
from heedful.ranking.guest import Guest, Person
from heedful.ranking.ranker import Who, personal_for, query_for, rank
from heedful.ranking.reasons import Reason, reasons_for
from heedful.ranking.request import ListOptions, Request, Trying, Where, count
from heedful.recommender.listing import Listing
from heedful.state.state import BASES, State

Chances = np.ndarray[tuple[int], np.dtype[np.float64]]


class Plain:
    """`Recommender.plain`: the same reads without frames, for a service's request path.

    `trying` holds (shown, chosen) pairs that are learned for that call only.
    """

    def __init__(self, state: State) -> None:
        self._state = state

    def listing(self, user: Person | None, request: Request) -> Listing:
        """The list that a request asks for. Every other list of items comes through here."""
        state = self._state
        with state.lock:
            items, scores, basis, notes = rank(state, (who(user),), request)
            based = request.order == "personal"
            named = BASES[basis[0]] if based else None
            listing = Listing.of(
                state.items, items[0], scores[0], state.catalogue.titles, named, request.offset + 1
            )
            listing.notes = notes
            if request.shown is not None:
                listed = (
                    i for i in dict.fromkeys(request.shown[0]) if i not in state.controls.hidden
                )
                unknown = [item for item in listed if state.items.row(item) < 0]
                if unknown:
                    person = personal_for(state, who(user), request, [])
                    listing.add_unknown(unknown, person.unknown_scores(request.shown))
            return listing

    def recommend(
        self,
        user: Person,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        trying: Trying = (),
        **options: Unpack[ListOptions],
    ) -> Listing:
        """One person's best items."""
        request = Request.of(n, where, among, exclude, offset, trying, options)
        return self.listing(_someone(user), request)

    def trending(
        self,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        user: Person | None = None,
        **options: Unpack[ListOptions],
    ) -> Listing:
        """What is popular now and well liked, less what `user` has seen."""
        request = Request.of(n, where, among, exclude, offset, (), options)
        return self.listing(user, request._replace(order="trending"))

    def newest(
        self,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        user: Person | None = None,
        **options: Unpack[ListOptions],
    ) -> Listing:
        """The items that were added last, less what `user` has seen."""
        request = Request.of(n, where, among, exclude, offset, (), options)
        return self.listing(user, request._replace(order="newest"))

    def similar_items(
        self,
        item: ManyIds,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        user: Person | None = None,
        together: bool = False,
        **options: Unpack[ListOptions],
    ) -> Listing:
        """The items like an item or a basket or, with `together`, those taken with it."""
        request = Request.of(n, where, among, exclude, offset, (), options)
        like = id_texts(item, "item", "item")
        return self.listing(
            user, request._replace(order="together" if together else "similar", like=like)
        )

    def rerank(
        self, user: Person, items: ItemList, trying: Trying = (), **options: Unpack[ListOptions]
    ) -> Listing:
        """These items, seen or not, best first. Unknown ones go by any attributes, or last."""
        shown = entries_of(items, "items")
        request = Request.of(len(shown[0]), trying=trying, options=options)
        return self.listing(_someone(user), request._replace(shown=shown))

    def probabilities(
        self, user: Person, items: ItemList, trying: Trying = (), **options: Unpack[ListOptions]
    ) -> Chances:
        """The chance that the person picks each item, if they are shown in the order given."""
        state, request = self._state, Request.of(trying=trying, options=options)
        shown = entries_of(items, "shown")
        check_choosable(shown[0], "shown")
        with state.lock:
            person = personal_for(state, who(user), request, [])
            chances = person.probabilities(shown)
        pass_on(person.notes)
        return chances

    def profile(
        self, user: Person, trying: Trying = (), **options: Unpack[ListOptions]
    ) -> list[dict[str, Json]]:
        """A record for each attribute: what the person's choices say about it."""
        state, request = self._state, Request.of(trying=trying, options=options)
        with state.lock:
            person = personal_for(state, who(_someone(user)), request, [])
            return state.require_profiles().describe(person.profile)

    def explain(
        self,
        user: Person,
        item: Id,
        trying: Trying = (),
        names: bool = False,
        **options: Unpack[ListOptions],
    ) -> list[Reason]:
        """The parts of an item's score. With `names`, they name the people whom one follows."""
        return self.explain_all(user, [item], trying, names, **options)[0]

    def explain_all(
        self,
        user: Person,
        items: ManyIds,
        trying: Trying = (),
        names: bool = False,
        **options: Unpack[ListOptions],
    ) -> list[list[Reason]]:
        """The same for each of several items."""
        state, request = self._state, Request.of(trying=trying, options=options)
        with state.lock:
            person = personal_for(state, who(_someone(user)), request, [])
            rows = known_rows(state.items, items, "item", "").tolist()
            return [reasons_for(person, row, names) for row in rows]

    def similar_users(self, user: Person, n: int = 10) -> Listing:
        """The users whose taste is nearest to this person's."""
        return self._users(user, n, True)

    def suggest_follows(self, user: Person, n: int = 10) -> Listing:
        """Whom this person is likeliest to follow, and does not yet."""
        return self._users(user, n, False)

    def history(self, user: Person) -> Listing:
        """A person's rated items, best first. The score is the rating or count.

        Where there is none it is -1, or one below a scale that starts lower than 0.
        """
        state = self._state
        with state.lock:
            query = query_for(state, who(user), None, [])
            order = np.argsort(-query.values, kind="stable")
            feedback = state.community.feedback
            values = np.nan_to_num(feedback.shown(query.values[order]), nan=feedback.lowest - 1)
            return Listing.of(state.items, query.items[order], values, state.catalogue.titles)

    def follows(self, user: Person) -> list[str | int]:
        """The ids of the users whom a person follows."""
        state = self._state
        with state.lock:
            return [*map(state.users.id, query_for(state, who(user), None, []).follows.tolist())]

    def dislikes(self, user: Id) -> list[str | int]:
        """The ids of the items in which a user said they are not interested."""
        state = self._state
        with state.lock:
            return [*map(state.items.id, dict.fromkeys(turned_down(state.query(user)).tolist()))]

    def blocks(self, user: Id) -> list[str]:
        """The ids of the users whom a user has blocked."""
        with self._state.lock:
            own = self._state.controls.blocks.get(id_text(user), {})
            return sorted(other for other, blocked in own.items() if blocked)

    def hidden(self) -> list[str]:
        """The ids of the hidden items."""
        with self._state.lock:
            return sorted(self._state.controls.hidden)

    def records(
        self, items: ManyIds, near: tuple[float, float] | str | None = None
    ) -> list[dict[str, Json]]:
        """Each item's id, title and attributes, which with `near` include its distance in km."""
        state = self._state
        with state.lock:
            rows, catalogue = known_rows(state.items, items, "item", ""), state.catalogue
            held = [catalogue.record(row) for row in rows.tolist()]
            if near is not None and catalogue.place is not None:
                for record, km in zip(
                    held, catalogue.place.distances(check_point(near), rows).tolist(), strict=True
                ):
                    record["distance"] = None if np.isnan(km) else round(km, 2)
            return [
                {
                    "item": state.items.id(row),
                    "title": catalogue.titles and catalogue.titles[row],
                    "attributes": record,
                }
                for row, record in zip(rows.tolist(), held, strict=True)
            ]

    def people(self) -> list[str]:
        """The id, as text, of everyone on whom anything is held."""
        with self._state.lock:
            return self._state.everyone_held()

    def sample(
        self,
        n: int,
        seed: int = 0,
        where: Where = None,
        near: tuple[float, float] | str | None = None,
    ) -> list[str | int]:
        """The ids of up to n items, drawn at random from those that pass the filters."""
        state, request = self._state, Request.of(n, where, options={"near": near})
        with state.lock:
            rows = np.flatnonzero(eligible_for(state, request, []).mask(len(state.items)))
            drawn = np.random.default_rng(seed).choice(rows, min(n, len(rows)), replace=False)
            return [*map(state.items.id, drawn.tolist())]

    def has_item(self, item: Id) -> bool:
        """Whether an item is known, hidden or not."""
        with self._state.lock:
            return self._state.items.row(item) >= 0

    def attributes(self) -> list[dict[str, Json]]:
        """Each column's name and kind, with a number's range, a category's levels or a middle."""
        described = []
        with self._state.lock:
            for name, attribute in self._state.catalogue.columns.items():
                record: dict[str, Json] = {"name": name, "kind": attribute.kind}
                values = attribute.values[~np.isnan(attribute.values)]
                if attribute.kind == "category":
                    record["levels"] = sorted({tag for tags in attribute.tags() for tag in tags})
                elif attribute.kind in ("latitude", "longitude") and len(values):
                    record["middle"] = float(np.median(values))
                elif attribute.kind == "number" and len(values):
                    record |= {"low": float(values.min()), "high": float(values.max())}
                described.append(record)
        return described

    def rated_at(self, users: Sequence[Id], items: Sequence[Id]) -> list[int]:
        """When each pair was rated: microseconds since 1970, or the least int64 if never."""
        state, times = self._state, np.full(len(users), NEVER)
        with state.lock:
            community = state.community
            if community.order == "time" and community.history is not None:
                raters, rated = state.users.rows(users), state.items.rows(items)
                known = raters >= 0
                pairs = raters[known], rated[known]
                times[known] = refold(community.history, *pairs, community.feedback)[1]
        return times.tolist()

    def fitted_until(self, user: str) -> int:
        """The same for a person's last list in the choices that were fitted."""
        with self._state.lock:
            store = self._state.profiles
            return NEVER if store is None else store.fitted_until.get(user, NEVER)

    def _users(self, user: Person, n: int, by_taste: bool) -> Listing:
        """Nobody on either side of a block is listed."""
        state, n, person = self._state, count("n", n), who(_someone(user))
        with state.lock:
            notes: list[str] = []
            query = query_for(state, person, None, notes)
            barred = state.controls.blocks.get(person, ()) if isinstance(person, str) else ()
            depth = min(n + len(barred), len(state.users))
            found: Ranked
            if not by_taste:
                found = state.scorer.suggest_follows(query, depth)
            else:
                if isinstance(person, str):
                    known_row(state.users, person, "user")
                found = state.scorer.similar_users(
                    query, depth * bool(len(query.items) + len(query.follows))
                )
            if barred:
                kept = np.flatnonzero(~np.isin(found[0], state.users.rows(barred)))[:n]
                found = found[0][kept], found[1][kept]
            listing = Listing.of(state.users, *found)
            listing.notes = notes
            return listing


def who(user: object) -> Who:
    if user is None or isinstance(user, Guest):
        return user
    with concerning("user"):
        return id_text(user)


def _someone(user: Person) -> Person:
    if user is None:
        raise HeedfulError("None is not an id; ids are text or whole numbers", field="user")
    return user
