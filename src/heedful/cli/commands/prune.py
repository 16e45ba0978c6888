"""`heedful prune`."""

import time
from typing import Annotated

from typer import Option

from heedful.cli.options import ModelFile
from heedful.cli.printing import note
from heedful.cli.service import Database, open_served
from heedful.errors import check_number
from heedful.files import editing


def command(
    file: ModelFile,
    older_than: Annotated[float, Option(metavar="DAYS", help="Keep the events of these days.")],
    db: Database = None,
) -> None:
    """Delete old events that a served model file holds. The service does so too, by --keep-days."""
    check_number("--older-than", older_than, 0, 36_500)
    with open_served(file, db) as served, editing(file):
        count = served.prune(int((time.time() - older_than * 86_400) * 1e6))
    note(f"Pruned {count:,} events. Those since the last refit stay.")
