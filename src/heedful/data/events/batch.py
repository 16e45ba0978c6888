"""One change to a site, however it arrived: from Python, a command, HTTP or the log."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from heedful.data.catalogue import Items
from heedful.data.events.actions import Actions
from heedful.data.events.follows import Follows


class Shown(NamedTuple):
    """A list that a person saw, in its order, and the distinct items that they chose from it.

    `values` has the attributes that an item was shown with, where they were given. Two with one
    `list` id are the same showing. `near` is the place that was searched for. Only a table gives
    a `time`, in microseconds.
    """

    user: str
    items: tuple[str, ...]
    chosen: tuple[str, ...] = ()
    values: Mapping[str, Mapping[str, object]] = {}
    list: str | None = None
    near: tuple[float, float] | None = None
    time: int | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Flags:
    """`hidden` and `blocked` hold how each item or (user, target) pair is to end up."""

    hidden: Mapping[str, bool] = field(default_factory=dict)
    blocked: Mapping[tuple[str, str], bool] = field(default_factory=dict)
    removed: tuple[str, ...] = ()
    erased: tuple[str, ...] = ()


NO_FLAGS = Flags()


@dataclass(frozen=True, eq=False, slots=True)
class Batch:
    """Events that are valid in themselves. They name ids and not rows, and apply in this order.

    `notes` tells of what was passed over when they were read.
    """

    items: Items | None = None
    actions: tuple[Actions, ...] = ()
    follows: Follows | None = None
    unfollows: Follows | None = None
    choices: tuple[Shown, ...] = ()
    flags: Flags = NO_FLAGS
    notes: tuple[str, ...] = ()
