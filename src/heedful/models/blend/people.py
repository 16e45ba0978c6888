"""A block of people, known or guests, in the form that signals read."""

from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import leaf
from heedful.compute.rows import RowArrays
from heedful.compute.sparse import find
from heedful.data.events.history import Events
from heedful.models.blend.scales import Weighing, aversion, interest

RECENT = 20
CONTEXTS = ("always", "activity", "follows", "idle", "visiting")
"""What a person's weights vary with. The last two say how long ago their last event was."""

_LOOK_BACK = 200
_CRITICAL = 0.4


class Recent(NamedTuple):
    """Each person's last `counts` distinct items that they do not dislike, latest first.

    `strengths` is by their stars, and `worths` by the best kind of event that each had.
    `ages` is the time from each to the person's latest event, or with no times 0.
    """

    items: Array
    strengths: Array
    worths: Array
    ages: Array
    counts: Array


class People(NamedTuple):
    """Row p of each table of spans or vectors is for the person whose own row is `rows[p]`.

    `at` is the moment that each list is for. `averse` says whether any of them may dislike an item.
    `sums` and `reached` are spare room with a place for each user. Leave `sums` all zeros.
    """

    rows: Array
    at: Array
    rated: RowArrays
    follows: tuple[Array, Array]
    history: tuple[Array, Events]
    recent: Recent
    contexts: Array
    taste: Array
    attention: Array
    preference: Array
    weighing: Weighing
    averse: bool
    sums: Array
    reached: Array


def new_recent(people: int) -> Recent:
    strengths, worths, ages = np.zeros((3, people, RECENT), np.float32)
    return Recent(
        np.zeros((people, RECENT), np.int32), strengths, worths, ages, np.zeros(people, np.int64)
    )


@leaf
def find_recent(
    rated: RowArrays,
    spans: Array,
    events: Events,
    weighing: Weighing,
    at: Array,
    visit: float,
    pause: float,
    recent: Recent,
    contexts: Array,
) -> None:
    """Fill in `recent`, and the contexts that depend on time. `pause` is ∞ where there is none."""
    timed = pause < np.inf
    for person in range(len(spans)):
        start, end, count = spans[person, 0], spans[person, 1], 0
        latest = min(at[person], events.times[end - 1]) if end > start else 0
        first, last = rated[0][person, 0], rated[0][person, 1]
        for event in range(end - 1, max(start, end - _LOOK_BACK) - 1, -1):
            item, place = events.items[event], 0
            worth = weighing.worths[events.kinds[event]]
            strength = 1.0 if worth > 0 else 0.0
            entry = find(rated[1], first, last, item)
            if entry < last and not (weighing.adds and rated[2][entry] > 0):
                strength *= interest(rated[2][entry], weighing)
            while place < count and recent.items[person, place] != item:
                place += 1
            if place < count:
                recent.worths[person, place] = max(recent.worths[person, place], worth)
            elif count == RECENT:
                break
            elif strength > 0:
                recent.items[person, count], recent.strengths[person, count] = item, strength
                recent.ages[person, count] = max(latest - events.times[event], 0) * timed
                recent.worths[person, count], count = worth, count + 1
        recent.counts[person] = count
        if timed:
            idle = max(at[person] - events.times[end - 1], 0) if end > start else pause
            contexts[person, 3] = np.log(min(idle / pause, 100) + 0.02) / 3
            contexts[person, 4] = 1 / (1 + 4 * idle / visit) - 0.5


@leaf
def find_contexts(
    ratings: RowArrays, follows: Array, social: bool, weighing: Weighing, contexts: Array
) -> tuple[bool, int]:
    """Returns whether anyone may dislike anything, and a bit for each who dislikes a large part."""
    rated, averse, critics = ratings[0], False, 0
    for person in range(len(rated)):
        start, end, disliked = rated[person, 0], rated[person, 1], 0.0
        averse |= end - start > _LOOK_BACK
        for entry in range(start, min(end, start + _LOOK_BACK)):
            dislike = aversion(ratings[2][entry], weighing)
            averse, disliked = averse or dislike > 0, disliked + (dislike > 0.5)
        critics |= (disliked > _CRITICAL * min(end - start, _LOOK_BACK)) << person
        contexts[person, 0] = 1
        contexts[person, 1] = (np.log(1.0 + rated[person, 1] - rated[person, 0]) - 2.5) / 2
        contexts[person, 2] = np.log(1.0 + follows[person, 1] - follows[person, 0]) / 3 * social
    return averse, critics
