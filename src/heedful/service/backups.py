"""A backup is a folder with the model file and a SQLite copy of the database, whichever it was."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from heedful.errors import HeedfulError
from heedful.files import draft_beside, editing, explained, replacing
from heedful.service.changes import erase
from heedful.service.log import database as db
from heedful.service.log.binding import Binding
from heedful.service.log.entries import erased_by
from heedful.service.log.store import Store
from heedful.service.snapshots import Snapshots, restoring_folder, stamp_of
from heedful.storage import archive

MODEL, EVENTS = "model.heedful", "events.sqlite"


def backup(store: Store, folder: Path, overwrite: bool) -> int:
    """Write the folder whole or not at all. Returns the last event's position."""
    folder, snapshots = folder.expanduser().resolve(), Snapshots(store)
    with explained(folder):
        names = {path.name for path in folder.iterdir()} if folder.exists() else set()
        if names and not (overwrite and names <= {MODEL, EVENTS}):
            fix = "choose a new folder" + ", or replace it with --force" * (
                names <= {MODEL, EVENTS}
            )
            raise HeedfulError(f"{folder} is not empty; {fix}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = draft_beside(folder)
        try:
            with editing(store.model):
                for killed in folder.parent.glob(f"{draft.name[:-13]}{'?' * 8}.part"):
                    shutil.rmtree(killed, ignore_errors=True)
                draft.mkdir(0o700)
                snapshots.tidy()
                # The model first, so that the events reach at least as far as it does.
                _copy_file(store.model, draft / MODEL)
                with _opened(draft) as copy:
                    _copy_tables(store.engine, copy.engine)
            with _opened(draft) as copy:
                position = _verified(copy, draft)
            if folder.exists():
                old = folder.rename(draft_beside(folder))
                draft.rename(folder)
                shutil.rmtree(old)
            else:
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return position


def restore(folder: Path, model: Path, url: str | None, overwrite: bool) -> tuple[int, int]:
    """Returns the last event's position, and how many ids were erased again."""
    if not all((folder / name).is_file() for name in (MODEL, EVENTS)):
        raise HeedfulError(f"{folder} is not a backup; make one with `heedful backup`")
    with editing(model), _scratch(model) as scratch:
        # A backup may be read-only, or from an earlier release whose tables need a migration.
        _copy_file(folder / EVENTS, scratch / EVENTS)
        with _opened(scratch) as copy:
            position, head = _verified(copy, folder), copy.head()
            if model.exists() and not overwrite:
                raise HeedfulError(f"{model} is there already; replace it with --force")
            with closing(_target(url, model, overwrite)) as old:
                if old.head().position and not overwrite:
                    raise HeedfulError("the database holds events; replace them with --force")
                erased = _erased_since(old, copy.log, head.received)
                for digest in erased:
                    copy.erase(bytes.fromhex(digest))
                key = old.head().key_digest or head.key_digest  # A replaced key stays void.
                copy.set(restored=time.time_ns() // 1000, refit=None, key_digest=key)
                _copy_tables(copy.engine, old.engine)
                url = old.address.render_as_string(hide_password=False)
        with closing(Store(url, model, checked=False)) as store:
            snapshots = Snapshots(store)
            store.bind(None, anew=True)
            snapshots.snapshot.unlink(missing_ok=True)
            _copy_file(folder / MODEL, model)
            if last := store.head().last_erasure:
                erase(snapshots, [], last)
            store.purge()
    return position, len(erased)


@contextmanager
def _scratch(model: Path) -> Iterator[Path]:
    folder = restoring_folder(model)
    with explained(folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _opened(folder: Path) -> Iterator[Store]:
    with closing(Store(f"sqlite:///{folder / EVENTS}", folder / MODEL, checked=False)) as store:
        yield store


def _verified(copy: Store, folder: Path) -> int:
    archive.read(folder / MODEL)
    head, stamp = copy.head(), stamp_of(folder / MODEL, copy.log)
    [(count,)] = copy.rows(sa.select(sa.func.count()).where(db.EVENTS.c.position > head.pruned))
    if count != head.position - head.pruned or stamp.position > head.position:
        raise HeedfulError("the events do not go with the model file, or some are missing")
    return head.position


def _target(url: str | None, model: Path, overwrite: bool) -> Store:
    """A SQLite file that is too damaged to open is made anew."""
    binding = None
    with suppress(HeedfulError):
        binding = Binding.read(model)
    url = url or (binding and binding.db)
    if overwrite and (file := db.file_of(db.address_of(url, model))):
        with suppress(HeedfulError), closing(Store(url, model, checked=False)) as store:
            if store.rows(sa.text("PRAGMA quick_check(1)"))[0][0] == "ok":
                return Store(url, model, checked=False)
        for end in "", "-wal", "-shm":
            Path(f"{file}{end}").unlink(missing_ok=True)
    return Store(url, model, checked=False)


def _erased_since(old: Store, log: str, received: int) -> list[str]:
    """The digests of those who were erased after a backup, from whatever is left of the site."""
    erased: dict[str, int] = {}
    with suppress(HeedfulError):
        stamp = stamp_of(old.model, log)
        erased |= stamp.marks.get("erased", {}) if stamp.bookmark else {}
    for entry in old.entries(0, old.head().last_erasure if old.log == log else 0):
        erased |= dict.fromkeys(erased_by(entry.event), entry.received)
    return [digest for digest, when in erased.items() if when > received]


def _copy_file(source: Path, target: Path) -> None:
    with open(source, "rb") as content, replacing(target) as file:
        shutil.copyfileobj(content, file)


def _copy_tables(source: sa.Engine, target: sa.Engine) -> None:
    """From one state of the source, in one transaction of the target."""
    with db.translated(), source.connect() as reading, target.begin() as writing:
        if source.name == "sqlite":
            reading.exec_driver_sql("BEGIN")
        else:
            reading.execution_options(isolation_level="REPEATABLE READ")
        if target.name != "sqlite":
            writing.exec_driver_sql(db.SETTINGS)
        for table in db.TABLES.tables.values():
            writing.execute(table.delete())
            rows: Any = reading.execute(
                table.select().order_by(*table.primary_key),
                execution_options={"yield_per": 16 if table is db.COPIES else 5000},
            )
            for part in rows.mappings().partitions():
                writing.execute(table.insert(), part)
