"""Checking the roles that names or places gave against what the columns look like."""

import re
from contextlib import suppress
from functools import cache, partial

from heedful.data.events.kinds import MAX_NAME, is_known
from heedful.data.io.values import doubt, named_kind
from heedful.data.tables.cells import read_ids, thumb
from heedful.data.tables.column import Column, Source, quoted
from heedful.data.tables.header import is_number
from heedful.data.tables.look import ENOUGH, Look
from heedful.data.tables.numbers import is_money
from heedful.data.tables.options import Options
from heedful.data.tables.schemas import CHOICES, ITEMS, RATINGS, TITLES, bare
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError

_RATING = re.compile("(?<!ope)(?<!content)rating|(stars|score|plays)$")
_OPINION = re.compile(
    r"(.* )?(verdict|opinion|satisf\w+|sentiment|feedback|(dis)?liked?|loved?|thumbs?|vote|good"
    r"|positive|recommend|enjoyed|marks?|grade|review)"
)
_SETTING = re.compile(
    r"^(is|has) |\b(id|no|code|type|category|class|group|page|source|referrer|channel|section"
    r"|screen|tab|origin|placement|context|device|browser|platform|os|mobile|app|logged|new|bot"
    r"|test|ab|variant|bucket|cohort|segment|campaign|version|hour|day|weekday|dow|weekend|week"
    r"|month|quarter|season|episode|age|gender|sex|position|pos|rank|slot|index|order|reordered"
    r"|price|cost|total|size|nights|rooms|adults|guests|shipping|store|shop|warehouse|floor|region"
    r"|country|gift|promo|discount|verified|member|premium|tier|level|duration|seconds|minutes"
    r"|shuffle|payment|split|fold|train|session|genre|tags?|comment|text|query)\b"
)
"""Words in the name of a column that tells of an event's setting, and not of a person's view."""


def review_ratings(
    source: Source,
    places: dict[str, int],
    options: Options,
    kind: str | None,
    words: tuple[str, ...],
    titled: bool,
) -> None:
    """`kind` and `words` are the kinds of feedback and of event that are already known."""
    named, look = options.names(RATINGS), cache(partial(Look, source))

    def guessed(role: str) -> Look | None:
        return look(places[role]) if role in places and role not in named else None

    if not source.headed:
        looks = {role: found for role in places if (found := guessed(role))}
        _check_order(looks, serial=bool(source.separator) and kind in (None, "stars"))
    if (value := guessed("rating")) and not named_kind(value.name):
        _place_value(places, value, guessed("time"), named)
    # With no header, a last column of words is a spare one.
    time = None if source.headed else guessed("time")
    if time and time.share(re.compile("[A-Za-z]").match) == 1 and not time.is_times():
        del places["time"]
    if (event := guessed("event")) and not _holds_kinds(event, words):
        del places["event"]
    if (step := guessed("step")) and step.share(str.isdecimal) < 0.6:
        del places["step"]
    value = look(places["rating"]) if "rating" in places else None
    if value and kind in (None, "stars") and value.share(is_money):
        sums = f"holds sums such as {quoted(next(filter(is_money, value.counts)))}"
        fix = "leave them out with --kind visits, or add them up with --kind counts"
        raise doubt(value.name, f"{sums}, which are not ratings; {fix}")

    spare = {at: bare(n) for at, n in enumerate(source.names) if n and at not in places.values()}
    titles = [at for title in TITLES for at, name in spare.items() if name == title]
    if titled and titles and "title" not in named:
        del spare[titles[0]]
        if _names_items(look(titles[0]), look(places["user"]), look(places["item"])):
            places["title"] = titles[0]
    # Where every row has its stars, words such as "returned" add nothing to them.
    rated = value and named_kind(value.name) == "stars" and value.filled == len(value.cells)
    for at in list(spare)[:40]:
        settled = places.keys() | named
        if "event" not in settled and not rated and _is_events(look(at), words, bool(value)):
            places["event"] = at
        elif "rating" not in settled and kind not in ("visits", "counts"):
            owners = look(places["user"]), look(places["item"])
            if _may_be_ratings(look(at), owners, "event" in places):
                name = look(at).name if source.headed else at + 1
                fix = f"say so with --columns rating={name}, or leave it out with --kind visits"
                raise doubt(look(at).name, f"may hold the ratings; {fix}")


def _check_order(looks: dict[str, Look], serial: bool) -> None:
    """With no header, the first two columns are ids only if they look it."""
    user, item, value, last = map(looks.get, ("user", "item", "rating", "time"))
    if not (user and item and value):
        return
    usual = value.is_times() or (value.is_stars() and not (last and last.is_stars()))
    repeating = 2 * len(item.counts) <= len(item.cells)
    worded = [one for one in (user, item) if one.filled >= ENOUGH and one.share(is_known) > 0.7]
    if worded and (last or not value.is_stars()):
        odd, what = worded[0], "kinds of event"
    elif user.is_times() and (not user.numbers or (user.is_unique() and repeating and serial)):
        odd, what = user, "times"
    elif serial and user.is_unique() and repeating and not usual:
        odd, what = user, "line numbers"
    else:
        return
    role = "user" if odd is user else "item"
    roles = ("user", "item", "time" if last and last.is_times() else "rating")
    others = (one.place + 1 for one in looks.values() if one is not odd)
    order = " ".join(f"--columns {name}={at}" for name, at in zip(roles, others, strict=False))
    fix = f"as in {order}, or keep it with --columns {role}={odd.place + 1}"
    raise doubt(odd.name, f"looks like {what}, not {role}s; say which column is which, {fix}", role)


