"""What is known about each item, in item-row order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.data.attributes import DESCRIPTIVE, KINDS, Attribute, check_count, check_levels, find
from heedful.data.place import Place
from heedful.data.tables.column import NO_TIME, quoted
from heedful.data.tables.schemas import plain
from heedful.data.vocabulary import Ids, pack_texts, unpack_texts
from heedful.errors import HeedfulError

Texts = list[str | None]

_ADDED = ("added|listed|launch|arriv", "publish|releas|posted", "creat", "^(date|time(stamp)?)$")


class _Columns:
    """An item table's columns, apart from its ids and titles.

    `attributes` are the numbers, booleans and categories, which a taste can be about. `extras` are
    the dates, codes and coordinates. `texts` are the prose and the tags, which are joined by bars;
    `separators` has the columns of tags, and what parts them in the input. A column of tags is an
    attribute or a code as well. `vectors` are float32, with zeros for an item that has none.
    """

    attributes: dict[str, Attribute]
    extras: dict[str, Attribute]
    texts: dict[str, Texts]
    separators: dict[str, str]
    vectors: dict[str, Array]

    @property
    def columns(self) -> dict[str, Attribute]:
        """Everything that a filter can name."""
        return self.attributes | self.extras

    @property
    def kinds(self) -> dict[str, str]:
        """Each column's kind, as the option `attributes` names it."""
        kinds: dict[str, str] = {name: held.kind for name, held in self.columns.items()}
        kinds |= {name: "tags" if name in self.separators else "text" for name in self.texts}
        return kinds | dict.fromkeys(self.vectors, "vector")


@dataclass(frozen=True, eq=False)
class Items(_Columns):
    """The checked rows of an items table.

    `given[name]` is false where a record lacked that key. A title or a text is None there, and ""
    where it was empty.
    """

    ids: Ids
    titles: Texts | None
    attributes: dict[str, Attribute] = field(default_factory=dict)
    given: dict[str, Array] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    label: str = "items"
    notes: tuple[str, ...] = ()
    extras: dict[str, Attribute] = field(default_factory=dict)
    texts: dict[str, Texts] = field(default_factory=dict)
    separators: dict[str, str] = field(default_factory=dict)
    vectors: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)


