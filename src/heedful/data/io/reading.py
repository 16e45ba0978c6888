"""`read`: up to four tables in, one `Dataset` out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.sparse import Csr
from heedful.data.catalogue import Catalogue, Items
from heedful.data.dataset import Dataset
from heedful.data.events.actions import Actions
from heedful.data.io.choices import Choices, read_choices
from heedful.data.io.follows import Follows, read_follows
from heedful.data.io.items import read_items
from heedful.data.io.picking import Wanted, check_found
from heedful.data.io.ratings import read_ratings
from heedful.data.io.report import Report
from heedful.data.tables.column import quoted
from heedful.data.vocabulary import Ids, Vocabulary
from heedful.errors import HeedfulError


def read(
    ratings: Any,
    follows: Any = None,
    items: Any = None,
    choices: Any = None,
    *,
    kind: str | None = None,
    scale: float | None = None,
    mutual: bool = False,
    attributes: Wanted = None,
    columns: Mapping[str, Any] | Sequence[str] | None = None,
    encoding: str | None = "utf-8",
    decimal: str | None = None,
    dates: str | None = None,
) -> Dataset:
    """Read and check tables, each a path, a frame or a list of records.

    `kind` is "stars", "counts" or "visits", and `scale` the top rating; both are worked out if
    left out. `mutual` adds the reverse of each follow. `attributes` names the item columns to
    use, and `columns` the column for a role, as in `{"user": "buyer"}`. `decimal` ("." or ",")
    and `dates` ("dmy" or "mdy") settle cells that could be read two ways. The result's `report`
    says what was found.
    """
    if sum(isinstance(t, str) and t == "-" for t in (ratings, follows, items, choices)) > 1:
        raise HeedfulError("only one table can come from standard input")
    options: dict[str, Any] = {
        "columns": columns,
        "encoding": encoding,
        "decimal": decimal,
        "dates": dates,
    }
    rated = ratings
    if not isinstance(rated, Actions):
        rated = read_ratings(ratings, kind=kind, scale=scale, **options)
    links = None if follows is None else read_follows(follows, mutual, **options)
    listed = None if items is None else read_items(items, None, attributes, **options)

    if links is not None:
        _require_overlap(rated.users, rated.label, links.users, links.label, "user")
    if listed is not None:
        _require_overlap(rated.items, rated.label, listed.ids, listed.label, "item")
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
    check_found(attributes or None, names, tables[0].label if tables else "attributes")

    matrix, times, history = rated.folded(rows, places, (len(users), len(things)))
    graph = Csr.empty(len(users), len(users)) if links is None else links.matrix(users)
    data = Dataset(
        users, things, matrix, graph, rated.feedback, times, catalogue, shown, None, history
    )
    return replace(data, report=_report(data, rated, links, listed, shown, mutual))


def _catalogue(
    rated: Actions, listed: Items | None, more: list[Ids]
) -> tuple[Vocabulary, Array, Catalogue | None]:
    if listed is None:
        return *Vocabulary.translating(rated.items, *more), None
    things, places = Vocabulary.translating(rated.items, listed.ids, *more)
    return things, places, Catalogue.of(len(things), things.lookup(listed.ids), listed)


def _require_overlap(rated: Ids, rated_label: str, other: Ids, label: str, noun: str) -> None:
    if set(other.texts).isdisjoint(rated.texts):
        raise HeedfulError(
            f"{label}: none of its {noun}s, such as {quoted(other.texts[0])}, is among those of "
            f"{rated_label}, such as {quoted(rated.texts[0])}; write ids the same way in both"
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
        facts["attributes"] = list(map(str, data.catalogue.attributes.values()))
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
        rows=len(rated),
        repeats=len(rated) - data.ratings.nnz,
        no_value=int(np.count_nonzero(rated.values < 0)),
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