def _place_value(places: dict[str, int], value: Look, last: Look | None, named: set[str]) -> None:
    """A column of values with no telling name may hold times, or kinds of event."""
    if value.is_times() and "time" not in named and not (last and last.is_times()):
        places["time"] = places.pop("rating")
        if last and last.is_stars():
            places["rating"] = last.place
    elif value.share(is_known) > 0.7 and not value.is_flags():
        del places["rating"]


def _holds_kinds(look: Look, known: tuple[str, ...]) -> bool:
    """A column called `event` or `feedback` may hold ids, prose or ratings instead."""
    if not look.counts or any(text in known for text in look.counts):
        return True
    coded = look.share(lambda text: len(text) > 1 and re.search(r"\d", text)) > 0.5
    varied = 2 * len(look.counts) > look.filled and (coded or len(look.counts) >= 20)
    prose = look.share(lambda text: len(text) > MAX_NAME or text.count(" ") > 3) > 0.2
    judging = not look.numbers and look.share(_is_thumb) > 0.5
    judging |= look.is_flags() or (look.is_stars() and look.words in ("feedback", "interaction"))
    judging &= not (look.share(is_known) or _SETTING.search(look.words))
    return not (varied or prose or judging)


def _is_events(look: Look, known: tuple[str, ...], valued: bool) -> bool:
    """Whether a spare column holds kinds of event. Beside values, a single word tells nothing."""
    if _SETTING.search(look.words.removesuffix("type")) or len(look.counts) > 30:
        return False
    usual = [text for text in look.counts if is_known(text) and text.count(" ") < 3]
    if len(look.counts) == 1 and valued:
        return bool(usual) and usual[0].lower() in known
    return look.share(usual.__contains__) > (0.3 if len(usual) > 1 else 0.7)


def _may_be_ratings(look: Look, owners: tuple[Look, Look], beside_events: bool) -> bool:
    if _RATING.search(bare(look.name)):
        return True
    if _OPINION.fullmatch(look.words):
        return len(look.counts) > 1 and (bool(look.numbers) or look.share(_is_thumb) > 0.5)
    if beside_events or look.filled < ENOUGH or _SETTING.search(look.words):
        return False
    stars = look.is_stars() and len(look.numbers) > 1 and not look.is_unique()
    return (stars or look.is_flags()) and not any(map(look.follows_from, owners))


def _is_thumb(text: str) -> bool:
    return thumb(text) is not None


def _names_items(title: Look, user: Look, item: Look) -> bool:
    """An item's rows agree on its title, as those of its reviews do not."""
    rows = zip(user.cells, item.cells, title.cells, strict=True)
    pairs = [(thing, text) for person, thing, text in rows if person and text]
    first = dict(reversed(pairs))
    agreeing = sum(first[thing] == text for thing, text in pairs)
    return agreeing - len(first) >= 0.7 * (len(pairs) - len(first))


def review_choices(source: Source, places: dict[str, int], options: Options) -> None:
    """A `time` that differs within a list is a journey's, and `availability` may count days."""
    guessed = places.keys() - options.names(CHOICES)
    if "available" in guessed and not all(map(_is_thumb, Look(source, places["available"]).counts)):
        del places["available"]
    if "time" not in guessed or not source.headed:
        return
    time = Look(source, places["time"])
    if time.is_times() or time.share(lambda text: is_number(text.split()[0])) < 1:
        return
    keys = [Look(source, places[role]).cells for role in ("user", "list") if role in places]
    lists, times = (len(set(zip(*cells, strict=True))) for cells in (keys, [*keys, time.cells]))
    # With no column of lists, times that stood for them would each come with several items.
    if times > (lists if "list" in places else len(time.cells) / 2):
        del places["time"]


def review_items(
    source: Source, places: dict[str, int], options: Options, known: Vocabulary | None
) -> None:
    """Of several columns that could hold the ids, the one with most known items does."""
    others = {at for role, at in places.items() if role != "item"}
    names = {at: bare(name) for at, name in enumerate(source.names) if at not in others}
    rivals = [at for at, name in names.items() if name in ITEMS.roles[0].tier_of]
    if len(rivals) < 2 or "item" in options.names(ITEMS):
        return
    matches = dict.fromkeys(rivals, 0)
    if known:
        for at, cells in zip(rivals, source.load(rivals, None), strict=True):
            with suppress(HeedfulError):
                ids = read_ids(Column("item", *cells, source, options))
                matches[at] = int((known.translation(ids) >= 0).sum())
    best = [at for at in rivals if matches[at] == max(matches.values())]
    tied = {names[at]: source.sample(at) for at in best}
    rival = {"item", "id"} <= tied.keys() and names[places["item"]] == "id"
    if rival and tied["item"] != tied["id"]:
        problem = 'both "item" and "id" could be the item column; choose with --columns '
        raise HeedfulError(problem + "item=item or --columns item=id", field="item")
    if places["item"] not in best:
        places["item"] = best[0]
