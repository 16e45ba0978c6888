"""What is known about each item, in item-row order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.data.attributes import KINDS, Attribute, find
from heedful.data.io.picking import too_many_attributes, too_many_levels
from heedful.data.tables.limits import MAX_ATTRIBUTES, MAX_LEVELS
from heedful.data.vocabulary import Ids, pack_texts, unpack_texts
from heedful.errors import HeedfulError


@dataclass(frozen=True, eq=False, slots=True)
class Items:
    """The checked rows of an items table.

    `given[name]` is false where a record lacked that key, and a title is None where it lacked one.
    """

    ids: Ids
    titles: list[str | None] | None
    attributes: dict[str, Attribute]
    given: dict[str, Array]
    left_out: dict[str, str] = field(default_factory=dict)
    label: str = "items"
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)


class Catalogue:
    """Titles and typed attributes. An item that the items table lacks has a row with neither."""

    def __init__(self, count: int = 0) -> None:
        self.attributes: dict[str, Attribute] = {}
        self.titles: list[str | None] | None = None
        self.left_out: dict[str, str] = {}
        self._listed, self._count = np.zeros(count, bool), count

    @classmethod
    def of(cls, count: int, rows: Array, items: Items) -> Catalogue:
        catalogue = cls(count)
        catalogue.upsert(rows, items)
        catalogue.left_out = dict(items.left_out)
        return catalogue

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return (
            f"<Catalogue of {len(self):,} items: {', '.join(map(str, self.attributes.values()))}>"
        )

    @property
    def listed(self) -> Array:
        """Whether each item has been in an items table."""
        return self._listed[: self._count]

    def find(self, name: str) -> Attribute | None:
        """An attribute by name, whatever the case or spacing."""
        return find(self.attributes, name)

    def record(self, row: int) -> dict[str, Any]:
        """An item's attributes as plain values, with None for a missing one."""
        return {name: attribute.value(row) for name, attribute in self.attributes.items()}

    def grow(self, count: int) -> None:
        if count <= self._count:
            return
        self._listed = with_room(self._listed, count)
        for attribute in self.attributes.values():
            attribute.grow(count)
        if self.titles is not None:
            self.titles.extend([None] * (count - self._count))
        self._count = count

    def check(self, items: Items) -> None:
        """Raise if `upsert` would refuse these rows."""
        if len(self.attributes.keys() | items.attributes.keys()) > MAX_ATTRIBUTES:
            raise too_many_attributes(items.label)
        for name, new in items.attributes.items():
            held = self.attributes.get(name)
            if held is not None and held.kind != new.kind:
                raise HeedfulError(f"{name} is a {held.kind}, not a {new.kind}", source=items.label)
            if (
                held is not None
                and len(held.levels) + len(held.new_levels(new.levels)) > MAX_LEVELS
            ):
                raise too_many_levels(items.label, name)

    def upsert(self, rows: Array, items: Items) -> None:
        """Give `rows` what `items` says of them, all or nothing. Later rows win."""
        self.check(items)
        self.grow(int(rows.max(initial=-1)) + 1)
        for name, new in items.attributes.items():
            if name not in self.attributes:
                empty = Attribute(name, new.kind, np.full(self._count, np.nan))
                self.attributes = {**self.attributes, name: empty}
            self.attributes[name].put(rows, new, items.given[name])
        if items.titles is not None:
            titles: list[str | None] = self.titles or [None] * self._count
            for row, title in zip(rows.tolist(), items.titles, strict=True):
                if title is not None:
                    titles[row] = title or None
            self.titles = titles
        self._listed[rows] = True

    def take(self, rows: Array) -> Catalogue:
        """A copy of some rows."""
        taken = Catalogue(len(rows))
        taken.attributes = {name: held.take(rows) for name, held in self.attributes.items()}
        if self.titles is not None:
            taken.titles = [self.titles[row] for row in rows.tolist()]
        taken.left_out, taken._listed = dict(self.left_out), self._listed[rows]
        return taken

    def copy(self) -> Catalogue:
        return self.take(np.arange(self._count))

    def to_arrays(self, prefix: str = "catalogue") -> tuple[dict[str, Any], dict[str, Array]]:
        """What JSON can hold, and arrays with no NaN whose names start with `prefix`."""
        held = self.attributes.values()
        values = np.array([one.values for one in held]).reshape(len(held), self._count)
        arrays = {"listed": self.listed.copy(), "known": ~np.isnan(values)}
        arrays["values"] = np.nan_to_num(values, copy=False)
        if self.titles is not None:
            arrays["titles"], arrays["title_ends"] = pack_texts(t or "" for t in self.titles)
        meta = {
            "attributes": [{"name": a.name, "kind": a.kind, "levels": a.levels[:]} for a in held],
            "left_out": dict(self.left_out),
        }
        return meta, {f"{prefix}.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_arrays(
        cls, meta: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str = "catalogue"
    ) -> Catalogue:
        """The inverse of `to_arrays`. Parts that do not fit together raise ValueError."""
        catalogue = cls(len(arrays[f"{prefix}.listed"]))
        catalogue._listed[:] = arrays[f"{prefix}.listed"]
        catalogue.left_out = dict(meta["left_out"])
        values = np.where(arrays[f"{prefix}.known"], arrays[f"{prefix}.values"], np.nan)
        for entry, row in zip(meta["attributes"], values, strict=True):
            name, kind, levels = entry["name"], entry["kind"], entry["levels"]
            stray = kind == "category" and ((row < 0) | (row >= len(levels))).any()
            if kind not in KINDS or len(row) != len(catalogue) or stray:
                raise ValueError(f"the attribute {name!r} does not fit its catalogue")
            catalogue.attributes[name] = Attribute(name, kind, row, levels)
        if f"{prefix}.titles" in arrays:
            titles = unpack_texts(arrays[f"{prefix}.titles"], arrays[f"{prefix}.title_ends"])
            if len(titles) != len(catalogue):
                raise ValueError("the titles do not fit their catalogue")
            catalogue.titles = [title or None for title in titles]
        return catalogue
