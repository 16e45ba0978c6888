"""Checks on the arguments that the studies share."""

from numbers import Real
from typing import Any

from heedful.data.dataset import Dataset
from heedful.data.io.reading import read
from heedful.errors import HeedfulError, check_number

MAX_FOLDS = 100
MAX_K = 1_000


def whole_number(name: str, value: Any, low: int, high: int = 2**31 - 1) -> int:
    check_number(name, value, low, high, whole=True)
    return int(value)


def share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise HeedfulError(f"{name} must be a number between 0 and 1, not {value!r}")
    return float(value)


def dataset(data: Any, **reading: Any) -> Dataset:
    """A data set, or a ratings table to read as one."""
    return data if isinstance(data, Dataset) else read(data, **reading)


def with_follows(data: Any, purpose: str) -> Dataset:
    data = dataset(data)
    if not data.follows.nnz:
        raise HeedfulError(f"{purpose} needs follows; give a follows table with the ratings")
    return data
