"""The one place where ids become row numbers and back."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from heedful.compute.arrays import Array, with_room
from heedful.compute.kernel import kernel
from heedful.errors import HeedfulError


def id_text(value: Any) -> str:
    """An id's canonical text, so that 7, 7.0 and "7" match."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, bool) or value is None or not isinstance(value, Real):
        raise HeedfulError(f"{value!r} is not an id; ids are text or whole numbers")
    if isinstance(value, Integral) or float(value).is_integer():
        return str(int(value))  # type: ignore[call-overload]
    raise HeedfulError(f"{value!r} is not an id; ids are text or whole numbers")


class Vocabulary:
    """Canonical ids in row order: sorted when read, with later arrivals appended.

    Nothing here runs a Polars query, so it all works in a forked child.
    """

    def __init__(self, texts: Sequence[str], integer: bool = False) -> None:
        self.texts = list(texts)
        self.integer = integer
        self._rows: dict[str, int] | None = None
        self._ties = np.empty(0, np.uint32)
        self._hashed = 0

    def __len__(self) -> int:
        return len(self.texts)

    def row(self, value: Any) -> int:
        """An id's row, or -1 if it is unknown."""
        return self._index().get(id_text(value), -1)

    def rows(self, values: Iterable[Any]) -> Array:
        return np.fromiter(map(self.row, values), np.int32)

    def id(self, row: int) -> str | int:
        return int(self.texts[row]) if self.integer else self.texts[row]

    def series(self, name: str, rows: Array) -> pl.Series:
        """The ids of `rows`, as integers if they came in as a frame's integer column."""
        dtype = pl.Int64 if self.integer else pl.String
        return pl.Series(name, [self.id(row) for row in rows.tolist()], dtype)

    def add(self, value: Any) -> int:
        """An id's row, which is appended if it is new."""
        text = id_text(value)
        row = self._index().setdefault(text, len(self.texts))
        if row == len(self.texts):
            self.texts.append(text)
        return row

    def copy(self) -> Vocabulary:
        return Vocabulary(self.texts, self.integer)

    @property
    def ties(self) -> Array:
        """A stable uint32 hash of each id. Between equal scores, the smaller hash ranks first."""
        if self._hashed < len(self):
            encoded = [text.encode() for text in self.texts[self._hashed :]]
            ends = np.cumsum([len(text) for text in encoded])
            self._ties = with_room(self._ties, len(self))
            hashes = _hashes(np.frombuffer(bytearray().join(encoded), np.uint8), ends)
            self._ties[self._hashed : len(self)] = hashes
            self._hashed = len(self)
        return self._ties[: len(self)]

    def _index(self) -> dict[str, int]:
        if self._rows is None:
            self._rows = {text: row for row, text in enumerate(self.texts)}
        return self._rows


@kernel
def _hashes(text: Array, ends: Array) -> Array:
    """FNV-1a, then a multiply-shift finish so that neighbouring numbers scatter."""
    hashes = np.empty(len(ends), np.uint32)
    start = 0
    for row in range(len(ends)):
        state = np.uint64(0xCBF29CE484222325)
        for byte in text[start : ends[row]]:
            state = (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes[row] = state >> np.uint64(32)
        start = ends[row]
    return hashes
