"""`heedful fit`."""

import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from heedful.cli.options import Fitting, table_name
from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.service import Database, Holds, is_served, open_served
from heedful.cli.sources import fitted
from heedful.errors import HeedfulError
lazy from heedful.service.changes import install

_RATINGS = "Table of user, item, rating, time; a data set's name; or -. Without it, profiles alone."


def command(
    *,
    ratings: Annotated[
        Path | None, Argument(metavar="[RATINGS]", parser=table_name, help=_RATINGS)
    ] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model file.")],
    fitting: Fitting,
    db: Database = None,
    holds: Holds = None,
) -> None:
    """Fit a model to a ratings table, and save it.

    A long fit keeps a checkpoint in FILE.checkpoint, and the same command resumes from it. If FILE
    is served, the model takes in the stored events that the tables lack.
    """
    if ratings is None and not (fitting.items or fitting.choices):
        raise HeedfulError("name a ratings table, or give --items and --choices for profiles alone")
    tables = [path for path in (ratings, *fitting.paths) if path is not None]
    check_output(output, *tables, table=False)
    checkpoint = fitting.checkpoint or output.with_name(f"{output.name[:200]}.checkpoint")
    source: Any = ratings
    with ExitStack() as stack:
        served = stack.enter_context(open_served(output, db)) if is_served(output, db) else None
        until = served.store.head().position if served else 0
        written = max(map(_written, tables))
        with fitted(source, replace(fitting, checkpoint=checkpoint), output) as (recommender, _):
            if served is None:
                recommender.save(output)
            else:
                install(served, recommender, until, holds, written)
    note(f"Wrote {output}")


def _written(table: Path) -> int:
    """In microseconds. A query or a pipe is as of now."""
    try:
        return table.stat().st_mtime_ns // 1000
    except OSError:
        return time.time_ns() // 1000
