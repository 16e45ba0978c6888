"""What a log says of its own pace and its own kinds of event, and how an action is weighed."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline
from heedful.compute.rows import pair_keys
from heedful.data.events.history import History
from heedful.data.events.kinds import RATING
from heedful.data.feedback import Feedback
from heedful.models.als.weighting import COUNT_POWER, NOT_LIKED

HALF_LIVES = 5

_SAMPLE = 400_000
_EVENTS_IN_SHORTEST = 50
_IMAGINED_PAIRS = 20


class Weighing(NamedTuple):
    """A `Feedback` as kernels take it. `worths` is by kind, and 0 for one that repels."""

    adds: bool
    scale: float
    liked_above: float
    worths: Array


@inline
def aversion(value: float, weighing: Weighing) -> float:
    """How much a pair is disliked: 1 for one star in five or a kind that repels, 1/3 for two."""
    if weighing.adds or value < 0:
        return 1.0 if value == 0 else 0.0
    return min(max((0.5 - value / weighing.scale) / 0.3, 0.0), 1.0)


@inline
def interest(value: float, weighing: Weighing) -> float:
    """How much a pair speaks for other items like it."""
    if weighing.adds and value > 0:
        return (1 + value) ** COUNT_POWER
    return 1.0 if value > weighing.liked_above else NOT_LIKED * (1 - aversion(value, weighing))


def disliked(values: Array, feedback: Feedback) -> Array:
    """Where `aversion` is above 0."""
    return values == 0 if feedback.adds else (values >= 0) & (values < feedback.scale / 2)


@dataclass(frozen=True)
class Scales:
    """Durations are in microseconds.

    A gap of over `visit` between one person's events ends a visit, and `pause` is the usual gap
    between visits. Trends are counted with half-lives from `shortest`, in which the site sees
    some fifty events, to `longest`, in which it saw the later half of them. `worths` is what
    an event of each kind says of the kind `goal`, where the mean event says 1.
    """

    visit: float = 1.0
    pause: float = 1.0
    shortest: float = 1.0
    longest: float = 1.0
    goal: int = RATING
    worths: list[float] = field(default_factory=lambda: [1.0])

    @classmethod
    def of(cls, history: History | None, feedback: Feedback, now: int) -> Scales:
        if history is None or not len(history):
            return cls()
        every = len(history) // _SAMPLE + 1
        people = np.diff(history.indptr)
        chosen = np.arange(len(people)) % every == np.argmax(people > 0) % every
        sample = history.select(np.repeat(chosen, people)) if every > 1 else history
        goal = feedback.events.goal_among(np.bincount(history.events.kinds))
        worths = _worths(sample, feedback, goal)
        if history.order != "time":
            return cls(goal=goal, worths=worths)
        times = np.minimum(history.events.times[::every], now)
        longest = float(now - np.median(times)) or float(now - times.min()) or 1.0
        busy = _EVENTS_IN_SHORTEST * float(now - np.quantile(times, 0.9)) / (len(history) / 10)
        gaps = np.diff(sample.events.times)[np.diff(sample.entry_rows()) == 0]
        shortest = min(max(busy, longest / 20_000), longest / 100)
        return cls(*_visit_and_pause(gaps, longest), shortest, longest, goal, worths)

    @property
    def half_lives(self) -> Array:
        return np.geomspace(self.shortest, self.longest, HALF_LIVES)

    def weighing(self, feedback: Feedback) -> Weighing:
        """A kind that came after the fit is worth what its name suggests."""
        worths = _by_name(feedback, self.goal) * np.float32(self.worths[self.goal])
        worths[: len(self.worths)] = self.worths
        scale, liked_above = float(feedback.scale), float(np.float32(feedback.liked_above))
        return Weighing(feedback.adds, scale, liked_above, worths)


def _visit_and_pause(gaps: Array, longest: float) -> tuple[float, float]:
    """The cut that best parts the logs of the gaps in two (Otsu's), and the median above it."""
    if not gaps.any():
        return longest / 100, longest
    gaps = np.sort(np.r_[0, np.minimum(gaps, 4 * longest)])
    logs = np.log(np.maximum(gaps, np.quantile(gaps[gaps > 0], 0.01) / 4))
    below = np.arange(1, len(logs))
    cut = (np.cumsum(logs - logs.mean())[:-1] ** 2 / below / below[::-1]).argmax() + 1
    return float(np.exp(logs[cut - 1 : cut + 1].mean())), float(np.median(gaps[cut:]))


def _by_name(feedback: Feedback, goal: int) -> Array:
    worths = feedback.events.worths
    return np.sqrt(np.clip(worths / worths[goal], 0, 1), dtype=np.float32)


def _worths(history: History, feedback: Feedback, goal: int) -> list[float]:
    """The root of the chance that a pair with an event of each kind also has one of the goal's."""
    guess, kinds = _by_name(feedback, goal), history.events.kinds
    if (kinds != goal).any():
        pairs = pair_keys(history.entry_rows(), history.events.items)
        reached = np.bincount(kinds, np.isin(pairs, pairs[kinds == goal]), len(guess))
        counts = np.bincount(kinds, minlength=len(guess))
        chances = (reached + _IMAGINED_PAIRS * guess**2) / (counts + _IMAGINED_PAIRS)
        # A like says much even on a site where nobody buys what they like.
        guess = np.sqrt(np.maximum(chances, guess**2 / 4)) * (guess > 0)
        guess /= max(guess @ counts / max(counts @ (guess > 0), 1), 1e-3)
    return [float(worth) for worth in guess]
