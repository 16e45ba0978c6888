"""A fitted model with its data: the object that `hf.fit` and `hf.load` return."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Unpack, cast

lazy import polars as pl

from heedful.cluster.naming import ClusterLike
from heedful.compute.executor import Executor, Progress
from heedful.data.dataset import Dataset
from heedful.data.events.batch import Batch, Flags
from heedful.data.events.records import Record, type_attributes
from heedful.data.events.shown import shown_of
from heedful.data.events.tables import UpdateOptions
from heedful.data.feedback import Feedback
from heedful.data.ids import ItemList, Json, ManyIds, id_list, is_many
from heedful.data.tables.options import Id, TableLike
from heedful.data.vocabulary import id_text
from heedful.errors import HeedfulError, pass_on
from heedful.files import PathLike
from heedful.models.base import Model
from heedful.profiles.people.words import profile_frame
from heedful.ranking.guest import Guest, Person
from heedful.ranking.request import ListOptions, Request, Where
from heedful.recommender.listing import Listing, reasons_frame, typed_ids
from heedful.recommender.plain import Chances, Plain
from heedful.recommender.summary import summary
from heedful.state import check
from heedful.state.apply import Updated, apply
from heedful.state.state import State
from heedful.storage import layout
lazy from heedful.data.io.export import write_table
lazy from heedful.recommender import batches, cluster_lists, warmup
lazy from heedful.state.training import as_model, retrain


class _Users(Enum):
    EVERYONE = "everyone"


EVERYONE = _Users.EVERYONE
Users = Person | ManyIds | Sequence[Person] | _Users


class Recommender:
    """Lists, reasons and updates for one site. Any number of threads may call it at once.

    Wherever a read takes a user, it also takes a `Guest`. `plain` has the same reads for one
    person, without frames. Every list of items takes the keywords of `ListOptions`.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self.plain = Plain(state)

    def __repr__(self) -> str:
        facts = self.summary()
        sizes = (f"{facts[name]:,} {name}" for name in ("users", "items", "ratings", "follows"))
        return f"<Recommender: {self.model.label}; {', '.join(sizes)}>"

    @property
    def model(self) -> Model:
        """The model's configuration."""
        return self._state.model

    @property
    def feedback(self) -> Feedback:
        """What the ratings' values mean."""
        return self._state.community.feedback

    @property
    def marks(self) -> dict[str, Json]:
        """How far the data reaches in a service's events. It survives saves, updates and refits."""
        return self._state.marks

    def recommend(
        self,
        user: Users = EVERYONE,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        cluster: ClusterLike | None = None,
        **options: Unpack[ListOptions],
    ) -> pl.DataFrame:
        """The best unseen items for one user, a list of users, or everyone if none is given.

        `where` (filters such as "price<=200"), `among` and `exclude` all apply before the cut, and
        `offset` skips that many places. An unknown user gets what is trending. The columns are
        user, rank, item, score and basis, and title if there are titles. Many people's lists are
        made on the `cluster`, if one is given as for `hf.fit`.
        """
        request = Request.of(n, where, among, exclude, offset, (), options)
        if type(user) is str or not (user is EVERYONE or user is None or is_many(user)):
            return self._frame_for(user, self.plain.listing(user, request))  # type: ignore[arg-type]
        if cluster is None:
            return batches.all_lists(self._state, _people(user), request)
        return pl.concat(cluster_lists.batches(self._state, _people(user), request, None, cluster))

    def recommend_batches(
        self,
        user: Users = EVERYONE,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        progress: Progress | None = None,
        cluster: ClusterLike | None = None,
        **options: Unpack[ListOptions],
    ) -> Iterator[pl.DataFrame]:
        """`recommend`'s rows as a series of frames, so that they need not all fit in memory."""
        request = Request.of(n, where, among, exclude, offset, (), options)
        if cluster is not None:
            return cluster_lists.batches(self._state, _people(user), request, progress, cluster)
        return batches.batches(self._state, _people(user), request, progress)

    def write_lists(
        self,
        path: PathLike,
        user: Users = EVERYONE,
        n: int = 10,
        *,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        progress: Progress | None = None,
        cluster: ClusterLike | None = None,
        **options: Unpack[ListOptions],
    ) -> None:
        """Stream `recommend`'s rows to a .csv, .parquet or .jsonl file.

        On a `cluster`, Parquet is a folder of parts, which the workers write.
        """
        asked = (
            self._state,
            _people(user),
            Request.of(n, where, among, exclude, offset, (), options),
        )
        if cluster is None:
            write_table(batches.batches(*asked, progress), path)
        else:
            cluster_lists.write_lists(*asked, progress, cluster, path)

    def trending(
        self,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        user: Person | None = None,
        **options: Unpack[ListOptions],
    ) -> pl.DataFrame:
        """What is popular now and well liked: rank, item, score, and any title.

        With no times it goes by all the ratings. What `user` has seen is left out.
        """
        return self.plain.trending(n, where, among, exclude, offset, user, **options).frame()

    def newest(
        self,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        user: Person | None = None,
        **options: Unpack[ListOptions],
    ) -> pl.DataFrame:
        """The same for the items added last: by their date, or else by when they were first met."""
        return self.plain.newest(n, where, among, exclude, offset, user, **options).frame()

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
    ) -> pl.DataFrame:
        """The same for the items like one item, or a basket. `together` is "bought with this".

        With a `user`, what they have seen is left out, and what suits them comes a little higher.
        """
        asked = item, n, where, among, exclude, offset, user, together
        return self.plain.similar_items(*asked, **options).frame()

    def similar_users(self, user: Person, n: int = 10) -> pl.DataFrame:
        """The users whose taste is nearest to this one's: rank, user and score."""
        return self.plain.similar_users(user, n).frame("user")

    def suggest_follows(self, user: Person, n: int = 10) -> pl.DataFrame:
        """Whom this user is likeliest to follow, and does not yet: rank, user and score."""
        return self.plain.suggest_follows(user, n).frame("user")

    def rerank(self, user: Person, items: ItemList, **options: Unpack[ListOptions]) -> pl.DataFrame:
        """These items, seen or not, as a list for this user. Records may carry today's price."""
        return self._frame_for(user, self.plain.rerank(user, items, **options))

    def explain(
        self, user: Person, item: Id, names: bool = False, **options: Unpack[ListOptions]
    ) -> pl.DataFrame:
        """The parts of an item's score, in words. The `contribution` column sums to the score.

        `names` is for a site where activity is public: reasons then name the people one follows.
        """
        return reasons_frame(self.plain.explain(user, item, (), names, **options))

    def probabilities(
        self, user: Person, items: ItemList, **options: Unpack[ListOptions]
    ) -> Chances:
        """The chance that the user picks each of these items, in the order given."""
        return self.plain.probabilities(user, items, **options)

    def profile(self, user: Person) -> pl.DataFrame:
        """What a user's choices say about each attribute, in the attribute's own units."""
        return profile_frame(self.plain.profile(user))

    def observe(
        self,
        user: Id,
        shown: ItemList,
        chosen: ItemList | None,
        *,
        list: Id | None = None,
        near: tuple[float, float] | None = None,
    ) -> None:
        """Learn from a list that was shown, and the item or items chosen from it, or None.

        Two calls with one `list` id are the same showing. `near` is the place searched for.
        """
        pass_on(self.apply(Batch(choices=(shown_of(user, shown, chosen, list, near),))).notes)

    def check_choice(self, user: Id, shown: ItemList, chosen: ItemList | None) -> None:
        """Raise what `observe` would raise, and change nothing."""
        with self._state.lock:
            check.check(self._state, Batch(choices=(shown_of(user, shown, chosen),)))

    def update(
        self,
        ratings: TableLike | None = None,
        follows: TableLike | None = None,
        unfollows: TableLike | None = None,
        items: TableLike | None = None,
        choices: TableLike | None = None,
        **more: Unpack[UpdateOptions],
    ) -> Updated:
        """Take in new tables, in place and without a refit: all of them, or on an error none.

        Each is a path, a frame, or a list of dicts or tuples. `UpdateOptions` has the controls,
        such as `hide` and `dislikes`, and `hf.read`'s options for how tables are written.
        """
        return self.apply(self.check_update(ratings, follows, unfollows, items, choices, **more))

    def check_update(
        self,
        ratings: TableLike | None = None,
        follows: TableLike | None = None,
        unfollows: TableLike | None = None,
        items: TableLike | None = None,
        choices: TableLike | None = None,
        **more: Unpack[UpdateOptions],
    ) -> Batch:
        """The first half of `update`: raise what it would raise, and change nothing."""
        tables = {"ratings": ratings, "follows": follows, "unfollows": unfollows}
        with self._state.lock.holding_writers():
            return check.from_tables(self._state, **tables, items=items, choices=choices, **more)

    def check_events(self, events: Sequence[Mapping[str, Json]], new: bool = False) -> Batch:
        """The same for the service's events, as it stores them. An error's `row` is its event's.

        Item events that are `new` are given the kinds of their attributes, to be stored with them.
        """
        state, records = self._state, cast(Sequence[Record], events)
        with state.lock:
            notes = type_attributes(records, state.catalogue) if new else []
            return check.from_records(state, records, notes)

    def apply(self, checked: Batch) -> Updated:
        """The second half of `update`."""
        with self._state.lock.writing():
            return apply(self._state, checked)

    def forget(self, user: Id) -> bool:
        """Erase a user's id, actions, follows both ways and profile. False if nothing was held."""
        return self.apply(Batch(flags=Flags(erased=(id_text(user),)))).erased > 0

    def knows(self, user: Id) -> bool:
        """Whether anything is held on this user."""
        with self._state.lock:
            return self._state.knows(id_text(user))

    def dataset(self) -> Dataset:
        """The current ratings, follows and items, with every update and erasure applied."""
        with self._state.lock.holding_writers():
            return self._state.dataset()

    def refitted(
        self,
        model: Model | str | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Recommender:
        """A new recommender, fitted afresh on `dataset()`, that keeps the profiles and controls."""
        executor = Executor(self._state.threads if threads is None else threads, progress)
        return Recommender(retrain(self._state, as_model(model or self.model), executor))

    def summary(self) -> dict[str, Json]:
        """The model, its settings, what its fit found and the sizes of its data, fit for JSON."""
        with self._state.lock:
            return summary(self._state)

    def warm(self) -> None:
        """Compile every kernel and build every index now, so that no later call waits for one."""
        warmup.warm(self._state)

    def save(self, path: PathLike, *, lineage: str | None = None) -> None:
        """Write the model file, whole or not at all. Reads go on meanwhile, and updates wait.

        `lineage` is for a service, to name the file of which this one is a later state.
        """
        with self._state.lock.holding_writers():
            layout.saving(self._state, "recommender", lineage, copied=False)(path)

    def saving(self, *, lineage: str | None = None) -> Callable[[PathLike], None]:
        """A function that saves today's state later. Updates wait only while a copy is made."""
        with self._state.lock.holding_writers():
            return layout.saving(self._state, "recommender", lineage, copied=True)

    def _frame_for(self, user: object, listing: Listing) -> pl.DataFrame:
        text = None if isinstance(user, Guest) else id_text(user)
        ids, dtype = typed_ids([text], self._state.users)
        return listing.frame_for(ids[0], dtype)


def _people(users: object) -> list[object] | None:
    if users is None:
        problem = "the user is None; name one, or leave the argument out for everyone"
        raise HeedfulError(problem, field="user")
    return None if users is EVERYONE else id_list(users, "user")
