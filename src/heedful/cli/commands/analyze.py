"""`heedful analyze`."""

from typing import Annotated

from typer import Option

from heedful.cli import studies
from heedful.cli.options import Json, Ratings, Tables, Threads
lazy from heedful.reports.analysis import analysis_page
lazy from heedful.studies.social.influence import analyze


def command(
    ratings: Ratings,
    tables: Tables,
    pairs: Annotated[int, Option(metavar="N", help="Pairs of users in each sample.")] = 500_000,
    seed: studies.Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
    report: studies.Report = None,
) -> None:
    """Describe the data, and say whether follows predict attention or ratings."""
    studies.prepare_report(report, ratings, *tables.paths)
    result = analyze(tables.read(ratings), pairs=pairs, seed=seed, threads=threads)
    studies.deliver(
        result.to_json() if as_json else result, report, lambda: analysis_page(result), ratings
    )
