"""Cells that hold several things: tags, and vectors."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.tables.cells import MISSING, cell_text
from heedful.data.tables.column import Column
from heedful.data.tables.limits import MAX_VECTOR

_STRING = r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)\""""
_PART = re.compile(rf"""(?:{_STRING})|([^,\s][^,]*)""")
_NAMED = re.compile(rf"""["']name["']: ?(?:{_STRING})""")
_KEYED = re.compile(r"""["'] ?:""")
_GAPS = str.maketrans("[](){},;|'\"", " " * 11)


def is_bracketed(text: str) -> bool:
    return text[:1] + text[-1:] in ("[]", "{}") or text == "()" or text[:2] + text[-1:] == "(')"


def parts_of(cell: Any, separator: str = "|") -> list[str] | None:
    """A list, or one as JSON, Python, NumPy or PostgreSQL writes it, or text with separators.

    Of a list of records it gives the names. None is for any other nested data.
    """
    if not isinstance(cell, list | tuple | np.ndarray):
        text = cell_text(cell)
        if not is_bracketed(text):
            pieces = text.split("|" if "|" in text else separator)
            return [part for part in map(str.strip, pieces) if part]
        with suppress(ValueError, RecursionError):
            cell = json.loads(text)
        if not isinstance(cell, list):
            keyed = _KEYED.search(text)
            found = (_NAMED if keyed else _PART).findall(text[1:-1])
            if keyed and not (found and text[0] == "["):
                return None
            cell = [re.sub(r"\\(.)", r"\1", "".join(groups)) for groups in found]
    names = [part.get("name", part) if isinstance(part, dict) else part for part in cell]
    if any(isinstance(name, list | dict) for name in names):
        return None
    return [text.replace("|", "/") for text in map(cell_text, names) if text]


def tag_text(cell: Any, separator: str) -> str:
    """A cell's tags, joined by bars."""
    parts = parts_of(cell, separator)
    return cell_text(cell) if parts is None else "|".join(parts)


def vector_of(cell: Any) -> Array | None:
    """A cell's numbers, which are none if it is empty. None if it holds anything else."""
    if not isinstance(cell, list | tuple | np.ndarray):
        text = cell_text(cell)
        cell = [] if text.lower() in MISSING else text.translate(_GAPS).split()
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(cell, np.float32)
    except ValueError, TypeError, OverflowError:
        return None
    return vector if vector.ndim == 1 else None


def read_vectors(column: Column, width: int | None = None) -> Array:
    """float32 rows of one length, which are zeros for an empty cell."""
    table = np.zeros((len(column.cells), width or 0), np.float32)
    for at, vector in enumerate(map(vector_of, column.cells)):
        if vector is None or not np.isfinite(vector).all() or len(vector) > MAX_VECTOR:
            problem = f"is not a list of up to {MAX_VECTOR:,} finite numbers"
            raise column.fault(at, f"{problem}; correct it or empty it")
        if not len(vector):
            continue
        if not table.shape[1]:
            table = np.zeros((len(table), len(vector)), np.float32)
        if len(vector) != table.shape[1]:
            problem = f"has {len(vector):,} numbers where the others have {table.shape[1]:,}"
            raise column.fault(at, f"{problem}; use one embedding model for all the items")
        table[at] = vector
    return table if column.codes is None else table[column.codes]
