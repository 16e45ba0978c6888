"""Text for people: notes on standard error, and tables on standard output."""

import re
import sys
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    """Text with its control characters spelled out, so that it cannot drive a terminal."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def note(text: object) -> None:
    """Progress, reports and errors: all that is not the result."""
    print(plain(text), file=sys.stderr, flush=True)


def say(text: object = "") -> None:
    """A line of the result."""
    encoding = sys.stdout.encoding
    print(plain(text).encode(encoding, "backslashreplace").decode(encoding))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns. Numbers go to the right, floats have three decimals, and None is blank."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        numeric = any(isinstance(row[place], Real) for row in rows)
        table.add_column(Text(plain(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as captured:
        console.print(table)
    sys.stdout.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:z.3f}"
    return "" if value is None else plain(value).replace("\n", " ")
