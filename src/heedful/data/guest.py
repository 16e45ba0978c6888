"""A person whom the recommender does not know, described in the call itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Guest:
    """A visitor's ratings and the users they follow. Serving a guest stores nothing.

    `ratings` maps items to values on the model's own scale, as a dict or as pairs, or just lists
    the items seen. A frame has the columns item and rating.
    """

    ratings: Mapping[Any, Any] | Iterable[Any] | None = None
    follows: Iterable[Any] | None = None
