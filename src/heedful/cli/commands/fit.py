"""`heedful fit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.cli.options import Fitting, Ratings
from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.sources import fit_tables


def command(
    ratings: Ratings,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model file.")],
    fitting: Fitting,
) -> None:
    """Fit a model to a ratings table, and save it."""
    check_output(output, ratings, *fitting.paths, table=False)
    fit_tables(ratings, fitting).save(output)
    note(f"Wrote {output}")
