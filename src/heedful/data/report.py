"""What a read found, and everything that it merged or left out."""

from dataclasses import asdict, dataclass, field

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

    def facts(self) -> dict[str, object]:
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
