"""`heedful events`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.cli.options import ModelFile
from heedful.cli.printing import note
from heedful.cli.service import Database, open_store


def command(
    file: ModelFile,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Write the tables here.")],
    db: Database = None,
    parquet: Annotated[bool, Option("--parquet", help="Write Parquet, not CSV.")] = False,
    force: Annotated[bool, Option("--force", help="Replace files that are there.")] = False,
) -> None:
    """Export a service's stored events as tables."""
    with open_store(file, db) as store:
        from heedful.service.log.export import export
        from heedful.storage.archive import peek

        stars = peek(file)[1]["feedback"]["kind"] == "stars"
        paths = export(store, stars, output, "parquet" if parquet else "csv", force)
    note("\n".join(f"Wrote {path}" for path in paths) or "No events are stored.")
