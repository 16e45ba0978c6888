"""Choosing a profile's axes from a catalogue and a log, and laying the log out along them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.attributes import Attribute
from heedful.data.catalogue import Catalogue
from heedful.data.events.choices import Choices
from heedful.data.events.shown import MAX_SHOWN, too_long
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError
from heedful.profiles.clicks import ClickRates
from heedful.profiles.learner import Log
from heedful.profiles.people.items import ItemValues
from heedful.profiles.people.merit import MAX_AXES, merit, narrowed
from heedful.profiles.space import DISTANCE, MAX_LEVELS, Axis, space_of

_SAMPLE, _WEIGHED_LISTS = 5000, 10_000
_NEAREST_KM, _FARTHEST_KM, _DISTANCES = 0.1, 300.0, 241
_RECURRING = 20
"""Items get a level each when they are few, and shown this many times on average."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What choices add to the catalogue: a sample of the values shown, a log's few items' ids, and
    how well each attribute of a wide table predicts it."""

    shown: Catalogue = field(default_factory=Catalogue)
    recurring: tuple[str, ...] = ()
    merits: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, choices: Choices, items: Vocabulary, catalogue: Catalogue) -> Evidence:
        showings = len(choices.item)
        rows = np.random.default_rng(0).choice(showings, min(showings, _SAMPLE), replace=False)
        shown = Catalogue(len(rows))
        shown.attributes = {name: held.take(rows) for name, held in choices.attributes.items()}
        met = np.unique(choices.item).tolist()
        few = 1 < len(met) <= MAX_LEVELS and showings >= _RECURRING * len(met)
        recurring = tuple(choices.items.texts[row] for row in met) if few else ()
        space = space_of(_columns(catalogue, shown))
        if len(space) <= MAX_AXES or not choices.chosen.any():
            return cls(shown, recurring)
        latest = choices.select(np.arange(len(choices))[::-1] < _WEIGHED_LISTS)
        log = log_of(latest, ItemValues(space, items, catalogue))[0]
        starts, sizes, merits = log.lists[:-1], np.diff(log.lists), {}
        surprises = log.chosen - (np.add.reduceat(log.chosen * 1.0, starts) / sizes).repeat(sizes)
        people = np.arange(len(log)).repeat(np.diff(log.people))
        for axis, column in zip(space if len(log) else (), log.values.T, strict=False):
            slopes = np.add.reduceat(axis.indicators(column) * surprises[:, None], starts)
            merits[axis.name] = merit(slopes, people)
        return cls(shown, recurring, merits)

    def count(self, name: str) -> int:
        held = self.shown.attributes.get(name)
        return 0 if held is None else int(np.count_nonzero(~np.isnan(held.values)))

    def including(self, numbers: Mapping[str, list[float]]) -> Evidence:
        """With more values that were shown."""
        shown, first = self.shown.copy(), len(self.shown)
        shown.grow(first + max(map(len, numbers.values())))
        for name, values in numbers.items():
            empty = Attribute(name, "number", np.full(len(shown), np.nan))
            shown.attributes.setdefault(name, empty).values[first : first + len(values)] = values
        return replace(self, shown=shown)


def lay_out(
    items: Vocabulary, catalogue: Catalogue, evidence: Evidence, clicks: ClickRates | None = None
) -> tuple[ItemValues, Array]:
    """The items' values, and the values that describe each axis: those, and the samples."""
    columns = _columns(catalogue, evidence.shown)
    space = space_of(columns)
    if len(space) > MAX_AXES:
        merits = evidence.merits.copy()
        for axis in space if clicks else ():
            if axis.name in catalogue.attributes and clicks is not None:
                rows, surprises = clicks.surprises()
                levels = axis.indicators(axis.coded(columns[axis.name][0], rows))
                found = merit((levels - levels.mean(axis=0)) * surprises[:, None], 0 * rows)
                merits[axis.name] = max(found, merits.get(axis.name, found))
        filled = {
            name: max(float(np.mean(~np.isnan(piece.values))) for piece in pieces)
            for name, pieces in columns.items()
        }
        space = narrowed(space, merits, filled)
    searched = catalogue.place is not None and not varies(catalogue.attributes.get(DISTANCE))
    space = tuple(replace(a, searched=searched and a.name == DISTANCE and a.numeric) for a in space)
    if evidence.recurring:
        space = (*space, Axis("item", "item", levels=evidence.recurring))
    table = ItemValues(space, items, catalogue)
    described = [
        np.concatenate([axis.coded(piece) for piece in columns[axis.name]])
        if axis.kind != "item"
        else table.values[:, column]
        for column, axis in enumerate(space)
    ]
    values = np.full((max(map(len, described), default=0), len(space)), np.nan)
    for column, own in enumerate(described):
        values[: len(own), column] = own
    return table, values


