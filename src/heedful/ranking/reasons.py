"""A score's terms, in words that name the people and items behind them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from heedful.models.base import MEASURES, Term
from heedful.models.community import Query
from heedful.state.state import State

ASPECTS = {"notice": "would notice", "like": "would like", "baseline": "baseline"}
CHOICE_ASPECT = "would choose"


@dataclass(frozen=True, slots=True)
class Reason:
    """One part of a served score. `users` and `items` are the ids that `reason` names."""

    aspect: str
    signal: str
    contribution: float
    reason: str
    users: list[Any] = field(default_factory=list)
    items: list[Any] = field(default_factory=list)


def reason_for(site: State, query: Query, item: int, term: Term) -> Reason:
    users = [site.users.id(row) for row in term.users.tolist()]
    items = [site.items.id(row) for row in term.items.tolist()]
    evidence = []
    if users:
        names = _joined([str(user) for user in users])
        if term.signal in ("followees", "followers"):
            evidence.append(f"{names} did")
        elif np.isin(term.users, query.follows).all():
            evidence.append(f"you follow {names}")
        else:
            evidence.append(f"among them {names}")
    if items:
        verb = "rated" if site.community.feedback.kind == "stars" else "picked"
        history = [_history_entry(site, query, row) for row in term.items.tolist()]
        shared = term.signal == "neighbours"
        evidence.append(f"you {'share' if shared else verb} {_joined(history)}")
    measure = term.measure or _measure(site, term.signal, item)
    text = f"{measure}: {'; '.join(evidence)}." if evidence else f"{measure}."
    return Reason(ASPECTS[term.aspect], term.signal, float(term.contribution), text, users, items)


def reasons_frame(reasons: list[Reason]) -> pl.DataFrame:
    types = {"aspect": pl.String, "signal": pl.String, "contribution": pl.Float64}
    return pl.DataFrame(
        [
            pl.Series(name, [getattr(reason, name) for reason in reasons], dtype)
            for name, dtype in (types | {"reason": pl.String}).items()
        ]
    )


def _measure(site: State, signal: str, item: int) -> str:
    stars = site.community.feedback.kind == "stars"
    if signal == "popularity":
        raters = site.community.raters.degree(item)
        people = "1 person has" if raters == 1 else f"{raters:,} people have"
        return f"How popular it is: {people} {'rated' if stars else 'picked'} it"
    if signal == "quality":
        values = site.community.raters.row(item)[1]
        values = values[values >= 0]
        if not stars or not len(values):
            return "How well it is liked"
        return f"How well it is rated: {values.mean():.1f} of {site.community.feedback.scale:g}"
    if signal == "preference" and not stars:
        return "How often you return to items of this kind"
    return MEASURES[signal]


def _history_entry(site: State, query: Query, item: int) -> str:
    """As in `Sea View (h7, 5 of 5)`."""
    titles, feedback = site.catalogue.titles, site.community.feedback
    title = None if titles is None else titles[item]
    details = [site.items.texts[item]] if title else []
    for value in query.values[query.items == item].tolist():
        if feedback.kind == "stars" and value >= 0:
            details.append(f"{value:g} of {feedback.scale:g}")
        elif value > 1:
            details.append(f"{value:,.0f} times")
    name = title or site.items.texts[item]
    return f"{name} ({', '.join(details)})" if details else name


def _joined(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
