"""The options that several commands share, and what they turn into."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from heedful.cli.printing import note
from heedful.errors import HeedfulError
lazy from heedful.cluster.reading import read_sharded
lazy from heedful.data.dataset import Dataset
lazy from heedful.data.io.named import read_named
lazy from heedful.models.base import Model
lazy from heedful.models.registry import DEFAULT, configure

MODEL_HELP = "blend (the default), htpf, htpf-a, hpf, spf, trustsvd, als or popular."


class TableName(type(Path())):  # type: ignore[misc]
    """A path that keeps its text, since it may be a query, in which `//` is not `/`."""

    text = ""

    def __str__(self) -> str:
        return self.text or super().__str__()

    __fspath__ = __str__


def table_name(text: str) -> Path:
    name = TableName(text)
    name.text = str(text)
    return name


def table_option(columns: str) -> Any:
    return Option(metavar="FILE", parser=table_name, help=f"Table of {columns}.")


Ratings = Annotated[
    Path,
    Argument(
        metavar="RATINGS",
        parser=table_name,
        help="Table of user, item, rating, time; a data set's name; or -.",
    ),
]
ModelFile = Annotated[Path, Argument(metavar="FILE", help="A model file from `heedful fit`.")]
Follows = Annotated[Path | None, table_option("user, target")]
Items = Annotated[Path | None, table_option("item, title, attributes")]
Choices = Annotated[Path | None, table_option("user, list, item, chosen")]
Mutual = Annotated[bool, Option("--mutual", help="Every follow also runs the other way.")]
Attributes = Annotated[
    list[str] | None,
    Option(
        "--attributes",
        metavar="NAME[:TYPE]",
        help="Use the attributes so named. TYPE is number, category, boolean, date, code, "
        "tags, text or vector.",
    ),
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
Cluster = Annotated[
    str | None,
    Option(
        "--cluster",
        metavar="local|ADDRESS",
        help="Work on a Dask scheduler's cluster, or on --threads processes here.",
    ),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write a .csv, .parquet or .jsonl file."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]


@dataclass(frozen=True)
class Format:
    """How any table is written. Name it as a command's parameter to get its options."""

    columns: Annotated[
        list[str] | None,
        Option("--columns", metavar="ROLE=NAME", help="Name a column, as in user=member_no."),
    ] = None
    encoding: Annotated[str, Option(metavar="NAME", help="The tables' text encoding.")] = "utf-8"
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None
    dates: Annotated[str | None, Option(metavar="dmy|mdy", help="The order in 01/02/2024.")] = None
    signs: Annotated[
        list[str] | None,
        Option("--sign", metavar="EVENT=1|-1", help="A kind of event that attracts or repels."),
    ] = None
    database: Annotated[
        str | None,
        Option(
            "--source",
            metavar="DATABASE",
            help="A SQLite file or PostgreSQL URL, for tables given as SQL.",
        ),
    ] = None

    @property
    def options(self) -> dict[str, Any]:
        """Keyword arguments for any table reader."""
        options = {field.name: getattr(self, field.name) for field in fields(Format)}
        options["source"] = options.pop("database")
        pairs = (text.rpartition("=") for text in self.signs or ())
        return options | {"signs": {word or sign: _value(sign) for word, _, sign in pairs}}


@dataclass(frozen=True)
class Tables(Format):
    """The tables that go with a ratings table, and how to read them all."""

    follows: Follows = None
    items: Items = None
    choices: Choices = None
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="stars, counts or visits.")
    ] = None
    scale: Annotated[float | None, Option(metavar="TOP", help="The highest star rating.")] = None
    lowest: Annotated[
        float | None, Option(metavar="BOTTOM", help="The lowest rating, if it is below 0.")
    ] = None
    unrated: Annotated[
        float | None, Option(metavar="VALUE", help="The rating that means seen and not rated.")
    ] = None
    goal: Annotated[
        str | None, Option(metavar="EVENT", help="The kind of event that the site cares for.")
    ] = None
    mutual: Mutual = False
    attributes: Attributes = None

    @property
    def paths(self) -> tuple[Path | None, ...]:
        return self.follows, self.items, self.choices

    def read(self, ratings: Path, cluster: Any = None) -> Dataset:
        """Read a ratings table or a named data set, and note the load report."""
        options = {each.name: getattr(self, each.name) for each in fields(Tables)} | self.options
        del options["database"]
        data = read_sharded(cluster, ratings, **options) or read_named(ratings, **options)
        note(data.report)
        return data


@dataclass(frozen=True)
class Fitting(Tables):
    """The tables, and the model to fit to them."""

    model: ModelName = None
    settings: Settings = None
    threads: Threads = None
    cluster: Cluster = None
    checkpoint: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the fit here as it goes, and resume from here."),
    ] = None
    checkpoint_every: Annotated[
        float | None, Option(metavar="SECONDS", help="The time between checkpoints (60).")
    ] = None


def with_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """`command`, with each group of options spread into one option for each field."""
    signature = inspect.signature(command, eval_str=True)
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if is_dataclass(parameter.annotation)
    }
    own = [parameter for name, parameter in signature.parameters.items() if name not in groups]
    for group in groups.values():
        spread = inspect.signature(group, eval_str=True).parameters.values()
        own += sorted(spread, key=lambda parameter: hasattr(Format, parameter.name))

    def gathered(**values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        return command(**values)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]
    gathered.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    gathered.__doc__ = command.__doc__
    return gathered


def choose_model(name: str | None, settings: list[str] | None = None) -> Model:
    """The model that `--model` and `--set` describe. Of two values for a key, the later wins."""
    values: dict[str, Any] = {}
    for text in settings or ():
        if text.lower().endswith(".json"):
            tuned_name, tuned = _tuned(Path(text))
            if name is not None and name.lower() != tuned_name:
                raise HeedfulError(f"{text} holds settings for {tuned_name}, not for {name}")
            name = tuned_name
            values |= tuned
        else:
            key, equals, value = text.partition("=")
            if not equals:
                raise HeedfulError(f'--set takes KEY=VALUE or a .json file, not "{text}"')
            values[key.strip().replace("-", "_")] = _value(value.strip())
    return configure(name or DEFAULT, values)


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
