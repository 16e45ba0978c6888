"""Profiles and their contributions, in words and in the attributes' own units."""

import math
from typing import Any, NamedTuple

lazy import polars as pl

from heedful.profiles.learner import Trait
from heedful.profiles.space import Axis

REPEAT, CLICKS = "chosen before", "click rate"

_ANSWERS = {"true": "yes", "false": "no"}
_COLUMNS: dict[str, Any] = {
    "attribute": str,
    "kind": str,
    "ideal": float,
    "low": float,
    "high": float,
    "fine_from": float,
    "fine_to": float,
    "favourite": str,
    "weight": float,
    "confidence": float,
    "choices": int,
    "summary": str,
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


def trait_record(trait: Trait, choices: int, informed: bool) -> dict[str, Any]:
    axis = trait.axis
    summary = f"{axis.name}: {_wish(trait)}, weight {trait.weight:.2f}"
    if trait.confidence is not None:
        summary += f" ({min(trait.confidence, 0.99):.0%} sure)"
    summary += _leeway(trait)
    if informed and not trait.own:
        summary += ", mostly from other people" if choices else ", from other people"
    fine_from, fine_to = trait.fine or (None, None)
    return {
        "attribute": axis.name,
        "kind": axis.kind,
        "ideal": trait.ideal if axis.numeric else None,
        "low": trait.low,
        "high": trait.high,
        "fine_from": fine_from,
        "fine_to": fine_to,
        "favourite": None if axis.numeric else axis.said(trait.ideal),
        "weight": trait.weight,
        "confidence": trait.confidence,
        "choices": choices,
        "summary": summary,
    }


def reason_text(trait: Trait, value: float, part: float, has_chosen: bool, informed: bool) -> str:
    """`part` is what the value adds. `informed` says that people start from what others chose."""
    axis, best = trait.axis, "the ideal" if trait.axis.numeric else "the favourite"
    if has_chosen and trait.own:
        grounds = f"by your choices, {best}"
    elif informed:
        grounds = f"{'mostly ' * has_chosen}by other people's choices, {best}"
    else:
        grounds = "with little to go on yet, the best guess"
    name, wish = axis.name.replace("_", " "), _wish(trait) + _leeway(trait)
    said = axis.said(round(value, 1) if axis.searched else value)
    if axis.kind == "boolean":
        said, wish = _ANSWERS.get(said, said), _ANSWERS[wish]
    said += " km" * (axis.searched and not math.isnan(value)) + ", which counts for it" * (part > 0)
    return f"{name[:1].upper()}{name[1:]}: {said}; {grounds} is {wish}."


def repeat_text(part: float) -> str:
    return f"You chose it recently{'' if part > 0 else ', and may want a change'}."


def _wish(trait: Trait) -> str:
    axis = trait.axis
    if not axis.numeric:
        return axis.said(trait.ideal)
    if trait.ideal <= axis.low or trait.ideal >= axis.high:
        return f"as {'low' if trait.ideal <= axis.low else 'high'} as possible"
    return f"near {_rounded(axis, trait.ideal)}"


def _leeway(trait: Trait) -> str:
    if not (trait.flat and trait.own and trait.fine):
        return ""
    low, high = (_rounded(trait.axis, end) for end in trait.fine)
    return f", and anything from {low} to {high} is fine"


def _rounded(axis: Axis, value: float) -> str:
    """Three figures are as many as choices can tell, unless the range is narrow, as with years."""
    rounded = float(f"{value:.3g}")
    return axis.said(rounded if abs(rounded - value) < 0.01 * (axis.high - axis.low) else value)
