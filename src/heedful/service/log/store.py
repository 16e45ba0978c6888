"""The log of events: one order, with no gaps, that every replica reads.

A writer locks the one row of `HEAD` before it takes positions, and holds it until it commits. So
commits become visible in the order of their positions, and a reader cannot skip one.
"""

import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from heedful.data.events.records import Record
from heedful.errors import HeedfulError
from heedful.files import served_as
from heedful.service.faults import Lost, Refused, Unavailable
from heedful.service.log import database as db
from heedful.service.log.binding import Binding, note_reached
from heedful.service.log.database import EVENTS, HEAD, MODELS, Head, shortened, translated
from heedful.service.log.entries import (
    ERASURE,
    SPELLINGS,
    Entry,
    decoded,
    encoded,
    entries_for,
    has_items,
    new_events,
)

PAGE = 2000
_DIGEST_BYTES = 16
_NOBODY = bytes(_DIGEST_BYTES)
_WATCHED = {"choice", "action", "rating"}

# Every event passes through these, and SQLAlchemy would take longer over them than SQLite does.
_POSITION = f"SELECT position FROM {HEAD.name}"
_LOCK_HEAD = f"UPDATE {HEAD.name} SET position = position RETURNING {', '.join(HEAD.c.keys())}"
_MOVE_HEAD = f"UPDATE {HEAD.name} SET position = ?, received = ?, last_item = ?, last_erasure = ?"
_HELD = f"SELECT id_digest, body FROM {EVENTS.name} WHERE id_digest IN "
_PRUNED = f"SELECT digest FROM {db.PRUNED_IDS.name} WHERE digest IN "
_INSERT = f"INSERT INTO {EVENTS.name} ({', '.join(EVENTS.c.keys())}) VALUES (?, ?, ?, ?, ?, ?, ?)"
_PAGE = (
    sa.select(EVENTS.c.position, EVENTS.c.step, EVENTS.c.received, EVENTS.c.body)
    .where(EVENTS.c.position > sa.bindparam("after"))
    .order_by(EVENTS.c.position)
    .limit(PAGE)
)


class Stale(Exception):
    """Item events were checked against a catalogue that another replica has since changed."""


