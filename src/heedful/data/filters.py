"""Filters such as `price<=200`, `in_stock=true` or `city=Oslo|Bergen`."""

import math
import operator
import re
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.attributes import Attribute, find
from heedful.data.catalogue import Catalogue
from heedful.data.tables.cells import cell_text
from heedful.data.tables.column import NO_TIME, listed, quoted
from heedful.data.tables.schemas import plain
from heedful.data.tables.times import moments
from heedful.errors import HeedfulError

MAX_FILTERS = 100
MAX_FILTER_LENGTH = 10_000

_FILTER = re.compile(r"([^<>=!≤≥≠]+)(<=|>=|!=|<>|==|[<>=≤≥≠])([^<>=].*)", re.DOTALL)
_JOINED = re.compile(r"[ ,;&|][^<>= ,;&|]+ *(?:[<>]|!?=)")
_QUOTED = re.compile("\"[^\"]*\"|'[^']*'")
_HOURS = {"hour": 1, "day": 24, "week": 168, "month": 730.5, "year": 8766}
_RECENT = re.compile(
    r"([^<>=!]{1,200}?) (?:with)?in (?:the )?(?:last|past) (?:(\d{1,9}) ?)?([a-z]+)", re.IGNORECASE
)
_AGO = re.compile(r"(?:(?:now ?)?- ?)?(\d{1,9}) ?([hdwy]|hour|day|week|month|year)s?(?: ago)?")
_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def mask(
    where: str | Iterable[str] | None,
    catalogue: Catalogue | None,
    *,
    now: int | None = None,
    extra: Mapping[str, Array] | None = None,
) -> Array | None:
    """Which items pass every filter, or None if there are no filters.

    An item with no value for an attribute passes `!=`, and fails any other filter on it. `now` is
    the microseconds since 1970 that "the last 30 days" end at, or None for the clock's. `extra`
    holds numbers for this request alone, such as `distance`, which come before the catalogue's.
    """
    if where is None:
        return None
    texts = list(where) if isinstance(where, list | tuple | set) else [where]
    if len(texts) > MAX_FILTERS:
        raise HeedfulError(
            f"there are over {MAX_FILTERS} filters; use among for a list of items", field="where"
        )
    allowed = None
    for row, text in enumerate(texts):
        try:
            if not isinstance(text, str) or len(text) > MAX_FILTER_LENGTH:
                raise HeedfulError(
                    f'a filter is text such as "price<=200", up to {MAX_FILTER_LENGTH:,} characters'
                )
            name, sign, values = _parse(text)
            passing = _passing(_attribute(name, catalogue, extra or {}), sign, values, now)
        except HeedfulError as error:
            raise HeedfulError(
                f"filter {quoted(text)}: {error}", field="where", row=row, value=text
            ) from None
        allowed = passing if allowed is None else np.logical_and(allowed, passing, out=passing)
    return allowed


@lru_cache(maxsize=256)
def _parse(text: str) -> tuple[str, str, tuple[str, ...]]:
    if recent := _RECENT.fullmatch(text.strip()):
        return _unquoted(recent[1]), ">=", (f"{recent[2] or 1} {recent[3]} ago",)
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


def _attribute(name: str, catalogue: Catalogue | None, extra: Mapping[str, Array]) -> Attribute:
    if own := find(extra, name):
        return Attribute(own, "number", extra[own])
    if catalogue is None:
        raise HeedfulError("filters need item attributes; give an items table with --items")
    if attribute := catalogue.find(name):
        return attribute
    if other := find(catalogue.left_out, name):
        raise HeedfulError(
            f"the column {quoted(other)} was left out ({catalogue.left_out[other]}); "
            "name it with --attributes when the items are read"
        )
    if other := find(catalogue.kinds, name):
        raise HeedfulError(
            f"{quoted(other)} was read as a {catalogue.kinds[other]}; to filter on it, "
            "name it with --attributes NAME:category when the items are read"
        )
    if plain(name) == "distance" and catalogue.place:
        raise HeedfulError("a distance needs a point to measure from; give it with near or --near")
    known = listed(list(catalogue.columns), 30) or "none"
    raise HeedfulError(f"there is no attribute {quoted(name)}; the items have {known}")


def _passing(attribute: Attribute, sign: str, values: tuple[str, ...], now: int | None) -> Array:
    held = attribute.values
    if attribute.has_levels:
        if sign in _ORDERS:
            raise HeedfulError(f"{quoted(attribute.name)} is a {attribute.kind}, so use = or !=")
        passes = np.full(len(attribute.levels) + 1, sign != "=")
        for value in values:
            passes[attribute.levels_with(value)] = sign == "="
        return passes[np.fmin(held, len(passes) - 1).astype(np.intp)]
    if sign in _ORDERS and len(values) > 1:
        raise HeedfulError(f"{sign} takes one value")
    if attribute.kind == "date":
        spans = [_span(value.lower(), now) for value in values]
        if sign in _ORDERS:
            return _ORDERS[sign](held, spans[0][sign in ("<=", ">")])
        equal = np.logical_or.reduce([(held >= first) & (held <= last) for first, last in spans])
        return equal if sign == "=" else ~equal
    numbers = [attribute.number(value) for value in values]
    if any(map(math.isnan, numbers)):
        raise HeedfulError(f"compare {quoted(attribute.name)} with a value that it can have")
    if sign in _ORDERS:
        return _ORDERS[sign](held, numbers[0])
    equal = held == numbers[0] if len(numbers) == 1 else np.isin(held, numbers)
    return equal if sign == "=" else ~equal


def _span(text: str, now: int | None) -> tuple[float, float]:
    """The first and last microsecond of a year, a month, a day, a moment, or a time ago."""
    if (ago := _AGO.fullmatch(text)) or text == "now":
        hours = (
            int(ago[1]) * next(h for unit, h in _HOURS.items() if unit.startswith(ago[2]))
            if ago
            else 0
        )
        return ((time.time() * 1e6 if now is None else now) - hours * 3.6e9,) * 2
    if re.fullmatch(r"[0-9]{4}(-(0[1-9]|1[0-2]))?", text):
        first, after = (np.datetime64(text) + np.arange(2)).astype("datetime64[us]").view(np.int64)
        return first, after - 1
    readings = {moment for moment in moments(text) if moment not in (None, NO_TIME)}
    if len(readings) != 1 or (first := readings.pop()) is None:
        raise HeedfulError('write a date as 2024-01-31, or a filter as "added in the last 30 days"')
    return first, first + (0 if ":" in text else 86_400e6 - 1)
