"""`heedful replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heedful.cli import studies
from heedful.cli.options import Attributes, Format, Items, Json, Threads
from heedful.cli.progress import progress_bar
lazy from heedful.profiles.bayes import Bayes
lazy from heedful.reports.replay import replay_page
lazy from heedful.studies.choices.replay import replay


def command(
    log: Annotated[
        Path,
        Argument(metavar="LOG", help="Table of user, list, item, chosen; or Metarank's events."),
    ],
    form: Format,
    items: Items = None,
    attributes: Attributes = None,
    folds: Annotated[int, Option(metavar="N", help="Groups that the people are cut into.")] = 3,
    position: Annotated[bool, Option(help="Allow for people favouring the top of a list.")] = True,
    seed: studies.Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
    report: studies.Report = None,
) -> None:
    """Predict each choice in a log before learning from it, beside four baselines."""
    studies.prepare_report(report, log, items)
    learner = Bayes(position=position)
    with progress_bar() as progress:
        result = replay(
            log, items, learner, folds, seed, attributes or None, threads, progress, **form.options
        )
    studies.deliver(result.to_json() if as_json else result, report, lambda: replay_page(result))
