"""Which rows an update solves again, so that its cost follows its own size on average."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.rows import Rows

_DRIFT = 0.1
_MANY_LINKS = 2000
_LINKS_A_TURN = 64


def drifted(links: Rows, settled: Array, rows: Array) -> Array:
    """The rows whose number of links has moved by a tenth since they were last solved.

    One more rating then does not revisit a bestseller's million others. They are marked as settled.
    """
    return _drifted((links.spans,) * 3, 1, settled, rows.astype(np.int32), 0, _DRIFT)[0]


def due(links: tuple[Rows, ...], settled: Array, users: Array) -> tuple[Array, int]:
    """The users to solve again, given up to three kinds of link, and the links that they gained.

    One with thousands waits until that number has moved by a hundredth, so that a new follower
    does not cost a walk over a million others.
    """
    spans = links[0].spans, links[1].spans, links[-1].spans
    return _drifted(spans, len(links), settled, users.astype(np.int32), _MANY_LINKS, 0.01)


@kernel
def _drifted(
    spans: tuple[Array, ...], kinds: int, settled: Array, rows: Array, least: int, share: float
) -> tuple[Array, int]:
    count = gained = 0
    for row in rows:
        now = 0
        for kind in range(kinds):
            now += spans[kind][row, 1] - spans[kind][row, 0]
        if now < least or abs(now - settled[row]) >= max(1, share * settled[row]):
            gained += now - settled[row]
            settled[row], rows[count] = now, row
            count += 1
    return rows[:count], gained


def next_turn(rotation: Array, passes: float) -> tuple[float, float] | None:
    """The stretch of all rows whose turn has come, as shares of them, if enough links are new.

    Rows that no event names would keep the scale and the axes of the fit while the others move.
    So all take turns, `passes` times while the links grow e-fold. `rotation` holds the passes
    made, the links at the last turn, and the links gained since.
    """
    if rotation[2] < _LINKS_A_TURN:
        return None
    start, links, gained = rotation.tolist()
    rotation[:] = start + min(passes * gained / (links + gained), 1), links + gained, 0
    return start, rotation[0]


def in_turn(turn: tuple[float, float], count: int, links: Array) -> Array:
    """The `light` ones of a turn's rows, among `count`."""
    first, end = (int(share * count) for share in turn)
    return light((np.arange(first, min(end, first + count)) % count).astype(np.int32), links)


def light(rows: Array, links: Array) -> Array:
    """The rows that have links, and not so many that solving them would hold up an update."""
    return rows[(links[rows] > 0) & (links[rows] < _MANY_LINKS)]
