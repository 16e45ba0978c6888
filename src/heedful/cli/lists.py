"""The options that every command for a list of items takes."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from heedful.errors import HeedfulError
lazy from heedful.ranking.request import ListOptions, Request

Count = Annotated[int, Option("-n", metavar="N", help="The length of a list.")]
At = Annotated[
    str | None, Option(metavar="TIME", help="The list's moment. By default, the latest event's.")
]
Near = Annotated[
    str | None, Option(metavar="LAT,LON", help="Give each item a distance in km from here.")
]


@dataclass(frozen=True)
class Arrangement:
    """Name it as a command's parameter to get its options."""

    at: At = None
    near: Near = None
    limit: Annotated[
        list[str] | None,
        Option(metavar="ATTRIBUTE=N", help="At most N for each value, as in brand=2."),
    ] = None
    diversity: Annotated[
        float, Option(metavar="0..1", help="Favour items unlike those above them.")
    ] = 0.0
    pin: Annotated[
        list[str] | None, Option(metavar="ITEM=PLACE", help="Put an item at a place, from 1.")
    ] = None
    explore: Annotated[
        float, Option(metavar="SHARE", help="The share of places for items with little evidence.")
    ] = 0.0
    seed: Annotated[int, Option(metavar="N", help="Another seed explores other items.")] = 0

    @property
    def options(self) -> ListOptions:
        return {
            "at": self.at,
            "near": self.near,
            "limit": _numbered("--limit", self.limit, "brand=2"),
            "diversity": self.diversity,
            "pin": _numbered("--pin", self.pin, "h3=1"),
            "explore": self.explore,
            "seed": self.seed,
        }


@dataclass(frozen=True)
class Selection(Arrangement):
    """Those, and which items a list may hold."""

    n: Count = 10
    where: Annotated[
        list[str] | None,
        Option("--where", metavar="FILTER", help='Only items that pass, as in "price<=200".'),
    ] = None
    among: Annotated[list[str] | None, Option(metavar="ITEM", help="Only these items.")] = None
    exclude: Annotated[list[str] | None, Option(metavar="ITEM", help="Not these items.")] = None
    offset: Annotated[int, Option(metavar="N", min=0, help="Skip the first N of a list.")] = 0
    repeats: Annotated[bool, Option("--repeats", help="Let seen items compete too.")] = False
    repeats_only: Annotated[bool, Option("--repeats-only", help="Only seen items.")] = False

    @property
    def keywords(self) -> dict[str, Any]:
        """For any of a recommender's lists. A wrong one is refused now, before any fit."""
        options = self.options | {"repeats": "only" if self.repeats_only else self.repeats}
        chosen: dict[str, Any] = {
            name: getattr(self, name) for name in ("n", "where", "among", "exclude", "offset")
        }
        Request.of(**chosen, options=options)
        return chosen | options


def _numbered(option: str, texts: list[str] | None, example: str) -> dict[str, int]:
    numbered = {}
    for text in texts or ():
        name, _, number = text.rpartition("=")
        if not (name and number.strip().isdecimal() and len(number) < 10):
            problem = f'{option} takes a name and a whole number, as in {example}, not "{text}"'
            raise HeedfulError(problem, field=option.lstrip("-"), value=text)
        numbered[name] = int(number)
    return numbered
