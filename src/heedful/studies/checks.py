"""Checks on the arguments that the studies share."""

from numbers import Real
from typing import Any

from heedful.data.dataset import Dataset
from heedful.errors import HeedfulError, check_number
from heedful.models.base import Model
from heedful.models.registry import configure

MAX_FOLDS = 100
MAX_K = 1_000


def whole_number(name: str, value: Any, low: int, high: int = 2**31 - 1) -> int:
    check_number(name, value, low, high, whole=True)
    return int(value)


def share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise HeedfulError(f"{name} must be a number between 0 and 1, not {value!r}")
    return float(value)


def dataset(data: Any) -> Dataset:
    if not isinstance(data, Dataset):
        raise HeedfulError(f"data must be what hf.read returns, not a {type(data).__name__}")
    return data


def with_follows(data: Any, purpose: str) -> Dataset:
    if not dataset(data).follows.nnz:
        raise HeedfulError(f"{purpose} needs follows; give a follows table with the ratings")
    return data


def model(value: Any) -> Model:
    """A model, from itself or from its name."""
    if isinstance(value, str):
        return configure(value)
    if not isinstance(value, Model):
        raise HeedfulError(f'{value!r} is not a model; pass one such as hf.HTPF(), or "htpf"')
    return value
