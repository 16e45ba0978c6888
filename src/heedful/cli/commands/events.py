"""`heedful events`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.cli.options import ModelFile
from heedful.cli.printing import note
from heedful.cli.service import Database, Force, open_served
lazy from heedful.data.feedback import Feedback
lazy from heedful.service.log.export import export
lazy from heedful.storage.archive import peek


def command(
    file: ModelFile,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Write the tables here.")],
    db: Database = None,
    parquet: Annotated[bool, Option("--parquet", help="Write Parquet, not CSV.")] = False,
    force: Force = False,
) -> None:
    """Export a service's stored events as tables."""
    with open_served(file, db) as served:
        feedback = Feedback.from_facts(peek(file)[1].get("feedback", {}))
        paths = export(served.store, feedback, output, "parquet" if parquet else "csv", force)
        pruned = served.store.head().pruned
    note("\n".join(f"Wrote {path}" for path in paths) or "No events are stored.")
    if pruned:
        note(f"Events up to number {pruned:,} have been pruned. Only the model holds them.")
