"""The tables, and how each database is opened."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import sqlalchemy as sa
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.util import CommandError

from heedful.errors import HeedfulError, require_extra
from heedful.service.faults import Unavailable

PATIENCE_SECONDS = 10
REVISION = "2"
"""The last migration."""
_MIGRATION_LOCK = 0x68656564
_ROW_KEY = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_NETWORK_DISKS = ("nfs", "cifs", "smb", "fuse.sshfs")

SETTINGS = (
    # A frozen replica must not hold the head of the log for ever.
    f"SELECT set_config('lock_timeout', '{PATIENCE_SECONDS}s', true), "
    f"set_config('idle_in_transaction_session_timeout', '{PATIENCE_SECONDS}s', true), "
    "set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), "
    "true)"
)
"""For each transaction on PostgreSQL, since behind a pooler a session's settings do not hold."""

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
    *(
        sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        for name in ("pruned", "pruned_at", "restored", "shared", "copy", "copy_position")
    ),
    *(sa.Column(name, sa.Text) for name in ("lineage", "copy_lineage", "refit")),
)
EVENTS = sa.Table(
    "heedful_events",
    TABLES,
    sa.Column("position", _ROW_KEY, primary_key=True, autoincrement=False),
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
PRUNED_IDS = sa.Table(
    "heedful_pruned_ids",
    TABLES,
    sa.Column("digest", _ROW_KEY, primary_key=True, autoincrement=False),
)
COPIES = sa.Table(
    "heedful_copies",
    TABLES,
    sa.Column("copy", sa.BigInteger, primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("bytes", sa.LargeBinary, nullable=False),
)
OUTCOMES = sa.Table(
    "heedful_outcomes",
    TABLES,
    sa.Column("person", sa.LargeBinary, primary_key=True),
    sa.Column("key", sa.LargeBinary, primary_key=True),
    sa.Column("time", sa.BigInteger, nullable=False, index=True),
    sa.Column("arm", sa.String(64)),
    sa.Column("clicked", sa.SmallInteger, nullable=False),
)


class Head(NamedTuple):
    """The log has gaps up to `pruned`, which came `pruned_at`. `restored` is when it last was.

    `lineage` names the model that every replica should serve, and `refit` is the refits' record.
    If `shared`, replicas may have folders of their own. `copy` names the stored model, or is 0.
    """

    log: str
    position: int
    received: int
    last_item: int
    last_erasure: int
    key_digest: bytes | None
    pruned: int
    pruned_at: int
    restored: int
    shared: int
    copy: int
    copy_position: int
    lineage: str | None
    copy_lineage: str | None
    refit: str | None


def connect(address: sa.URL) -> sa.Engine:
    """An engine with its tables up to date. A SQLite file is made now, and never later."""
    options: dict[str, Any]
    if file := file_of(address):
        _refuse_network_disk(file)
        # The events are personal data. SQLite gives its side files the same mode.
        with translated():
            if not file.exists():
                file.touch(0o600)
        opened = partial(
            sqlite3.connect, f"{file.as_uri()}?mode=rw", timeout=PATIENCE_SECONDS, uri=True
        )
        options = {"creator": partial(opened, check_same_thread=False)}
        setup = ["PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL", "PRAGMA secure_delete=ON"]
    else:
        require_extra("postgres", "psycopg")
        waits = {"connect_timeout": 3, "tcp_user_timeout": 1000 * PATIENCE_SECONDS}
        # A pooler may give each transaction another session, which lacks what was prepared.
        options = {"connect_args": waits | {"prepare_threshold": None}}
        options["isolation_level"], setup = "READ COMMITTED", []
    engine = sa.create_engine(address, hide_parameters=True, **options)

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
    except (sa.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
        reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise Unavailable(f"the database is unavailable ({reason})") from None


def address_of(url: str | None, model: Path) -> sa.URL:
    """With no URL, the SQLite file beside the model."""
    if not url:
        return sa.URL.create("sqlite", database=os.path.abspath(f"{model}.db"))
    try:
        address = sa.make_url(url)
    except sa.exc.ArgumentError, ValueError:
        address = sa.URL.create("unknown")
    backend = address.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg")
    if backend == "sqlite" and address.database not in (None, "", ":memory:"):
        return sa.URL.create("sqlite", database=os.path.abspath(str(address.database)))
    raise HeedfulError("--db takes postgresql://USER@HOST/NAME or sqlite:///PATH")


def file_of(address: sa.URL) -> Path | None:
    return Path(str(address.database)) if address.get_backend_name() == "sqlite" else None


def shortened(digest: bytes) -> int:
    """What pruning keeps of an event: 64 bits of its id's digest."""
    return int.from_bytes(digest[:8], signed=True)


def without_secrets(address: sa.URL) -> str:
    hidden = [name for name in address.query if "password" in name.lower()]
    return address._replace(password=None).difference_update_query(hidden).render_as_string()


def _refuse_network_disk(file: Path) -> None:
    mounts = [
        m for m in psutil.disk_partitions(True) if file.resolve().is_relative_to(m.mountpoint)
    ]
    mount = max(reversed(mounts), key=lambda m: len(m.mountpoint), default=None)
    if mount is not None and mount.fstype.startswith(_NETWORK_DISKS):
        raise HeedfulError(
            f"{file} is on a network disk ({mount.fstype}), where SQLite can lose events; "
            "give --db sqlite:///PATH on a local disk, or a PostgreSQL database"
        )


def _migrate(engine: sa.Engine) -> None:
    with engine.connect() as connection:
        made = sa.inspect(connection).has_table("heedful_version")
        if made and connection.scalar(sa.text("SELECT * FROM heedful_version")) == REVISION:
            return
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
