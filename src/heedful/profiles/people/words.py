"""Profiles and their contributions, in words and in the attributes' own units."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl

from heedful.profiles.learner import Trait
from heedful.profiles.space import Axis

REPEAT = "chosen before"

_COLUMNS = {
    "attribute": pl.String,
    "kind": pl.String,
    "ideal": pl.Float64,
    "low": pl.Float64,
    "high": pl.Float64,
    "favourite": pl.String,
    "weight": pl.Float64,
    "confidence": pl.Float64,
    "choices": pl.Int64,
    "summary": pl.String,
}


class Reason(NamedTuple):
    """One attribute's part of a served score."""

    attribute: str
    contribution: float
    text: str


def profile_frame(records: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            pl.Series(name, [record[name] for record in records], dtype)
            for name, dtype in _COLUMNS.items()
        ]
    )


def unknown_record(axis: Axis, weight: float) -> dict[str, Any]:
    """A profile's row for someone of whom nothing is known."""
    known = {"attribute": axis.name, "kind": axis.kind, "weight": weight, "confidence": 0.0}
    summary = f"{axis.name}: nothing learned yet"
    return dict.fromkeys(_COLUMNS) | known | {"choices": 0, "summary": summary}


def trait_record(trait: Trait, choices: int) -> dict[str, Any]:
    axis = trait.axis
    summary = f"{axis.name}: {_wish(trait)}, weight {trait.weight:.2f}"
    if trait.confidence is not None:
        summary += f" ({min(trait.confidence, 0.99):.0%} sure)"
    return {
        "attribute": axis.name,
        "kind": axis.kind,
        "ideal": trait.ideal if axis.numeric else None,
        "low": trait.low,
        "high": trait.high,
        "favourite": None if axis.numeric else axis.said(trait.ideal),
        "weight": trait.weight,
        "confidence": trait.confidence,
        "choices": choices,
        "summary": summary,
    }


def reason_text(trait: Trait, value: float, own: bool) -> str:
    whose = "your" if own else "other people's"
    subject = "It" if trait.axis.kind == "item" else f"Its {trait.axis.name}"
    return (
        f"{subject} is {trait.axis.said(value)}; by {whose} choices, the ideal is {_wish(trait)}."
    )


def _wish(trait: Trait) -> str:
    axis = trait.axis
    if not axis.numeric:
        return axis.said(trait.ideal)
    if trait.ideal <= axis.low or trait.ideal >= axis.high:
        end = "lowest" if trait.ideal <= axis.low else "highest"
        return f"the {end}, near {axis.said(trait.ideal)}"
    # Three figures are as many as choices can tell, unless the range is narrow, as with years.
    rounded = float(f"{trait.ideal:.3g}")
    close = abs(rounded - trait.ideal) < 0.01 * (axis.high - axis.low)
    return f"near {axis.said(rounded if close else trait.ideal)}"
