"""Text that is safe to print, and tables of it."""

import io
import re
from collections.abc import Sequence

lazy from rich.console import Console
lazy from rich.rule import Rule
lazy from rich.table import Table
lazy from rich.text import Text

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal cannot act on them."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def aligned(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    numeric: Sequence[bool],
    width: int = 10_000,
) -> str:
    """Columns of printable text under a rule. The `numeric` ones go to the right."""
    table = Table(box=None, pad_edge=False)
    for name, right in zip(header, numeric, strict=True):
        table.add_column(Text(name), justify="right" if right else "left", overflow="fold")
    table.add_row(*(Rule(characters="-") for _ in header))
    for row in rows:
        table.add_row(*map(Text, row))
    text = io.StringIO()
    Console(file=text, width=width, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
