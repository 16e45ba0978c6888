"""Alternating least squares over ratings, follows and followers at once.

Users are the rows. The columns are the items, then the people as they are followed, then the
people as they follow; columns with too few links to be worth a vector are left out. Vectors are
kept as bfloat16, which halves the bytes that a step waits for, and worked on as float32.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros
from heedful.compute.executor import Executor
from heedful.compute.simd import padded
from heedful.compute.sparse import Csr
from heedful.compute.vectors import narrowed, widened
from heedful.data.dataset import Dataset
from heedful.models.als.kernels import solve_rows
from heedful.models.als.links import into_slots, with_selves
from heedful.models.als.weighting import KINDS, Weighting, confident, degree_weights

ROUGH, FINE = 0.12, 0.02
"""The solver's tolerance while alternating, and for the vectors that are served."""

_MOMENTUM = 0.9
_START = 0.035
_ROUGH_ROUNDS = 4
_TIGHTENING = 0.8
_DEAD = 1e-16
_BLOCK, _GRAM_BLOCK = 512, 2048
_PRUNE_FROM = 100_000
_FEWEST_LINKS = 4


class Alternation:
    """The state of a fit. `columns[slots[kind][c]]` is column c's vector; slot 0 stays zero."""

    def __init__(
        self, data: Dataset, weighting: Weighting, factors: int, seed: int, executor: Executor
    ) -> None:
        self.weighting, self.factors, self.executor = weighting, factors, executor
        degrees = {kind: links.column_counts() for kind, links in self._links(data).items()}
        fewest = _FEWEST_LINKS if data.ratings.nnz >= _PRUNE_FROM else 1
        self.slots, self.spans, used = {}, {}, 1
        for kind in KINDS:
            kept = np.flatnonzero(degrees[kind] >= fewest)
            self.slots[kind] = np.zeros(len(degrees[kind]), np.int32)
            self.slots[kind][kept] = np.arange(used, used + len(kept))
            self.spans[kind] = slice(used, used + len(kept))
            used += len(kept)
        self.people = aligned_zeros((data.ratings.shape[0], padded(factors)), np.uint16)
        self.columns = aligned_zeros((used, padded(factors)), np.uint16)
        self.spectrum = np.zeros(padded(factors), np.float32)
        sizes = _START * np.sqrt(self._stacked(degrees), dtype=np.float32)

        def scatter(rows: slice) -> None:
            start = self.columns[rows, :factors]
            draws = np.random.default_rng([seed, rows.start]).random(start.shape, np.float32)
            start[:] = narrowed((draws - 0.5) * sizes[rows, None])

        executor.in_blocks(scatter, used, _BLOCK)

    def _links(self, data: Dataset) -> dict[str, Csr]:
        follows = data.follows.without_entries()
        if self.weighting.social:
            follows = data.follows.collect().map(_following_themselves)
        followers = follows.without_entries() if self.weighting.mutual else follows
        return dict(
            zip(KINDS, (data.ratings, follows, followers.transposed(self.executor)), strict=True)
        )

    def _stacked(self, by_kind: dict[str, Array]) -> Array:
        return np.concatenate([[0], *(by_kind[kind][self.slots[kind] > 0] for kind in KINDS)])

    def use(self, data: Dataset) -> None:
        """Fit to these links from now on."""
        self.release()
        weighting, links = self.weighting, self._links(data)
        self.degrees = self._stacked({kind: links[kind].column_counts() for kind in KINDS})
        for kind in KINDS:
            links[kind] = links[kind].map(partial(into_slots, self.slots[kind], len(self.columns)))
        activity = np.sum([links[kind].degrees for kind in KINDS], axis=0)
        rows, columns = (degree_weights(d, weighting.damping) for d in (activity, self.degrees))
        rule, penalties = weighting.rule(data.feedback), weighting.column_penalties(self.degrees)
        ratings = links["ratings"].map(partial(confident, rule, rows, columns), self.executor)
        social = [
            link.with_values(scale * np.repeat(rows, link.degrees) * columns[link.indices])
            for link, scale in zip((links["follows"], links["followers"]), rule[1:3], strict=True)
        ]
        for link, span in zip((ratings, *social), self.spans.values(), strict=True):
            if link.nnz:
                back = link.map(partial(_shifted, span)).transposed(self.executor)
                own = [self.columns[span], penalties[span]]
                sides = [back, back.without_entries()]
                self._sweeps.append(self.executor.plan(solve_rows, sides, own))
        own = [self.people, np.full(len(self.people), weighting.regularization, np.float32)]
        self._sweeps.append(self.executor.plan(solve_rows, [ratings, _joined(*social)], own))

    def release(self) -> None:
        """Let go of the data, and keep the vectors."""
        self._sweeps: list[Callable[..., Any]] = []  # Each kind of column, then the users.

    def run(self, iterations: int, stage: str, warm: bool = False) -> None:
        """Alternate, ending on the users. A `warm` run starts from the users' present vectors.

        Turning a table costs more than solving one, so the first rounds turn only the side with
        fewer rows, and take the other's Gram matrix to be diagonal. That side's steps overshoot,
        which halves the steps needed. The last steps are exact.
        """
        smaller = len(self.people) <= len(self.columns)

        def step(done: int) -> None:
            tolerance = max(FINE, ROUGH * min(1, _TIGHTENING ** (done - _ROUGH_ROUNDS)))
            for users in (False,) if warm and done == 1 else (True, False):
                rough = users == smaller and not warm and done <= min(_ROUGH_ROUNDS, iterations - 1)
                first = users and done == 1
                overshoot = rough and done > 1
                self._solve(users, tolerance, not (rough or first), overshoot)
            if done == iterations:
                self._solve(True, FINE, True, False)
            self.executor.progress(stage, done, iterations)

        state = {f"als/{name}": getattr(self, name) for name in ("people", "columns", "spectrum")}
        self.executor.journal.repeat(step, iterations, state)

    def _solve(self, users: bool, tolerance: float, exact: bool, overshoot: bool) -> None:
        own, other = (self.people, self.columns) if users else (self.columns, self.people)
        before = own.copy() if overshoot else own
        self.spectrum[:] = self._diagonalise(other) if exact else self._diagonal(other)
        for sweep in self._sweeps[-1:] if users else self._sweeps[:-1]:
            sweep(other, other, self.spectrum[None], tolerance)

        def carry_on(rows: slice) -> None:
            new = widened(own[rows])
            own[rows] = narrowed(new + _MOMENTUM * (new - widened(before[rows])))

        self.executor.in_blocks(carry_on, len(own) * overshoot, _BLOCK)

    def _diagonal(self, table: Array) -> Array:
        def squares(rows: slice) -> Array:
            block = widened(table[rows])
            return np.einsum("ij,ij->j", block, block)

        return np.sum(self.executor.in_blocks(squares, len(table), _BLOCK), axis=0)

    def _diagonalise(self, table: Array) -> Array:
        """Turn `table` so that tableᵀtable is diagonal and falling. Returns the diagonal."""
        live, width = slice(self.factors), table.shape[1]
        values, vectors = np.linalg.eigh(gram_of(table, self.executor)[live, live])
        spectrum, turn = np.zeros(width, np.float32), np.zeros((width, width), np.float32)
        spectrum[live], turn[live, live] = values[::-1].clip(0), vectors[:, ::-1]
        turn[:, spectrum <= _DEAD * spectrum[0]] = 0  # Or they decay into slow subnormal numbers.

        def multiply(rows: slice) -> None:
            table[rows] = narrowed(widened(table[rows]) @ turn)

        self.executor.in_blocks(multiply, len(table), _BLOCK)
        return spectrum


def gram_of(table: Array, executor: Executor) -> Array:
    """tableᵀtable, the same on any number of threads."""

    def gram(starts: range) -> Array:
        whole = np.zeros((table.shape[1],) * 2)
        for lo in starts:
            block = widened(table[lo : lo + _GRAM_BLOCK])
            whole += block.T @ block
        return whole

    starts = range(0, len(table) or 1, _GRAM_BLOCK)
    return np.sum(executor.map(gram, [starts[k::16] for k in range(min(len(starts), 16))]), axis=0)


def _joined(left: Csr, right: Csr) -> Csr:
    """The entries of both, where all of `right`'s columns come after `left`'s."""
    places = np.repeat(left.indptr[1:], right.degrees)
    pairs = zip(left.arrays[1:], right.arrays[1:], strict=True)
    indices, values = (np.insert(mine, places, theirs) for mine, theirs in pairs)
    return Csr(left.indptr + right.indptr, indices, values, right.columns)


def _following_themselves(block: Csr, first_row: int) -> Csr:
    return with_selves(block, np.arange(first_row, first_row + block.shape[0], dtype=np.int32))


def _shifted(span: slice, block: Csr, first_row: int) -> Csr:
    return replace(block, indices=block.indices - span.start, columns=span.stop - span.start)
