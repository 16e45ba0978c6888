import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from heedful import HeedfulError
from heedful.service.log.database import TABLES
from heedful.service.log.store import PAGE, Stale, Store
from tests.service.running import eventually, item, rating


@pytest.fixture
def open_store(db, tmp_path):
    opened = []
    yield lambda: opened.append(store := Store(db, tmp_path / "site")) or store
    for store in opened:
        store.close()


def test_the_migrations_make_the_tables_that_the_code_uses(open_store):
    with open_store().engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "heedful_version"})
        assert compare_metadata(context, TABLES) == []


def test_replicas_that_start_together_share_one_log(open_store):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: open_store().log, range(4)))) == 1


def test_a_later_transaction_cannot_commit_ahead_of_a_slow_one(open_store):
    slow, quick, reader = open_store(), open_store(), open_store()
    placed, release = threading.Event(), threading.Event()
    with ThreadPoolExecutor(2) as pool:
        stall = lambda _: (placed.set(), release.wait())  # noqa: E731
        first = pool.submit(slow.append, [[rating("slow", "x")]], 0, stall)
        placed.wait()
        second = pool.submit(quick.append, [[rating("quick", "x")]], 0)
        with pytest.raises(TimeoutError):
            second.result(0.3)
        seen = reader.page(0)
        release.set()
        eventually(lambda: first.done() and second.done())
    assert seen == []
    assert [(e.position, e.event["user"]) for e in reader.page(0)] == [(1, "slow"), (2, "quick")]


def test_a_page_never_ends_inside_a_step(open_store):
    store = open_store()
    for size in (990, 990, 990):
        store.append([[rating("a", "x") for _ in range(size)]], 0)
    page = store.page(0)
    assert page[-1].position == page[-1].step < PAGE
    assert [entry.position for entry in store.entries(0, 2970)] == list(range(1, 2971))


def test_items_checked_against_an_old_catalogue_are_not_stored(open_store):
    store = open_store()
    store.append([[item("x", size=3)]], 0)
    with pytest.raises(Stale):
        store.append([[item("y", size="large")]], 0)
    assert store.head().position == 1


def test_tables_from_a_newer_release_are_refused(tmp_path):
    Store(None, tmp_path / "site").close()
    with closing(sqlite3.connect(tmp_path / "site.db")) as connection, connection:
        connection.execute("UPDATE heedful_version SET version_num = '999'")
    with pytest.raises(HeedfulError, match="newer heedful"):
        Store(None, tmp_path / "site")


def test_a_failure_to_connect_does_not_show_the_password(cluster, tmp_path):
    with pytest.raises(HeedfulError, match="does not exist") as raised:
        Store(cluster.url("missing"), tmp_path / "site")
    assert cluster.password not in str(raised.value)
