"""The tables, and how each database is opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from heedful.errors import HeedfulError, require_extra
from heedful.service.faults import Unavailable

PATIENCE_SECONDS = 10
_MIGRATION_LOCK = 0x68656564

TABLES = sa.MetaData()
HEAD = sa.Table(
    "heedful_head",
    TABLES,
    sa.Column("log", sa.String(32), primary_key=True),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("received", sa.BigInteger, nullable=False),
    sa.Column("last_item", sa.BigInteger, nullable=False),
    sa.Column("last_erasure", sa.BigInteger, nullable=False),
    sa.Column("key_digest", sa.LargeBinary),
)
EVENTS = sa.Table(
    "heedful_events",
    TABLES,
    sa.Column(
        "position",
        sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    ),
    sa.Column("step", sa.BigInteger, nullable=False),
    sa.Column("received", sa.BigInteger, nullable=False),
    sa.Column("id_digest", sa.LargeBinary, index=True, unique=True),
    sa.Column("user_digest", sa.LargeBinary, index=True),
    sa.Column("target_digest", sa.LargeBinary, index=True),
    sa.Column("body", sa.Text, nullable=False),
)
MODELS = sa.Table(
    "heedful_models",
    TABLES,
    sa.Column("lineage", sa.String(32), primary_key=True),
    sa.Column("arrived", sa.BigInteger, nullable=False),
    sa.Column("evaluation", sa.Text),
)


def connect(url: str | None, model: Path) -> sa.Engine:
    """An engine for a URL, or for the SQLite file beside the model, with its tables up to date."""
    address = _address(url, model)
    if address.get_backend_name() == "sqlite":
        # The events are personal data. SQLite gives its side files the same mode.
        with translated():
            if not Path(str(address.database)).exists():
                Path(str(address.database)).touch(0o600)
        arguments = {"timeout": PATIENCE_SECONDS}
        setup = ["PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL", "PRAGMA secure_delete=ON"]
    else:
        require_extra("postgres", "psycopg")
        arguments = {"connect_timeout": 3, "tcp_user_timeout": 1000 * PATIENCE_SECONDS}
        # A frozen replica must not hold the head of the log for ever.
        timeouts = "lock_timeout", "idle_in_transaction_session_timeout"
        setup = [f"SET {name} = '{PATIENCE_SECONDS}s'" for name in timeouts]
        setup += ["SET default_transaction_isolation = 'read committed'"]
    engine = sa.create_engine(address, connect_args=arguments, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def set_up(connection: Any, _: Any) -> None:
        for statement in setup:
            connection.execute(statement).close()
        connection.commit()

    try:
        with translated():
            _migrate(engine)
    except HeedfulError as error:
        engine.dispose()
        raise HeedfulError(f"cannot open {address.set(query={})}: {error}") from None
    return engine


@contextmanager
def translated() -> Iterator[None]:
    """Report a database's failure in one line, without the statement or its values."""
    try:
        yield
    except (sa.exc.SQLAlchemyError, OSError) as error:
        reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise Unavailable(f"the database is unavailable ({reason})") from None


def _address(url: str | None, model: Path) -> sa.URL:
    if not url:
        return sa.URL.create("sqlite", database=f"{model}.db")
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        address = sa.URL.create("unknown")
    backend = address.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg")
    if backend == "sqlite" and address.database not in (None, "", ":memory:"):
        return sa.URL.create("sqlite", database=address.database)
    raise HeedfulError("--db takes postgresql://USER@HOST/NAME or sqlite:///PATH")


def _migrate(engine: sa.Engine) -> None:
    config = Config()
    config.set_main_option("script_location", "heedful.service.log:migrations")
    with engine.begin() as connection:
        # Replicas may start together.
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError:
            raise HeedfulError("its tables are from a newer heedful; upgrade this one") from None
