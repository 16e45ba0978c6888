"""Where the data starts in a grid of cells, how wide it is, and what its columns are called."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from heedful.data.tables.column import counted
from heedful.data.tables.header import filled, is_number
from heedful.data.tables.schemas import Schema
from heedful.errors import HeedfulError


@dataclass(frozen=True, slots=True)
class Layout:
    """Data starts at row `first`, and `names` at column `skip`.

    A row needs `widths[0]` cells, and may fill `widths[1]`.
    """

    names: list[str]
    first: int
    skip: int
    widths: tuple[int, int]
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        rows: Sequence[Sequence[Any]],
        header: int | None,
        comments: int,
        schema: Schema,
        place: Callable[[int], str],
    ) -> Layout:
        if header is None:
            notes = (f"{counted(comments, 'comment line')} passed over",) if comments else ()
            return cls._headless(rows[comments:], comments, schema, notes)
        names = ["" if name is None else str(name).strip() for name in rows[header]]
        width, below = filled(names), rows[header + 1 :]
        alike = [bool(below) and _shape(row) == _shape(below[0]) for row in rows[:header]]
        for at, row in enumerate(rows[:header]):
            if alike[at] and filled(row) == width and (all(alike) or any(_shape(row))):
                raise HeedfulError(
                    "this looks like data, but the header comes after it "
                    f"({place(header)}); move the header to the top",
                    source=place(at),
                )
        notes = (f"{counted(header, 'line')} above the header passed over",) if header else ()
        # R writes row numbers with no name above them.
        numbered = all(
            filled(row) == len(names) + 1 and row[0] == str(at + 1) for at, row in enumerate(below)
        )
        skip = int(numbered and len(below) > 1)
        return cls(names, header + 1, skip, (width + skip, len(names) + skip), notes)

    @classmethod
    def _headless(
        cls, rows: Sequence[Sequence[Any]], first: int, schema: Schema, notes: tuple[str, ...]
    ) -> Layout:
        # pandas writes 0, 1, 2 above columns that have no names, and nothing above its index.
        indexed = int(rows[0][0] == "")
        counting = list(rows[0][indexed:]) == list(map(str, range(len(rows[0]) - indexed)))
        if counting and len(rows) > 1 and (indexed or not all(_shape(rows[1])[:2])):
            names = [f"column {at + 1}" for at in range(len(rows[0]) - indexed)]
            notes += ("a line of column numbers passed over",)
            return cls(names, first + 1, indexed, (len(rows[0]),) * 2, notes)
        most = Counter(map(len, rows)).most_common(1)[0][0]
        usual = [row for row in rows if len(row) == most]
        least = max(map(filled, usual))
        skip = next((at for at in range(least) if any(filled(row[at : at + 1]) for row in rows)), 0)
        most = max(least, min(most, skip + len(schema.placed)))
        names = [f"column {at + 1}" for at in range(most - skip)]
        return cls(names, first, skip, (least, most), notes)


def _shape(row: Sequence[Any]) -> list[bool]:
    return [is_number(cell) for cell in row[: filled(row)]]
