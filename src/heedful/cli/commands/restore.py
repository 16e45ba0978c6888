"""`heedful restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.service import Database, Force, require_service
lazy from heedful.service.backups import restore


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder from `heedful backup`.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model file.")],
    db: Database = None,
    force: Force = False,
) -> None:
    """Bring back a model and its database from a backup. Stop the service first."""
    require_service()
    check_output(output, table=False)
    position, erased = restore(folder, output, db, force)
    note(f"Restored {output}, up to event {position:,}")
    if erased:
        note("The people who were erased after the backup have been erased again.")
