"""Each item as a row of fixed width, such that the product of two rows says how alike they are.

Every column of the catalogue is a part of unit length: TF-IDF for text, tags and categories, the
leading components for a vector, and for a number an angle that turns by half a circle from the
lowest to the highest. A column weighs by how much more alike it finds two items that one person
liked than any two. The weights sum to 1.
"""

from __future__ import annotations

from collections.abc import Mapping
from zlib import crc32

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import serial_blas
from heedful.compute.kernel import kernel
from heedful.compute.rows import pair_keys
from heedful.compute.sparse import Csr, CsrArrays
from heedful.data.catalogue import Catalogue
from heedful.models.content.words import Lexicon, terms_of

_SAMPLE, _PAIRS, _BLOCK = 50_000, 16_000, 2048
_LEAST_TERMS, _MOST_TERMS, _COMPONENTS = 12, 96, 128
_RARITY_POWER = 1.5
_QUANTILES = 1024
_PRIOR = 0.004
_CELLS, _MOST_CELLS, _CELL_SIZE = 4, 1024, 48

Column = tuple[str, str]
Table = tuple[Array, Array, int, int]


def columns_of(catalogue: Catalogue) -> list[Column]:
    """The kind and name of each column that describes items. Numbers and vectors come first."""
    kinds = catalogue.kinds.items()
    dense = [(kind, name) for name, kind in kinds if kind in ("number", "vector")]
    worded = [(k, name) for name, k in kinds if k in ("boolean", "category", "tags", "text")]
    return dense + worded + [("title", "")] * (catalogue.titles is not None)


