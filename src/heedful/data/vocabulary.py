"""The one place where ids become row numbers and back."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np
lazy import polars as pl

from heedful.compute.arrays import Array, with_room
from heedful.compute.kernel import kernel
from heedful.errors import HeedfulError

MAX_ID_LENGTH = 4096
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_MARK, _MARK_BYTE = "\udcff", 0xFF
"""A byte that UTF-8 never uses, to part texts so that all are encoded or decoded in one call."""
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,37}")
_FLOAT = re.compile(
    r"-?(?:(?:0|[1-9][0-9]{0,15})\.0+|[0-9](?:\.(?P<digits>[0-9]{1,20}))?e\+(?P<power>[01][0-9]))"
    r"|[1-9]\.[0-9]{1,15}E(?:[7-9]|1[0-5])"
)


def id_text(value: Any) -> str:
    """An id's canonical text, so that 7, 7.0 and "7" match."""
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value.strip())
        if len(text) > MAX_ID_LENGTH:
            raise HeedfulError(f"{text[:20]!r}... is over {MAX_ID_LENGTH:,} characters long")
        if not text.isprintable() and _UNSTORABLE.search(text):
            raise HeedfulError(f"{text[:60]!r} holds a NUL or half of a surrogate pair; remove it")
        return text
    if type(value) is int and value.bit_length() > 3 * MAX_ID_LENGTH:
        raise HeedfulError("a number of thousands of digits is not an id")
    if type(value) is int or isinstance(value, UUID):
        return str(value)
    if isinstance(value, Decimal) and _WHOLE.fullmatch(text := str(value).removesuffix(".0")):
        return text
    if isinstance(value, Real) and not isinstance(value, bool):
        if isinstance(value, Integral):
            return str(int(value))
        if float(value).is_integer():
            if abs(float(value)) >= (2**24 if isinstance(value, np.float32) else 2**53):
                raise HeedfulError(
                    f"{value} is a float too large to hold an id exactly; use text or integers"
                )
            return str(int(float(value)))
    raise HeedfulError(f"{value!r} is not an id; ids are text or whole numbers")


def whole_text(text: str) -> str | None:
    """The digits of a whole number that a tool wrote as a float: `701.0`, `1e+05`, `1.25E7`."""
    if (parts := _FLOAT.fullmatch(text)) is None:
        return None
    number = Decimal(text)
    rounded = int(parts["power"] or 0) > max(len(parts["digits"] or ""), 9)
    return str(int(number)) if abs(number) < 2**53 and number % 1 == 0 and not rounded else None


def whole_ids(texts: list[str]) -> list[str]:
    """Ids with `701.0` as `701`, if they are all whole numbers. Two of them may become one."""
    joined = "".join(texts)
    if "." not in joined and "e+" not in joined:
        return texts
    wholes = []
    for text in texts:
        if (whole := text if not text or _WHOLE.fullmatch(text) else whole_text(text)) is None:
            return texts
        wholes.append(whole)
    return wholes


def twin(text: str) -> str | None:
    """A whole number's other spelling, which stands for it in a vocabulary that lacks this one."""
    return f"{text}.0" if text.isdecimal() else whole_text(text)


@dataclass(frozen=True, eq=False, slots=True)
class Ids:
    """A table's column of ids: the distinct canonical texts, and an int32 code for each row."""

    texts: list[str]
    codes: Array
    integer: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def tolist(self) -> list[str]:
        return [self.texts[code] for code in self.codes.tolist()]

    def take(self, rows: Array) -> Ids:
        """Some rows, and only the ids that they use."""
        codes = self.codes[rows]
        used = np.zeros(len(self.texts), bool)
        used[codes] = True
        texts = [self.texts[code] for code in np.flatnonzero(used).tolist()]
        return Ids(texts, (np.cumsum(used, dtype=np.int32) - 1)[codes], self.integer)


