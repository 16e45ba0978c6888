"""Where a result goes: a table in a terminal, CSV in a pipe, or the file that `-o` names."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

lazy import polars as pl

from heedful.cli.printing import note, print_table
from heedful.errors import HeedfulError, pass_on
from heedful.files import check_writable
lazy from heedful.data.io.export import check_table_path, write_csv, write_csv_rows, write_table
lazy from heedful.data.vocabulary import id_text
lazy from heedful.recommender.listing import Listing

TERMINAL_ROWS = 200


def check_output(path: Path | None, *inputs: Path | None, table: bool = True) -> None:
    """Refuse, before any long work, an output that cannot be written or that is also an input."""
    if path is None:
        return
    check_writable(path)
    for source in inputs:
        if (
            source is not None
            and os.path.exists(source)
            and path.exists()
            and path.samefile(source)
        ):
            raise HeedfulError(f"cannot write {path}: it is one of the inputs; name another file")
    if table:
        check_table_path(path)


def emit(result: pl.DataFrame | Iterable[pl.DataFrame], path: Path | None = None) -> None:
    """Deliver a frame, or one or more batches with the same columns."""
    frames = [result] if isinstance(result, pl.DataFrame) else result
    if path is not None:
        write_table(frames, path)
        note(f"Wrote {path}")
    elif sys.stdout.isatty():
        _show(frames)
    else:
        sys.stdout.flush()
        write_csv(frames, sys.stdout.buffer)


def emit_lists(lists: Sequence[tuple[object, Listing]]) -> None:
    """Print what `emit` would for these people's lists. A guest has no id."""
    titled = lists[0][1].titles is not None
    names, rows = ("user", "rank", "item", "score", "basis", *["title"] * titled), []
    for person, listing in lists:
        pass_on(listing.notes)
        user = id_text(person) if isinstance(person, str) else None
        for rank, (item, score, *title) in enumerate(
            map(dict.values, listing.records()), listing.first_rank
        ):
            rows.append((user, rank, item, score, listing.basis, *title))
    if sys.stdout.isatty():
        _print(names, rows)
    else:
        sys.stdout.flush()
        write_csv_rows(names, rows, sys.stdout.buffer)


def _show(frames: Iterable[pl.DataFrame]) -> None:
    rows: list[tuple[object, ...]] = []
    for frame in frames:
        rows += frame.head(TERMINAL_ROWS + 1).rows()
        if len(rows) > TERMINAL_ROWS:
            break
    _print(frame.columns, rows)


def _print(names: Sequence[str], rows: Sequence[tuple[object, ...]]) -> None:
    print_table(names, rows[:TERMINAL_ROWS])
    if len(rows) > TERMINAL_ROWS:
        note(f"These are the first {TERMINAL_ROWS} rows. For all of them, use -o FILE or a pipe.")
