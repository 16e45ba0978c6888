"""Each item as a row of fixed width, such that the product of two rows says how alike they are.

Every column of the catalogue is a part of unit length: TF-IDF for text, tags and categories, the
leading components for a vector, and for a number an angle that turns by half a circle from the
lowest to the highest. A column weighs by how much more alike it finds two items that one person
liked than any two. The weights sum to 1.
"""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise, product
from zlib import crc32

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import serial_blas
from heedful.compute.kernel import leaf
from heedful.compute.rows import pair_keys
from heedful.compute.sparse import Csr, CsrArrays
from heedful.data.catalogue import Catalogue
from heedful.models.content.words import Lexicon, terms_of

_SAMPLE, _PAIRS, _BLOCK, _CACHED_ROWS = 50_000, 16_000, 2048, 256
_LEAST_TERMS, _MOST_TERMS, _COMPONENTS = 12, 96, 256
_QUANTILES = 1024
_DENSE = "number", "vector"
_PRIOR = 0.004
_CELL_SAMPLE, _CELL_ROUNDS = 32, 3
_CELLS, _MOST_CELLS, _CELL_SIZE, _CELLS_A_WIDTH = 4, 1024, 48, 64

Column = tuple[str, str]
Table = tuple[Array, Array, int, int]


def _columns_of(catalogue: Catalogue) -> list[Column]:
    """The kind and name of each column that describes items. Numbers and vectors come first."""
    kinds = catalogue.kinds.items()
    dense = [(kind, name) for name, kind in kinds if kind in _DENSE]
    worded = [(k, name) for name, k in kinds if k in ("boolean", "category", "tags", "text")]
    return dense + worded + [("title", "")] * (catalogue.titles is not None)


class Descriptions:
    """A row of `weights` has the dense parts, then a weight for each of the row's `terms`.

    Term 0 is padding. A row's last terms are no part of the product: they name the cells that its
    dense parts lie in, through which an index finds it. All but the rows is fixed when it is made.
    """

    def __init__(self, catalogue: Catalogue, arrays: Mapping[str, Array]) -> None:
        self.catalogue, self.columns, self.arrays = catalogue, _columns_of(catalogue), dict(arrays)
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
        dense = sum(w for w, (kind, _) in zip(widths, self.columns, strict=True) if kind in _DENSE)
        cells = min(len(listed) // _CELL_SIZE + 1, _CELLS_A_WIDTH * dense, _MOST_CELLS)
        shape = len(catalogue), sum(widths) + min(cells, _CELLS)
        arrays["terms"] = terms = np.zeros((shape[0], shape[1] - dense), np.int32)
        arrays["weights"] = weights = np.zeros(shape, np.float32)
        arrays["widths"], arrays["scales"] = np.array(widths), np.ones(len(widths), np.float32)
        arrays["changes"] = np.array([self._signature(), len(listed)])
        self._describe(listed)
        pairs, says = _liked_together(likes, sample), np.zeros(len(widths), np.float32)
        for place, span in self._spans():
            says[place] = _say(pairs, terms, weights, span, dense, self.lexicon.count)
        arrays["says"], arrays["scales"] = says, np.sqrt(says / np.maximum(says.sum(), 1e-9))
        weights[:, : sum(widths)] *= arrays["scales"].repeat(widths)
        arrays["pivots"] = _centres(weights[sample[: _CELL_SAMPLE * cells], :dense], cells)
        self._place(listed)
        return self

    @property
    def table(self) -> Table:
        """The terms, the weights, and where the dense parts and the product end in a row."""
        terms, weights, pivots = (self.arrays[name] for name in ("terms", "weights", "pivots"))
        return terms, weights, pivots.shape[1], weights.shape[1] - min(len(pivots), _CELLS)

    @cached_property
    def bounds(self) -> Array:
        """Where each column's part of a row of terms begins, and where the last ends."""
        widths, dense = self.arrays["widths"], self.table[2]
        return np.unique((np.r_[0, np.cumsum(widths)] - dense).clip(0)).astype(np.uint32)

    @property
    def outgrown(self) -> bool:
        """Whether the columns have changed, or more items than it was made from."""
        signature, left = self.arrays["changes"]
        return bool(signature != self._signature() or left < 0)

    def _signature(self) -> int:
        return crc32(ascii(_columns_of(self.catalogue)).encode())

    def saved(self) -> dict[str, Array]:
        rows = {name: self.arrays[name][: len(self.catalogue)] for name in ("terms", "weights")}
        return self.arrays | rows | {"hashes": self.lexicon.hashes}

    def grow(self) -> None:
        if len(self.arrays["terms"]) < (count := len(self.catalogue)):
            for name in "terms", "weights":
                self.arrays[name] = with_room(self.arrays[name], count)

    def rewrite(self, items: Array) -> Array:
        """Read these items from the catalogue again. Returns whether each one's row changed."""
        terms, weights, *_ = self.table
        old = terms[items], weights[items]
        self._describe(items)
        self._place(items)
        changed = (old[0] != terms[items]).any(1) | (np.abs(old[1] - weights[items]) > 1e-5).any(1)
        weights[items[~changed]] = old[1][~changed]
        self.arrays["changes"][1] -= np.count_nonzero(changed)
        return changed

    def _describe(self, items: Array) -> None:
        terms, weights = self.arrays["terms"], self.arrays["weights"]
        dense = weights.shape[1] - terms.shape[1]
        for some, (place, span) in product(_blocks(items), self._spans()):
            own, values = self._part(place, some)
            weights[some, span] = values * self.arrays["scales"][place]
            if own is not None:
                terms[some, span.start - dense : span.stop - dense] = own

    def _spans(self) -> list[tuple[int, slice]]:
        """Each column in use, and its part of a row of weights."""
        bounds = pairwise([0, *np.cumsum(self.arrays["widths"]).tolist()])
        return [(place, slice(lo, hi)) for place, (lo, hi) in enumerate(bounds) if lo < hi]

    def _place(self, items: Array) -> None:
        """An item's cells are those of the pivots nearest in direction to its dense parts."""
        (terms, weights, dense, end), pivots = self.table, self.arrays["pivots"]
        if not len(pivots):
            return
        with serial_blas():
            for some in _blocks(items, _CACHED_ROWS):
                own, rows = weights[some, :dense], np.arange(len(some))
                nearness = own @ pivots.T
                cells = np.empty((len(some), weights.shape[1] - end), np.int32)
                for rank in range(cells.shape[1]):
                    cells[:, rank] = nearest = nearness.argmax(1)
                    nearness[rows, nearest] = -np.inf
                sizes = (own**2).sum(1, keepdims=True) / 2
                terms[some, end - dense :] = (cells + 1) * (sizes > 0)
                weights[some, end:] = np.sqrt(sizes / np.arange(1, cells.shape[1] + 1))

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
        for rows in _blocks(np.arange(len(sample))):
            indptr, terms, _ = self._terms(place, sample[rows])
            found.append(np.unique(pair_keys(rows.repeat(np.diff(indptr)), terms)))
        keys = np.concatenate(found)
        counts = np.bincount(keys & 0xFFFFFFFF, minlength=self.lexicon.count)
        rarities = np.log((len(sample) + 1) / np.append(counts, 1).clip(1))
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

    def _part(self, place: int, items: Array) -> tuple[Array | None, Array]:
        """One column's terms, unless it is dense, and weights. No value gives zeros."""
        (kind, name), arrays = self.columns[place], self.arrays
        if kind == "number":
            values = self.catalogue.attributes[name].values[items, None]
            known = arrays[f"{place}.quantiles"]
            share = (known.searchsorted(values) + known.searchsorted(values, "right")) / len(known)
            return None, np.cos(np.pi / 2 * (share - (0, 1))) * ~np.isnan(values)
        if kind == "vector":
            vectors = _unit(self.catalogue.vectors[name][items])
            vectors -= arrays[f"{place}.centre"] * vectors.any(1, keepdims=True)
            with serial_blas():
                return None, _unit(vectors @ arrays[f"{place}.basis"])
        shape = len(items), arrays["widths"][place]
        terms, weights = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        _keep_strongest(self._terms(place, items), arrays["rarities"], terms, weights)
        return terms, _unit(weights)


def _blocks(rows: Array, size: int = _BLOCK) -> list[Array]:
    return [rows[lo : lo + size] for lo in range(0, len(rows), size)]


def _unit(rows: Array) -> Array:
    return np.divide(rows, np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-20))


