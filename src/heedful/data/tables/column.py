"""A table before its cells mean anything, and how its faults are worded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.data.tables.numbering import count_codes, number_values, translate
from heedful.data.tables.options import Options
from heedful.errors import HeedfulError

NO_TIME = np.iinfo(np.int64).min
"""An empty cell in an int64 array of times. It is NumPy's NaT."""

HEAD_ROWS = 50
STRETCHES, STRETCH_ROWS = 8, 625
_MANY_ROWS = 2**21

ABSENT = sentinel("ABSENT")
"""The cell of a record that lacks the key, which an update leaves as it is."""


def quoted(value: Any) -> str:
    """A user's value in a message: short, and with nothing that a terminal would obey."""
    text = str(value)
    text = text if len(text) <= 60 else text[:57] + "..."
    return '"' + "".join(c if c.isprintable() else repr(c)[1:-1] for c in text) + '"'


def listed(values: Sequence[Any], most: int = 12) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def numbered(cells: list[Any]) -> tuple[list[Any], Array | None]:
    """A list's distinct cells and its codes if it is long and of one simple type, else the list."""
    if len(cells) < 256 or set(map(type, cells)) not in ({str}, {int}, {float}, {bool}):
        return cells, None
    distinct = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return list(distinct), np.fromiter(map(distinct.__getitem__, cells), np.int32, len(cells))


def stretches(rows: int) -> list[slice]:
    """The rows of a table's sample."""
    if rows <= STRETCHES * STRETCH_ROWS:
        return [slice(0, rows)]
    starts = ((rows - STRETCH_ROWS) * at // (STRETCHES - 1) for at in range(STRETCHES))
    return [slice(start, start + STRETCH_ROWS) for start in starts]


class Source(ABC):
    """Named columns of raw cells. `notes` tell of anything passed over on the way."""

    label: str
    names: list[str]
    headed: bool = True
    header_place: str | None = None
    separator: str | None = None
    symmetric: bool = False
    notes: tuple[str, ...] = ()

    @abstractmethod
    def load(self, places: Sequence[int], time: int | None) -> list[tuple[Any, Array | None]]:
        """Each wanted column's `cells` and `codes`. `time` is the place of the time column."""

    @abstractmethod
    def sample(self, place: int) -> list[Any]:
        """A column's cells: all of a short table's, or stretches from its first row to its last."""

    def heading(self, place: int) -> str:
        return self.names[place] if self.headed else f"column {place + 1}"

    def place(self, row: int) -> str:
        """Where a row is, in words."""
        return f"{self.label}, row {row + 1}"

    def error(
        self, row: int, problem: str, field: str | None = None, value: object = None
    ) -> HeedfulError:
        return HeedfulError(problem, field=field, row=row, value=value, source=self.place(row))


@dataclass(frozen=True, eq=False, slots=True)
class Column:
    """With `codes`, row r holds `cells[codes[r]]`, so each distinct cell is read only once.

    Without, it holds `cells[r]`. `cells` is a list, or an array of numbers or times.
    `origins` has the source's row for each row, where they differ.
    """

    name: str
    cells: Any
    codes: Array | None
    source: Source
    options: Options
    origins: Array | None = None

    def __len__(self) -> int:
        return len(self.cells if self.codes is None else self.codes)

    def spread(self, meanings: Array) -> Array:
        """One value for each row, from one for each of `cells`."""
        if self.codes is None or len(self.codes) < _MANY_ROWS:
            return meanings if self.codes is None else meanings[self.codes]
        codes, out = self.codes, np.empty(len(self.codes), meanings.dtype)
        blocks = [slice(at, at + _MANY_ROWS) for at in range(0, len(out), _MANY_ROWS)]
        Executor().map(lambda rows: translate(meanings, codes[rows], out[rows]), blocks)
        return out

    def distinct(self) -> Column:
        """The same column, with codes if it is a long array of numbers."""
        cells = self.cells
        if not isinstance(cells, np.ndarray) or len(cells) <= 256 or cells.dtype.kind not in "iuf":
            return self
        firsts, codes = number_values(cells)
        return replace(self, cells=cells[firsts], codes=codes)

    def take(self, rows: Array) -> Column:
        if self.codes is not None:
            return replace(self, codes=self.codes[rows], origins=rows)
        array = isinstance(self.cells, np.ndarray)
        cells = self.cells[rows] if array else [self.cells[row] for row in rows.tolist()]
        return replace(self, cells=cells, origins=rows)

    def sizes(self) -> Array:
        """How many rows hold each of `cells`."""
        if self.codes is None:
            return np.ones(len(self.cells), np.int64)
        return count_codes(self.codes, len(self.cells))

    def fault(self, cell: int, problem: str) -> HeedfulError:
        """An error that names `cells[cell]` and the first row that holds it."""
        if cell == 0 and self.source.separator and not self.source.headed:
            problem += "; if this line is a header, name its columns with --columns"
        return self.row_fault(self.row_of(cell), problem)

    def cell(self, row: int) -> Any:
        return self.cells[row if self.codes is None else self.codes[row]]

    def row_fault(self, row: int, problem: str) -> HeedfulError:
        return self.error(row, f"{self.name} {quoted(self.cell(row))} {problem}")

    def refuse(self, rows: Array, problem: str) -> None:
        """Raise at the first row of a mask, if it has any."""
        if rows.any():
            raise self.row_fault(int(rows.argmax()), problem)

    def empty(self, row: int) -> HeedfulError:
        return self.error(row, f"the {self.name} is empty; fill it in or remove the row")

    def error(self, row: int, problem: str) -> HeedfulError:
        cell = self.cell(row)
        value = None if cell is ABSENT else cell.item() if isinstance(cell, np.number) else cell
        row = row if self.origins is None else int(self.origins[row])
        return self.source.error(row, problem, self.name, value)

    def row_of(self, cell: int) -> int:
        """The first row that holds `cells[cell]`."""
        return cell if self.codes is None else int(np.argmax(self.codes == cell))
