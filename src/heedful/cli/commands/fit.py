"""`heedful fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.cli.options import Fitting, Ratings
from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.sources import fitted


def command(
    ratings: Ratings,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model file.")],
    fitting: Fitting,
) -> None:
    """Fit a model to a ratings table, and save it.

    A long fit keeps a checkpoint in FILE.checkpoint, and the same command resumes from it.
    """
    check_output(output, ratings, *fitting.paths, table=False)
    checkpoint = fitting.checkpoint or output.with_name(f"{output.name[:200]}.checkpoint")
    with fitted(ratings, replace(fitting, checkpoint=checkpoint), output) as (recommender, _):
        recommender.save(output)
    note(f"Wrote {output}")
