"""`heedful inspect`."""

import json
from typing import Any

from heedful.cli.options import Json, ModelFile
from heedful.cli.printing import say
lazy from heedful.recommender.loading import load


def command(file: ModelFile, as_json: Json = False) -> None:
    """Check a model file, and describe its model, settings and data."""
    summary = load(file).summary()
    if as_json:
        say(json.dumps(summary, indent=2))
        return
    width = max(map(len, summary))
    for name, value in summary.items():
        if isinstance(value, dict):
            lines = [f"{key}: {_shown(part)}" for key, part in value.items()]
        else:
            lines = [_shown(value)]
        for place, line in enumerate(lines):
            say(f"{'' if place else name:{width}}  {line}")


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(part)}" for key, part in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.4g}"
    return "auto" if value is None else str(value)
