"""Finished lists, as plain Python values and as frames.

No Polars query runs here, since one would hang in a forked child.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from heedful.compute.arrays import Array
from heedful.data.ids import Json
from heedful.data.vocabulary import Vocabulary
from heedful.errors import pass_on
from heedful.models.base import NO_ROWS
from heedful.ranking.ranker import Ranking
from heedful.ranking.reasons import Reason
from heedful.state.state import BASES

Id = str | int
Titles = Sequence[str | None] | None

_CACHED_LENGTH = 1000
_INTEGER = re.compile("0|-?[1-9][0-9]{0,37}")
_RANGES: dict[Any, tuple[int, int]] = {
    pl.Int64: (-(2**63), 2**63),
    pl.UInt64: (0, 2**64),
    pl.Int128: (-(2**127), 2**127),
}


@dataclass(slots=True)
class Listing:
    """One ranked list of items or of users, best first.

    `titles` is None where there are none, and `basis` where the list is not for a person. `notes`
    tells of what the request passed over.
    """

    ids: list[Id]
    scores: list[float]
    titles: list[str | None] | None = None
    basis: str | None = None
    first_rank: int = 1
    dtype: type[pl.DataType] = pl.String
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
        return cls(ids, scores.tolist(), named, basis, first_rank, id_type(vocabulary))

    def add_unknown(self, texts: list[str], scores: dict[str, float]) -> None:
        """Add items that the recommender does not know: by their `scores`, or last with None."""
        known = len(self.ids)
        whole = self.dtype != pl.String and all(map(_INTEGER.fullmatch, texts))
        if whole and all(_RANGES[self.dtype][0] <= int(t) < _RANGES[self.dtype][1] for t in texts):
            self.ids += map(int, texts)
        else:
            self.ids, self.dtype = [*map(str, self.ids), *texts], pl.String
        self.scores += [None] * len(texts)  # type: ignore[list-item]
        if self.titles is not None:
            self.titles += [None] * len(texts)
        for at, text in enumerate(texts, known):
            if (score := scores.get(text)) is not None:
                self.scores[at] = score
                lower = (p for p, s in enumerate(self.scores[:at]) if s is None or s < score)
                place = next(lower, at)
                for column in (self.ids, self.scores, self.titles or [None] * (at + 1)):
                    column.insert(place, column.pop(at))  # type: ignore[attr-defined]

    def records(self, name: str = "item") -> list[dict[str, Json]]:
        """A dict for each entry: its id under `name`, its score, and its title if there are any."""
        if self.titles is None:
            return [{name: id_, "score": s} for id_, s in zip(self.ids, self.scores, strict=True)]
        entries = zip(self.ids, self.scores, self.titles, strict=True)
        return [{name: id_, "score": score, "title": title} for id_, score, title in entries]

    def frame(self, name: str = "item") -> pl.DataFrame:
        """The columns rank, `name`, score, and basis and title where the list has them."""
        return _side_by_side(*self._columns(name))

    def frame_for(self, user: Id | None, dtype: type[pl.DataType] = pl.String) -> pl.DataFrame:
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
            pl.Series(name, self.ids, self.dtype),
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


def id_type(vocabulary: Vocabulary) -> Any:
    return vocabulary.series("", NO_ROWS).dtype.base_type() if vocabulary.integer else pl.String


def typed_ids(texts: Sequence[Any], known: Vocabulary) -> tuple[list[Any], Any]:
    """Ids that a caller named, and their dtype: that of the known ids, if all of these fit it."""
    if known.integer and all(text is None or _INTEGER.fullmatch(text) for text in texts):
        numbers = [None if text is None else int(text) for text in texts]
        dtype = id_type(known)
        low, high = _RANGES[dtype]
        if all(low <= (number or 0) < high for number in numbers):
            return numbers, dtype
    return list(texts), pl.String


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
