"""What the commands of the service share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from heedful.errors import HeedfulError, require_extra

if TYPE_CHECKING:
    from heedful.service.log.store import Store

Database = Annotated[
    str | None,
    Option(
        "--db",
        metavar="URL",
        envvar="HEEDFUL_DB",
        help="postgresql://USER@HOST/NAME. By default, SQLite in FILE.db.",
    ),
]
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="The port; 0 picks a free one.")]


def require_service() -> None:
    modules = "fastapi", "fastapi_offline", "uvicorn", "sqlalchemy", "alembic", "prometheus_client"
    require_extra("serve", *modules)


def is_served(file: Path, db: str | None) -> bool:
    """Whether a service keeps more on this file's people than the file does."""
    return bool(db) or any(Path(f"{file}.{end}").exists() for end in ("db", "snapshot"))


@contextmanager
def open_store(file: Path, db: str | None, create: bool = False) -> Iterator[Store]:
    """The event store of a model file. A wrong file leaves no new database behind."""
    require_service()
    from heedful.service.log.store import Store
    from heedful.storage.archive import peek

    if "model" not in peek(file)[1]:
        raise HeedfulError(f"{file} holds profiles alone; this needs a file from `heedful fit`")
    if not (create or db or Path(f"{file}.db").exists()):
        raise HeedfulError(f"there is no {file}.db; give the --db that `heedful serve` was given")
    with closing(Store(db, file)) as store:
        yield store
