"""What the commands that study batch models share: options, and ways to deliver a result."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.cli.options import MODEL_HELP, choose_model
from heedful.cli.output import check_output
from heedful.cli.printing import note, say
from heedful.errors import HeedfulError
lazy from heedful.models.base import Model
lazy from heedful.reports.page import Page, check_report

Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME",
        help=f"{MODEL_HELP.replace(' (the default)', '')} Repeat it to compare. Settings follow a "
        "colon, as in als:factors=64,iterations=15. A JSON file from `heedful tune` works too.",
    ),
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Also write a one-page HTML report.")]
Seed = Annotated[int, Option(metavar="N", help="Seeds the splits and samples.")]
Controls = Annotated[
    bool, Option("--controls", help="Also fit with the follow graph removed, and shuffled.")
]
NdcgUsers = Annotated[
    str,
    Option(metavar="N|all", help="Users in each fold who get the whole-ranking NDCG; 0 for none."),
]


def choose_models(texts: list[str]) -> list[Model]:
    models = []
    for text in texts:
        name, _, settings = text.partition(":")
        if text.lower().endswith(".json"):
            models.append(choose_model(None, [text]))
        else:
            models.append(choose_model(name, settings.split(",") if settings else None))
    return models


def user_count(text: str) -> int | None:
    if text.lower() == "all":
        return None
    try:
        return int(text)
    except ValueError:
        raise HeedfulError(f'--ndcg-users takes a whole number or "all", not "{text}"') from None


def prepare_report(path: Path | None, *inputs: Path | None) -> None:
    if path is not None:
        check_output(path, *inputs, table=False)
        check_report(path)


def deliver(
    text: object, report: Path | None, page: Callable[[], Page], about: object = ""
) -> None:
    """Print a result and write its report. A failure of either does not cost the other."""
    try:
        say(text)
    finally:
        if report is not None:
            made = page()
            replace(made, about=made.about or _named(about)).save(report)
            note(f"Wrote {report}")


def _named(source: object) -> str:
    """A report is passed around, so it has a file's name and not its path."""
    return source.name if isinstance(source, Path) else str(source)