class Catalogue(_Columns):
    """Every item's columns. An item that the items table lacks has a row with no values."""

    def __init__(self, count: int = 0) -> None:
        self.attributes, self.extras, self.texts, self.separators, self.vectors = {}, {}, {}, {}, {}
        self.titles: Texts | None = None
        self.left_out: dict[str, str] = {}
        self._listed, self._count = np.zeros(count, bool), count
        self._vector_stores: dict[str, Array] = {}
        self._place: Place | None = None

    @classmethod
    def of(cls, count: int, rows: Array, items: Items) -> Catalogue:
        catalogue = cls(count)
        catalogue.upsert(rows, items)
        catalogue.left_out = dict(items.left_out)
        return catalogue

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<Catalogue of {len(self):,} items: {', '.join(self.descriptions())}>"

    def descriptions(self) -> list[str]:
        """Each column's name and kind, in words."""
        columns = self.columns
        rest = [f"{quoted(n)[1:-1]} ({kind})" for n, kind in self.kinds.items() if n not in columns]
        return [*map(str, columns.values()), *rest]

    @property
    def listed(self) -> Array:
        """Whether each item has been in an items table."""
        return self._listed[: self._count]

    @property
    def place(self) -> Place | None:
        """Where the items are, if they have a latitude and a longitude."""
        if self._place is None:
            by_kind = {held.kind: held for held in reversed(self.extras.values())}
            if "latitude" in by_kind and "longitude" in by_kind:
                self._place = Place(by_kind["latitude"], by_kind["longitude"])
        return self._place

    @property
    def added(self) -> Array | None:
        """When each item came, by the date so named or else the only one.

        It is int64 microseconds since 1970, with NO_TIME for an item that has none.
        """
        dates = [held for held in self.extras.values() if held.kind == "date"]
        named = (one for words in _ADDED for one in dates if re.search(words, plain(one.name)))
        found = next(named, dates[0] if len(dates) == 1 else None)
        return np.nan_to_num(found.values, nan=NO_TIME).astype(np.int64) if found else None

    def find(self, name: str) -> Attribute | None:
        """One of `columns` by name, whatever the case or spacing."""
        columns = self.attributes if name in self.attributes else self.columns
        return columns.get(find(columns, name) or name)

    def record(self, row: int) -> dict[str, float | bool | str | None]:
        """An item's `columns` as plain values, with None for a missing one."""
        return {name: attribute.value(row) for name, attribute in self.columns.items()}

    def grow(self, count: int) -> None:
        if count <= self._count:
            return
        self._listed = with_room(self._listed, count)
        for attribute in self.columns.values():
            attribute.grow(count)
        for texts in (self.titles, *self.texts.values()):
            if texts is not None:
                texts.extend([None] * (count - self._count))
        for name, held in self.vectors.items():
            store = self._vector_stores[name] = with_room(
                self._vector_stores.get(name, held), count
            )
            self.vectors[name] = store[:count]
        if self._place is not None:
            self._place.refresh(np.empty(0, np.int32))
        self._count = count

    def check(self, items: Items) -> None:
        """Raise if `upsert` would refuse these rows."""
        kinds, new_kinds = self.kinds, items.kinds
        described = len(self.attributes.keys() | items.attributes.keys())
        check_count(max(described, len(kinds | new_kinds) - described), items.label)
        for name, new in new_kinds.items():
            held = kinds.get(name, new)
            if name in self.vectors and name in items.vectors:
                held, new = (f"vector of {one.vectors[name].shape[1]}" for one in (self, items))
            if held != new:
                raise HeedfulError(
                    f"{name} is a {held}, not a {new}", field=name, source=items.label
                )
        for name, attribute in items.attributes.items():
            if (old := self.attributes.get(name)) is not None and name not in self.separators:
                check_levels(
                    name, len(old.levels) + len(old.new_levels(attribute.levels)), items.label
                )

    def upsert(self, rows: Array, items: Items) -> None:
        """Give `rows` what `items` says of them, all or nothing. Later rows win."""
        self.check(items)
        self.grow(int(rows.max(initial=-1)) + 1)
        for name, new in items.columns.items():
            if name not in self.attributes and name not in self.extras:
                self._add(Attribute(name, new.kind, np.full(self._count, np.nan)))
            (self.attributes.get(name) or self.extras[name]).put(rows, new, items.given[name])
        if items.titles is not None:
            self.titles = self._written(self.titles, rows, items.titles)
        texts = {n: self._written(self.texts.get(n), rows, new) for n, new in items.texts.items()}
        self.texts, self.separators = self.texts | texts, items.separators | self.separators
        for name, vectors in items.vectors.items():
            if name not in self.vectors:
                empty = np.zeros((self._count, vectors.shape[1]), np.float32)
                self.vectors = {**self.vectors, name: empty}
            self.vectors[name][rows[items.given[name]]] = vectors[items.given[name]]
        if self._place is not None:
            self._place.refresh(rows)
        if self.left_out:
            kept = items.kinds
            self.left_out = {name: why for name, why in self.left_out.items() if name not in kept}
        self._listed[rows] = True

    def _add(self, attribute: Attribute) -> None:
        # A reader may be looping over the old dictionary.
        if attribute.kind in DESCRIPTIVE:
            self.attributes = {**self.attributes, attribute.name: attribute}
        else:
            self.extras = {**self.extras, attribute.name: attribute}

    def _written(self, held: Texts | None, rows: Array, new: Texts) -> Texts:
        texts: Texts = held or [None] * self._count
        for row, text in zip(rows.tolist(), new, strict=True):
            if text is not None:
                texts[row] = text or None
        return texts

    def clear(self, row: int) -> None:
        """Blank everything that is known of an item."""
        for attribute in self.columns.values():
            attribute.values[row] = np.nan
        for texts in (self.titles, *self.texts.values()):
            if texts is not None:
                texts[row] = None
        for vectors in self.vectors.values():
            vectors[row] = 0
        if self._place is not None:
            self._place.refresh(np.array([row], np.int32))
        self._listed[row] = False

    def take(self, rows: Array) -> Catalogue:
        """A copy of some rows, less the levels that none of them has."""
        return self._copied(rows, [held.take(rows).pruned() for held in self.columns.values()])

    def copy(self) -> Catalogue:
        rows = np.arange(self._count)
        return self._copied(rows, [held.take(rows) for held in self.columns.values()])

    def _copied(self, rows: Array, columns: list[Attribute]) -> Catalogue:
        taken, places = Catalogue(len(rows)), rows.tolist()
        for held in columns:
            taken._add(held)
        if self.titles is not None:
            taken.titles = [self.titles[row] for row in places]
        taken.texts = {name: [held[row] for row in places] for name, held in self.texts.items()}
        taken.vectors = {name: held[rows] for name, held in self.vectors.items()}
        taken.separators = dict(self.separators)
        taken.left_out, taken._listed = dict(self.left_out), self._listed[rows]
        return taken

    def to_arrays(self, prefix: str = "catalogue") -> tuple[dict[str, Any], dict[str, Array]]:
        """What JSON can hold, and arrays with no NaN whose names start with `prefix`."""
        held = self.columns.values()
        values = np.array([one.values for one in held]).reshape(len(held), self._count)
        arrays = {"listed": self.listed.copy(), "known": ~np.isnan(values)}
        arrays["values"] = np.nan_to_num(values, copy=False)
        words: dict[str, Any] = {} if self.titles is None else {"title": self.titles}
        words |= {f"{at}.text": texts for at, texts in enumerate(self.texts.values())}
        words |= {f"{at}.level": one.levels for at, one in enumerate(held) if one.kind == "code"}
        for key, texts in words.items():
            arrays[f"{key}s"], arrays[f"{key}_ends"] = pack_texts(text or "" for text in texts)
        arrays |= {f"{at}.vectors": one.copy() for at, one in enumerate(self.vectors.values())}
        meta = {
            "attributes": [
                {"name": a.name, "kind": a.kind, "levels": [] if a.kind == "code" else a.levels[:]}
                for a in held
            ],
            "left_out": dict(self.left_out),
            "texts": list(self.texts),
            "separators": dict(self.separators),
            "vectors": list(self.vectors),
        }
        return meta, {f"{prefix}.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_arrays(
        cls, meta: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str = "catalogue"
    ) -> Catalogue:
        """The inverse of `to_arrays`. Parts that do not fit together raise ValueError."""

        def words(key: str) -> list[str]:
            return unpack_texts(arrays[f"{prefix}.{key}s"], arrays[f"{prefix}.{key}_ends"])

        catalogue = cls(len(arrays[f"{prefix}.listed"]))
        catalogue._listed[:] = arrays[f"{prefix}.listed"]
        catalogue.left_out = dict(meta["left_out"])
        catalogue.separators = dict(meta.get("separators", ()))
        values = np.where(arrays[f"{prefix}.known"], arrays[f"{prefix}.values"], np.nan)
        for at, (entry, row) in enumerate(zip(meta["attributes"], values, strict=True)):
            levels = words(f"{at}.level") if entry["kind"] == "code" else entry["levels"]
            held = Attribute(entry["name"], entry["kind"], row, levels)
            stray = held.has_levels and ((row < 0) | (row >= len(levels))).any()
            if held.kind not in KINDS or len(row) != len(catalogue) or stray:
                raise ValueError(f"the attribute {held.name!r} does not fit its catalogue")
            catalogue._add(held)
        if f"{prefix}.titles" in arrays:
            catalogue.titles = [title or None for title in words("title")]
        for at, name in enumerate(meta.get("texts", ())):
            catalogue.texts[name] = [text or None for text in words(f"{at}.text")]
        for at, name in enumerate(meta.get("vectors", ())):
            catalogue.vectors[name] = np.array(
                arrays[f"{prefix}.{at}.vectors"], np.float32, ndmin=2
            )
        parts = (catalogue.titles, *catalogue.texts.values(), *catalogue.vectors.values())
        if any(part is not None and len(part) != len(catalogue) for part in parts):
            raise ValueError("the titles, texts or vectors do not fit their catalogue")
        return catalogue
