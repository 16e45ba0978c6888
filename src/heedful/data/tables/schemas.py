"""Each table's columns, and the names that they usually go by."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache


def plain(name: str) -> str:
    """A name without its case, spacing and punctuation, or a type such as RecBole's `:token`."""
    return _plain(name) if len(name) <= 200 else name


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).casefold().strip()
    name = re.sub(r":(token|float)(_seq)?$", "", name)
    return "".join(c for c in name if unicodedata.category(c)[0] in "LMN") or name


def words_of(name: str) -> str:
    """A name as lower-case words with spaces between: `hostId` is `host id`."""
    name = re.sub(r":(token|float)(_seq)?$", "", name)
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def bare(name: str) -> str:
    """`plain`, and without a remark in brackets, as in `Rating (1-5)`."""
    return plain(re.split(r"(?<=.)[(\[]", name, maxsplit=1)[0])


@dataclass(frozen=True, eq=False)
class Role:
    """What a column is for. A name in a later tier counts only if no earlier tier's is present."""

    name: str
    tiers: tuple[str, ...]
    required: bool = True
    by_name_only: bool = False

    @cached_property
    def tier_of(self) -> dict[str, int]:
        return {name: at for at, tier in enumerate(self.tiers) for name in tier.split()}


@dataclass(frozen=True, eq=False)
class Schema:
    """A table's roles, in the order that they have without a header.

    A column named outright for one of the `own` roles must exist. Other roles are shared with
    other tables, which may be the ones meant. `attributes` says whether further columns are read.
    A `listing` role may hold a list of ids in each cell.
    """

    name: str
    roles: tuple[Role, ...]
    own: tuple[str, ...]
    attributes: bool = False
    listing: tuple[str, ...] = ()

    @property
    def placed(self) -> tuple[Role, ...]:
        """The roles that a table with no header can have."""
        return tuple(role for role in self.roles if not role.by_name_only)


def _with(suffixes: str, nouns: str) -> str:
    return " ".join(noun + end for noun in nouns.split() for end in suffixes.split(","))


_PEOPLE = "user customer member person visitor reviewer account client shopper guest household"
_THINGS = (
    "item product movie film artist book song track album game hotel listing business article "
    "video anime recipe place venue restaurant show content course app news beer joke poi"
)
_KEYS = "id,idx,index,key,no,number,uuid"
_USER = (
    f"user uid {_with(_KEYS, _PEOPLE)} {_with('', _PEOPLE)}",
    f"{_with('name', _PEOPLE)} login handle email profileid playerid studentid readerid authorid",
)
_ITEM = (
    f"item iid {_with(_KEYS, _THINGS)}",
    f"{_with('', _THINGS)} sku asin isbn stockcode productcode itemcode",
)
_NAMED_ITEM = f"{_with('name,title', _THINGS)} title parentasin"

STARS = "rating stars star score overall starrating userrating bookrating reviewscore ratingvalue"
COUNTS = (
    "plays playcount count counts weight quantity qty listens listencount clicks views purchases"
)
WEAK_STARS = "ratings rate grade vote reviewrating"
TITLES = (*_with("title,name", _THINGS).split(), "title", "name", "description")
LIKED = _with(",flag", "like liked isliked thumbsup votedup recommended isrecommended")
_ACTIONS = "action feedback behavior behaviour interaction activity"
_TIME = Role(
    "time",
    (
        "time timestamp ts datetime ratedat unixtime unixreviewtime eventtime epoch",
        "date ratingdate reviewdate daterated reviewtime orderdate invoicedate purchasedate when",
        "updatedat",
        "createdat created",
        f"{_with('at', 'viewed watched played visited ordered occurred')} eventdate",
    ),
    required=False,
)

RATINGS = Schema(
    "ratings",
    (
        Role("user", (*_USER, "session sessionid")),
        Role("item", (*_ITEM, _NAMED_ITEM)),
        Role("rating", (f"{STARS} {COUNTS}", f"{WEAK_STARS} value label preference", LIKED), False),
        _TIME,
        Role("event", (_with(",type,name,kind", "event"), _with(",type", _ACTIONS)), False, True),
        Role("step", ("step", _with(",no,number,index,id", "step seq sequence")), False, True),
    ),
    own=("user", "item", "rating", "time", "event", "step"),
    listing=("item",),
)

_FOLLOWER = _with(",id,user,userid", "follower truster trustor source src from")
_FOLLOWED = _with(
    ",id,user,userid", "target followee followed following follows trustee friend dst to"
)
FOLLOWS = Schema(
    "follows",
    (
        Role("user", (f"{_FOLLOWER} fromnodeid user1 userid1 user1id usera node1", *_USER)),
        Role("target", (f"{_FOLLOWED} tonodeid user2 userid2 user2id userb node2", *_USER)),
        Role("weight", ("weight trust trustvalue", "value strength sign rating"), False),
    ),
    own=("target", "weight"),
    listing=("target",),
)

ITEMS = Schema(
    "items",
    (
        Role("item", (_ITEM[0], "id", _ITEM[1])),
        Role("title", ("title", "name", _with("title,name", _THINGS)), False),
    ),
    own=("title",),
    attributes=True,
)

CHOICES = Schema(
    "choices",
    (
        Role("user", (*_USER, "id")),
        Role(
            "list",
            (
                "list listid chid",
                _with(",id", "ranking impression slate choiceset search srch request query"),
                "session sessionid choiceid obsid situation",
            ),
            False,
        ),
        Role("item", (f"{_ITEM[0]} alt alternative altid", _ITEM[1])),
        Role(
            "chosen",
            ("chosen choice ischosen", "clicked click selected picked", "booked label"),
            False,
        ),
        Role("position", ("position pos", "rank slot"), False),
        _TIME,
        Role(
            "available",
            ("available isavailable", "avail isavail av availability offered"),
            False,
            True,
        ),
    ),
    own=("list", "chosen", "position", "available"),
    attributes=True,
)

LISTS = Schema(
    "lists",
    (
        Role("user", _USER),
        Role("item", (*_ITEM, _NAMED_ITEM)),
        Role("rank", ("rank", "position pos"), False),
        Role("score", ("score", "prediction relevance"), False),
    ),
    own=("rank", "score"),
)

SCHEMAS = (RATINGS, FOLLOWS, ITEMS, CHOICES, LISTS)
