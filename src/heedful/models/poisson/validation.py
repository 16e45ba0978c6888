"""Held-out training ratings, from which HTPF takes its w."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.rows import Rows
from heedful.data.dataset import Dataset
from heedful.models.factors.norm_index import NormIndex, top_rows
from heedful.models.holdout import hold_out, only_rows
from heedful.models.lists import ALLOW_ALL, blank_lists

_SHARE = 0.05
_MOST_HELD = 20_000
_FEWEST_LIKES = 100
_MOST_USERS = 5_000
_DEPTH = 50
_GRID = np.linspace(0, 1, 6)
NEUTRAL_W = 0.5


class Validation:
    """`kept` are the ratings to fit on while the rest are held out."""

    def __init__(self, data: Dataset, seed: int) -> None:
        share = min(_SHARE, _MOST_HELD / max(data.ratings.nnz, 1))
        self.kept, held = hold_out(data.ratings, share, seed)
        self.likes = held.select(data.feedback.liked(held.values))
        judged = np.random.default_rng(seed).permutation(np.flatnonzero(self.likes.degrees))
        self.users = np.sort(judged[:_MOST_USERS]).astype(np.int32)
        self.ties = data.items.ties

    @property
    def usable(self) -> bool:
        return self.likes.nnz >= _FEWEST_LIKES

    def best_w(self, means: dict[str, Array], factors: int, executor: Executor) -> float:
        """The peak of a parabola through the lists' gain at six values, which evens out noise."""
        users, items = self.likes.shape
        history = Rows(only_rows(self.kept, np.isin(np.arange(users), self.users)))
        spans, seen = history.spans[self.users], history.indices
        people = means["preference"][self.users], means["attention"][self.users]
        traits, index = means["traits"], NormIndex(means["traits"], items, factors).arrays
        liked = self.likes.entry_rows().astype(np.int64) * items + self.likes.indices
        worth = 1 / np.log2(np.arange(_DEPTH) + 2) / self.likes.degrees[self.users, None]

        def gain(w: float) -> float:
            best, scores = blank_lists(len(self.users), _DEPTH)
            top_rows(*people, w, spans, seen, ALLOW_ALL, traits, index, self.ties, best, scores)
            hits = np.isin(self.users[:, None].astype(np.int64) * items + best, liked) & (best >= 0)
            return float(worth[hits].sum())

        gains = executor.map(gain, _GRID.tolist())
        if np.ptp(gains) == 0:
            return NEUTRAL_W
        finer = np.linspace(0, 1, 21)
        return round(float(finer[np.polyval(np.polyfit(_GRID, gains, 2), finer).argmax()]), 2)