def _centres(rows: Array, count: int) -> Array:
    """Unit vectors from a few rounds of spherical k-means, so that cells are of similar size."""
    rows = rows[np.argsort(~rows.any(1), kind="stable")[: max(rows.any(1).sum(), count)]]
    centres = _unit(rows[:count])
    with serial_blas():
        for _ in range(_CELL_ROUNDS if count else 0):
            sums = 1e-3 * centres
            for some in _blocks(rows):
                np.add.at(sums, (some @ centres.T).argmax(1), some)
            centres = _unit(sums)
    return centres


def _liked_together(likes: Csr, sample: Array) -> Array:
    """Two rows of items, where one person liked each pair. With no such people, any pairs."""
    rng, people = np.random.default_rng(0), np.flatnonzero(likes.degrees > 1)
    if not len(people):
        return rng.choice(sample, (2, _PAIRS))
    people = rng.choice(people, _PAIRS)
    sizes = likes.degrees[people]
    first = rng.integers(sizes)
    second = (first + rng.integers(1, sizes)) % sizes
    return likes.indices[likes.indptr[people] + (first, second)]


def _say(pairs: Array, terms: Array, weights: Array, span: slice, dense: int, known: int) -> float:
    """A column's gain in likeness where one person liked both, in deviations, plus a prior.

    The gain is less what chance could give. The prior favours a column in which few items agree.
    """
    own = [weights[rows, span] for rows in pairs]
    if span.start < dense:
        together, apart = ((own[0] * np.roll(own[1], shift, 0)).sum(1) for shift in (0, 1))
    else:
        held = [terms[rows, span.start - dense : span.stop - dense] for rows in pairs]
        together, apart = products = np.zeros(pairs.shape)
        _products(held[0], held[1], own[0], own[1], np.zeros(known, np.float32), products)
    spread = np.sqrt((together.var() + apart.var()) / 2) + 1e-9
    gain = (together.mean() - apart.mean()) / spread - 2 / np.sqrt(len(np.unique(pairs)))
    return float(max(gain, 0) - _PRIOR * np.log(apart.clip(0).mean().clip(1e-3, 0.9)))


@leaf
def _products(
    terms: Array, others: Array, weights: Array, theirs: Array, by_term: Array, products: Array
) -> None:
    """Each row's product with the same row of the others, and with the row before that."""
    for row in range(len(terms)):
        for place in range(terms.shape[1]):
            by_term[terms[row, place]] = weights[row, place]
        for shift in range(2):
            for place in range(terms.shape[1]):
                other = row - shift
                products[shift, row] += by_term[others[other, place]] * theirs[other, place]
        for place in range(terms.shape[1]):
            by_term[terms[row, place]] = 0


@leaf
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
                    terms[row, later] = terms[row, later - 1]
                    weights[row, later] = weights[row, later - 1]
                terms[row, place], weights[row, place] = term, weight
