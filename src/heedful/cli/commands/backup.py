"""`heedful backup`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.cli.options import ModelFile
from heedful.cli.printing import note
from heedful.cli.service import Database, Force, open_served
lazy from heedful.service.backups import backup


def command(
    file: ModelFile,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Write the backup here.")],
    db: Database = None,
    force: Force = False,
) -> None:
    """Make one consistent copy of a served model and its database. The service can go on."""
    with open_served(file, db) as served:
        position = backup(served.store, output, force)
    note(f"Wrote {output}, up to event {position:,}")
