"""`heedful simulate`."""

from typing import Annotated

from typer import Option

from heedful.cli import studies
from heedful.cli.options import Json
from heedful.cli.progress import progress_bar
lazy from heedful.reports.simulation import simulation_page
lazy from heedful.studies.choices.simulation import simulate


def command(
    rounds: Annotated[int, Option(metavar="N", help="Choices that each persona makes.")] = 200,
    repeats: Annotated[int, Option(metavar="N", help="Runs, each with a new catalogue.")] = 50,
    choosers: Annotated[
        bool, Option(help="Also run noisy people, and others who break the paper's assumptions.")
    ] = True,
    seed: studies.Seed = 0,
    as_json: Json = False,
    report: studies.Report = None,
) -> None:
    """Compare the profile learners on simulated people who choose hotels."""
    studies.prepare_report(report)
    with progress_bar() as progress:
        result = simulate(rounds, repeats, seed, choosers, progress)
    studies.deliver(
        result.to_json() if as_json else result, report, lambda: simulation_page(result)
    )
