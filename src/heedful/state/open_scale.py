"""Learning what a site's values mean, when it started with no data and did not say."""

from dataclasses import replace

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.dataset import Dataset
from heedful.data.events.kinds import RATING
from heedful.data.feedback import Feedback
from heedful.data.tables.limits import MAX_RATING

_SCALES = (5.0, 10.0, 100.0, float(MAX_RATING))
_ENOUGH_TO_SETTLE = 1000
_LEAST_RATED_SHARE = 0.02


def accepting(feedback: Feedback) -> Feedback:
    """The feedback by which new values are checked while the scale is open."""
    return replace(feedback, scale=_SCALES[-1])


def widened(feedback: Feedback, values: Array) -> Feedback:
    """Stars on the least usual scale that holds these values too."""
    top = max(float(values.max(initial=0)), feedback.scale)
    return replace(feedback, scale=next(scale for scale in _SCALES if top <= scale))


def settled(data: Dataset) -> Dataset | None:
    """The data under the feedback that its values show, or None while there are too few."""
    history = data.history
    if history is None or len(history) < _ENOUGH_TO_SETTLE:
        return None
    values = history.events.values
    given = values[values >= 0]
    # A purchase's quantity is no rating, and neither is a value that is always 1.
    stars = values[(values >= 0) & (history.events.kinds == RATING)]
    common = len(stars) >= _LEAST_RATED_SHARE * len(values)
    if common and given.max() <= _SCALES[1] and (stars != 1).any():
        halves = bool((given % 0.5 == 0).all() and (given % 1 > 0).any())
        feedback = replace(data.feedback, halves=halves)
        return replace(data, feedback=feedback) if len(given) >= _ENOUGH_TO_SETTLE else None
    counted = len(given) or data.feedback.events.words
    feedback = Feedback("counts" if counted else "visits", events=data.feedback.events)
    events = history.events._replace(values=np.where(values < 0, np.float32(1), values))
    return replace(data, feedback=feedback).with_history(replace(history, events=events))
