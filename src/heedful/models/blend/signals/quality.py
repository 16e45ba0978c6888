"""Quality: how well an item is rated, and how often it leads to the site's goal.

It takes `Popularity`'s place where there are times, since the trend then counts raters better.
"""

from heedful.models.blend.signal import Column, Parts
from heedful.models.blend.signals.popularity import NAMES, Popularity

_PRIORS = {"strength": {"plain": 0.5}, "goals": {"plain": 0.0}}


class Quality(Popularity):
    name = "quality"
    columns = (
        Popularity.columns[0],
        *(Column(name, _PRIORS.get(name, {})) for name in NAMES),
    )

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return parts.community.order == "time"
