"""What a sample of a column looks like: ids, stars, flags, times or kinds of event."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property

import numpy as np

from heedful.data.tables.cells import MISSING, cell_text, thumb
from heedful.data.tables.column import Source, numbered
from heedful.data.tables.schemas import words_of
from heedful.data.tables.times import is_date, is_epoch

ENOUGH = 6
"""The rows that it takes for a pattern to mean anything."""

_NUMBER = re.compile(r"([-+]?\d*[.,]?\d+)( ?(/|out of) ?\d+| stars?)?")
_COMPACT_DATE = re.compile(r"(19|20)\d{6}(\d{6})?")


class Look:
    """`cells` has each sampled row's text, and `counts` the rows of each text that is not empty."""

    def __init__(self, source: Source, place: int) -> None:
        self.place, self.name = place, source.heading(place)
        self.words = words_of(self.name)
        cells, codes = numbered(source.sample(place))
        texts = ["[]" if isinstance(cell, list | np.ndarray) else cell_text(cell) for cell in cells]
        self.cells = texts if codes is None else [texts[code] for code in codes.tolist()]
        self.counts = {t: n for t, n in Counter(self.cells).items() if t.lower() not in MISSING}
        self.filled = sum(self.counts.values())

    def share(self, test: Callable[[str], object]) -> float:
        """The share of filled rows that pass. Of very many distinct texts, some will do."""
        some = list(self.counts.items())[:: len(self.counts) // 100 + 1]
        return sum(n for text, n in some if test(text)) / max(sum(n for _, n in some), 1)

    @cached_property
    def numbers(self) -> list[float]:
        """Its distinct values, if they are all numbers."""
        if self.share(_NUMBER.fullmatch) < 1:
            return []
        found = filter(None, map(_NUMBER.fullmatch, self.counts))
        return [float(number[1].replace(",", ".")) for number in found]

    def is_stars(self) -> bool:
        return bool(self.numbers) and all(abs(x) <= 10 and x % 0.5 == 0 for x in self.numbers)

    def is_flags(self) -> bool:
        return len(self.counts) < 20 and set(map(thumb, self.counts)) - {np.nan} == {0.0, 1.0}

    def is_times(self) -> bool:
        """Logs write 0 for a time that they lack."""
        return self.share(_is_time) > 0.5 and self.share(lambda t: t == "0" or _is_time(t)) > 0.95

    def is_unique(self) -> bool:
        return len(self.counts) == len(self.cells) >= ENOUGH

    def follows_from(self, other: Look) -> bool:
        """Whether it repeats wherever the other column does, as a user's age would."""
        pairs = set(zip(other.cells, self.cells, strict=True))
        return len(pairs) == len(set(other.cells)) <= len(other.cells) - ENOUGH * 2


def _is_time(text: str) -> bool:
    plausible = len(text) > 7 and (not text.isdigit() or bool(_COMPACT_DATE.fullmatch(text)))
    return is_epoch(text) or (plausible and is_date(text))
