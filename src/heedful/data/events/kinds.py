"""The kinds of event that a site logs, and what their names say about them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from heedful.compute.arrays import Array
from heedful.errors import HeedfulError

RATING, RETRACT, DISLIKE, SUBTRACT = range(4)
"""The codes that every site has: a plain row, its undoing, "not interested", and a return."""

MAX_KINDS = 256
MAX_NAME = 64
_FIXED = ("rating", "retract", "dislike", "subtract")
_SAME = dict.fromkeys(("not_interested", "notinterested", "disliked", "dislikes"), "dislike")

_NEGATIVE = re.compile(
    r"(^|_)(dis_?lik|remov|delet|un_?(lik|lov|fav|sav|star|sub|follow|bookmark|wish|pin|cart|install)"
    r"|hid(e|den)|hate|skip|return|refund|cancel|down_?vot|dismiss|reject|block|mute|report|not_"
    r"|chargeback|spam)|(thumbs?|vote)_?down|remove|swipe_?left|^(down|nope|ignored?)$"
)
_APPROVING = re.compile(
    r"(^|_)(like[ds]?|loved?|fav|fave|favou?rite[ds]?|star(red)?|up_?voted?|heart(ed)?)($|_)"
    r"|(thumbs?|vote)_?up|swipe_?right"
)
_LOOKING = re.compile(
    r"(^|_)(view|impression|visit|seen|browse|open|detail|i?pv$)|(page|item|product|detail)view"
)
_WORTHS = (
    (re.compile(r"(add|begin|start|initiate)_?(to)?_?(cart|basket|bag|checkout|payment)"), 3.0),
    (re.compile(r"checkout_?(complete|success)|^(completed|shipped|delivered)$"), 9.0),
    (_LOOKING, 1.0),
    (
        re.compile(
            r"purchas|(^|_)(buy|bought|order|transaction|book(ed|ing)?$|paid|pay(ment)?($|_)|conver(t|sion))"
        ),
        9.0,
    ),
    (re.compile(r"cart|basket|checkout|wish|bookmark|(^|_)(save|share|comment|subscri)"), 3.0),
    (_APPROVING, 3.0),
    (re.compile(r"click|(^|_)tap"), 1.0),
)
_USUAL_WORTH = 2.0
_USUAL_WORD = re.compile(
    r"(^|_)(un|dis)?((page|item|product)?view|impression|click|tap|visit|pv|(addto|removefrom)?cart"
    r"|basket|wishlist|checkout|purchase|buy|bought|order|transaction|booking|paid|like|love|fav"
    r"|favou?rite|star|(up|down)vote|thumbs?_?(up|down)|save|share|comment|bookmark|subscribe|skip"
    r"|hide|remove|delete|return|refund|cancell?|retract|interest|rating|play|watch|listen|read"
    r"|download|complete|shipp|deliver)(s|d|ed)?($|_)"
)


def kind_name(word: str) -> str:
    """A kind's canonical name, so that `addToCart` and `Add to cart` are both `add_to_cart`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", word))
    name = re.sub(r"[\s_.:/-]+", "_", spaced.casefold()).strip("_")
    if not name or len(name) > MAX_NAME or not name.isprintable():
        problem = f"{word[:80]!r} is not a kind of event; use a short word such as view or purchase"
        raise HeedfulError(problem, field="event", value=word)
    return _SAME.get(name, name)


@dataclass(frozen=True)
class EventKinds:
    """A kind's code is its place in `names`, which only ever grows.

    `signs` holds the site's own word on whether a kind attracts (1) or repels (-1). `goal` names
    the kind that the site cares for, where that is not simply the strongest.
    """

    names: tuple[str, ...] = _FIXED
    signs: tuple[tuple[str, int], ...] = ()
    goal: str | None = None

    @classmethod
    def of(cls, signs: Mapping[str, int] | None = None, goal: str | None = None) -> EventKinds:
        for word, sign in (signs or {}).items():
            if sign not in (-1, 1) or kind_name(word) in _FIXED:
                problem = f"a sign is 1 or -1, for one of the site's own words; not {word}={sign}"
                raise HeedfulError(problem, field="signs", value=sign)
        given = tuple(sorted((kind_name(word), int(sign)) for word, sign in (signs or {}).items()))
        return cls(_FIXED, given, None if goal is None else kind_name(goal))

    def signed(self, signs: Mapping[str, int] | None) -> EventKinds:
        """This table with signs for new words. A word that it has keeps the sign that it had."""
        new = dict(self.of(signs).signs)
        for name, sign in new.items():
            if name in self.names and self.worths[self.names.index(name)] * sign < 0:
                problem = f"the model has another sign for {name}; to change it, fit again"
                raise HeedfulError(problem, field="signs", value=sign)
        new = {name: sign for name, sign in new.items() if name not in self.names}
        return replace(self, signs=tuple(sorted((dict(self.signs) | new).items()))) if new else self

    @property
    def words(self) -> tuple[str, ...]:
        """The site's own kinds."""
        return self.names[len(_FIXED) :]

    def including(self, words: Iterable[str]) -> tuple[EventKinds, Array]:
        """This table with any new words appended, and each word's uint8 code in it."""
        wanted = [kind_name(word) for word in words]
        names = tuple(dict.fromkeys((*self.names, *wanted)))
        if len(names) > MAX_KINDS:
            problem = f"there are over {MAX_KINDS - len(_FIXED)} kinds of event; use fewer words"
            raise HeedfulError(problem, field="event", value=names[MAX_KINDS])
        grown = self if len(names) == len(self.names) else replace(self, names=names)
        return grown, np.array([names.index(name) for name in wanted], np.uint8)

    @cached_property
    def worths(self) -> Array:
        """What one event of each kind adds to a count, in views. A kind that repels has -1."""
        signs = dict(self.signs)
        own = [_worth(name, signs.get(name, 0)) for name in self.words]
        return np.array([1, 0, -1, -1, *own], np.float32)

    @cached_property
    def approving(self) -> Array:
        """Whether each kind says outright that the item is liked, as full stars would."""
        signs = dict(self.signs)
        said = [name in signs or bool(_APPROVING.search(name)) for name in self.names]
        return np.array(said) & (self.worths > 0)

    def goal_among(self, counts: Array) -> int:
        """The code of the kind to aim for, given each code's number of events.

        Unless the site named one, it is the kind of the highest worth, and of those the rarest.
        """
        present = [code for code in np.flatnonzero(counts).tolist() if self.worths[code] > 0]
        named = [code for code in present if self.names[code] == self.goal]
        return max(named or present or [RATING], key=lambda c: (self.worths[c], -counts[c]))


def repels(name: str) -> bool:
    return _worth(name, 0) < 0


def is_known(word: str) -> bool:
    """Whether a word is one that logs commonly have for what someone did."""
    short = re.fullmatch(r"[A-Za-z][A-Za-z_ .:/-]{0,30}", word)
    return bool(short and _USUAL_WORD.search(kind_name(word)))


@lru_cache(maxsize=1024)
def _worth(name: str, sign: int) -> float:
    if sign < 0 or (sign == 0 and _NEGATIVE.search(name)):
        return -1.0
    return next((worth for pattern, worth in _WORTHS if pattern.search(name)), _USUAL_WORTH)
