"""Checking the roles that a ratings table's names gave against what its first cells look like."""

import re
from collections.abc import Collection
from functools import partial

from heedful.data.events.kinds import is_known
from heedful.data.tables import schemas
from heedful.data.tables.cells import cell_text
from heedful.data.tables.column import Source, quoted
from heedful.data.tables.options import Options
from heedful.errors import HeedfulError

_LIKELY_RATING = re.compile("(?<!ope)rating|(stars|score|plays)$")


def review_ratings(
    source: Source, places: dict[str, int], options: Options, valued: bool, words: Collection[str]
) -> dict[str, int]:
    """`valued` is whether values are wanted, and `words` the kinds of event already known."""
    named = {key.removeprefix("ratings.") for key, _ in options.columns}
    head = partial(_texts, source)
    if "event" in places and "event" not in named and _are_ids(head(places["event"]), words):
        del places["event"]
    spare = [at for at in range(len(source.names)) if at not in places.values()]
    if "event" not in places and "event" not in named:
        places |= dict(zip(["event"], (at for at in spare if _are_events(head(at))), strict=False))
    for at in spare if valued and "rating" not in {*places, *named} else ():
        if _LIKELY_RATING.search(schemas.bare(source.names[at])):
            raise HeedfulError(
                f"{quoted(source.names[at])} may hold the ratings; "
                "say so with --columns rating=NAME, or leave it out with --kind visits",
                field="rating",
            )
    return places


def _texts(source: Source, place: int) -> list[str]:
    return [text for text in map(cell_text, source.head(place)) if text]


def _are_ids(texts: list[str], words: Collection[str]) -> bool:
    numbered = sum(len(t) > 1 and t not in words and bool(re.search(r"\d", t)) for t in texts)
    distinct = len(set(texts))
    return 2 * min(numbered, distinct) > len(texts) or distinct == len(texts) >= 20


def _are_events(texts: list[str]) -> bool:
    return not _are_ids(texts, ()) and sum(map(is_known, texts)) > 0.8 * len(texts)
