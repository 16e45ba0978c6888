"""Letting a command take a data set's name in place of a ratings file."""

import os
from pathlib import Path
from typing import Any, Unpack

from heedful.data.dataset import Dataset
from heedful.data.example import ABOUT, EXAMPLES, example
from heedful.data.io.public import SETS, public_tables
from heedful.data.io.reading import read, with_note
from heedful.data.io.writing import tables
from heedful.data.tables.frames import parquet_parts
from heedful.data.tables.options import DataOptions, TableLike


def _is_named(source: object) -> bool:
    """Whether `source` is a set's name, and not also a file or a folder of Parquet parts."""
    if not isinstance(source, str | os.PathLike) or str(source) not in (*EXAMPLES, *SETS):
        return False
    return not (os.path.isfile(source) or parquet_parts(Path(source)))


def read_named(
    ratings: TableLike | None,
    follows: TableLike | None = None,
    items: TableLike | None = None,
    choices: TableLike | None = None,
    **options: Unpack[DataOptions],
) -> Dataset:
    """`read`, where a set's name stands for all its tables but those that are given."""
    if not _is_named(ratings):
        return read(ratings, follows, items, choices, **options)
    name = str(ratings)
    own: dict[str, Any]
    if name in EXAMPLES:
        own, credit = tables(example(name=name)), ABOUT
    else:
        own = dict(zip(("ratings", "follows", "items"), public_tables(name), strict=False))
        credit = f"{name}: {SETS[name].credit}"
    given = {"follows": follows, "items": items, "choices": choices}
    data = read(
        **own | {key: table for key, table in given.items() if table is not None}, **options
    )
    return with_note(data, credit)
