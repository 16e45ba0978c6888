"""Variational inference for HPF, HTPF-a and HTPF: the same factors, joined by different links."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros
from heedful.compute.executor import Executor
from heedful.compute.simd import LANES, padded
from heedful.compute.sparse import Csr
from heedful.data.feedback import Feedback
from heedful.models.poisson import kernels

Sweep = Callable[..., Any]

_BLOCK = 16_384


@dataclass(eq=False)
class Factor:
    """One Gamma factor's posterior, in padded rows. `totals` are the column sums of its means."""

    shape: float
    count: int
    geometric: Array
    rates: Array
    means: Array
    totals: Array

    @classmethod
    def start(cls, rows: int, count: int, shape: float, rng: np.random.Generator) -> Factor:
        """S at the prior's shape and Q at 1, each within ±0.1."""
        geometric, means = (
            aligned_zeros((rows, padded(count))),
            aligned_zeros((rows, padded(count))),
        )
        for lo in range(0, rows, _BLOCK):
            shapes = geometric[lo : lo + _BLOCK]
            rates = rng.random(shapes.shape, np.float32) * 0.2 + 0.9
            rates[:, count:] = np.inf
            shapes[:] = rng.random(shapes.shape, np.float32) * 0.2 + (shape - 0.1)
            np.divide(shapes, rates, out=means[lo : lo + _BLOCK])
            kernels.to_geometric(shapes, rates)
        rates = (kernels.HYPER + count * shape) / (kernels.HYPER + means.sum(1))
        return cls(shape, count, geometric, rates, means, means.sum(0, np.float64))

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.geometric, self.rates, self.means

    def state(self, name: str) -> dict[str, Array]:
        return {
            f"{name}/{part}": getattr(self, part)
            for part in ("geometric", "rates", "means", "totals")
        }

    def prior(self, exposure: Array) -> kernels.Prior:
        return prior_of(self.shape, self.count, exposure)


def prior_of(shape: float, count: int, exposure: Array) -> kernels.Prior:
    exposure = exposure.astype(np.float32)
    exposure[count:] = np.inf
    return shape, count * shape, exposure, len(exposure) - LANES or None


@dataclass(frozen=True)
class Structure:
    """Which links a model has: ratings (through preference), attention and follows, or all."""

    preference: bool
    attention: bool

    @cached_property
    def shapes(self) -> dict[str, float]:
        """Each factor's prior shape."""
        shapes = {"preference": 0.3} if self.preference else {}
        if self.attention:
            return shapes | {"attention": 0.3, "influence": 0.3, "traits": 3.0}
        return shapes | {"traits": 0.3}

    @cached_property
    def people(self) -> list[str]:
        """The user factors that meet the items' traits."""
        return [name for name in ("preference", "attention") if name in self.shapes]

    @cached_property
    def ends(self) -> dict[str, list[str]]:
        """The factors at the far ends of each factor's links."""
        return {
            "preference": ["traits"],
            "attention": ["traits", "influence"],
            "influence": ["attention"],
            "traits": self.people,
        }

    def exposure(self, name: str, totals: dict[str, Array]) -> Array:
        """The sum of the column totals at the far ends of a factor's links."""
        first, *others = (totals[end] for end in self.ends[name])
        return sum(others, first)

    def counts(self, ratings: Csr, feedback: Feedback) -> Csr:
        """The Y of the link that holds values: the ratings' strengths, or ones."""
        return ratings.map(partial(as_counts, feedback if self.preference else None))


def as_counts(feedback: Feedback | None, block: Csr, first_row: int = 0) -> Csr:
    """A block with its strengths as values, or with ones if there is no `feedback`."""
    values = feedback.strengths(block.values) if feedback else np.ones(block.nnz, np.float32)
    return block if np.array_equal(values, block.values) else block.with_values(values)


class Inference:
    """Coordinate ascent over θ, g, h and β in turn, under which the ELBO never falls."""

    def __init__(
        self,
        structure: Structure,
        shape: tuple[int, int],
        count: int,
        seed: int,
        executor: Executor,
    ) -> None:
        rng = np.random.default_rng(seed)
        self.structure = structure
        self.factors = {
            name: Factor.start(shape[name == "traits"], count, prior_shape, rng)
            for name, prior_shape in structure.shapes.items()
        }
        self.totals = {name: factor.totals for name, factor in self.factors.items()}
        self._executor = executor
        self._sweeps: list[Sweep] = []

    def use(self, ratings: Csr, follows: Csr, feedback: Feedback) -> None:
        """Fit to these from the next step on."""
        self.release()
        counts, people = self.structure.counts(ratings, feedback), self.structure.people
        both = len(people) == 2
        if self.structure.attention:
            kernel = kernels.update_people if both else kernels.update_factor
            self._plan(kernel, [counts, follows], people, ["traits", "influence"])
            self._plan_plain("influence", follows.transposed(self._executor), "attention")
        else:
            self._plan_plain("preference", counts, "traits")
        raters = counts.transposed(self._executor)
        if both:
            self._plan(kernels.update_traits, [raters], ["traits"], people)
        else:
            self._plan_plain("traits", raters, people[0])

    def _plan_plain(self, name: str, link: Csr, end: str) -> None:
        self._plan(kernels.update_factor, [link, link.without_entries()], [name], [end, end])

    def _plan(self, kernel: Sweep, links: list[Csr], names: list[str], ends: list[str]) -> None:
        """Add the update of the factors `names`, whose links point to the factors `ends`."""
        own, structure, totals = [self.factors[name] for name in names], self.structure, self.totals
        arrays = [array for factor in own for array in factor.arrays]
        sweep, means = self._executor.plan(kernel, links, arrays), range(2, len(arrays), 3)
        tables = [self.factors[end].geometric for end in ends]

        def update(keep_means: bool) -> None:
            exposures = (structure.exposure(name, totals) for name in names)
            priors = map(Factor.prior, own, exposures, strict=False)
            sums = sweep(*tables, *priors, keep_means, untouched=() if keep_means else means)
            for factor, new in zip(own, np.atleast_2d(sums), strict=True):
                factor.totals[:] = new

        self._sweeps.append(update)

    def release(self) -> None:
        """Let go of the data, and keep the factors."""
        self._sweeps.clear()

    def step(self, keep_means: bool = True) -> None:
        for sweep in self._sweeps:
            sweep(keep_means)

    @property
    def state(self) -> dict[str, Array]:
        return {key: a for name, own in self.factors.items() for key, a in own.state(name).items()}

    @property
    def means(self) -> dict[str, Array]:
        """As of the last step that kept them."""
        return {name: factor.means for name, factor in self.factors.items()}
