"""The options that several commands share, and what they turn into."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from heedful.cli.printing import note
from heedful.errors import HeedfulError

if TYPE_CHECKING:
    from heedful.data.dataset import Dataset
    from heedful.models.base import Model

MODEL_HELP = "blend (the default), htpf, htpf-a, hpf, spf, trustsvd, als or popular."

Ratings = Annotated[
    Path,
    Argument(metavar="RATINGS", help="Table of user, item, and optional rating and time; or -."),
]
ModelFile = Annotated[Path, Argument(metavar="FILE", help="A model file from `heedful fit`.")]
Follows = Annotated[Path | None, Option(metavar="FILE", help="Table of user, target.")]
Items = Annotated[Path | None, Option(metavar="FILE", help="Table of item, title, attributes.")]
Choices = Annotated[Path | None, Option(metavar="FILE", help="Table of user, list, item, chosen.")]
Kind = Annotated[
    str | None,
    Option("--kind", metavar="KIND", help="What the values are: stars, counts or visits."),
]
Mutual = Annotated[bool, Option("--mutual", help="Every follow also runs the other way.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="ROLE=NAME", help="Name a column outright, as in user=member_no."),
]
Encoding = Annotated[str, Option(metavar="NAME", help="The tables' text encoding.")]
Attributes = Annotated[
    list[str] | None,
    Option("--attribute", metavar="NAME", help="Use only the item attributes so named."),
]
ModelName = Annotated[str | None, Option("--model", metavar="NAME", help=MODEL_HELP)]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="A model setting, as in factors=64; or the JSON file from `heedful tune`.",
    ),
]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use; by default, all.")]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write a .csv, .parquet or .jsonl file."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]


def read_data(
    ratings: Path,
    follows: Path | None = None,
    items: Path | None = None,
    choices: Path | None = None,
    *,
    kind: str | None = None,
    mutual: bool = False,
    columns: list[str] | None = None,
    encoding: str = "utf-8",
    attributes: list[str] | None = None,
) -> Dataset:
    """Read the tables that the options name, and note the load report."""
    from heedful.data.reading import read

    data = read(
        ratings,
        follows,
        items,
        choices,
        kind=kind,
        mutual=mutual,
        columns=column_names(columns),
        encoding=encoding,
        attributes=attributes or None,
    )
    note(data.report)
    return data


def column_names(columns: list[str] | None) -> dict[str, str] | None:
    """The `--column` options as a mapping from role to name."""
    return dict(_pair("--column", "ROLE=NAME", text) for text in columns or ()) or None


def choose_model(name: str | None, settings: list[str] | None = None) -> Model:
    """The model that `--model` and `--set` describe. Of two values for a key, the later wins."""
    from heedful.models.registry import DEFAULT, configure

    values: dict[str, Any] = {}
    for text in settings or ():
        if text.lower().endswith(".json"):
            tuned_name, tuned = _tuned(Path(text))
            if name is not None and name.lower() != tuned_name:
                raise HeedfulError(f"{text} holds settings for {tuned_name}, not for {name}")
            name = tuned_name
            values |= tuned
        else:
            key, value = _pair("--set", "KEY=VALUE", text)
            values[key.replace("-", "_")] = _value(value)
    return configure(name or DEFAULT, values)


def _pair(option: str, form: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise HeedfulError(f'{option} takes {form}, not "{text}"')
    return key.strip(), value.strip()


def _value(text: str) -> Any:
    words = {"true": True, "false": False, "none": None, "null": None, "auto": None}
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return words.get(text.lower(), text)


def _tuned(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        result = json.loads(path.read_bytes())
        return result["model"].lower(), dict(result["settings"])
    except OSError as error:
        raise HeedfulError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise HeedfulError(
            f'{path} is not a result of `heedful tune`: JSON with "model" and "settings"'
        ) from error
