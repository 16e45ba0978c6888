"""`heedful reproduce`."""

from typing import Annotated

from typer import Option

from heedful.cli import studies
from heedful.cli.options import Json, Threads
from heedful.cli.progress import progress_bar
from heedful.errors import HeedfulError
lazy from heedful.reports.evaluation import reproduction_page
lazy from heedful.studies.lists.reproduction import MODELS, SETS, reproduce


def command(
    sets: Annotated[
        list[str] | None,
        Option(
            "--data", metavar="NAME", help="ciao, epinions, filmtrust or lastfm. Repeat for more."
        ),
    ] = None,
    models: studies.Models = None,
    folds: Annotated[int, Option(metavar="N", help="Random folds; 1 holds out a fifth.")] = 5,
    ndcg_users: studies.NdcgUsers = "all",
    controls: studies.Controls = False,
    seed: studies.Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
    markdown: Annotated[bool, Option("--markdown", help="Print the tables as Markdown.")] = False,
    report: studies.Report = None,
) -> None:
    """Rerun the HTPF paper, beside its figures: by default, every model on Ciao and Epinions."""
    if as_json and markdown:
        raise HeedfulError("choose one of --json and --markdown")
    studies.prepare_report(report)
    with progress_bar() as progress:
        result = reproduce(
            sets or SETS,
            studies.choose_models(models or list(MODELS)),
            folds,
            ndcg_users=studies.user_count(ndcg_users),
            controls=controls,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    text = result.to_json() if as_json else result.markdown() if markdown else result
    studies.deliver(text, report, lambda: reproduction_page(result))
