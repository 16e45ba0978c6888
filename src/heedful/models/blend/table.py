"""Where the signals in use keep their columns, and which feature each weight belongs to."""

from collections.abc import Sequence

import numpy as np

from heedful.compute.arrays import Array
from heedful.models.blend.people import CONTEXTS
from heedful.models.blend.signal import CURVES, Signal

UNSEEN, SEEN = range(2)
"""The two sets of weights: for new items, and for the person's own."""


class Table:
    """A feature is a column through one curve, and is named `signal/column/curve`.

    The voted columns come first, in the order of their signals. Weights have the shape
    (2, contexts, features).
    """

    def __init__(self, signals: Sequence[Signal]) -> None:
        self.signals = signals
        own = [(signal, column) for signal in signals for column in signal.columns]
        self.columns = sorted(own, key=lambda pair: pair[1].mix is None)
        voted = [column for _, column in self.columns if column.mix is not None]
        self.voters = [signal for signal in signals if signal.most_votes]
        self.widths = [sum(c.mix is not None for c in signal.columns) for signal in self.voters]
        self.mixes = np.zeros((2, -(-len(voted) // 8) * 8), np.float32)
        self.mixes[:, : len(voted)] = np.array([(c.mix, c.damped) for c in voted]).T

        self.fills: list[tuple[Signal, slice, bool]] = []
        """Each signal's unvoted columns, and whether they say anything of a new item."""
        start = len(voted)
        for signal in signals:
            if filled := [column for column in signal.columns if column.mix is None]:
                span, start = slice(start, start + len(filled)), start + len(filled)
                self.fills.append((signal, span, any(column.priors for column in filled)))

        rows = [
            (place, signal, column, curve)
            for place, (signal, column) in enumerate(self.columns)
            for curve in CURVES
            if curve in column.priors or curve in column.seen
        ]
        self.features = np.array([(row[0], CURVES.index(row[3])) for row in rows], np.int64)
        self.names = [f"{signal.name}/{column.name}/{curve}" for _, signal, column, curve in rows]
        self.owners = np.array([signals.index(row[1]) for row in rows])
        self.priors = np.zeros((2, len(CONTEXTS), len(rows)), np.float32)
        self.learned = np.zeros((2, len(rows)), np.bool_)
        for feature, (_, _, column, curve) in enumerate(rows):
            for side, priors in enumerate((column.priors, column.seen)):
                self.priors[side, 0, feature] = priors.get(curve, 0)
                self.learned[side, feature] = curve in priors and not column.fixed

    def placed(self, weights: Array, contexts: Sequence[str], names: Sequence[str]) -> Array:
        """Saved weights in this table's order. A feature or context that they lack weighs 0."""
        placed = np.zeros_like(self.priors)
        for level, context in enumerate(contexts):
            for feature, name in enumerate(names):
                if context in CONTEXTS and name in self.names:
                    at = CONTEXTS.index(context), self.names.index(name)
                    placed[:, at[0], at[1]] = weights[:, level, feature]
        return placed
