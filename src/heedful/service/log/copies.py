"""The model file's copy in the database, for replicas with their own folders and for pruning."""

import time
from typing import BinaryIO

import sqlalchemy as sa

from heedful.files import replacing
from heedful.service.faults import Unavailable
from heedful.service.log.database import COPIES, HEAD
from heedful.service.log.store import Store

_PART_BYTES = 2**20


def upload(store: Store, file: BinaryIO, lineage: str, position: int) -> None:
    """Store a model, unless a later one overtakes it. Events are taken between its parts."""
    copy, parts = max(time.time_ns() // 1000, store.head().copy + 1), 0
    while content := file.read(_PART_BYTES):
        with store.writing() as (database, _):
            database.execute(COPIES.insert(), {"copy": copy, "part": parts, "bytes": content})
        parts += 1
        time.sleep(0.002)
    with store.writing() as (database, head):
        whole = database.scalar(sa.select(sa.func.count()).where(COPIES.c["copy"] == copy)) == parts
        later = lineage != head.copy_lineage or position > head.copy_position
        current = lineage == head.lineage and position >= head.pruned
        if taken := whole and later and current and copy > head.copy:
            facts = {"copy": copy, "copy_lineage": lineage, "copy_position": position}
            database.execute(HEAD.update(), facts)
    unused = COPIES.c["copy"] < copy if taken else COPIES.c["copy"] == copy
    for old, part in store.rows(sa.select(COPIES.c["copy"], COPIES.c.part).where(unused)):
        with store.writing() as (database, _):
            database.execute(COPIES.delete().where(COPIES.c["copy"] == old, COPIES.c.part == part))
        time.sleep(0.002)


def download(store: Store) -> None:
    """Replace the model file with the stored copy."""
    copy, part = store.head().copy, 0
    content = sa.select(COPIES.c.bytes).where(
        COPIES.c["copy"] == copy, COPIES.c.part == sa.bindparam("at")
    )
    with replacing(store.model) as file:
        while rows := store.rows(content, {"at": part}):
            file.write(rows[0][0])
            part += 1
        if not part or store.head().copy != copy:
            raise Unavailable("the database's copy of the model changed as it was read; try again")
