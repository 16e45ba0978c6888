"""Forces: the learner of Zhang, Liu, Xu and Luo, in its four methods.

The chosen item attracts the person's ideal point, and the items shown above it repel it. A
boolean takes part as a 0-or-1 attribute, and a category as one for each level.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel, routine
from heedful.data.ids import Json
from heedful.errors import HeedfulError, check_number
from heedful.profiles.learner import CHOICES, Engine, Floats, Learner, Rows, Saved, Trait, shares
from heedful.profiles.space import Axis, Space

METHODS = ("baseline", "weighted", "dynamic", "dynamic weighted")

_TIE = 1e-12
_STRIDES = (301, 132, 57, 23, 10, 4, 1)
"""Shell's sort, which compiles far sooner than NumPy's."""
_TYPICAL_SPREAD = 0.1
"""About the standard deviation of the distance over a catalogue."""


@dataclass(frozen=True)
class Forces(Learner):
    """The paper's learner. `theta` (θ) scales the attraction; a force is gap / |gap| ** `omega`."""

    method: str = "dynamic weighted"
    window: int = 5
    step: float = 0.1
    theta: float = 2.0
    omega: float = 1.0

    name: ClassVar[str] = "forces"
    label: ClassVar[str] = "Forces"
    takes_clicks: ClassVar[bool] = False

    def __post_init__(self) -> None:
        method = str(self.method).lower().replace("_", " ").replace("-", " ")
        if method not in METHODS:
            raise HeedfulError(
                f"Forces: there is no method {self.method!r}; choose from {', '.join(METHODS)}"
            )
        object.__setattr__(self, "method", method)
        check_number("Forces: window", self.window, 0, 1000, whole=True)
        check_number("Forces: step", self.step, 0, 1)
        check_number("Forces: theta", self.theta, 0, 100)
        check_number("Forces: omega", self.omega, 0, 4)

    def engine(self, space: Space, values: Floats) -> ForcesEngine:
        middles = []
        for axis, column in zip(space, values.T, strict=True):
            if axis.numeric:
                middles.append((np.nanmedian(column) - axis.low) / (axis.high - axis.low))
            elif axis.kind == "boolean":
                middles.append(0.5)
            else:
                middles += axis.frequencies(column).tolist()
        return ForcesEngine(self, space, np.array(middles, np.float64))

    def restore(self, space: Space, facts: dict[str, Json], arrays: Saved) -> Engine:
        return ForcesEngine(self, space, arrays["middle"])

    def carried(self, old: Engine, new: Engine, states: list[Floats], moved: Rows) -> list[Floats]:
        assert isinstance(old, ForcesEngine)
        assert isinstance(new, ForcesEngine)
        return new.carried(old, states)


