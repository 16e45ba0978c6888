"""Blend's signals. A new one is a file here and a line in `SIGNALS`."""

from heedful.models.blend.signal import Signal
from heedful.models.blend.signals.attributes import Attributes
from heedful.models.blend.signals.content import Content
from heedful.models.blend.signals.dislikes import Dislikes
from heedful.models.blend.signals.endings import Endings
from heedful.models.blend.signals.graph import Followees, Followers
from heedful.models.blend.signals.neighbours import Neighbours
from heedful.models.blend.signals.poisson import Poisson
from heedful.models.blend.signals.popularity import Popularity
from heedful.models.blend.signals.quality import Quality
from heedful.models.blend.signals.recent_taste import RecentTaste
from heedful.models.blend.signals.related import Related
from heedful.models.blend.signals.repeats import Repeats
from heedful.models.blend.signals.sequence import Sequence
from heedful.models.blend.signals.taste import Taste
from heedful.models.blend.signals.trend import Trend

SIGNALS: tuple[type[Signal], ...] = (
    Content,  # Before Taste, which copies the vectors that it adjusts.
    Taste,
    RecentTaste,
    Poisson,
    Related,
    Neighbours,
    Followees,
    Followers,
    Sequence,
    Attributes,
    Popularity,
    Quality,
    Trend,
    Endings,
    Repeats,
    Dislikes,
)