def varies(attribute: Attribute | None) -> bool:
    ends = (np.fmin, np.inf), (np.fmax, -np.inf)
    if attribute is None:
        return False
    low, high = (extreme.reduce(attribute.values, initial=start) for extreme, start in ends)
    return bool(low < high)


def _columns(catalogue: Catalogue, shown: Catalogue) -> dict[str, list[Attribute]]:
    """Each attribute's pieces. A constant in the catalogue gives way to the values shown."""
    columns = {name: [held] for name, held in catalogue.attributes.items() if len(catalogue)}
    more = [*shown.attributes.values()] if len(shown) else []
    if catalogue.place is not None and len(catalogue):
        more += _distances(catalogue)
    for piece in more:
        pieces = columns.setdefault(piece.name, [piece])
        if varies(piece) and not any(map(varies, pieces)):
            pieces[:] = [piece]
        elif pieces[0] is not piece and pieces[0].kind == piece.kind:
            pieces.append(piece)
    return columns


def _distances(catalogue: Catalogue) -> list[Attribute]:
    """Distances that rise by equal ratios, from next door to across the catalogue."""
    place = catalogue.place
    assert place is not None
    located = np.flatnonzero(~np.isnan(place.latitude.values + place.longitude.values))[:1]
    if not len(located):
        return []
    first = place.latitude.values[located[0]], place.longitude.values[located[0]]
    reach = float(np.clip(np.nanmax(place.distances(first)), 10, _FARTHEST_KM))
    return [Attribute(DISTANCE, "number", np.geomspace(_NEAREST_KM, reach, _DISTANCES))]


def item_rows(choices: Choices, items: Vocabulary) -> Array:
    """The catalogue's row for each showing."""
    rows = items.rows(choices.items.texts)[choices.item]
    if len(rows) and rows.min() < 0:
        unknown = choices.items.texts[choices.item[rows.argmin()]]
        raise HeedfulError(f'{choices.label}: item "{unknown}" is not in the items table')
    return rows


def check_sizes(choices: Choices) -> Array:
    """The length of each list."""
    sizes = np.diff(choices.indptr)
    if sizes.max(initial=0) > MAX_SHOWN:
        raise too_long(choices.label, int(sizes.max()))
    return sizes


def log_of(
    choices: Choices, table: ItemValues, batch: Array | None = None
) -> tuple[Log, list[str], Array]:
    """The lists in which something was chosen, the ids of the people who chose, and where each of
    those showings is in `choices`."""
    sizes = check_sizes(choices)
    clicks = np.concatenate(([0], np.cumsum(choices.chosen)))[choices.indptr]
    kept = np.flatnonzero(np.diff(clicks))
    kept = kept[np.argsort(choices.user[kept], kind="stable")]
    lists = np.concatenate(([0], np.cumsum(sizes[kept])))
    showings = np.arange(lists[-1]) + np.repeat(choices.indptr[kept] - lists[:-1], sizes[kept])
    users, firsts = np.unique(choices.user[kept], return_index=True)
    rows = item_rows(choices, table.items)
    log = Log(
        np.append(firsts, len(kept)),
        lists,
        table.as_shown(rows, choices.attributes)[showings],
        rows[showings],
        np.zeros(len(showings)) if batch is None else batch[showings],
        choices.chosen[showings],
    )
    return log, [choices.users.texts[user] for user in users.tolist()], showings