class ForcesEngine(Engine):
    """A state is the count of choices, the ideal point as a fraction of each range, the weights,
    and the window of past weights."""

    def __init__(self, settings: Forces, space: Space, middle: Array) -> None:
        self.space, self.facts, self._middle = space, {}, middle
        self._keys = [
            (axis.name, axis.levels[level] if axis.levels else None)
            for axis in space
            for level in _levels(axis)
        ]
        # A row for each coordinate: its column, its level (-1 for a number), and its range.
        self._layout = np.array(
            [
                (column, level, axis.low, axis.high - axis.low)
                for column, axis in enumerate(space)
                for level in _levels(axis)
            ],
            np.float64,
        ).reshape(-1, 4)
        self._size = size = len(self._layout)
        window = max(settings.window, 1)
        self._settings = (
            "dynamic" in settings.method,
            "weighted" in settings.method,
            float(settings.step),
            float(settings.theta),
            float(settings.omega),
        )
        self.start = np.concatenate(([0], middle, shares(np.ones(size)), np.zeros(window * size)))

    def starting_at(self, ideal: Array) -> Array:
        """A new state whose ideal point is given in the attributes' own units."""
        state = self.start.copy()
        state[1 : 1 + self._size] = (ideal - self._layout[:, 2]) / self._layout[:, 3]
        return state

    def ideal(self, state: Array) -> Array:
        return self._layout[:, 2] + state[1 : 1 + self._size] * self._layout[:, 3]

    def weights(self, state: Array) -> Array:
        return state[1 + self._size : 1 + 2 * self._size]

    def learn(self, state: Array, values: Array, rows: Array, batch: Array, chosen: Array) -> Array:
        return _learn(state, self._layout, self._middle, values, chosen, *self._settings)

    def utilities(self, state: Array, values: Array, rows: Array) -> Array:
        return _closeness(state, self._layout, values)

    def ceilings_beyond(self, state: Array, levels: Array, axis: int, gaps: Array) -> Array:
        place = self._keys.index((self.space[axis].name, None))
        past = np.fmax(gaps - self.ideal(state)[place], 0) / self._layout[place, 3]
        return -self.weights(state)[place] * past

    def wanting_least(self, axis: int) -> Array:
        state, own = self.start.copy(), self._layout[:, 0] == axis
        state[1 : 1 + self._size][own], self.weights(state)[:] = 0, own
        return state

    def parts(self, state: Array, values: Array, row: int) -> Array:
        parts = np.zeros(len(self.space) + 1)
        for column in range(len(self.space)):
            alone = state.copy()
            self.weights(alone)[self._layout[:, 0] != column] = 0
            parts[column] = _closeness(alone, self._layout, values[None])[0]
        return parts

    def batch_weight(self, state: Array) -> float:
        return _TYPICAL_SPREAD

    def probabilities(self, state: Array, values: Array, rows: Array, batch: Array) -> Array:
        scores = self.utilities(state, values, rows) / _TYPICAL_SPREAD + batch
        odds = np.exp(scores - scores.max())
        return odds / odds.sum()

    def traits(self, state: Array, doubt: bool = False) -> list[Trait]:
        traits = []
        for column, axis in enumerate(self.space):
            own = self._layout[:, 0] == column
            point = self.ideal(state)[own]
            best = round(point[0]) if axis.kind == "boolean" else int(point.argmax())
            ideal = point[0] if axis.numeric else 1 << best
            traits.append(Trait(axis, float(ideal), float(self.weights(state)[own].sum())))
        return traits

    def carried(self, old: ForcesEngine, states: list[Array]) -> list[Array]:
        if old.space == self.space and len(old.start) == len(self.start):
            return states
        was = {key: place for place, key in enumerate(old._keys)}
        source = np.array([was.get(key, -1) for key in self._keys])
        kept, carried = source >= 0, []
        for state in states:
            new = self.starting_at(np.where(kept, old.ideal(state)[source], self.ideal(self.start)))
            weights = np.where(kept, old.weights(state)[source], 1 / self._size) + _TIE
            blocks = new[1:].reshape(-1, self._size)
            blocks[0], blocks[1:] = blocks[0].clip(0, 1), weights / weights.sum()
            new[CHOICES] = state[CHOICES]
            carried.append(new)
        return carried

    def arrays(self) -> dict[str, Array]:
        return {"middle": self._middle}


def _levels(axis: Axis) -> list[int]:
    """The levels that get a coordinate. A number's one coordinate has the level -1."""
    return [1] if axis.kind == "boolean" else list(range(len(axis.levels))) or [-1]


@inline
def _coordinate(layout: Array, values: Array, item: int, place: int) -> float:
    value = values[item, int(layout[place, 0])]
    if layout[place, 1] >= 0 and not math.isnan(value):
        return float(int(value) >> int(layout[place, 1]) & 1)
    return (value - layout[place, 2]) / layout[place, 3]


@kernel
def _closeness(state: Array, layout: Array, values: Array) -> Array:
    """-Σ W |x - p| / Δ. A missing value is as far away as a uniformly drawn one is on average."""
    size = len(layout)
    scores = np.zeros(len(values))
    for item in range(len(values)):
        for place in range(size):
            value, ideal = _coordinate(layout, values, item, place), state[1 + place]
            gap = 0.5 - ideal * (1 - ideal) if math.isnan(value) else min(abs(value - ideal), 1e6)
            scores[item] -= state[1 + size + place] * gap
    return scores


