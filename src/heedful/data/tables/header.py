"""Finding a table's header, and the column that plays each role."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from heedful.data.tables.column import listed, quoted
from heedful.data.tables.numbers import reading
from heedful.data.tables.options import Naming
from heedful.data.tables.schemas import Role, Schema, bare, plain
from heedful.errors import HeedfulError

_ID_OR_NAME = re.compile(r"(user|node)[ _-]?(\d+|[a-cx-z])", re.IGNORECASE)
_NUMERIC = re.compile(r"\s*[-+]?\d[\d.,]*\s*")


def filled(row: Sequence[Any]) -> int:
    """A row's width, not counting empty cells at its end."""
    return max((at + 1 for at, cell in enumerate(row) if cell not in (None, "")), default=0)


def is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) or bool(isinstance(cell, str) and _NUMERIC.fullmatch(cell))


def known_roles(row: Sequence[Any], schema: Schema, naming: Naming) -> int:
    """How many roles a row could give a column each, by names that the schema or caller knows."""
    names = {bare(cell) for cell in row if isinstance(cell, str)}
    given = names & {bare(name) for _, name in naming if name and not name.isdigit()}
    matches = [found for role in schema.placed if (found := (names - given) & role.tier_of.keys())]
    return len(given) + min(len(matches), len(set().union(*matches)))


def _has_numbered_name(row: Sequence[Any]) -> bool:
    return any(isinstance(cell, str) and _ID_OR_NAME.fullmatch(cell) for cell in row[:2])


def find_header(rows: Sequence[Sequence[Any]], schema: Schema, naming: Naming) -> int | None:
    """Which of the first rows is the header. With None, the first row is already data."""
    if not rows:
        return None
    known = [known_roles(row, schema, naming) for row in rows]
    # `user1,user2` is a header over other ids, but a row among `user3` and the like.
    numbered = list(map(_has_numbered_name, rows))
    if sum(numbered) > 1:
        known = [0 if like_id else count for like_id, count in zip(numbered, known, strict=True)]
    if max(known) > 1:
        return known.index(max(known))
    # With one known name or none, only the first row that is wider than a title can be it.
    usual = sorted(map(filled, rows))[len(rows) // 2]
    at = next(at for at, row in enumerate(rows) if filled(row) >= min(usual, 2))
    row, below = rows[at], rows[at + 1 :]
    if any(map(is_number, row)):
        return None
    recurs = any(row[0] == other[0] for other in below)
    if known[at] and not recurs:
        return at
    words_over_numbers = [
        place
        for place, cell in enumerate(row)
        if len(below) >= 3
        and reading(cell) is None
        and all(place < len(other) and is_number(other[place]) for other in below)
    ]
    if not words_over_numbers:
        return None
    # In `ann,h1,four` it is the rating that is wrong.
    like_ids = recurs or any(re.search(r"\d", cell) for cell in row[:2])
    return None if words_over_numbers[0] >= 2 and like_ids else at


@lru_cache(maxsize=256)
def assign(names: tuple[str, ...], headed: bool, schema: Schema, naming: Naming) -> dict[str, int]:
    """The place of each role's column. The result is shared, so leave it as it is."""
    places = _named_outright(names, schema, naming)
    rest = [role for role in schema.roles if role.name not in places]
    if not headed:
        if not places and len(names) > len(schema.placed) and not schema.attributes:
            raise HeedfulError(
                f"no row looks like a header, and {len(names)} columns are more than "
                f"{_order(schema)}; add a header, or give places from 1, as in --columns user=1"
            )
        for place, role in enumerate(schema.placed[: len(names)]):
            if role in rest and place not in places.values():
                places[role.name] = place
    else:
        for tier in range(5):
            for role in rest:
                if role.name not in places:
                    places |= _by_usual_name(role, tier, names, set(places.values()))
    for role in schema.roles:
        if role.required and places.get(role.name, -1) < 0:
            raise missing(role.name, names, headed, schema)
    return {role: place for role, place in places.items() if place >= 0}


def missing(role: str, names: Sequence[str], headed: bool, schema: Schema) -> HeedfulError:
    if headed:
        problem = f" among {listed(names)}; name it with --columns {role}=NAME"
    else:
        problem = (
            f"; without a header, the columns are {_order(schema)}, "
            "with commas, tabs, semicolons or spaces between them"
        )
    return HeedfulError(f"there is no {role} column{problem}", field=role)


def _order(schema: Schema) -> str:
    return ", ".join(role.name for role in schema.placed)


def _by_usual_name(role: Role, tier: int, names: Sequence[str], taken: set[int]) -> dict[str, int]:
    found = [
        place
        for place, name in enumerate(names)
        if role.tier_of.get(bare(name)) == tier and place not in taken
    ]
    if len(found) > 1:
        first, second = (names[place] for place in found[:2])
        raise HeedfulError(
            f"both {quoted(first)} and {quoted(second)} could be the {role.name} column; "
            f"choose with --columns {role.name}={first if first != second else found[0] + 1}",
            field=role.name,
        )
    return {role.name: found[0]} if found else {}


def _named_outright(names: Sequence[str], schema: Schema, naming: Naming) -> dict[str, int]:
    given = dict(naming)
    places: dict[str, int] = {}
    for role in schema.roles:
        qualified = f"{schema.name}.{role.name}"
        name = given.get(qualified, given.get(role.name))
        if name is None:
            continue
        binding = qualified in given or role.name in schema.own
        found = [at for at, other in enumerate(names) if other == name]
        found = found or [at for at, other in enumerate(names) if plain(other) == plain(name)]
        if not name:
            places[role.name] = -1
        elif len(found) == 1:
            places[role.name] = found[0]
        elif binding and name.isdecimal() and 1 <= int(name) <= len(names):
            places[role.name] = int(name) - 1
        elif binding:
            how_many = "more than one" if found else "no"
            raise HeedfulError(
                f"there is {how_many} column {quoted(name)} among {listed(names)}; "
                f"give a name or a place from 1 with --columns {role.name}=NAME",
                field=role.name,
                value=name,
            )
    used = [place for place in places.values() if place >= 0]
    if len(set(used)) < len(used):
        raise HeedfulError("--columns gives one column two roles; name a different one for each")
    return places
