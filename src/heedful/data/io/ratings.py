"""The ratings table: who did what to which item, and when."""

import re
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.actions import Actions, Tally
from heedful.data.events.kinds import RATING, SUBTRACT, EventKinds, kind_name
from heedful.data.feedback import Feedback
from heedful.data.io.review import review_ratings
from heedful.data.io.values import RATING_WORD, Evidence, Stated, infer, named_kind
from heedful.data.tables import schemas
from heedful.data.tables.cells import BLANKS, MISSING, cell_text, read_ids, thumb
from heedful.data.tables.column import ABSENT, Column, Source
from heedful.data.tables.numbers import complete_numbers, read_numbers
from heedful.data.tables.options import Options, TableLike, ValueOptions
from heedful.data.tables.table import Table, read_table
from heedful.data.tables.times import read_times
from heedful.data.vocabulary import Ids
from heedful.errors import HeedfulError

_ORDER = re.compile(r"(invoice|order)(no|id|num|number)?")
_CANCELLED = re.compile(r"C-?\d|cancel", re.IGNORECASE)
_YEAR_100 = -59_011_459_200 * 10**6


def read_ratings(
    given: TableLike | Source,
    feedback: Feedback | None = None,
    *,
    empty_ok: bool = False,
    titled: bool = False,
    **options: Unpack[ValueOptions],
) -> Actions:
    """Read ratings. A model's `feedback` is kept to, with any new kinds; or it is worked out.

    With `titled`, a column that names each item is read too.
    """
    stated, form = split_options(options)
    log = Log.read(given, stated, form, feedback, empty_ok, titled)
    if feedback is None:
        return log.actions(infer(log.evidence(), stated), stated, log.guests())
    events = feedback.events.signed(stated.signs).including(sorted(set(log.words) - {""}))[0]
    return log.actions(replace(feedback, events=events), None, log.guests())


def split_options(options: ValueOptions) -> tuple[Stated, Options]:
    """What the values mean, and how the table is written. An unknown keyword is refused."""
    form: dict[str, Any] = dict(options)
    stated = Stated(**{field.name: form.pop(field.name, None) for field in fields(Stated)})
    return stated, Options.of(**form, signs=stated.signs)


