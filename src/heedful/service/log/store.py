"""The log of events: one order, with no gaps, that every replica reads.

A writer locks the one row of `HEAD` before it takes positions, and holds it until it commits. So
commits become visible in the order of their positions, and a reader cannot skip one.
"""

from __future__ import annotations

import hashlib
import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from heedful.service.faults import Refused, Unavailable
from heedful.service.http.events import Record
from heedful.service.log.database import EVENTS, HEAD, MODELS, PATIENCE_SECONDS, connect, translated
from heedful.service.log.entries import ERASURE, Entry, decoded, encoded, entries_for, same

PAGE = 2000
_DIGEST_BYTES = 16
_NOBODY = bytes(_DIGEST_BYTES)

_POSITION = f"SELECT position FROM {HEAD.name}"
_LOCK_HEAD = HEAD.update().values(position=HEAD.c.position).returning(HEAD)
_HELD = sa.select(EVENTS.c.id_digest, EVENTS.c.body).where(
    EVENTS.c.id_digest.in_(sa.bindparam("digests", expanding=True))
)
_PAGE = (
    sa.select(EVENTS.c.position, EVENTS.c.step, EVENTS.c.received, EVENTS.c.body)
    .where(EVENTS.c.position.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(EVENTS.c.position)
)
_INSERT, _MOVE_HEAD = EVENTS.insert(), HEAD.update()


class Head(NamedTuple):
    log: str
    position: int
    received: int
    last_item: int
    last_erasure: int
    key_digest: bytes | None


class Stale(Exception):
    """Item events were checked against a catalogue that another replica has since changed."""


class Store:
    def __init__(self, url: str | None, model: Path) -> None:
        self.engine = connect(url, model)
        self.embedded = self.engine.name == "sqlite"
        self._autocommit = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self.log = self.head().log

    def close(self) -> None:
        if "_probe" in vars(self):
            self._probe.close()
        self.engine.dispose()

    def digest(self, text: str) -> bytes:
        """What stands for an id in the indexes, and is all that an erasure keeps of one."""
        return hashlib.blake2s((self.log + text).encode(), digest_size=_DIGEST_BYTES).digest()

    def head(self) -> Head:
        return Head(*self._rows(sa.select(HEAD))[0])

    def position(self) -> int:
        """The newest event's. On SQLite it takes microseconds, and is for one thread only."""
        if not self.embedded:
            return self._rows(sa.text(_POSITION))[0][0]
        try:
            return self._probe.driver_connection.execute(_POSITION).fetchall()[0][0]
        except sqlite3.Error as error:
            raise Unavailable(f"the database is unavailable ({error})") from None

    def page(self, after: int) -> list[Entry]:
        """The next whole steps. None are left when it is empty."""
        rows = self._rows(_PAGE, {"first": after + 1, "last": after + PAGE})
        return [
            Entry(position, step, received, decoded(body))
            for position, step, received, body in rows
            if step <= after + PAGE
        ]

    def entries(self, after: int, until: int) -> Iterator[Entry]:
        while after < until and (page := self.page(after)):
            yield from (entry for entry in page if entry.position <= until)
            after = page[-1].position

    def reached(self, position: int, received: int) -> int:
        """How far a bookmark reaches: less than it says, if the log is from an older backup."""
        known = (EVENTS.c.position <= position) & (EVENTS.c.received <= received)
        last = sa.select(EVENTS.c.position).where(known).order_by(EVENTS.c.position.desc())
        rows = self._rows(last.limit(1))
        return rows[0][0] if rows else 0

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
        with self._writing() as (database, head):
            if head.position < checked_at:
                raise Unavailable("the database has gone back to an earlier state")
            if head.last_item > checked_at and any(map(has_items, batches)):
                raise Stale
            found = database.execute(_HELD, {"digests": list(digests.values())})
            held = {digest: decoded(body) for digest, body in found}
            fresh: list[Record] = []
            outcomes: list[int | Refused] = []
            for batch in batches:
                try:
                    new = _new_events(batch, digests, held)
                except Refused as conflict:
                    outcomes.append(conflict)
                    continue
                held |= new
                fresh += new.values()
                outcomes.append(len(new))
            if fresh:
                placing(self._insert(database, head, fresh))
        return outcomes, head.position + len(fresh)

    def erase(self, user: str) -> tuple[int, int]:
        """Blank the events that name a person. Returns their number, and the erasure's position.

        An event's id digest stays, so that sending it again adds nothing.
        """
        digest = self.digest(user)
        theirs = (EVENTS.c.user_digest == digest) | (EVENTS.c.target_digest == digest)
        sizes = sa.select(EVENTS.c.position, sa.func.length(EVENTS.c.body)).where(theirs)
        # A row that keeps its size is overwritten where it lies. One that shrank would make SQLite
        # move its neighbours, and leave copies of them that no later erasure could reach.
        blank = EVENTS.update().where(EVENTS.c.position == sa.bindparam("at"))
        blank = blank.values(
            user_digest=_NOBODY,
            target_digest=sa.case((EVENTS.c.target_digest.is_not(None), _NOBODY)),
        )
        with self._writing() as (database, head):
            rows = [{"at": at, "body": " " * size} for at, size in database.execute(sizes)]
            if rows:
                database.execute(blank, rows)
            self._insert(database, head, [{"type": ERASURE, "person": digest.hex()}])
        return len(rows), head.position + 1

    def purge(self) -> None:
        """Drop the earlier versions of erased rows from the database's own files."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        with translated(), self._autocommit.connect() as database:
            if not self.embedded:
                database.exec_driver_sql(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {EVENTS.name}")
                return
            # SQLite does not wait for another worker's checkpoint.
            while database.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                if time.monotonic() > deadline:
                    raise Unavailable("another program is holding the database's write-ahead log")
                time.sleep(0.01)

    def set_key(self, digest: bytes, replace: bool) -> bool:
        """False if there is a key already, and it is to stay."""
        with self._writing() as (database, head):
            if wanted := replace or head.key_digest is None:
                database.execute(_MOVE_HEAD, {"key_digest": digest})
        return wanted

    def arrival(self, lineage: str) -> int:
        """The log's position when any replica first loaded this model."""
        known = sa.select(MODELS.c.arrived).where(MODELS.c.lineage == lineage)
        if not self._rows(known):
            with self._writing() as (database, head):
                if database.scalar(known) is None:
                    database.execute(
                        MODELS.insert(), {"lineage": lineage, "arrived": head.position}
                    )
        return self._rows(known)[0][0]

    def evaluation(self, lineage: str) -> dict[str, Any] | None:
        rows = self._rows(sa.select(MODELS.c.evaluation).where(MODELS.c.lineage == lineage))
        return json.loads(rows[0][0]) if rows and rows[0][0] else None

    def set_evaluation(self, lineage: str, evaluation: dict[str, Any]) -> None:
        with self._writing() as (database, _):
            model = MODELS.update().where(MODELS.c.lineage == lineage)
            database.execute(model, {"evaluation": json.dumps(evaluation)})

    def _insert(self, database: sa.Connection, head: Head, events: list[Record]) -> list[Entry]:
        now = max(time.time_ns() // 1000, head.received + 1)
        entries = entries_for(events, head.position, now)
        moved = {"position": entries[-1].position, "received": entries[-1].received}
        rows = []
        for (position, step, received, _), event in zip(entries, events, strict=True):
            row = {"position": position, "step": step, "received": received, "body": encoded(event)}
            for name in ("id", "user", "target"):
                row[f"{name}_digest"] = self.digest(event[name]) if name in event else None
            rows.append(row)
            if event["type"] in ("item", ERASURE):
                moved[f"last_{event['type']}"] = position
        database.execute(_INSERT, rows)
        database.execute(_MOVE_HEAD, moved)
        return entries

    @contextmanager
    def _writing(self) -> Iterator[tuple[sa.Connection, Head]]:
        with translated(), self.engine.begin() as database:
            head = Head._make(database.execute(_LOCK_HEAD).one())
            if head.log != self.log:
                raise Unavailable("the database is not the one that was opened; restart")
            yield database, head

    def _rows(self, statement: Any, values: dict[str, Any] | None = None) -> Sequence[Any]:
        with (
            translated(),
            (self.engine if self.embedded else self._autocommit).connect() as database,
        ):
            return database.execute(statement, values).all()

    @cached_property
    def _probe(self) -> Any:
        with translated():
            connection = self.engine.raw_connection()
        connection.cursor().execute("PRAGMA busy_timeout=100")
        return connection


def has_items(batch: Sequence[Record]) -> bool:
    return any(event["type"] == "item" for event in batch)


def _new_events(
    batch: Sequence[Record], digests: dict[str, bytes], held: dict[bytes, Record | None]
) -> dict[bytes, Record]:
    new: dict[bytes, Record] = {}
    for place, event in enumerate(batch):
        digest = digests[event["id"]]
        if digest not in held and digest not in new:
            new[digest] = event
        elif (earlier := new.get(digest) or held[digest]) and not same(earlier, event):
            problem = f'"{event["id"]}" is the id of a different event; give each its own'
            raise Refused(f"events[{place}].id", problem, 409)
    return new
