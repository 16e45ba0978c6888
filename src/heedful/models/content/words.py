"""Text in any script as numbered terms, with no dictionary of any language."""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.kernel import inline, leaf

_LONGEST = 2000
_STEM = 5
_PART = 0.5
_BREAK, _JOINER, _SILENT, _SPACE = range(4)
_HAN = 0x3400
_UNSPACED = (0x0E00, 0x109F), (0x1780, 0x17FF), (0x3005, 0x9FFF), (0xAC00, 0xD7FF)
_VOWEL_POINTS = (0x0300, 0x036F), (0x0591, 0x05C7), (0x064B, 0x065F), (0x200C, 0x200D)
_TABLED = 0x20000
"""Above this are only further Han characters, and codes that no text needs."""


def terms_of(texts: Sequence[str | None], tags: bool, salt: int) -> tuple[Array, Array, Array]:
    """The texts' terms as row pointers, int64 hashes and strengths. A term may come twice.

    A word or a tag is a term, and so are the first letters of each of its parts. Scripts without
    spaces give every pair of characters, and each Han character or else each three.
    """
    plain = [unicodedata.normalize("NFKC", (text or "")[:_LONGEST]).casefold() for text in texts]
    codes = np.frombuffer(" ".join([*plain, ""]).encode("utf-32-le", "replace"), np.int32)
    letters = np.where(codes < _TABLED, _alphabet().take(codes, mode="clip"), -codes)
    letters[letters == _SPACE] = _JOINER if tags else _BREAK
    indptr = np.cumsum([0, *(len(text) + 1 for text in plain)])
    letters[indptr[1:] - 1] = _BREAK
    hashes, strengths = np.empty(2 * len(codes), np.int64), np.empty(2 * len(codes), np.float32)
    _split(letters, salt, indptr, hashes, strengths)
    return indptr, hashes[: indptr[-1]], strengths[: indptr[-1]]


@cache
def _alphabet() -> Array:
    """Each character's class, or its letter less accents: negative in a script with no spaces."""
    letters = np.arange(_TABLED, dtype=np.int32)
    for code in (*range(0xC0, 0x250), *range(0x386, 0x3CF), 0x451, *range(0x1E00, 0x2000)):
        letters[code] = ord(unicodedata.normalize("NFD", chr(code))[0])
    letters[[unicodedata.category(chr(code))[0] not in "LMN" for code in range(_TABLED)]] = _BREAK
    for first, last in _UNSPACED:
        letters[first : last + 1] *= -1
    for first, last in _VOWEL_POINTS:
        letters[first : last + 1] = _SILENT
    letters[[*map(ord, "-_'.&+/\u2010\u2019")]], letters[ord(" ")] = _JOINER, _SPACE
    return letters


@inline
def _mixed(key: int, letter: int) -> int:
    key = (key ^ letter) * 0x2545F4914F6CDD1D
    return key ^ (key >> 32 & 0xFFFFFFFF)


@leaf
def _split(letters: Array, salt: int, indptr: Array, hashes: Array, strengths: Array) -> None:
    """`indptr` comes pointing into `letters`, and leaves pointing into `hashes`."""
    stem_salt = _mixed(salt, 1)
    used, row, length, whole, stem = 0, 1, 0, salt, stem_salt
    for at, letter in enumerate(letters):
        if letter > _SPACE:
            whole, length = _mixed(whole, letter), length + 1
            stem = _mixed(stem, letter) if length <= _STEM or letter <= 57 else stem
        elif letter != _SILENT:
            if length:
                hashes[used], strengths[used], stem, length = stem, _PART, stem_salt, 0
                used += 1
            if letter != _JOINER and whole != salt:
                hashes[used], strengths[used], whole = whole, 1, salt
                used += 1
        if letter < 0:
            key, han = salt, -letter >= _HAN
            for size in range(3 - han):
                if letters[at + size] >= 0:
                    break
                key = _mixed(key, letters[at + size])
                if size or han:
                    hashes[used], strengths[used] = key, 1 if size else _PART
                    used += 1
        if at + 1 == indptr[row]:
            indptr[row], row = used, row + 1


class Lexicon:
    """Numbers int64 hashes in the order in which they first come."""

    def __init__(self, hashes: Array) -> None:
        self.count, self._hashes, self._slots = len(hashes), hashes, np.empty(0, np.int32)

    @property
    def hashes(self) -> Array:
        return self._hashes[: self.count]

    def number(self, hashes: Array) -> Array:
        most = self.count + len(hashes)
        self._hashes = with_room(self._hashes, most)
        if len(self._slots) <= 2 * most:
            self._slots = np.full(4 << most.bit_length(), -1, np.int32)
            _number(self.hashes, self._slots, self._hashes, 0, np.empty(self.count, np.int32))
        terms = np.empty(len(hashes), np.int32)
        self.count = _number(hashes, self._slots, self._hashes, self.count, terms)
        return terms


@leaf
def _number(hashes: Array, slots: Array, known: Array, count: int, terms: Array) -> int:
    mask = len(slots) - 1
    for at in range(len(hashes)):
        key = hashes[at]
        slot = _mixed(key, 0) & mask
        while slots[slot] >= 0 and known[slots[slot]] != key:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], known[count] = count, key
            count += 1
        terms[at] = slots[slot]
    return count
