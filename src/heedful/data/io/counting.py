"""Counting a ratings table's rows for its report."""

from typing import Any, NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.rows import pair_keys
from heedful.data.dataset import Dataset
from heedful.data.events.actions import Actions, Tally
from heedful.data.events.kinds import MAX_KINDS


class RowCounts(NamedTuple):
    """A ratings table's rows, counted. `kinds` is all zeros for a table that has none."""

    rows: int
    no_value: int
    kinds: Array
    tally: Tally

    @classmethod
    def of(cls, rated: Actions) -> RowCounts:
        kinds = np.bincount([] if rated.kinds is None else rated.kinds, minlength=MAX_KINDS)
        return cls(len(rated), int(np.count_nonzero(rated.values < 0)), kinds, rated.tally)


def row_facts(data: Dataset, counts: RowCounts) -> dict[str, Any]:
    """The fields of a report that tell what became of the rows."""
    events, repeats = data.feedback.events, counts.rows - data.ratings.nnz
    facts: dict[str, Any] = counts.tally._asdict() | {"rows": counts.rows, "repeats": repeats}
    del facts["undated"]
    share = repeats / max(counts.rows, 1)
    if counts.kinds.any() and data.history is not None:
        goal, held = events.goal_among(counts.kinds), data.history.events
        facts["goal"] = events.names[goal]
        facts["events"] = {
            events.names[code]: {
                "count": int(counts.kinds[code]),
                "sign": int(np.sign(events.worths[code])),
            }
            for code in np.argsort(-counts.kinds, kind="stable")[: np.count_nonzero(counts.kinds)]
        }
        aimed = held.kinds == goal
        pairs = np.sort(pair_keys(data.history.entry_rows()[aimed], held.items[aimed]))
        share = np.count_nonzero(pairs[1:] == pairs[:-1]) / max(len(pairs), 1)
    return facts | {"no_value": counts.no_value, "repeat_share": float(share * data.feedback.adds)}
