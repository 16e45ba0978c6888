"""Filters such as `price<=200`, `in_stock=true` or `city=Oslo|Bergen`."""

import math
import operator
import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.attributes import Attribute
from heedful.data.catalogue import Catalogue
from heedful.data.tables.cells import cell_text
from heedful.data.tables.column import listed, quoted
from heedful.data.tables.schemas import plain
from heedful.errors import HeedfulError

MAX_FILTERS = 100
MAX_FILTER_LENGTH = 10_000

_FILTER = re.compile(r"([^<>=!≤≥≠]+)(<=|>=|!=|<>|==|[<>=≤≥≠])([^<>=].*)", re.DOTALL)
_JOINED = re.compile(r"[ ,;&|][^<>= ,;&|]+ *(?:[<>]|!?=)")
_QUOTED = re.compile("\"[^\"]*\"|'[^']*'")
_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def mask(where: str | Iterable[str] | None, catalogue: Catalogue | None) -> Array | None:
    """Which items pass every filter, or None if there are no filters.

    An item with no value for an attribute fails every filter on it.
    """
    if where is None:
        return None
    texts = list(where) if isinstance(where, list | tuple | set) else [where]
    if len(texts) > MAX_FILTERS:
        raise HeedfulError(f"there are over {MAX_FILTERS} filters; use among for a list of items")
    allowed = None
    for text in texts:
        try:
            if not isinstance(text, str) or len(text) > MAX_FILTER_LENGTH:
                raise HeedfulError(
                    f'a filter is text such as "price<=200", up to {MAX_FILTER_LENGTH:,} characters'
                )
            name, sign, values = _parse(text)
            passing = _passing(_attribute(name, catalogue), sign, values)
        except HeedfulError as error:
            raise HeedfulError(f"filter {quoted(text)}: {error}") from None
        allowed = passing if allowed is None else np.logical_and(allowed, passing, out=passing)
    return allowed


@lru_cache(maxsize=256)
def _parse(text: str) -> tuple[str, str, tuple[str, ...]]:
    parts = _FILTER.fullmatch(text.strip())
    if parts is None:
        raise HeedfulError(
            'write an attribute, one of = != < <= > >=, and a value, as in "price<=200"'
        )
    if _JOINED.search(parts[3]) and not _QUOTED.fullmatch(parts[3].strip()):
        raise HeedfulError("give one filter at a time; an item must pass them all")
    values = tuple(map(_unquoted, parts[3].split("|")))
    if not all(values):
        raise HeedfulError("a value is missing")
    return _unquoted(parts[1]), _SPELLINGS.get(parts[2], parts[2]), values


def _unquoted(text: str) -> str:
    text = cell_text(text)
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _attribute(name: str, catalogue: Catalogue | None) -> Attribute:
    if catalogue is None:
        raise HeedfulError("filters need item attributes; give an items table with --items")
    if attribute := catalogue.find(name):
        return attribute
    for other, reason in catalogue.left_out.items():
        if plain(other) == plain(name):
            raise HeedfulError(
                f"the column {quoted(other)} was left out ({reason}); "
                "name it with --attributes when the items are read"
            )
    known = listed(list(catalogue.attributes), 30) or "none"
    raise HeedfulError(f"there is no attribute {quoted(name)}; the items have {known}")


def _passing(attribute: Attribute, sign: str, values: tuple[str, ...]) -> Array:
    held = attribute.values
    if attribute.kind == "category":
        if sign in _ORDERS:
            raise HeedfulError(f"{quoted(attribute.name)} is a category, so use = or !=")
        passes = np.full(len(attribute.levels) + 1, sign != "=")
        for value in values:
            passes[attribute.levels_with(value)] = sign == "="
        passes[-1] = False
        return passes[np.fmin(held, len(passes) - 1).astype(np.intp)]
    numbers = [attribute.number(value) for value in values]
    if any(map(math.isnan, numbers)):
        raise HeedfulError(f"compare {quoted(attribute.name)} with a value that it can have")
    if sign in _ORDERS:
        if len(numbers) > 1:
            raise HeedfulError(f"{sign} takes one value")
        return _ORDERS[sign](held, numbers[0])
    equal = held == numbers[0] if len(numbers) == 1 else np.isin(held, numbers)
    return equal if sign == "=" else ~(equal | np.isnan(held))
