"""A score's terms, in words that a visitor could be shown."""

from dataclasses import dataclass, field, replace

from heedful.data.events.rule import ABSENT
from heedful.models.base import MEASURES, NO_ROWS, Term
from heedful.models.community import Query
from heedful.ranking.personal import Personal
from heedful.state.state import State

ASPECTS = {"notice": "would notice", "like": "would like", "baseline": "baseline"}
CHOICE_ASPECT = "would choose"

CROWD = 10
"""A count or a mean is given only over this many people, so that no one's act can be read."""


@dataclass(frozen=True, slots=True)
class Reason:
    """One part of a served score. `users` and `items` are the ids of those that `reason` names."""

    aspect: str
    signal: str
    contribution: float
    reason: str
    users: list[str | int] = field(default_factory=list)
    items: list[str | int] = field(default_factory=list)


def reasons_for(person: Personal, item: int, names: bool) -> list[Reason]:
    """They sum to the score. Only with `names` do they tell of the people whom one follows."""
    state, query = person.state, person.query
    terms = person.scorer.explain(query, item) if state.rated else []
    reasons = [reason_for(state, query, item, t) for t in (terms if names else _anonymous(terms))]
    reasons += [Reason(CHOICE_ASPECT, *part) for part in person.reasons(item)]
    return sorted(reasons, key=lambda each: (each.aspect == "baseline", -each.contribution))


def reason_for(state: State, query: Query, item: int, term: Term) -> Reason:
    people = [row for row in term.users.tolist() if row in query.follows]
    grounds = [row for row in term.items.tolist() if _is_ground(state, query, row, term)]
    evidence = []
    if people:
        names = [state.users.texts[row] for row in people]
        more = _followed_fans(state, query, item) - len(names) if term.social else 0
        named = _joined([*names, f"{more:,} more"] if more > 0 else names)
        evidence.append(f"{named} did" if term.social else f"you follow {named}")
    if grounds:
        verb = "picked" if state.community.feedback.adds else "rated"
        verb = "share" if term.signal == "neighbours" else verb
        verb = "turned down" if all(_disliked(state, query, row) for row in grounds) else verb
        evidence.append(f"you {verb} {_joined([_entry(state, query, row) for row in grounds])}")
    measure = (term.measure or MEASURES[term.signal]) + (
        figure := _figure(state, term.signal, item)
    )
    if term.measure and term.contribution and not (evidence or figure or term.aspect == "baseline"):
        side = "In its favour" if term.contribution > 0 else "Against it"
        measure = f"{side}: {measure[0].lower()}{measure[1:]}"
    return Reason(
        ASPECTS[term.aspect],
        term.signal,
        float(term.contribution),
        f"{measure}: {'; '.join(evidence)}." if evidence else f"{measure}.",
        [state.users.id(row) for row in people],
        [state.items.id(row) for row in grounds],
    )


def _anonymous(terms: list[Term]) -> list[Term]:
    """The social terms join another: with one followee, their size alone would tell on them."""
    social = sum(term.contribution for term in terms if term.social)
    terms = [replace(term, users=NO_ROWS) for term in terms if not term.social]
    if not social:
        return terms
    hosts = [
        at
        for at, term in enumerate(terms)
        if term.signal in ("neighbours", "taste", "attention", "preference")
    ]
    if not hosts:
        return [*terms, Term("neighbours", "notice", social)]
    host = min(hosts, key=lambda at: terms[at].signal != "neighbours")
    terms[host] = replace(terms[host], contribution=terms[host].contribution + social)
    return terms


def _value(query: Query, item: int) -> float:
    return next(iter(query.values[query.items == item].tolist()), ABSENT)


def _disliked(state: State, query: Query, item: int) -> bool:
    feedback, value = state.community.feedback, _value(query, item)
    return value == 0 if feedback.adds else 0 <= value < feedback.scale / 2


def _is_ground(state: State, query: Query, item: int, term: Term) -> bool:
    """What a person disliked is grounds only against an item, and the rest only for it.

    A term that words itself is centred on 0, so its sign says which way it counts.
    """
    if term.signal.startswith("dislike"):
        return True
    return not _disliked(state, query, item) and not (term.measure and term.contribution < 0)


def _followed_fans(state: State, query: Query, item: int) -> int:
    """How many of the people whom one follows liked the item."""
    community = state.community
    values = community.values(query.follows, query.follows * 0 + item)
    return int(community.feedback.liked(values).sum())


def _figure(state: State, signal: str, item: int) -> str:
    feedback = state.community.feedback
    if signal not in ("popularity", "quality"):
        return ""
    values = state.community.raters.row(item)[1]
    if signal == "popularity" and len(values) >= CROWD:
        return f": {len(values):,} people have {'seen' if feedback.adds else 'rated'} it"
    values = feedback.shown(values[values >= 0])
    if signal == "quality" and len(values) >= CROWD and not feedback.adds:
        return f": {values.mean():.1f} of {feedback.top:g}"
    return ""


def _entry(state: State, query: Query, item: int) -> str:
    """As in `Sea View (5 of 5)`."""
    titles, feedback, value = state.catalogue.titles, state.community.feedback, _value(query, item)
    name = (titles and titles[item]) or state.items.texts[item]
    if not feedback.adds and value >= 0:
        return (
            f"{name} ({feedback.shown(query.values[query.items == item])[0]:g} of {feedback.top:g})"
        )
    counted = value > 1 and not feedback.events.words
    return f"{name} ({value:,.0f} times)" if counted else name


def _joined(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
