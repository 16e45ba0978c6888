"""Which settings a search varies, and how far."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

lazy from optuna import distributions

from heedful.errors import HeedfulError
from heedful.models.base import Model
from heedful.models.registry import configure, settings_of


def search_space(model: Model, space: Any, fixed: Collection[str]) -> dict[str, Any]:
    """An Optuna distribution for each setting to vary. Every end and choice is checked first."""
    if space is None:
        given, defaults = settings_of(model), settings_of(type(model)())
        space = {
            key: span
            for key, span in _usual_ranges(model).items()
            if given[key] == defaults[key] and key not in fixed
        }
    if not isinstance(space, Mapping):
        raise HeedfulError('space must map settings to ranges, as in {"factors": (16, 256)}')
    if not space:
        raise HeedfulError(f"{model.label} has no setting left to tune")
    return {key: _distribution(model, key, span) for key, span in space.items()}


def with_settings(model: Model, changes: Mapping[str, Any]) -> Model:
    return configure(model.name, settings_of(model) | dict(changes))


def _usual_ranges(model: Any) -> dict[str, tuple[float, float]]:
    ranges = dict(model.search_space)
    for field in fields(model):
        if isinstance(part := getattr(model, field.name), Model):
            ranges |= {f"{field.name}.{key}": span for key, span in _usual_ranges(part).items()}
    return ranges


def _distribution(model: Model, key: str, span: Any) -> Any:
    numeric = isinstance(span, tuple) and all(isinstance(end, Real) for end in span)
    if not (
        (numeric and len(span) == 2 and span[0] < span[1]) or (isinstance(span, list) and span)
    ):
        raise HeedfulError(f"{key} needs a low and a higher end, or a list of values, not {span!r}")
    for value in span:
        with_settings(model, {key: value})
    if isinstance(span, list):
        return distributions.CategoricalDistribution(span)
    low, high = span
    if (
        isinstance(low, Integral)
        and isinstance(high, Integral)
        and _only_whole(model, key, int(low))
    ):
        return distributions.IntDistribution(int(low), int(high), log=int(low) > 0)
    return distributions.FloatDistribution(float(low), float(high), log=float(low) > 0)


def _only_whole(model: Model, key: str, low: int) -> bool:
    """Whether the model refuses a fraction here, so that w from 0 to 1 is not just its two ends."""
    try:
        with_settings(model, {key: low + 0.5})
    except HeedfulError:
        return True
    return False