@inline
def _force(gap: float, omega: float) -> float:
    if not abs(gap) > _TIE:
        return 0.0
    return math.copysign(1.0 if omega == 1 else min(abs(gap), 1.0) ** (1 - omega), gap)


@routine
def _repulsion_shares(points: Array, pick: int, above: Array) -> Array:
    """P: for each attribute, √(2^(r+1) - 1) of the dense rank r of the gap, normalised."""
    count, size = len(above), points.shape[1]
    result, gaps, ranks = np.zeros(count), np.empty(count), np.empty(count)
    order = np.empty(count, np.int64)
    for place in range(size):
        for rival in range(count):
            gaps[rival] = abs(points[above[rival], place] - points[pick, place])
            order[rival] = rival
        for stride in _STRIDES:
            for start in range(stride, count):
                slot, rival = start, order[start]
                while slot >= stride and gaps[order[slot - stride]] > gaps[rival]:
                    order[slot] = order[slot - stride]
                    slot -= stride
                order[slot] = rival
        rank = 1.0
        for slot in range(count):
            rank += slot > 0 and gaps[order[slot]] - gaps[order[slot - 1]] > _TIE
            ranks[order[slot]] = rank
        total = 0.0
        for rival in range(count):
            # Divided through by 2^(the last rank), which would overflow in a long list.
            gaps[rival] = math.sqrt(2.0 ** (ranks[rival] + 1 - rank) - 2.0**-rank)
            total += gaps[rival]
        for rival in range(count):
            result[rival] += gaps[rival] / (total * size)
    return result


@routine
def _reweigh(state: Array, point: Array) -> None:
    """W becomes the window's mean of w = (1 - e / Σe) / (n - 1), where e = |c - p| / Δ."""
    size = len(point)
    window, count = (len(state) - 1) // size - 2, int(state[CHOICES])
    total, filled = 0.0, min(count, window)
    for place in range(size):
        total += abs(point[place] - state[1 + place])
    for place in range(size):
        past, gap = 1 + 2 * size + place, abs(point[place] - state[1 + place])
        weight = (1 - gap / total) / (size - 1) if total > _TIE and size > 1 else 1 / size
        state[past + (count - 1) % window * size] = weight
        state[1 + size + place] = 0.0
        for slot in range(filled):
            state[1 + size + place] += state[past + slot * size] / filled


@kernel
def _learn(
    before: Array,
    layout: Array,
    middle: Array,
    values: Array,
    chosen: Array,
    dynamic: bool,
    weighted: bool,
    step: float,
    theta: float,
    omega: float,
) -> Array:
    """p += step Δ W (θ force(c - p) + Σ P force(p - o)), for each chosen item in turn."""
    state, size = before.copy(), len(layout)
    state[CHOICES] += 1
    points = np.empty((len(values), size))
    for item in range(len(values)):
        for place in range(size):
            value = _coordinate(layout, values, item, place)
            points[item, place] = middle[place] if math.isnan(value) else min(max(value, -1e6), 1e6)
    above, count = np.empty(len(values), np.int64), 0
    for item in range(len(values)):
        if not chosen[item]:
            above[count] = item
            count += 1
            continue
        pushes = _repulsion_shares(points, item, above[:count]) if dynamic else np.ones(count)
        for place in range(size):
            ideal = state[1 + place]
            force = theta * _force(_coordinate(layout, values, item, place) - ideal, omega)
            for rival in range(count):
                gap = ideal - _coordinate(layout, values, above[rival], place)
                force += pushes[rival] * _force(gap, omega)
            state[1 + place] = min(max(ideal + step * state[1 + size + place] * force, 0.0), 1.0)
        if weighted:
            _reweigh(state, points[item])
    return state
