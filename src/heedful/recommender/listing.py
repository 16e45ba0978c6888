"""Finished lists, as plain Python values and as frames.

No Polars query runs here, since one would hang in a forked child.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
lazy import polars as pl

from heedful.compute.arrays import Array
from heedful.data.ids import Json
from heedful.data.vocabulary import Vocabulary
from heedful.errors import pass_on
from heedful.ranking.ranker import Ranking
from heedful.ranking.reasons import Reason
from heedful.state.state import BASES

Id = str | int
Titles = Sequence[str | None] | None
type IdType = type[pl.DataType]  # A dataclass would evaluate this, and so load Polars.

_CACHED_LENGTH = 1000
_INTEGER = re.compile("0|-?[1-9][0-9]{0,37}")


@dataclass(slots=True)
class Listing:
    """One ranked list of items or of users, best first.

    `titles` is None where there are none, and `basis` where the list is not for a person. `dtype`
    is that of integer ids. `notes` tells of what the request passed over.
    """

    ids: list[Id]
    scores: list[float]
    titles: list[str | None] | None = None
    basis: str | None = None
    first_rank: int = 1
    dtype: IdType | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        vocabulary: Vocabulary,
        rows: Array,
        scores: Array,
        titles: Titles = None,
        basis: str | None = None,
        first_rank: int = 1,
    ) -> Listing:
        places, texts, integer = rows.tolist(), vocabulary.texts, vocabulary.integer
        ids = [int(texts[row]) for row in places] if integer else [texts[row] for row in places]
        named = None if titles is None else [titles[row] for row in places]
        return cls(
            ids, scores.tolist(), named, basis, first_rank, vocabulary.dtype if integer else None
        )

    def add_unknown(self, texts: list[str], scores: dict[str, float]) -> None:
        """Add items that the recommender does not know: by their `scores`, or last with None."""
        ids, self.dtype = _typed([*map(str, self.ids), *texts], self.dtype)
        titles = self.titles or [None] * len(self.ids)
        entries: list[Any] = list(zip(ids, self.scores, titles, strict=False))
        for id_, text in zip(ids[len(entries) :], texts, strict=True):
            score = scores.get(text)
            lower = (
                at for at, (_, other, _) in enumerate(entries) if other is None or other < score
            )
            entries.insert(
                len(entries) if score is None else next(lower, len(entries)), (id_, score, None)
            )
        self.ids, self.scores, titles = map(list, zip(*entries, strict=True))
        self.titles = None if self.titles is None else titles

    def records(self, name: str = "item") -> list[dict[str, Json]]:
        """A dict for each entry: its id under `name`, its score, and its title if there are any."""
        if self.titles is None:
            return [{name: id_, "score": s} for id_, s in zip(self.ids, self.scores, strict=True)]
        entries = zip(self.ids, self.scores, self.titles, strict=True)
        return [{name: id_, "score": score, "title": title} for id_, score, title in entries]

    def frame(self, name: str = "item") -> pl.DataFrame:
        """The columns rank, `name`, score, and basis and title where the list has them."""
        return _side_by_side(*self._columns(name))

    def frame_for(self, user: Id | None, dtype: type[pl.DataType]) -> pl.DataFrame:
        """The same for items, after a column `user`, which is null for a guest."""
        users = pl.Series("user", [user] * len(self.ids), dtype)
        return _side_by_side(users, *self._columns("item"))

    def _columns(self, name: str) -> list[pl.Series]:
        pass_on(self.notes)
        length = len(self.ids)
        fixed = _cached_columns if length <= _CACHED_LENGTH else _fixed_columns
        ranks, basis = fixed(self.first_rank if length else 1, length, self.basis)
        columns = [
            ranks,
            pl.Series(name, self.ids, self.dtype or pl.String),
            pl.Series("score", self.scores, pl.Float64),
        ]
        if self.basis is not None:
            columns.append(basis)
        if self.titles is not None:
            columns.append(pl.Series("title", self.titles, pl.String))
        return columns


def _side_by_side(first: pl.Series, *rest: pl.Series) -> pl.DataFrame:
    """It takes a third of the time of `pl.DataFrame`, which matters for one short list."""
    return first.to_frame().hstack(list(rest), in_place=True)


def _fixed_columns(first_rank: int, length: int, basis: str | None) -> tuple[pl.Series, pl.Series]:
    ranks = pl.Series("rank", np.arange(first_rank, first_rank + length, dtype=np.int64))
    return ranks, pl.Series("basis", [basis] * length, pl.String)


_cached_columns = lru_cache(maxsize=256)(_fixed_columns)


def typed_ids(texts: Sequence[Any], known: Vocabulary) -> tuple[list[Any], Any]:
    """Ids that a caller named, and their dtype: that of the known ids, if all of these fit it."""
    ids, dtype = _typed(texts, known.dtype if known.integer else None)
    return ids, dtype or pl.String


def _typed(texts: Sequence[Any], dtype: Any) -> tuple[list[Any], Any]:
    if dtype is not None and all(text is None or _INTEGER.fullmatch(text) for text in texts):
        numbers = [None if text is None else int(text) for text in texts]
        bits = 128 if dtype is pl.Int128 else 64
        low = 0 if dtype is pl.UInt64 else -(2 ** (bits - 1))
        if all(low <= (number or 0) < low + 2**bits for number in numbers):
            return numbers, dtype
    return list(texts), None


def lists_frame(
    people: pl.Series,
    ranking: Ranking,
    vocabulary: Vocabulary,
    titles: Titles,
    first_rank: int,
) -> pl.DataFrame:
    """Many lists as one frame."""
    items, scores = ranking.items, ranking.scores.astype(np.float64, copy=False)
    bases = np.asarray(ranking.basis, np.uint32)
    filled = items >= 0
    lengths = np.count_nonzero(filled, axis=1)
    ranks = np.broadcast_to(np.arange(first_rank, first_rank + items.shape[1]), items.shape)
    if filled.all():
        rows, scores, ranks = items.ravel(), scores.ravel(), ranks.flatten()
    else:
        rows, scores, ranks = items[filled], scores[filled], ranks[filled]
    spread = _spreading(rows, len(vocabulary))
    columns = [
        people.gather(np.repeat(np.arange(len(people), dtype=np.uint32), lengths)),
        pl.Series("rank", ranks),
        spread(lambda distinct: vocabulary.series("item", distinct)),
        pl.Series("score", scores),
        pl.Series("basis", BASES).gather(np.repeat(bases, lengths)),
    ]
    if titles is not None:
        columns.append(
            spread(
                lambda distinct: pl.Series(
                    "title", [titles[r] for r in distinct.tolist()], pl.String
                )
            )
        )
    return pl.DataFrame(columns)


def reasons_frame(reasons: list[Reason]) -> pl.DataFrame:
    types = {"aspect": pl.String, "signal": pl.String, "contribution": pl.Float64}
    return pl.DataFrame(
        [
            pl.Series(name, [getattr(reason, name) for reason in reasons], dtype)
            for name, dtype in (types | {"reason": pl.String}).items()
        ]
    )


def _spreading(rows: Array, count: int) -> Callable[[Callable[[Array], pl.Series]], pl.Series]:
    """Makes a column over `rows` from one over the distinct rows, which are far fewer."""
    if len(rows) < count // 16:
        return lambda column: column(rows)
    used = np.zeros(count, np.bool_)
    used[rows] = True
    distinct, codes = np.flatnonzero(used), (np.cumsum(used, dtype=np.uint32) - 1)[rows]
    return lambda column: column(distinct).gather(codes)
