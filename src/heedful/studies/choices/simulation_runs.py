"""One simulated person's rounds with one learner."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.profiles.forces import ForcesEngine
from heedful.profiles.learner import Engine, Learner
from heedful.profiles.space import Axis
from heedful.studies.choices.choosers import HOTELS, LEVELS, SHOWN, Chooser, World

_GAINS = np.array([31.0, 15, 7, 3, 1] + [0] * (SHOWN - 5))
_DISCOUNTS = 1 / np.log2(np.arange(SHOWN) + 2)
_PICKS = np.eye(SHOWN, dtype=np.bool_)


@dataclass(frozen=True, eq=False)
class Run:
    """By round: the shown list's nDCG and the chosen place, from 0. After each round that was
    asked for: the nDCG on fresh lists, the distance from the true ideal, and the weights. At the
    end: the `engine`'s `state`, and the rows that were `picked`."""

    ndcg: Array
    places: Array
    fresh: Array
    distance: Array
    weights: Array
    engine: Engine
    state: Array
    picked: Array

    def reading(self, world: World) -> tuple[float, float, bool]:
        """For the attribute that matters most: the intersection over union of the true range with
        the reported one, and with that of the picks; and whether it is said to be best lowest."""
        trait, middle = self.engine.traits(self.state)[world.chief], world.ideal[world.chief]
        low, high, picks = (
            middle - world.leeway,
            middle + world.leeway,
            world.values[self.picked, world.chief],
        )
        reported, spanned = (
            float(max(min(high, to) - max(low, start), 0) / (max(high, to) - min(low, start) or 1))
            for start, to in (trait.fine or (trait.ideal,) * 2, (picks.min(), picks.max()))
        )
        return reported, spanned, trait.ideal <= trait.axis.low


def ndcg(utilities: Array) -> Array:
    """nDCG@15 of lists in the order shown, where the true top five gain 31, 15, 7, 3 and 1."""
    ranks = np.argsort(np.argsort(-utilities, axis=-1, kind="stable"), axis=-1)
    return (_GAINS[ranks] * _DISCOUNTS).sum(axis=-1) / (_GAINS * _DISCOUNTS).sum()


def run(
    learner: Learner,
    world: World,
    chooser: Chooser,
    rounds: int,
    seed: Any,
    tested: Collection[int] = (),
    traced: Collection[int] = (),
    random_start: bool = False,
) -> Run:
    """Show lists in the learner's order, a shuffled pass over the catalogue at a time.

    The same `seed` gives every learner the same lists. Fresh lists are another pass, from which
    nothing is learned. Rounds count from 1, and from the change of taste if there is one.
    """
    random = np.random.default_rng(seed)
    engine, values = _engine(learner, world)
    batch = np.zeros(HOTELS) if world.batch is None else world.batch
    fresh_lists = random.permutation(HOTELS).astype(np.int32)
    total = chooser.changes_after + rounds
    passes = [random.permutation(HOTELS) for _ in range(-(-total * SHOWN // HOTELS))]
    lists = np.concatenate(passes).astype(np.int32).reshape(-1, SHOWN)[:total]
    lows, spans = world.values.min(axis=0), np.ptp(world.values, axis=0)
    state, start = engine.start, lows + spans * random.random(len(lows))
    if random_start and isinstance(engine, ForcesEngine):
        state = engine.starting_at(start)

    def scores(rows: Array) -> Array:
        own = engine.utilities(state, values.take(rows, 0), rows)
        return own if world.batch is None else own + engine.batch_weight(state) * batch[rows]

    places, fresh, ideals, weights = np.empty(total, np.int64), [], [], []
    for number, rows in enumerate(lists):
        done = number + 1 - chooser.changes_after
        utility = world.utility if done > 0 else world.earlier_utility
        assert utility is not None
        rows[:] = rows[(-scores(rows)).argsort(kind="stable")]
        places[number] = place = chooser.pick(utility[rows], random)
        state = engine.learn(state, values.take(rows, 0), rows, batch[rows], _PICKS[place])
        if done in tested:
            order = np.argsort(-scores(fresh_lists).reshape(-1, SHOWN), axis=1)
            ranked = np.take_along_axis(fresh_lists.reshape(-1, SHOWN), order, 1)
            fresh.append(ndcg(world.utility[ranked]).mean())
        if done in traced:
            ideal, weight = _reading(engine, state)
            ideals.append(ideal)
            weights.append(weight)
    gaps = np.abs(np.reshape(ideals, (-1, len(spans))) - world.ideal) / spans
    kept = slice(chooser.changes_after, None)
    shown = ndcg(world.utility[lists[kept]])
    ending = engine, state, lists[np.arange(total), places]
    return Run(shown, places[kept], np.array(fresh), gaps.mean(axis=1), np.array(weights), *ending)


def _engine(learner: Learner, world: World) -> tuple[Engine, Array]:
    values = world.values
    space = [Axis(str(n), "number", c.min(), c.max()) for n, c in enumerate(values.T)]
    if world.category is not None:
        space.append(Axis("kind", "category", levels=tuple(map(str, range(LEVELS)))))
        values = np.column_stack((values, 1 << world.category))
    return learner.engine(tuple(space), values), values


def _reading(engine: Engine, state: Array) -> tuple[Any, Any]:
    if isinstance(engine, ForcesEngine):
        return engine.ideal(state), engine.weights(state)
    traits = engine.traits(state)
    return [trait.ideal for trait in traits], [trait.weight for trait in traits]
