"""What the commands of the service share."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.errors import HeedfulError, require_extra
from heedful.files import served_as
lazy from heedful.service.log.store import Store
lazy from heedful.service.snapshots import Snapshots
lazy from heedful.storage.archive import peek

Database = Annotated[
    str | None,
    Option(
        "--db",
        metavar="URL",
        envvar="HEEDFUL_DB",
        help="postgresql://USER@HOST/NAME. By default, the one last served, or SQLite in FILE.db.",
    ),
]
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="The port; 0 picks a free one.")]
Holds = Annotated[
    bool | None,
    Option(
        "--holds-events/--lacks-events",
        help="Whether the tables include the service's stored events, where they do not show it.",
    ),
]
Force = Annotated[bool, Option("--force", help="Replace what is there.")]


def require_service() -> None:
    modules = "fastapi", "fastapi_offline", "uvicorn", "sqlalchemy", "alembic", "prometheus_client"
    require_extra("serve", *modules)


def is_served(file: Path, db: str | None) -> bool:
    """Whether changes to this file go through a log. HEEDFUL_DB alone does not make it so."""
    return served_as(file) is not None or db not in (None, "", os.environ.get("HEEDFUL_DB"))


def is_model_of(file: Path, db: str) -> bool:
    """Whether this is the model that a database's replicas serve, as far as the database tells."""
    require_service()
    peek(file)
    with closing(Store(db, file)) as store:
        return store.head().lineage in (None, Snapshots(store).stamp().lineage)


@contextmanager
def open_served(file: Path, db: str | None, threads: int | None = None) -> Iterator[Snapshots]:
    """A served model's files and log. A wrong file leaves no new database behind."""
    require_service()
    if not (bound := served_as(file)):
        peek(file)
        if not db:
            raise HeedfulError(
                f"{file} has not been served here; give the --db that holds its events"
            )
    with closing(Store(db, file)) as store:
        snapshots = Snapshots(store, threads)
        if not bound and store.head().lineage and store.arrived(snapshots.stamp().lineage) is None:
            raise HeedfulError(
                f"{file} is not a model of this database's site; name the file that is served"
            )
        yield snapshots
