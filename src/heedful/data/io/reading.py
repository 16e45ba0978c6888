"""`read`: up to four tables in, one `Dataset` out."""

from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.sparse import Csr
from heedful.data.catalogue import Catalogue, Items
from heedful.data.dataset import Dataset
from heedful.data.events.actions import Actions
from heedful.data.events.choices import Choices
from heedful.data.events.follows import Follows
from heedful.data.io.choices import read_choices
from heedful.data.io.counting import RowCounts, row_facts
from heedful.data.io.follows import read_follows
from heedful.data.io.items import read_items
from heedful.data.io.picking import check_found
from heedful.data.io.ratings import read_ratings, split_options
from heedful.data.io.values import Evidence, infer
from heedful.data.report import Report
from heedful.data.tables.column import quoted
from heedful.data.tables.options import ReadOptions, TableLike, ValueOptions, Wanted
from heedful.data.vocabulary import Ids, Vocabulary
from heedful.errors import HeedfulError


def read(
    ratings: TableLike | Actions | None,
    follows: TableLike | None = None,
    items: TableLike | None = None,
    choices: TableLike | Choices | None = None,
    *,
    mutual: bool = False,
    attributes: Wanted = None,
    **keywords: Unpack[ValueOptions],
) -> Dataset:
    """Read and check tables, each a path, a frame, a list of records or, with `source`, a query.

    `kind` is "stars", "counts" or "visits". Stars run from `lowest` to `scale`, and `unrated` is a
    number that means seen and not rated. All four are worked out if left out. `signs` says which
    kinds of event attract or repel, as in `{"skip": -1}`, and `goal` which one the site cares for.
    `mutual` adds the reverse of each follow. `attributes` names the item columns to use, and
    `columns` the column for a role, as in `{"user": "buyer"}`. `encoding` is that of text files.
    `decimal` ("." or ",") and `dates` ("dmy" or "mdy") settle cells that could be read two ways.
    `source` is a SQLite file or a database's URL. The result's `report` says what was found.
    `ratings` is None for a site where nobody has done anything yet.
    """
    if sum(isinstance(t, str) and t == "-" for t in (ratings, follows, items, choices)) > 1:
        raise HeedfulError("only one table can come from standard input")
    split_options(keywords)
    options = cast(
        ReadOptions, {k: v for k, v in keywords.items() if k in ReadOptions.__annotations__}
    )
    if ratings is None or isinstance(ratings, Actions):
        rated = _no_ratings(keywords) if ratings is None else ratings
    else:
        rated = read_ratings(ratings, titled=items is None, **keywords)
    links = None if follows is None else read_follows(follows, mutual, **options)
    listed = None
    if items is not None:
        listed = read_items(items, None, attributes, known=Vocabulary(rated.items.texts), **options)
        _require_overlap(rated.items, rated.label, listed.ids, listed.label, "item")
    if links is not None:
        _require_overlap(rated.users, rated.label, links.users, links.label, "user")
    users, rows = Vocabulary.translating(rated.users, *([] if links is None else [links.users]))
    things, places, catalogue = _catalogue(rated, listed, [])
    shown = None
    if choices is not None:
        known = None if listed is None else things
        shown = read_choices(choices, catalogue, attributes, known_items=known, **options)
        if listed is None:
            listed = shown.described
            offered = Ids(shown.items.texts, shown.item)
            _require_overlap(rated.items, rated.label, offered, shown.label, "item")
            things, places, catalogue = _catalogue(rated, listed, [offered])
    tables = [table for table in (listed, shown) if table is not None]
    names = [name for table in tables for name in (*table.attributes, *table.left_out)]
    names += [] if listed is None else listed.kinds
    check_found(attributes or None, names, tables[0].label if tables else "attributes")

    matrix, times, history = rated.folded(rows, places, (len(users), len(things)))
    graph = Csr.empty(len(users), len(users)) if links is None else links.matrix(users)
    data = Dataset(
        users, things, matrix, graph, rated.feedback, times, catalogue, shown, None, history
    )
    return replace(data, report=_report(data, rated, links, listed, shown, mutual))


def _no_ratings(keywords: ValueOptions) -> Actions:
    """No rows, in a log that has times and is ready for them."""
    stated, nobody = split_options(keywords)[0], Ids([], np.empty(0, np.int32))
    words = frozenset([stated.goal] if stated.goal else [])
    feedback = infer(Evidence("ratings", "rating", np.empty(0), np.empty(0, int), words), stated)
    return Actions(nobody, nobody, np.empty(0, np.float32), np.empty(0, np.int64), feedback)


def _catalogue(
    rated: Actions, listed: Items | None, more: list[Ids]
) -> tuple[Vocabulary, Array, Catalogue | None]:
    if listed is None and rated.titles:
        ids = Ids(list(rated.titles), np.arange(len(rated.titles), dtype=np.int32))
        listed = Items(ids, list(rated.titles.values()))
    if listed is None:
        return *Vocabulary.translating(rated.items, *more), None
    first = rated.items if len(rated) else replace(rated.items, integer=listed.ids.integer)
    things, places = Vocabulary.translating(first, listed.ids, *more)
    return things, places, Catalogue.of(len(things), things.lookup(listed.ids), listed)


def _require_overlap(rated: Ids, rated_label: str, other: Ids, label: str, noun: str) -> None:
    apart = rated.texts and set(other.texts).isdisjoint(rated.texts)
    if apart and Vocabulary(rated.texts).translation(other).max(initial=-1) < 0:
        raise HeedfulError(
            f"none of its {noun}s, such as {quoted(other.texts[0])}, is among those of "
            f"{rated_label}, such as {quoted(rated.texts[0])}; write ids the same way in both",
            source=label,
        )


def describe(data: Dataset) -> Report:
    """The report of a data set that needed nothing merged or left out."""
    facts: dict[str, Any] = {}
    if data.follows.nnz:
        rates = data.ratings.degrees > 0
        both = np.repeat(rates, data.follows.degrees) & rates[data.follows.indices]
        facts |= {"follows": data.follows.nnz, "follows_with_ratings": float(both.mean())}
    if data.catalogue is not None:
        listed = int(data.catalogue.listed.sum())
        facts |= {"listed_items": listed, "unlisted_items": len(data.items) - listed}
        facts["attributes"] = data.catalogue.descriptions()
    if data.choices is not None:
        facts |= {"lists": len(data.choices), "choosers": len(data.choices.users)}
        facts["chosen"] = int(data.choices.chosen.sum())
        facts["shown_attributes"] = list(map(str, data.choices.attributes.values()))
    count = data.ratings.nnz
    return Report(count, count, len(data.users), len(data.items), str(data.feedback), **facts)


def with_note(data: Dataset, note: str) -> Dataset:
    """The same data, with a last line in its report that says where it came from."""
    report = data.report or describe(data)
    return replace(data, report=replace(report, notes=[*report.notes, note]))


def _report(
    data: Dataset,
    rated: Actions,
    links: Follows | None,
    listed: Items | None,
    shown: Choices | None,
    mutual: bool,
) -> Report:
    tables = [table for table in (rated, links, listed, shown) if table is not None]
    report = replace(
        describe(data),
        **row_facts(data, RowCounts.of(rated)),
        left_out=(listed.left_out if listed else {}) | (shown.left_out if shown else {}),
        notes=[f"{table.label}: {note}" for table in tables for note in table.notes],
    )
    if links is None:
        return report
    return replace(
        report,
        follows=data.follows.nnz,
        self_follows=links.self_follows,
        distrusts=links.distrusts,
        repeated_follows=(len(links) - data.follows.nnz) // (2 if mutual else 1),
    )
