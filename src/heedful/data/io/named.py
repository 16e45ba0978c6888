"""Letting a command take a data set's name in place of a ratings file."""

import os
from itertools import zip_longest
from pathlib import Path
from typing import Any, Unpack

from heedful.data.dataset import Dataset
from heedful.data.example import ABOUT, example
from heedful.data.io.public import SETS, public_tables
from heedful.data.io.reading import read, with_note
from heedful.data.io.writing import tables
from heedful.data.tables.frames import parquet_parts
from heedful.data.tables.options import DataOptions, TableLike

NAMES = ("example", *SETS)


def is_named(source: Any) -> bool:
    """Whether `source` is a set's name, and not also a file or a folder of Parquet parts."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if name not in NAMES or os.path.isfile(name):
        return False
    return not (os.path.isdir(name) and parquet_parts(Path(name)))


def read_named(
    ratings: TableLike,
    follows: TableLike | None = None,
    items: TableLike | None = None,
    choices: TableLike | None = None,
    **options: Unpack[DataOptions],
) -> Dataset:
    """`read`, where a set's name stands for all its tables but those that are given."""
    if not is_named(ratings):
        return read(ratings, follows, items, choices, **options)
    name = str(ratings)
    if name == "example":
        own, credit = list(tables(example()).values()), ABOUT
    else:
        own, credit = public_tables(name), f"{name}: {SETS[name].credit}"
    pairs = zip_longest(own, (None, follows, items, choices))
    data = read(*(table if given is None else given for table, given in pairs), **options)
    return with_note(data, credit)