class Descriptions:
    """A row of `weights` has the dense parts, then a weight for each of the row's `terms`.

    Term 0 is padding. A row's last terms are no part of the product: they name the cells that its
    dense parts lie in, through which an index finds it. All but the rows is fixed when it is made.
    """

    def __init__(self, catalogue: Catalogue, arrays: Mapping[str, Array]) -> None:
        self.catalogue, self.columns, self.arrays = catalogue, columns_of(catalogue), dict(arrays)
        self.lexicon = Lexicon(self.arrays.pop("hashes", np.arange(_MOST_CELLS + 1)))
        if arrays and arrays["terms"].view(np.uint32).max(initial=0) >= self.lexicon.count:
            raise ValueError("the items' descriptions name a term that they lack")

    @classmethod
    def learned(cls, catalogue: Catalogue, likes: Csr, ties: Array) -> Descriptions:
        self = cls(catalogue, {})
        arrays, listed = self.arrays, np.flatnonzero(catalogue.listed)
        sample = np.lexsort((ties, ~catalogue.listed))[: np.clip(len(listed), 1, _SAMPLE)]
        liked = sample[likes.column_counts()[sample] > 0]
        arrays["rarities"], arrays["pivots"] = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
        with serial_blas():
            widths = [
                self._study(place, liked if kind == "number" and len(liked) > 100 else sample)
                for place, (kind, _) in enumerate(self.columns)
            ]
            arrays["widths"], pairs = np.array(widths, np.int64), _liked_together(likes, sample)
            says = np.array([w and self._say(at, pairs) for at, w in enumerate(widths)], np.float32)
            arrays["widths"][says == 0] = 0
            arrays["scales"] = np.sqrt(says / max(says.sum(), np.float32(1e-9)))
            terms, weights = self._rows(sample[: min(len(listed) // _CELL_SIZE + 1, _MOST_CELLS)])
            if dense := weights.shape[1] - terms.shape[1]:
                arrays["pivots"] = weights[:, :dense].copy()
                terms, weights = self._rows(sample[:1])
        arrays["terms"], arrays["weights"] = terms[:0], weights[:0]
        arrays["changes"] = np.array([self._signature(), 2 * len(listed)])
        self.describe(listed)
        return self

    @property
    def table(self) -> Table:
        """The terms, the weights, and where the dense parts and the product end in a row."""
        terms, weights, pivots = (self.arrays[name] for name in ("terms", "weights", "pivots"))
        return terms, weights, pivots.shape[1], weights.shape[1] - min(len(pivots), _CELLS)

    def outgrown(self, changes: int) -> bool:
        """Whether the columns have changed, or as many items as it was made for, with these."""
        signature, left = self.arrays["changes"]
        return bool(signature != self._signature() or changes > left)

    def _signature(self) -> int:
        return crc32(ascii(columns_of(self.catalogue)).encode())

    def saved(self) -> dict[str, Array]:
        rows = {name: self.arrays[name][: len(self.catalogue)] for name in ("terms", "weights")}
        return self.arrays | rows | {"hashes": self.lexicon.hashes}

    def describe(self, items: Array) -> None:
        arrays = self.arrays
        for name in "terms", "weights":
            arrays[name] = with_room(arrays[name], len(self.catalogue))
        arrays["changes"][1] -= len(items)
        for lo in range(0, len(items), _BLOCK):
            some = items[lo : lo + _BLOCK]
            with serial_blas():
                arrays["terms"][some], arrays["weights"][some] = self._rows(some)

    def _rows(self, items: Array) -> tuple[Array, Array]:
        terms, weights = ([np.empty((len(items), 0), kind)] for kind in (np.int32, np.float32))
        for place in np.flatnonzero(self.arrays["widths"]).tolist():
            own, values = self._part(place, items)
            terms.append(own)
            weights.append(values * self.arrays["scales"][place])
        if len(pivots := self.arrays["pivots"]):
            dense, count = np.hstack(weights)[:, : pivots.shape[1]], min(len(pivots), _CELLS)
            gaps, sizes = (pivots**2).sum(1) / 2 - dense @ pivots.T, (dense**2).sum(1) / 2
            for rank in range(count):
                cells = gaps.argmin(1)
                gaps[np.arange(len(items)), cells] = np.inf
                terms.append(((cells + 1) * (sizes > 0)).astype(np.int32)[:, None])
                weights.append(np.sqrt(sizes / (rank + 1))[:, None])
        return np.hstack(terms), np.hstack(weights)

    def _study(self, place: int, sample: Array) -> int:
        """Learn a column's spread, and return its width. It is 0 if the column never varies."""
        (kind, name), arrays = self.columns[place], self.arrays
        if kind == "number":
            values = self.catalogue.attributes[name].values[sample]
            known = np.sort(values[~np.isnan(values)])
            arrays[f"{place}.quantiles"] = known = known[:: len(known) // _QUANTILES + 1]
            return 2 if len(known) and known[0] < known[-1] else 0
        if kind == "vector":
            vectors = _unit(self.catalogue.vectors[name][sample[:_PAIRS]])
            vectors = vectors[vectors.any(1)]
            arrays[f"{place}.centre"] = centre = vectors.sum(0) / max(len(vectors), 1)
            vectors -= centre
            shape = len(centre), min(len(centre), _COMPONENTS)
            basis = np.random.default_rng(0).standard_normal(shape, np.float32)
            for _ in range(3):
                basis = np.linalg.qr(vectors.T @ (vectors @ basis) + 1e-3 * basis)[0]
            arrays[f"{place}.basis"] = np.ascontiguousarray(basis)
            return shape[1] if np.abs(vectors).max(initial=0) > 1e-6 else 0
        found = []
        for rows in np.array_split(np.arange(len(sample)), len(sample) // _BLOCK + 1):
            indptr, terms, _ = self._terms(place, sample[rows])
            found.append(np.unique(pair_keys(rows.repeat(np.diff(indptr)), terms)))
        keys = np.concatenate(found)
        counts = np.bincount(keys & 0xFFFFFFFF, minlength=self.lexicon.count)
        rarities = np.log((len(sample) + 1) / (np.append(counts, 1).clip(1) + 0.0)) ** _RARITY_POWER
        rarities[: len(arrays["rarities"][:-1])] = arrays["rarities"][:-1]
        arrays["rarities"] = rarities.astype(np.float32)
        if not len(keys) or counts[counts > 0].min() == len(sample):
            return 0
        if kind in ("boolean", "category"):
            return 1
        return int(np.percentile(np.bincount(keys >> 32), 98).clip(_LEAST_TERMS, _MOST_TERMS))

    def _terms(self, place: int, items: Array) -> CsrArrays:
        (kind, name), catalogue, salt = self.columns[place], self.catalogue, place + 1 << 40
        if kind in ("boolean", "category"):
            known = ~np.isnan(values := catalogue.attributes[name].values[items])
            indptr, hashes = np.r_[0, np.cumsum(known)], values[known].astype(np.int64) + salt
            strengths = np.ones(len(hashes), np.float32)
        else:
            held = catalogue.titles or [] if kind == "title" else catalogue.texts[name]
            texts = [held[item] for item in items.tolist()]
            indptr, hashes, strengths = terms_of(texts, kind == "tags", salt)
        return indptr, self.lexicon.number(hashes), strengths

    def _part(self, place: int, items: Array) -> tuple[Array, Array]:
        """One column's terms and weights. An item with no value has zeros."""
        (kind, name), arrays = self.columns[place], self.arrays
        if kind == "number":
            values = self.catalogue.attributes[name].values[items, None]
            known = arrays[f"{place}.quantiles"]
            share = (known.searchsorted(values) + known.searchsorted(values, "right")) / len(known)
            part = np.cos(np.pi / 2 * (share - (0, 1))) * ~np.isnan(values)
        elif kind == "vector":
            vectors = _unit(self.catalogue.vectors[name][items])
            vectors -= arrays[f"{place}.centre"] * vectors.any(1, keepdims=True)
            part = _unit(vectors @ arrays[f"{place}.basis"])
        else:
            shape = len(items), arrays["widths"][place]
            terms, part = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
            _keep_strongest(self._terms(place, items), arrays["rarities"], terms, part)
            return terms, _unit(part)
        return np.empty((len(items), 0), np.int32), part.astype(np.float32)

    def _say(self, place: int, pairs: Array) -> float:
        """The gain in likeness where one person liked both, in standard deviations, and a prior."""
        items, places = np.unique(pairs, return_inverse=True)
        (terms, weights), (first, second) = self._part(place, items), places.reshape(2, -1)
        together, apart = (
            _products(terms, weights, first, others) for others in (second, np.roll(second, 1))
        )
        spread = np.sqrt((together.var() + apart.var()) / 2) + 1e-9
        gain = (together.mean() - apart.mean()) / spread - 2 / np.sqrt(len(items))
        return float(max(gain, 0) - _PRIOR * np.log(apart.clip(0).mean().clip(1e-3, 0.9)))


def _unit(rows: Array) -> Array:
    return np.divide(rows, np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-20))


def _liked_together(likes: Csr, sample: Array) -> Array:
    """Two rows of items, where one person liked each pair. With no such people, any pairs."""
    rng, people = np.random.default_rng(0), np.flatnonzero(likes.degrees > 1)
    if not len(people):
        return rng.choice(sample, (2, _PAIRS))
    people = rng.choice(people, _PAIRS)
    sizes = likes.degrees[people]
    first = rng.integers(sizes)
    second = (first + rng.integers(1, sizes)) % sizes
    return likes.indices[likes.indptr[people] + (first, second)]  # type: ignore[no-any-return]


def _products(terms: Array, weights: Array, first: Array, second: Array) -> Array:
    if not terms.shape[1]:
        return np.einsum("ij,ij->i", weights[first], weights[second])  # type: ignore[no-any-return]
    found = [np.nonzero(terms[rows]) for rows in (first, second)]
    keys = [
        pair_keys(at[0], terms[rows][at]) for rows, at in zip((first, second), found, strict=True)
    ]
    shared, left, right = np.intersect1d(*keys, assume_unique=True, return_indices=True)
    products = weights[first][found[0]][left] * weights[second][found[1]][right]
    return np.bincount(shared >> 32, products, len(first))


@kernel
def _keep_strongest(found: CsrArrays, rarities: Array, terms: Array, weights: Array) -> None:
    """Fill each row with its strongest terms, once each. The last rarity is a new term's."""
    indptr, numbers, strengths = found
    for row in range(len(terms)):
        for entry in range(indptr[row], indptr[row + 1]):
            term, place = numbers[entry], terms.shape[1]
            weight = strengths[entry] * rarities[min(term, len(rarities) - 1)]
            while place and weight >= weights[row, place - 1] and terms[row, place - 1] != term:
                place -= 1
            if place < terms.shape[1] and not (place and terms[row, place - 1] == term):
                for later in range(terms.shape[1] - 1, place, -1):
                    terms[row, later], weights[row, later] = (
                        terms[row, later - 1],
                        weights[row, later - 1],
                    )
                terms[row, place], weights[row, place] = term, weight