@dataclass(frozen=True, eq=False)
class Log:
    """A table's rows before their values have a meaning, which may depend on rows elsewhere.

    `numbers` has one float for each cell of `value`, and `words` one text for each of `event`.
    """

    rows: Actions
    heading: str | None
    value: Column | None
    numbers: Array
    flags: bool
    event: Column | None
    words: list[str]
    first_guest: HeedfulError | None

    @classmethod
    def read(
        cls,
        given: TableLike | Source,
        stated: Stated,
        form: Options,
        known: Feedback | None = None,
        empty_ok: bool = False,
        titled: bool = False,
    ) -> Log:
        words = known.events.names if known else ()
        kind = known.kind if known else stated.kind
        review = partial(review_ratings, kind=kind, words=words, titled=titled)
        table = read_table(given, schemas.RATINGS, form, empty_ok, review)
        value, event = table.roles.get("rating"), table.roles.get("event")
        heading = table.headings.get("rating")
        if (kind or (heading and (named_kind(heading) or "stars"))) != "stars":
            table.roles["user"] = _nulls_blanked(table.roles["user"])
        users, items = read_pair(table, "user", "item", guests=True)
        # A visit is one row, whatever else the row holds, unless a model's visits get counts.
        if value is None or (kind == "visits" and (not known or named_kind(heading) == "stars")):
            value, heading, numbers, flags = None, None, np.empty(0), False
        else:
            value = value.distinct()
            numbers, flags = _numbers(value)
        times, undated = read_time_column(table)
        steps = _steps(table.roles["step"]) if times is None and "step" in table.roles else None
        guests, nobody = 0, None
        if "" in users.texts:
            unnamed = users.codes == users.texts.index("")
            guests, nobody = int(unnamed.sum()), table.roles["user"].empty(int(unnamed.argmax()))
        tally = Tally(undated, guests, 0, _cancellations(table, value, numbers))
        rows = Actions(users, items, numbers, times, Feedback(), table.source.label, table.notes)
        rows = replace(rows, steps=steps, tally=tally, titles=_titles(table, users, items))
        event = event and event.distinct()
        said = _words(event) if event else []
        return cls(rows, heading, value, numbers, flags, event, said, nobody)

    def evidence(self) -> Evidence:
        sizes = np.empty(0, np.int64) if self.value is None else self.value.sizes()
        filled, words = ~np.isnan(self.numbers), frozenset(self.words) - {""}
        return Evidence(self.rows.label, self.heading, self.numbers[filled], sizes[filled], words)

    def guests(self) -> tuple[int, int]:
        return self.rows.tally.guests, len(self.rows.users)

    def actions(
        self, feedback: Feedback, stated: Stated | None, guests: tuple[int, int]
    ) -> Actions:
        """`stated` is None where the feedback is a model's, and not this table's own.

        `guests` is the whole table's rows with no user, and all its rows. They are left out, unless
        that is every row, or they are so few among stars as to be slips.
        """
        lacking, total = guests
        rare = not feedback.adds and lacking <= max(1, total // 100)
        if self.first_guest and (lacking == total or rare):
            raise self.first_guest
        rows, kinds, events = self.rows, None, feedback.events
        if self.event is not None and any(self.words):
            named = [word or events.names[RATING] for word in self.words]
            kinds = self.event.spread(events.including(named)[1])
        if self.value is None:
            values = np.full(len(rows.users), feedback.unstated, np.float32)
        else:
            values = self.value.spread(self._stored(self.value, feedback, stated))
            if kinds is not None and self.heading != "count" and (self.numbers == 0).any():
                # Logs write 0 where an event, such as a view, has no stars or quantity.
                rating = np.array([bool(RATING_WORD.search(name)) for name in events.names])
                valueless = ~rating | events.approving
                values[valueless[kinds] & self.value.spread(self.numbers == 0)] = feedback.unstated
            if feedback.adds and (self.numbers < 0).any():
                returned = self.value.spread(self.numbers < 0)
                kinds = _with_returns(kinds, values, returned, events)
                rows = replace(rows, tally=rows.tally._replace(returns=int(returned.sum())))
        notes = rows.notes + rows.tally.notes()
        rows = replace(rows, values=values, feedback=feedback, notes=notes, kinds=kinds)
        if not rows.tally.guests:
            return rows
        return rows.take(rows.users.codes != rows.users.texts.index(""))

    def _stored(self, column: Column, feedback: Feedback, stated: Stated | None) -> Array:
        numbers = self.numbers
        if feedback.adds:
            numbers = np.abs(numbers)
            if isinstance(column.cells, list):
                # A record with no count is one visit, whatever the records beside it hold.
                numbers[[cell is ABSENT for cell in column.cells]] = 1
            if stated and feedback.kind == "visits":
                numbers[:] = 1
        elif self.flags:
            numbers = numbers * feedback.scale + feedback.lowest
        fix = None if stated is None else "set --scale or --kind counts, or --unrated"
        if found := feedback.misfit(numbers, fix):
            at, problem = found
            if stated and numbers[at] < 0:
                problem += "; if it is meant, set --lowest for a scale, or --unrated for no rating"
            elif stated and not stated.scale and feedback.top in (5, 10) and numbers[at] < 1e15:
                problem = f"is above {feedback.top:g}, unlike nearly all the others; correct it, "
                problem += f"or {fix}"
            raise column.fault(at, problem)
        return feedback.shifted(numbers)


def read_pair(table: Table, first: str, second: str, guests: bool = False) -> tuple[Ids, Ids]:
    """Two columns of ids. A header that comes again, as in joined files, is not taken for a row."""
    left, right = read_ids(table.roles[first], guests), read_ids(table.roles[second])
    names = table.headings.get(first), table.headings.get(second)
    if table.source.separator and names[0] in left.texts and names[1] in right.texts:
        again = left.codes == left.texts.index(names[0])
        again &= right.codes == right.texts.index(names[1])
        table.roles[first].refuse(again, "is the header once more; remove this line")
    return left, right


def read_time_column(table: Table) -> tuple[Array | None, int]:
    """Each row's time, if there are any, and how many had none. Those are taken as the earliest."""
    if "time" not in table.roles or not len(table):
        return None, 0
    times = read_times(table.roles["time"])
    if times.min() > _YEAR_100:
        return times, 0
    missing = times <= _YEAR_100  # Go and .NET write the year 1 for no time.
    if missing.all():
        return None, 0
    return np.where(missing, times[~missing].min() - 1, times), int(missing.sum())


def _cancellations(table: Table, value: Column | None, numbers: Array) -> int:
    """The negative quantities that are on an order whose number starts with C."""
    source = table.source
    orders = [at for at, name in enumerate(source.names) if _ORDER.fullmatch(schemas.bare(name))]
    if value is None or value.origins is not None or not orders or not (numbers < 0).any():
        return 0
    order = Column("order", *source.load(orders[:1], None)[0], source, value.options)
    cancelled = np.array([bool(_CANCELLED.match(cell_text(cell))) for cell in order.cells])
    return int(np.count_nonzero(order.spread(cancelled) & value.spread(numbers < 0)))


def _nulls_blanked(column: Column) -> Column:
    """Among customer numbers, the only word, such as `NULL` or `NA`, is an export's for nobody."""
    cells = column.cells
    if not isinstance(cells, list) or set(map(type, cells)) != {str}:
        return column
    words = {cell for cell in cells if cell and not cell.removesuffix(".0").isdecimal()}
    if len(words) != 1 or min(words).strip().lower() not in MISSING or len(set(cells)) < 4:
        return column
    return replace(column, cells=["" if cell in words else cell for cell in cells])


def _titles(table: Table, users: Ids, items: Ids) -> dict[str, str] | None:
    """Each item's first title. A row with no user may hold a note in its place."""
    if "title" not in table.roles or isinstance((column := table.roles["title"]).cells, np.ndarray):
        return None
    texts = list(map(cell_text, column.cells))
    titles, first = column.spread(np.arange(len(texts))), np.full(len(items.texts), -1)
    people, filled = (np.array(list(map(bool, some))) for some in (users.texts, texts))
    named = filled[titles] & people[users.codes]
    first[items.codes[named][::-1]] = titles[named][::-1]
    return {item: texts[code] for item, code in zip(items.texts, first, strict=True) if code >= 0}


def _numbers(column: Column) -> tuple[Array, bool]:
    """A float for each of the column's `cells`, and whether they were true and false."""
    try:
        flags = isinstance(column.cells, list) and bool in set(map(type, column.cells))
        numbers = read_numbers(column).astype(np.float64)
        return numbers, flags and not (numbers > 1).any()
    except HeedfulError:
        truths = list(map(thumb, column.cells))
        if None in truths:
            raise
        return np.array(truths), True


def _steps(column: Column) -> Array:
    steps = complete_numbers(column.distinct())
    problem = "is not a whole number; correct it, or leave the column out with --columns step="
    column.refuse((steps != np.rint(steps)) | (np.abs(steps) > 2**53), problem)
    return steps.astype(np.int64)


def _words(column: Column) -> list[str]:
    """The kind's name for each of the column's `cells`, or "" for an empty one."""
    words: list[str] = []
    for at, text in enumerate(map(cell_text, column.cells)):
        try:
            words.append("" if text.lower() in BLANKS else kind_name(text))
        except HeedfulError as error:
            raise column.error(column.row_of(at), error.problem) from None
    return words


def _with_returns(kinds: Array | None, values: Array, returned: Array, events: EventKinds) -> Array:
    """The kinds, with returns as SUBTRACT. Their `values` become what their own kind would add."""
    kinds = np.zeros(len(values), np.uint8) if kinds is None else kinds
    returned = returned & (events.worths[kinds] > 0)
    values[returned] *= events.worths[kinds[returned]]
    return np.where(returned, np.uint8(SUBTRACT), kinds)
