"""What a read found, and everything that it merged or left out."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.rows import pair_keys
from heedful.data.dataset import Dataset
from heedful.data.events.actions import Actions, Tally
from heedful.data.events.kinds import MAX_KINDS
from heedful.data.tables.column import counted, quoted

_FULL_OF_REPEATS = 0.15


@dataclass(frozen=True)
class Report:
    """`follows_with_ratings` is the share of follows whose two users both have ratings.

    `events` has each kind's `count` and `sign`. `repeat_share` is the share of the goal's events,
    or of all visits and counts, in which someone came back to an item.
    """

    rows: int
    ratings: int
    users: int
    items: int
    feedback: str
    repeats: int = 0
    no_value: int = 0
    follows: int | None = None
    self_follows: int = 0
    distrusts: int = 0
    repeated_follows: int = 0
    follows_with_ratings: float | None = None
    listed_items: int | None = None
    unlisted_items: int = 0
    attributes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    lists: int | None = None
    choosers: int = 0
    chosen: int = 0
    shown_attributes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    events: dict[str, dict[str, int]] = field(default_factory=dict)
    goal: str | None = None
    repeat_share: float = 0.0
    guests: int = 0
    returns: int = 0
    cancellations: int = 0

    def facts(self) -> dict[str, Any]:
        """The same, for JSON."""
        return asdict(self)

    def lines(self) -> list[str]:
        lines = [
            f"ratings: {counted(self.rows, 'row')}, read as {self.feedback}; "
            f"{counted(self.users, 'user')}, {counted(self.items, 'item')}; "
            f"{counted(self.repeats, 'repeat')} merged, "
            f"{counted(self.no_value, 'row')} with no value"
        ]
        if self.events.keys() - {"rating", "subtract"}:
            signs = {1: "+", 0: "0", -1: "-"}
            kinds = [f"{n} {e['count']:,} ({signs[e['sign']]})" for n, e in self.events.items()]
            lines.append(f"events: {', '.join(kinds)}; the goal is {self.goal}")
        if self.repeat_share >= _FULL_OF_REPEATS:
            lines.append(
                f"people come back to an item in {self.repeat_share:.0%} of these events; lists "
                "leave out what they have seen unless you ask with repeats=True or --repeats"
            )
        if self.follows is not None:
            parts = [f"{self.follows:,}", f"{counted(self.self_follows, 'self-follow')} dropped"]
            if self.distrusts:
                parts.append(f"{self.distrusts:,} with a weight of 0 or less dropped")
            if self.repeated_follows:
                parts.append(f"{counted(self.repeated_follows, 'repeat')} merged")
            parts.append(f"{self.follows_with_ratings or 0:.0%} join two users who have ratings")
            lines.append("follows: " + "; ".join(parts))
        if self.listed_items is not None:
            missing = f", and {self.unlisted_items:,} more with no row" * bool(self.unlisted_items)
            lines.append(
                f"items: {self.listed_items:,}{missing}; "
                f"attributes: {', '.join(self.attributes) or 'none'}"
            )
        if self.lists is not None:
            own = f"; attributes: {', '.join(self.shown_attributes)}" * bool(self.shown_attributes)
            lines.append(
                f"choices: {counted(self.lists, 'list')} shown to "
                f"{counted(self.choosers, 'user')}, {counted(self.chosen, 'item')} chosen{own}"
            )
        if self.left_out:
            reasons = [f"{quoted(name)[1:-1]} ({why})" for name, why in self.left_out.items()]
            more = f" and {len(reasons) - 20:,} more" * (len(reasons) > 20)
            lines.append(f"columns left out: {', '.join(reasons[:20])}{more}")
        return lines + self.notes

    def __str__(self) -> str:
        return "\n".join(self.lines())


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
