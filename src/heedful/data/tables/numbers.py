"""Numbers and prices as people type them: `$1,250.00`, `1.250,00 €`, `12,5`, `3 km`."""

import math
import re
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.tables.cells import MISSING, cell_text, is_empty
from heedful.data.tables.column import Column, quoted

_MONEY = (
    r"(?:us|ca?|au?|nz|hk|mx|[rs])?\$|[£€¥₹₩₽₺₪₫₱฿₴₦]|zł|kč|kr\.?|rs\.?|円|元"
    r"|usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|inr|sek|nok|dkk|pln|czk|brl|mxn|zar"
)
_UNITS = r"%|[kcm]?m|mi|miles?|ft|m2|sq ?ft|[km]?g|lbs?|oz|m?l|mins?|minutes|h|hours|stars?|[mgt]b"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_MONEY})? ?(?P<inner>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<power>e[-+]?[0-9]+)?"
    rf" ?(?P<after>{_MONEY}|{_UNITS})?"
)
_POINTED = re.compile(
    r"(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*,[0-9]{3}|(?:[, '][0-9]{3})+))(?:\.[0-9]*)?"
)
_PLAIN = re.compile(r"[-+0-9.eE\n]*")
_SWAP = str.maketrans(".,", ",.")
_UNGROUP = str.maketrans("", "", ", '")
_TYPOGRAPHY = str.maketrans("−–’", "--'")


class Reading(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma. NaN is an empty cell."""

    point: float | None
    comma: float | None
    unit: str = ""


def reading(cell: Any) -> Reading | None:
    """The ways to read a cell as a number, if there are any."""
    if not isinstance(cell, str):
        if is_empty(cell):
            return Reading(math.nan, math.nan)
        if not isinstance(cell, Real | Decimal | np.bool_):
            return None
        value = math.inf if isinstance(cell, int) and abs(cell) > 1e308 else float(cell)
        return Reading(value, value)
    text = unicodedata.normalize("NFKC", cell).strip().lower()
    if text in MISSING:
        return Reading(math.nan, math.nan)
    if text.lstrip("+-") in ("inf", "infinity"):
        return Reading(math.inf, math.inf)
    text = text.translate(_TYPOGRAPHY)
    if text[0] == "(" and text[-1] == ")":
        text = "-" + text[1:-1]
    elif text[-1] == "-" and text[-2:-1].isdigit():
        text = "-" + text[:-1]
    parts = _NUMBER.fullmatch(text) if len(text) < 400 else None
    if parts is None or (parts["sign"] and parts["inner"]):
        return None
    sign, power = parts["sign"] + parts["inner"], parts["power"] or ""
    point, comma = (
        float(sign + digits.translate(_UNGROUP) + power) if _POINTED.fullmatch(digits) else None
        for digits in (parts["digits"], parts["digits"].translate(_SWAP))
    )
    if point is None and comma is None:
        return None
    return Reading(point, comma, (parts["before"] or parts["after"] or "").removesuffix("s"))


def is_money(cell: Any) -> bool:
    found = reading(cell)
    return bool(found and found.unit and re.fullmatch(_MONEY, found.unit))


def read_numbers(column: Column) -> Array:
    """A finite number, or NaN for an empty cell, for each of the column's `cells`."""
    values = _plain_numbers(column)
    if values is None:
        values = np.array(_spelled_numbers(column), np.float64)
    infinite = np.isinf(values)
    if infinite.any():
        raise column.fault(int(infinite.argmax()), "is not a finite number; correct it or empty it")
    return values


def complete_numbers(column: Column) -> Array:
    """A number for each row, with none missing."""
    numbers = column.spread(read_numbers(column))
    if np.isnan(numbers).any():
        raise column.empty(int(np.isnan(numbers).argmax()))
    return numbers


def _plain_numbers(column: Column) -> Array | None:
    cells = column.cells
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf":
        return cells if cells.dtype.kind == "f" else cells.astype(np.float64)
    types = set(map(type, cells))
    pointed = column.options.decimal == "." or not (
        column.options.decimal or column.source.separator == ";"
    )
    try:
        if types <= {int, float}:
            return np.array(cells, np.float64)
        if types == {str} and pointed and _PLAIN.fullmatch("\n".join(cells)):
            return np.array([float(cell or "nan") for cell in cells])
    except ValueError, OverflowError:
        pass
    return None


def _spelled_numbers(column: Column) -> list[float]:
    readings: list[Reading] = []
    units: dict[str, int] = {}
    for at, cell in enumerate(column.cells):
        found = reading(cell)
        if found is None:
            raise column.fault(at, "is not a number; correct it or empty it")
        if found.unit and units.setdefault(found.unit, at) == at and len(units) > 1:
            other = quoted(column.cells[next(iter(units.values()))])
            raise column.fault(at, f"is in another unit than {other}; use one for the whole column")
        readings.append(found)
    marks = {"." if r.comma is None else "," for r in readings if None in (r.point, r.comma)}
    values = []
    for at, found in enumerate(readings):
        mark = column.options.decimal
        if mark is None and None in (found.point, found.comma):
            mark = "." if found.comma is None else ","
        elif mark is None and found.point != found.comma and found.point == found.point:
            mark = _likely_mark(column, at, found, marks)
        value = found.comma if mark == "," else found.point
        if value is None:
            raise column.fault(at, f'is not a number with "{mark}" as its decimal mark')
        values.append(value)
    return values


def _likely_mark(column: Column, at: int, found: Reading, marks: set[str]) -> str:
    """The decimal mark for a cell such as `1,250`, from its column, its currency or its file."""
    if len(marks) == 1:
        return next(iter(marks))
    separator = column.source.separator
    if found.unit in ("$", "£", "¥", "₹", "usd", "gbp") and separator != ";":
        return "."
    if "," in cell_text(column.cells[at]):
        plain = separator == ","
    else:
        plain = separator != ";" and found.unit not in ("€", "eur")
    if plain and not marks:
        return "."
    raise column.fault(
        at,
        f"could be {found.point:g} or {found.comma:g}; "
        'give the decimal mark with --decimal "." or --decimal ","',
    )
