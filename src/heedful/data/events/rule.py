"""The one rule for what a pair's actions come to.

Stars: the latest with a value stands. Counts add up, each weighed by its kind, and never fall below
0. A kind that repels leaves the pair at 0, which is seen and not liked.
"""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline
from heedful.data.events.kinds import RATING, SUBTRACT
from heedful.data.feedback import NO_VALUE, Feedback

ABSENT = -2.0
"""The value of a pair that has no actions."""

Rule = tuple[bool, Array, Array, float]


def rule_of(feedback: Feedback) -> Rule:
    return feedback.adds, feedback.events.worths, feedback.events.approving, float(feedback.scale)


@inline
def effect_of(kind: int, value: float, rule: Rule) -> float:
    adds, worths, approving, scale = rule
    if worths[kind] < 0:
        return (-max(value, 0) if kind == SUBTRACT else -np.inf) if adds else 0.0
    if value >= 0:
        return value * worths[kind] if adds else value
    if adds:
        return np.nan if kind == RATING else worths[kind]
    return scale if approving[kind] else np.nan


@inline
def decides(held: float, effect: float, adds: bool) -> bool:
    """Whether an action's time becomes its pair's. Stars keep theirs through a later visit."""
    return adds or held < 0 or not np.isnan(effect)


@inline
def step(held: float, effect: float, adds: bool) -> float:
    if np.isnan(effect):
        return max(held, NO_VALUE)
    return max(max(held, 0.0) + effect, 0.0) if adds else effect