def pack_texts(texts: Iterable[str]) -> tuple[Array, Array]:
    """Texts as their UTF-8 bytes, end to end, and the byte at which each one ends."""
    texts = [*texts, ""]
    packed = np.frombuffer(bytearray("".join(texts), "utf-8"), np.uint8)
    marked = np.frombuffer(_MARK.join(texts).encode(errors="surrogateescape"), np.uint8)
    marks = np.flatnonzero(marked == _MARK_BYTE)
    return packed, marks - np.arange(len(marks))


def unpack_texts(packed: Array, ends: Array) -> list[str]:
    marked = np.insert(packed, ends, _MARK_BYTE)
    return marked.tobytes().decode(errors="surrogateescape").split(_MARK)[:-1]


def _order(texts: list[str]) -> Array:
    """The order by length, then text."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    words = int(lengths.max(initial=0)) // 8 + 1
    if words > 5 or not "".join(texts).isascii():
        order = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.int64)
        return order[np.argsort(lengths[order], kind="stable")]
    # Short ASCII ids sort far faster as big-endian words, with the length as their first byte.
    padded = np.roll(np.array(texts, f"S{8 * words}").view(np.uint8), 1).reshape(-1, 8 * words)
    padded[:, 0] = lengths
    keys = padded.view(">u8").T.astype(np.uint64)
    return np.argsort(keys[0]) if words == 1 else np.lexsort(keys[::-1])


class Vocabulary:
    """Canonical ids in row order: sorted by length, then text, with later arrivals appended.

    Nothing here runs a Polars query, so it all works in a forked child.
    """

    def __init__(self, texts: Sequence[str], integer: bool = False) -> None:
        self.texts = list(texts)
        self.integer = integer
        self._rows: dict[str, int] | None = None
        self._ties: tuple[int, Array] = (0, np.empty(0, np.uint32))
        self._extremes = (0, 0, 0)

    @classmethod
    def of(cls, *columns: Ids) -> Vocabulary:
        """All the ids of some columns: integers if the first one's were and the rest can be."""
        return cls.translating(*columns)[0]

    @classmethod
    def translating(cls, first: Ids, *others: Ids) -> tuple[Vocabulary, Array]:
        """`of`, and the first column's `translation`, which the sort gives for nothing."""
        extra = set().union(*(other.texts for other in others))
        if extra:
            extra.difference_update(first.texts)
        texts = [*first.texts, *extra]
        if extra and ".0" in "".join(texts):
            held = set(first.texts)
            texts = [*first.texts, *(extra := {text for text in extra if twin(text) not in held})]
        order = _order(texts)
        integer = first.integer and all(map(_WHOLE.fullmatch, extra))
        vocabulary = cls(np.array(texts, object)[order].tolist(), integer)
        rows = np.empty(len(texts), np.int32)
        rows[order] = np.arange(len(texts))
        return vocabulary, rows[: len(first.texts)]

    def __len__(self) -> int:
        return len(self.texts)

    def row(self, value: Any) -> int:
        """An id's row, or -1 if it is unknown."""
        index, text = self._index(), id_text(value)
        return index[text] if text in index else self._twin_row(text)

    def rows(self, values: Iterable[Any]) -> Array:
        return np.fromiter(map(self.row, values), np.int32)

    def translation(self, ids: Ids) -> Array:
        """The row, or -1, that each of a column's codes stands for."""
        index = self._index()
        rows = np.fromiter(map(index.get, ids.texts, repeat(-1)), np.int32, len(ids.texts))
        if len(rows) and rows.min() < 0:
            for code in np.flatnonzero(rows < 0).tolist():
                if isinstance(text := ids.texts[code], str):
                    rows[code] = self._twin_row(text)
        return rows

    def lookup(self, ids: Ids) -> Array:
        """The row, or -1, of each cell of a column."""
        return self.translation(ids)[ids.codes]

    def id(self, row: int) -> str | int:
        text = self.texts[row]
        return int(text) if self.integer and text else text

    def series(self, name: str, rows: Array) -> pl.Series:
        """The ids of `rows`, as integers if they came in as a frame's integer column."""
        bulk = len(rows) > max(len(self) // 2, 256)
        texts = self.texts if bulk else [self.texts[row] for row in rows.tolist()]
        column = pl.Series(
            name, [int(t or 0) for t in texts] if self.integer else texts, self.dtype
        )
        return column.gather(rows) if bulk else column

    def add(self, value: Any) -> int:
        """An id's row, which is appended if it is new. A text id makes all the ids text."""
        text = id_text(value)
        if not text:
            raise HeedfulError("an id cannot be empty")
        index = self._index()
        if text not in index:
            if (row := self._twin_row(text)) >= 0:
                return row
            self.integer = self.integer and bool(_WHOLE.fullmatch(text))
            self.texts.append(text)
            index[text] = len(self.texts) - 1
        return index[text]

    def extend(self, ids: Ids) -> Array:
        """The row of each cell of a column, with new ids appended in the order they appear."""
        return np.fromiter(map(self.add, ids.texts), np.int32, len(ids.texts))[ids.codes]

    def erase(self, row: int) -> None:
        """Forget a row's id. The row stays, and the same id would get a new one."""
        self._index().pop(self.texts[row], None)
        self.texts[row] = ""
        hashed, ties = self._ties
        if row < hashed:
            ties[row] = _hashes(*pack_texts([""]))[0]

    def copy(self) -> Vocabulary:
        other = Vocabulary(self.texts, self.integer)
        other._rows = None if self._rows is None else self._rows.copy()
        other._ties = len(self), self.ties.copy()
        return other

    def to_arrays(self, prefix: str) -> tuple[dict[str, Any], dict[str, Array]]:
        """What JSON can hold, and arrays whose names start with `prefix`."""
        packed, ends = pack_texts(self.texts)
        return {"integer": self.integer}, {f"{prefix}.text": packed, f"{prefix}.ends": ends}

    @classmethod
    def from_arrays(
        cls, meta: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str
    ) -> Vocabulary:
        texts = unpack_texts(arrays[f"{prefix}.text"], arrays[f"{prefix}.ends"])
        return cls(texts, bool(meta["integer"]))

    @property
    def dtype(self) -> type[pl.DataType]:
        """Text, or the narrowest of the 64-bit and 128-bit types that holds every id."""
        if not self.integer:
            return pl.String
        seen, low, high = self._extremes
        if fresh := self.texts[seen:]:
            long = [low, high, *(int(text) for text in fresh if len(text) > 18 or text[:1] == "-")]
            low, high = min(long), max(long)
            self._extremes = (seen + len(fresh), low, high)
        if low >= -(2**63) and high < 2**63:
            return pl.Int64
        return pl.UInt64 if low >= 0 and high < 2**64 else pl.Int128

    @property
    def ties(self) -> Array:
        """A stable uint32 hash of each id. Between equal scores, the smaller hash ranks first."""
        # Readers may race here, so the count and its array change together.
        hashed, ties = self._ties
        count = len(self)
        if hashed < count:
            ties = with_room(ties, count)
            ties[hashed:count] = _hashes(*pack_texts(self.texts[hashed:count]))
            self._ties = (count, ties)
        return ties[:count]

    def _twin_row(self, text: str) -> int:
        """The row of a whole number that is held under another spelling, or -1."""
        index, other = self._index(), twin(text)
        if other is not None and other not in index:
            other = self._with_exponents.get(text)
        return index.get(other or "", -1)

    @cached_property
    def _with_exponents(self) -> dict[str | None, str]:
        """Ids such as `1e+05`, by their digits."""
        return {whole_text(text): text for text in self.texts if "e+" in text or "E" in text}

    def _index(self) -> dict[str, int]:
        if self._rows is None:
            rows = dict(zip(self.texts, range(len(self.texts)), strict=True))
            rows.pop("", None)
            self._rows = rows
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
