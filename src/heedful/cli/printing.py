"""Text for people: notes on standard error, and tables on standard output."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

from heedful.terminal import aligned, printable


def plain(text: object) -> str:
    """Printable text that keeps its lines."""
    return "\n".join(map(printable, str(text).split("\n")))


def note(text: object) -> None:
    """Progress, reports and errors: all that is not the result."""
    print(plain(text), file=sys.stderr, flush=True)


def say(text: object = "") -> None:
    """A line of the result."""
    encoding = sys.stdout.encoding
    print(plain(text).encode(encoding, "backslashreplace").decode(encoding))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns. Numbers go to the right, floats have three decimals, and None is blank."""
    rows = list(rows)
    numeric = [any(isinstance(row[at], Real) for row in rows) for at in range(len(header))]
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
    say(aligned([*map(printable, header)], [[*map(_cell, row)] for row in rows], numeric, width))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:z.3f}"
    return "" if value is None else plain(value).replace("\n", " ")
