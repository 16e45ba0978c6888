"""What is true of an item whoever asks: how popular it is, how well rated, and by whom."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.kernel import kernel
from heedful.compute.sparse import CsrArrays
from heedful.data.dataset import Dataset
from heedful.models.community import Community

RATERS, LIKES, STRENGTH, ACTIVITY, FAME, TREND, DAMPER, RATERS_SQUARED = range(8)
"""The columns. `DAMPER` is (1 + raters)^−0.15, which also scales the walks that end at the item."""

_BLOCK = 4096
_HALF_LIFE = 0.1
_IMAGINED_RATINGS = 3


def recent_counts(data: Dataset) -> Array:
    """Each item's ratings, halved in weight for each tenth of all ratings that came after."""
    if data.times is None or not data.ratings.nnz:
        return np.zeros(data.ratings.columns, np.float32)
    marks = np.sort(data.times[:: len(data.times) // 1000 + 1])
    later = 1 - np.searchsorted(marks, data.times, "right") / len(marks)
    counts = np.bincount(data.ratings.indices, 0.5 ** (later / _HALF_LIFE), data.ratings.columns)
    return counts.astype(np.float32)


def usual_rating(community: Community) -> list[float]:
    """The mean strength of a rating, and its author's mean log activity and log followers."""
    ratings = community.ratings.matrix(len(community.items))
    if not ratings.nnz:
        return [1.0, 0.0, 0.0]
    strength = community.feedback.strengths(ratings.values[:: ratings.nnz // 100_000 + 1]).mean()
    logs = np.log1p(ratings.degrees), np.log1p(community.followers.degrees())
    return [
        max(float(strength), 0.1),
        *(float(np.average(x, weights=ratings.degrees)) for x in logs),
    ]


def item_stats_of(
    items: Array, community: Community, usual: list[float], recent: Array, executor: Executor
) -> Array:
    """A row of the eight columns for each item, each of about unit size."""
    table = np.empty((len(items), 8), np.float32)
    by_item, followers, feedback = community.raters, community.followers, community.feedback

    def fill(part: slice) -> None:
        raters = by_item.take(items[part], 0)
        sums = _sums(
            raters.arrays,
            feedback.strengths(raters.values),
            feedback.liked(raters.values),
            community.ratings.spans,
            followers.spans,
        )
        rows, counts = table[part], raters.degrees
        means = (sums[:, 1:] + _IMAGINED_RATINGS * np.array(usual)) / (
            counts[:, None] + _IMAGINED_RATINGS
        )
        rows[:, RATERS], rows[:, LIKES] = np.log1p(counts) / 3, np.log1p(sums[:, 0]) / 3
        rows[:, STRENGTH] = 3 * (means[:, 0] / usual[0] - 1)
        rows[:, ACTIVITY], rows[:, FAME] = (means[:, 1:] - usual[1:]).T
        rows[:, DAMPER] = (1 + counts) ** -0.15

    executor.in_blocks(fill, len(items), _BLOCK)
    table[:, TREND] = np.log1p(recent[items]) / 3
    table[:, RATERS_SQUARED] = table[:, RATERS] ** 2 / 2
    return table


@kernel
def _sums(
    raters: CsrArrays, strengths: Array, liked: Array, ratings: Array, followers: Array
) -> Array:
    indptr, users, _ = raters
    sums = np.zeros((len(indptr) - 1, 4))
    for item in range(len(sums)):
        for entry in range(indptr[item], indptr[item + 1]):
            user = users[entry]
            sums[item, 0] += liked[entry]
            sums[item, 1] += strengths[entry]
            sums[item, 2] += np.log(np.float32(1 + ratings[user, 1] - ratings[user, 0]))
            sums[item, 3] += np.log(np.float32(1 + followers[user, 1] - followers[user, 0]))
    return sums
