import os
import shutil
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from heedful import HeedfulError
from heedful.service.log.database import EVENTS, REVISION, TABLES, address_of
from heedful.service.log.store import PAGE, Stale, Store
from tests.service.running import eventually, free_port, item, rating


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
        assert context.get_current_revision() == REVISION


def test_replicas_that_start_together_share_one_log(open_store):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: open_store().log, range(4)))) == 1


def test_a_later_transaction_cannot_commit_ahead_of_a_slow_one(open_store):
    slow, quick, reader = open_store(), open_store(), open_store()
    placed, release = threading.Event(), threading.Event()
    with ThreadPoolExecutor(2) as pool:

        def stall(_):
            return (placed.set(), release.wait())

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


def test_postgresqls_statistics_keep_nobody_even_from_the_first_release(cluster, tmp_path):
    engine = sa.create_engine(address_of(url := cluster.new_database(), tmp_path))
    config = Config()
    config.set_main_option("script_location", "heedful.service.log:migrations")
    row = {"step": 1, "received": 1, "body": "quentin"}
    with engine.begin() as database:
        config.attributes["connection"] = database
        command.upgrade(config, "1")
        database.execute(EVENTS.insert(), [row | {"position": n} for n in range(50)])

    def sampled():
        with engine.begin() as database:
            held = "SELECT count(*) FROM pg_stats s WHERE s::text LIKE '%quentin%'"
            database.exec_driver_sql("ANALYZE")
            return database.scalar(sa.text(held))

    assert sampled()
    Store(url, tmp_path / "site").close()
    assert not sampled()
    engine.dispose()


def test_commits_wait_for_the_disk_whatever_the_server_says(cluster, tmp_path):
    url = cluster.new_database()
    cluster.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    with closing(Store(url, tmp_path / "site")) as store, store.writing() as (database, _):
        assert database.scalar(sa.text("SHOW synchronous_commit")) == "on"


def test_the_service_works_behind_pgbouncers_transaction_mode(cluster, serve, plays):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer is not installed")
    url, port = cluster.new_database(), free_port()
    (cluster.folder / "users").write_text(f'"tester" "{cluster.password}"')
    (cluster.folder / "pool.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_file = users\n"
        "auth_type = plain\npool_mode = transaction\ndefault_pool_size = 2\n"
        "server_round_robin = 1\n"
    )
    pool = subprocess.Popen(
        [program, "pool.ini"], cwd=cluster.folder, user=cluster.user, stderr=subprocess.PIPE
    )
    try:
        assert any(b"listening on" in line for line in pool.stderr)
        threading.Thread(target=pool.stderr.read, daemon=True).start()
        services = [serve(plays, url.replace(f":{cluster.port}/", f":{port}/")) for _ in range(2)]
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda n: services[n % 2].tell(rating("zed", "s1", 1)), range(40)))
        assert services[0].erase("u0")["erased"]
        for service in services:
            assert service.ratings("zed") == {"s1": 40}
            service.stop()
    finally:
        pool.kill()
        pool.wait()


def test_sqlite_on_a_network_disk_is_refused(tmp_path, monkeypatch):
    mounts = [
        SimpleNamespace(mountpoint=at, fstype=kind)
        for at, kind in [("/", "ext4"), (str(tmp_path.resolve()), "nfs4")]
    ]
    monkeypatch.setattr("psutil.disk_partitions", lambda _: mounts)
    with pytest.raises(HeedfulError, match="network disk"):
        Store(None, tmp_path / "site")
    assert not list(tmp_path.iterdir())
