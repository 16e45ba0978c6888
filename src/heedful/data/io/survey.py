"""Checking the roles that names or places gave against what a table's first cells look like."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from heedful.data.events.kinds import is_known
from heedful.data.tables.cells import MISSING, cell_text, read_ids, thumb
from heedful.data.tables.column import NO_TIME, Column, Source, quoted
from heedful.data.tables.header import is_number
from heedful.data.tables.numbers import is_money
from heedful.data.tables.options import Options
from heedful.data.tables.schemas import CHOICES, ITEMS, RATINGS, TITLES, bare, words_of
from heedful.data.tables.times import is_epoch, moments
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError

_ENOUGH = 6
_LIKELY_RATING = re.compile("(?<!ope)rating|(stars|score|plays)$")
_CONTEXT = re.compile(
    r"\b(id|no|code|type|category|class|group|page|source|referrer|channel|section|screen|tab"
    r"|origin|placement|context|device|browser|platform|os|mobile|app|logged|new|bot|test|variant"
    r"|version|hour|day|weekday|dow|weekend|week|month|quarter|age|gender|sex|position|pos|rank|slot"
    r"|index|order|reordered|price|cost|size|store|region|country|gift|promo|discount|verified"
    r"|member|premium|duration|seconds|minutes|split|fold|train|session)\b"
)
"""Words in the name of a column that tells of an event's setting, and not of a person's view."""


class Look:
    """What a column's first cells look like."""

    def __init__(self, source: Source, place: int) -> None:
        self.name, self.cells = source.heading(place), list(map(cell_text, source.head(place)))
        self.texts = [text for text in self.cells if text.lower() not in MISSING]
        self.context = bool(_CONTEXT.search(words_of(self.name)))

    @cached_property
    def numbers(self) -> list[float]:
        """Its values, if they are all plain numbers."""
        try:
            return [float(text.replace(",", ".")) for text in self.texts]
        except ValueError:
            return []

    def is_stars(self) -> bool:
        return bool(self.numbers) and all(abs(x) <= 10 and x % 0.5 == 0 for x in self.numbers)

    def is_flags(self) -> bool:
        return {thumb(text) for text in self.texts} == {0.0, 1.0}

    def is_times(self) -> bool:
        dated = (is_epoch(t) or (len(t) > 7 and _is_date(t)) for t in self.texts)
        return bool(self.texts) and all(dated)

    def is_line_numbers(self) -> bool:
        first = self.numbers[:1] in ([0], [1]) and int(self.numbers[0])
        return len(self.texts) >= _ENOUGH and self.numbers == [
            *range(first, first + len(self.cells))
        ]

    def is_event_ids(self, words: Collection[str] = ()) -> bool:
        texts, distinct = self.texts, len(set(self.texts))
        numbered = sum(len(t) > 1 and t not in words and bool(re.search(r"\d", t)) for t in texts)
        return 2 * min(numbered, distinct) > len(texts) or distinct == len(texts) >= 20

    def is_events(self) -> bool:
        return sum(map(is_known, self.texts)) > 0.7 * len(self.texts)

    def follows_from(self, other: Look) -> bool:
        """Whether it repeats wherever the other column does, as a user's age would."""
        pairs = set(zip(other.cells, self.cells, strict=False))
        return len(pairs) == len(set(other.cells)) <= len(other.cells) - _ENOUGH * 2


def _is_date(text: str) -> bool:
    plausible = not text.isdigit() or (len(text) == 8 and text[:2] in ("19", "20"))
    return plausible and bool(set(moments(text)) - {None, NO_TIME})


def review_ratings(
    source: Source,
    places: dict[str, int],
    options: Options,
    kind: str | None,
    words: Collection[str],
    titled: bool,
) -> dict[str, int]:
    """`kind` and `words` are the kinds of feedback and of event that are already known."""
    named = options.names(RATINGS)
    if not source.headed:
        _place_by_look(source, places, named)
    if "event" in places.keys() - named and Look(source, places["event"]).is_event_ids(words):
        del places["event"]
    if "rating" in places and kind in (None, "stars"):
        value = Look(source, places["rating"])
        if money := next(filter(is_money, value.texts), None):
            problem = f"holds sums such as {quoted(money)}, which are not ratings; leave them out"
            raise _doubt(value, f"{problem} with --kind visits, or add them up with --kind counts")
    spare = {at: name for at, name in enumerate(source.names) if name and at not in places.values()}
    if titled and "title" not in named:
        titles = sorted((TITLES.index(bare(n)), at) for at, n in spare.items() if bare(n) in TITLES)
        if titles:
            places["title"] = titles[0][1]
            del spare[places["title"]]
    for at in list(spare)[:40]:
        _consider_spare(
            source, places, at, named | {"rating"} if kind in ("visits", "counts") else named
        )
    return places


