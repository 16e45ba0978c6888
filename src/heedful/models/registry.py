"""Models by name. One line here gives a model the contract tests, the commands and the service."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

from heedful.errors import HeedfulError
from heedful.models.base import Model

MODELS = {
    "blend": "blend.Blend",
    "htpf": "poisson.HTPF",
    "htpf-a": "poisson.HTPFAttention",
    "hpf": "poisson.HPF",
    "spf": "spf.SPF",
    "trustsvd": "trustsvd.TrustSVD",
    "als": "als.ALS",
    "popular": "popular.Popular",
    "trending": "trending.Trending",
}
DEFAULT = "blend"


def model_class(name: str) -> Any:
    if name.lower() not in MODELS:
        raise HeedfulError(f'there is no model "{name}"; choose from {", ".join(MODELS)}')
    module, class_name = MODELS[name.lower()].split(".")
    return getattr(import_module(f"heedful.models.{module}"), class_name)


def configure(name: str, settings: Mapping[str, Any] | None = None) -> Model:
    """A model from its name and settings. A part's setting has a dotted key: `als.factors`."""
    return _changed(model_class(name)(), settings or {})


def settings_of(model: Any) -> dict[str, Any]:
    """The flat settings from which `configure` makes the same model."""
    settings: dict[str, Any] = {}
    for field in fields(model):
        value = getattr(model, field.name)
        if isinstance(value, Model):
            settings |= {f"{field.name}.{key}": part for key, part in settings_of(value).items()}
        else:
            settings[field.name] = value.item() if hasattr(value, "item") else value
    return settings


def _changed(model: Any, settings: Mapping[str, Any]) -> Any:
    known = settings_of(model)
    for key in settings:
        if key not in known:
            choices = f"choose from {', '.join(known)}" if known else "it has none"
            raise HeedfulError(f'{model.label} has no setting "{key}"; {choices}')
    values = {}
    for field in fields(model):
        value = getattr(model, field.name)
        if isinstance(value, Model):
            prefix = f"{field.name}."
            own = {
                key.removeprefix(prefix): settings[key]
                for key in settings
                if key.startswith(prefix)
            }
            values[field.name] = _changed(value, own)
        else:
            values[field.name] = settings.get(field.name, value)
    return type(model)(**values)