class Store:
    """The log of a model file. If `checked`, it must be the one that the file was served with."""

    def __init__(self, url: str | None, model: Path, checked: bool = True) -> None:
        self.model = model = served_as(model) or model
        binding = Binding.read(model) if checked or not url else None
        self.address = db.address_of(url or (binding and binding.db), model)
        self._file = (file := db.file_of(self.address)) and file.resolve()
        if checked and self._file and not self._file.exists() and served_as(model):
            raise Lost(model, f"is missing: there is no {self._file}")
        try:
            self.engine, self.embedded = db.connect(self.address), self._file is not None
        except HeedfulError as error:
            error.problem += f"; {model} is served with it, so give its --db" * (
                not url and not self._file
            )
            raise
        self._autocommit = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self.on_append: Callable[[sa.Connection, list[Entry]], None] = lambda *_: None
        """Called in the transaction that stores choices or actions from a request."""
        self._one_writer, self._seen = threading.Lock(), 0
        self._status = self._file and self._file.stat()
        head = Head(*self.rows(sa.select(HEAD))[0])
        self.log, self.restored = head.log, head.restored
        try:
            if checked and binding is not None and binding.restored >= head.restored:
                self.require(binding.log, *binding.reached)
        except Lost:
            self.close()
            raise

    def close(self) -> None:
        if "_probe" in vars(self):
            self._probe.close()
        self.engine.dispose()

    def digest(self, text: str) -> bytes:
        """What stands for an id in the indexes, and is all that an erasure keeps of one."""
        return hashlib.blake2s((self.log + text).encode(), digest_size=_DIGEST_BYTES).digest()

    def head(self) -> Head:
        seen = self._seen
        self._require_file()
        return self._vetted(Head(*self.rows(sa.select(HEAD))[0]), seen)

    def position(self) -> int:
        """The newest event's. On SQLite it takes microseconds, and is for one thread only."""
        if not self.embedded:
            return self.rows(sa.text(_POSITION))[0][0]
        with translated():
            return self._probe.driver_connection.execute(_POSITION).fetchall()[0][0]

    def require(self, log: str, position: int, received: int) -> None:
        """Raise unless this is that log, and has held that event."""
        if log != self.log:
            raise Lost(self.model, "is a new one, or another site's")
        found = self.received(position)
        if found != received if found else position > self.head().pruned:
            lacking = f"it lacks event {position:,}, which was acknowledged"
            raise Lost(self.model, f"has gone back to an earlier state: {lacking}")

    def received(self, position: int) -> int:
        """When the event at a position arrived, or 0 if there is none."""
        rows = self.rows(sa.select(EVENTS.c.received).where(EVENTS.c.position == position))
        return rows[0][0] if rows else 0

    def bind(self, lineage: str | None, anew: bool = False) -> None:
        """Record, beside the model file, that it has this lineage and belongs with this log."""
        head, held = self.head(), None if anew else Binding.read(self.model)
        beside = self.address == db.address_of(None, self.model)
        if not (beside or head.shared):
            self.set(shared=1)
        url = None if beside else db.without_secrets(self.address)
        binding = Binding(self.log, url, self.restored, lineage, (head.position, head.received))
        if held is None or held != binding._replace(reached=held.reached):
            binding.write(self.model)

    def page(self, after: int) -> list[Entry]:
        """The next whole steps. It is empty at the end, and where the next has been pruned."""
        numbered = enumerate(self.stored(after), after + 1)
        run = [e for _, e in takewhile(lambda pair: pair[0] == pair[1].position, numbered)]
        return [entry for entry in run if entry.step <= run[-1].position]

    def stored(self, after: int) -> list[Entry]:
        """The next entries that have not been pruned."""
        rows = self.rows(_PAGE, {"after": after})
        return [Entry(at, step, received, decoded(body)) for at, step, received, body in rows]

    def entries(self, after: int, until: int) -> Iterator[Entry]:
        while after < until and (page := self.stored(after)):
            yield from (entry for entry in page if entry.position <= until)
            after = page[-1].position

    def append(
        self,
        batches: Sequence[Sequence[Record]],
        checked_at: int,
        placing: Callable[[list[Entry]], None] = lambda entries: None,
    ) -> tuple[list[int | Refused], int]:
        """Commit the batches' new events. Returns each batch's count or fault, and the new head.

        They were checked against the log up to `checked_at`. `placing` hears of the entries just
        before the commit.
        """
        digests = {event["id"]: self.digest(event["id"]) for batch in batches for event in batch}
        entries: list[Entry] = []
        with self.writing() as (database, head):
            if head.last_item > checked_at and any(map(has_items, batches)):
                raise Stale
            held = self._held(database, head, list(digests.values()))
            fresh: list[Record] = []
            outcomes: list[int | Refused] = []
            for batch in batches:
                try:
                    new = new_events(batch, digests, held)
                except Refused as conflict:
                    outcomes.append(conflict)
                    continue
                held |= new
                fresh += new.values()
                outcomes.append(len(new))
            if fresh:
                entries = self._insert(database, head, fresh)
                if any(event["type"] in _WATCHED for event in fresh):
                    self.on_append(database, entries)
                placing(entries)
        self._committed(entries)
        return outcomes, head.position + len(fresh)

    def add(self, events: list[Record], checked_at: int) -> None:
        """Commit a command's events, which have no ids: all of them, or none."""
        with self.writing() as (database, head):
            if head.last_item > checked_at and has_items(events):
                raise Stale
            for start in range(0, len(events), 5 * PAGE):
                entries = self._insert(database, head, events[start : start + 5 * PAGE])
                head = Head._make(self._run(database, _LOCK_HEAD)[0])
        self._committed(entries)

    def erase(self, *digests: bytes) -> tuple[int, int]:
        """Blank the events that name a person. Returns their number, and the erasure's position.

        An event's id digest stays, so that sending it again adds nothing.
        """
        theirs = EVENTS.c.user_digest.in_(digests) | EVENTS.c.target_digest.in_(digests)
        sizes = sa.select(EVENTS.c.position, sa.func.length(EVENTS.c.body)).where(theirs)
        # A row that keeps its size is overwritten where it lies. One that shrank would make SQLite
        # move its neighbours, and leave copies of them that no later erasure could reach.
        blank = EVENTS.update().where(EVENTS.c.position == sa.bindparam("at"))
        blank = blank.values(
            user_digest=_NOBODY,
            target_digest=sa.case((EVENTS.c.target_digest.is_not(None), _NOBODY)),
        )
        with self.writing() as (database, head):
            rows = [{"at": at, "body": " " * size} for at, size in database.execute(sizes)]
            if rows:
                database.execute(blank, rows)
            database.execute(db.OUTCOMES.delete().where(db.OUTCOMES.c.person.in_(digests)))
            database.execute(db.COPIES.delete().where(db.COPIES.c["copy"] != head.copy))
            spellings = dict(zip(SPELLINGS, map(bytes.hex, digests), strict=False))
            entries = self._insert(database, head, [{"type": ERASURE, **spellings}])
        self._committed(entries)
        return len(rows), head.position + 1

    def purge(self) -> None:
        """Drop the earlier versions of erased rows from the database's own files."""
        deadline = time.monotonic() + db.PATIENCE_SECONDS
        with translated(), self._autocommit.connect() as database:
            if not self.embedded:
                tables = f"{EVENTS.name}, {db.COPIES.name}, {db.OUTCOMES.name}"
                database.exec_driver_sql(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {tables}")
                return
            # SQLite does not wait for another worker's checkpoint.
            while database.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                if time.monotonic() > deadline:
                    raise Unavailable("another program is holding the database's write-ahead log")
                time.sleep(0.01)

    def set(self, only_if: Callable[[Head], bool] = bool, **values: object) -> bool:
        """Change fields of the head. False if the condition does not hold."""
        with self.writing() as (database, head):
            if wanted := only_if(head):
                database.execute(HEAD.update(), values)
        return wanted

    def try_writing(self) -> bool:
        """Raise unless a commit succeeds. SQLite writes nothing for a row that does not change."""
        with self.writing() as (database, head):
            database.execute(HEAD.update(), {"shared": head.shared + 1})
            database.execute(HEAD.update(), {"shared": head.shared})
        return True

    def set_key(self, digest: bytes, replace: bool) -> bool:
        """False if there is a key already, and it is to stay."""
        return self.set(lambda head: replace or head.key_digest is None, key_digest=digest)

    def arrived(self, lineage: str) -> int | None:
        """The log's position when any replica first met this model, if one has."""
        rows = self.rows(sa.select(MODELS.c.arrived).where(MODELS.c.lineage == lineage))
        return rows[0][0] if rows else None

    def arrive(self, lineage: str) -> None:
        with self.writing() as (database, head):
            if database.scalar(sa.select(MODELS).where(MODELS.c.lineage == lineage)) is None:
                database.execute(MODELS.insert(), {"lineage": lineage, "arrived": head.position})

    def evaluation(self, lineage: str) -> dict[str, Any] | None:
        rows = self.rows(sa.select(MODELS.c.evaluation).where(MODELS.c.lineage == lineage))
        return json.loads(rows[0][0]) if rows and rows[0][0] else None

    def set_evaluation(self, lineage: str, evaluation: dict[str, Any]) -> None:
        with self.writing() as (database, _):
            model = MODELS.update().where(MODELS.c.lineage == lineage)
            database.execute(model, {"evaluation": json.dumps(evaluation)})

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, Head]]:
        """A transaction that holds the head. Threads queue here, since SQLite's waiters sleep."""
        with self._one_writer, translated(), self.engine.begin() as database:
            seen = self._seen
            if not self.embedded:
                database.exec_driver_sql(db.SETTINGS)
            yield database, self._vetted(Head._make(self._run(database, _LOCK_HEAD)[0]), seen)
            self._require_file()

    def rows(self, statement: Any, values: dict[str, Any] | None = None) -> Sequence[Any]:
        with (
            translated(),
            (self.engine if self.embedded else self._autocommit).connect() as database,
        ):
            return database.execute(statement, values).all()

    def _held(
        self, database: sa.Connection, head: Head, digests: list[bytes]
    ) -> dict[bytes, Record | None]:
        """The stored events with these ids. One that was erased or pruned is None."""
        if not digests:
            return {}
        places = f"({', '.join('?' * len(digests))})"
        found = self._run(database, _HELD + places, tuple(digests))
        held = {digest: decoded(body) for digest, body in found}
        if head.pruned:
            short = {shortened(digest): digest for digest in digests}
            found = self._run(database, _PRUNED + places, tuple(map(shortened, digests)))
            held |= {short[key]: None for (key,) in found}
        return held

    def _insert(self, database: sa.Connection, head: Head, events: list[Record]) -> list[Entry]:
        entries = entries_for(events, head.position, max(time.time_ns() // 1000, head.received + 1))
        last, rows = {"item": head.last_item, ERASURE: head.last_erasure}, []
        for entry, event in zip(entries, events, strict=True):
            named = (
                self.digest(event[n]) if n in event else None for n in ("id", "user", "target")
            )
            rows.append((*entry[:3], *named, encoded(event)))
            last[event["type"]] = entry.position
        self._run(database, _INSERT, rows)
        moved = entries[-1].position, entries[-1].received, last["item"], last[ERASURE]
        self._run(database, _MOVE_HEAD, moved)
        return entries

    def _run(self, database: sa.Connection, statement: str, values: Any = ()) -> Sequence[Any]:
        """A statement's rows, given a tuple of values or a list of such."""
        if self.embedded:
            driver: Any = database.connection.driver_connection
            run = driver.executemany if isinstance(values, list) else driver.execute
            return run(statement, values).fetchall()
        result = database.exec_driver_sql(statement.replace("?", "%s"), values)
        return result.all() if result.returns_rows else ()

    def _committed(self, entries: list[Entry]) -> None:
        if entries:
            self._seen = max(self._seen, entries[-1].position)
            note_reached(self.model, entries[-1].position, entries[-1].received)

    def _vetted(self, head: Head, seen: int) -> Head:
        if head.restored > self.restored:
            raise Unavailable("the database has been restored from a backup; restart the service")
        if head.log != self.log or head.position < seen:
            raise Lost(self.model, "has been replaced, or has gone back to an earlier state")
        self._seen = max(self._seen, head.position)
        return head

    def _require_file(self) -> None:
        """SQLite would go on writing to a file that was deleted, or that a copy has overwritten."""
        if self._file and (before := self._status):
            try:
                now = os.stat(self._file)
                os.stat(f"{self._file}-wal")
            except OSError:
                raise Lost(self.model, "has been deleted") from None
            if not os.path.samestat(now, before) or now.st_size < before.st_size:
                raise Lost(self.model, "has been replaced")
            self._status = now

    @cached_property
    def _probe(self) -> Any:
        with translated():
            connection = self.engine.raw_connection()
        connection.cursor().execute("PRAGMA busy_timeout=100")
        return connection