def _place_by_look(source: Source, places: dict[str, int], named: set[str]) -> None:
    """With no header, the usual order of columns is only a guess."""
    looks = {role: Look(source, at) for role, at in places.items() if role not in named}
    user, value, time = looks.get("user"), looks.get("rating"), looks.get("time")
    if user and value and "item" in looks:
        plausible = time.is_times() if time else value.is_stars() or value.is_times()
        repeating = len(set(looks["item"].cells)) < len(user.cells)
        numbered = source.separator and user.is_line_numbers() and repeating and not plausible
        if numbered or (user.is_events() and not value.is_stars() and len(user.texts) > 1):
            rest = [
                "user=2",
                "item=3",
                *(["time=4" if time.is_times() else "rating=4"] if time else []),
            ]
            raise _doubt(
                user,
                f"looks like {'line numbers' if numbered else 'kinds of event'}, not users; say "
                f"which column is which, as in --columns {' --columns '.join(rest)}, "
                "or keep it with --columns user=1",
                "user",
            )
    if value and value.is_times() and "time" not in named and not (time and time.is_times()):
        later, places["time"] = places.get("time"), places.pop("rating")
        places |= {"rating": later} if later and time and time.is_stars() else {}
    elif value and value.is_events() and not value.is_flags():
        del places["rating"]
    if (
        time
        and time.texts
        and places.get("time") == 3
        and not any(re.search(r"\d", t) for t in time.texts)
    ):
        del places["time"]


def _consider_spare(source: Source, places: dict[str, int], at: int, named: set[str]) -> None:
    """A column with no role must not hold kinds of event or ratings, and be passed over."""
    look, settled = Look(source, at), places.keys() | named
    placing = look.context and not re.fullmatch(r"(.* )?type", words_of(look.name))
    if "event" not in settled and not placing and look.is_events():
        places["event"] = at
    elif "rating" not in settled:
        varied = look.is_flags() or (look.is_stars() and len(set(look.numbers)) > 1)
        telling = varied and len(look.texts) >= _ENOUGH and not (look.context or "event" in places)
        owners = (Look(source, places[role]) for role in ("user", "item"))
        telling = telling and not (look.is_line_numbers() or any(map(look.follows_from, owners)))
        if telling or _LIKELY_RATING.search(bare(look.name)):
            name = look.name if source.headed else at + 1
            fix = f"say so with --columns rating={name}, or leave it out with --kind visits"
            raise _doubt(look, f"may hold the ratings; {fix}")


def _doubt(look: Look, problem: str, field: str = "rating") -> HeedfulError:
    name = look.name if re.fullmatch(r"column \d+", look.name) else quoted(look.name)
    return HeedfulError(f"{name} {problem}", field=field, value=look.name)


def review_choices(source: Source, places: dict[str, int], options: Options) -> dict[str, int]:
    """A `time` that differs within a list is a journey's, and `availability` may count days."""
    looks = {r: Look(source, at) for r, at in places.items() if r not in options.names(CHOICES)}
    if "available" in looks and any(thumb(text) is None for text in looks["available"].texts):
        del places["available"]
    time = looks.get("time")
    if time and source.headed and time.texts and not time.is_times():
        lists = [Look(source, places[role]).cells for role in ("user", "list") if role in places]
        each = Counter(key[:-1] for key in set(zip(*lists, time.cells, strict=False)))
        if (
            max(each.values()) > 1
            and "list" in places
            and all(is_number(t.split()[0]) for t in time.texts)
        ):
            del places["time"]
    return places


def review_items(
    source: Source, places: dict[str, int], options: Options, known: Vocabulary | None
) -> dict[str, int]:
    """Of several columns that could hold the ids, the one with most known items does."""
    others = {at for role, at in places.items() if role != "item"}
    names = {at: bare(name) for at, name in enumerate(source.names) if at not in others}
    rivals = [at for at, name in names.items() if name in ITEMS.roles[0].tier_of]
    if len(rivals) < 2 or "item" in options.names(ITEMS):
        return places
    matches = dict.fromkeys(rivals, 0)
    for at, cells in zip(rivals, source.load(rivals, None), strict=True) if known else ():
        with suppress(HeedfulError):
            ids = read_ids(Column("item", *cells, source, options))
            matches[at] = int((known.translation(ids) >= 0).sum()) if known else 0
    best = [at for at in rivals if matches[at] == max(matches.values())]
    tied = {names[at]: at for at in best}
    if (
        {"item", "id"} <= tied.keys()
        and names[places["item"]] == "id"
        and source.head(tied["item"]) != source.head(tied["id"])
    ):
        problem = 'both "item" and "id" could be the item column; choose with --columns '
        raise HeedfulError(problem + "item=item or --columns item=id", field="item")
    return places if places["item"] in best else places | {"item": best[0]}
