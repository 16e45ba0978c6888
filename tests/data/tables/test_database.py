"""SQL queries as tables, on SQLite and on a real PostgreSQL."""

import sqlite3
from contextlib import closing

import pytest

import heedful as hf
from heedful.data.tables import database
from tests.cli.running import run
from tests.data.plain import ratings_of, refusal, times_of
from tests.service import postgres

ROWS = """
create table orders (buyer text, sku integer, qty numeric, at timestamp);
insert into orders values ('ann', 1, 2, null), ('a//b%', 2, 1.5, '2024-03-01 09:00:00'),
    (null, 1, 1, '2024-03-02 09:00:00'), ('ann', 1, -1, '2024-03-03 09:00:00');
"""
QUERY = "-- Orders\nselect buyer as user_id, sku, qty, at as time from orders where 'x%' <> ':y'"


@pytest.fixture(scope="module")
def server():
    pytest.importorskip("psycopg")
    if postgres.binaries() is None:
        pytest.skip("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    cluster = postgres.Cluster()
    yield cluster
    cluster.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def source(request, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_BATCH_ROWS", 1)
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "my #1.db")) as connection:
            connection.executescript(ROWS)
        return tmp_path / "my #1.db"
    import psycopg

    url = request.getfixturevalue("server").new_database()
    with psycopg.connect(url) as connection:
        connection.execute(ROWS)
    return url


def test_a_query_is_a_table(source, write):
    data = hf.read(QUERY, items=write("item,title\n1,Mug\n"), source=source)
    assert ratings_of(data) == {("ann", 1): 1, ("a//b%", 2): 1.5}
    assert times_of(data)["a//b%", 2] == 1_709_283_600 * 10**6
    assert data.report.guests == 1


def test_a_query_goes_through_the_command_line_as_typed(source, tmp_path):
    query = "select buyer as user_id, sku from orders where buyer = 'a//b%'"
    items = "select distinct sku, 'Mug' as title from orders"
    file = tmp_path / "m.heedful"
    done = run("fit", query, "--items", items, "--source", source, "--model", "popular", "-o", file)
    assert "1 user, 2 items" in done.stderr
    assert str(source).encode() not in file.read_bytes()


def test_a_query_changes_nothing_and_its_faults_are_explained(source):
    assert "the database says" in refusal(hf.read, "select nothing from orders", source=source)
    erasing = "with gone as (select 1) delete from orders returning buyer as user_id, sku"
    assert "the database says" in refusal(hf.read, erasing, source=source)
    assert "no rows" in refusal(hf.read, QUERY + " and sku = 9", source=source)
    assert hf.read(QUERY, source=source).ratings.nnz == 2
    assert "--source" in refusal(hf.read, QUERY)


def test_postgresql_arrays_uuids_and_zones(server):
    ratings = "select '00000000-0000-0000-0000-000000000007'::uuid as user_id, 1 as item, "
    ratings += "timestamptz '2024-03-01 17:00+08' as time"
    items = "select 1 as item, array['a b', 'c'] as tags, array[0.5, 1, 2] as embedding"
    data = hf.read(ratings, items=items, source=server.url())
    assert times_of(data) == {("00000000-0000-0000-0000-000000000007", 1): 1_709_283_600 * 10**6}
    assert data.catalogue.texts == {"tags": ["a b|c"]}
    assert data.catalogue.vectors["embedding"].tolist() == [[0.5, 1, 2]]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://tester:hunter2@127.0.0.1:{}/postgres",
        "postgresql://tester@127.0.0.1:{}/postgres?password=hunter2",
        "postgresql://tester:a@hunter2@127.0.0.1:{}/postgres",
        "postgresql:/tester:hunter2@127.0.0.1:{}/postgres",
        "mysql://tester:hunter2@127.0.0.1:{}/shop",
        "host=127.0.0.1 port={} password=hunter2",
    ],
)
def test_no_message_shows_a_password(server, url):
    url = url.format(server.port)
    assert "hunter2" not in refusal(hf.read, QUERY, source=url)
    assert ":/" not in url or "hunter2" not in refusal(hf.read, url)


def test_a_missing_sqlite_file_is_not_made(tmp_path):
    assert "no such SQLite file" in refusal(hf.read, QUERY, source=f"sqlite:///{tmp_path}/a.db")
    assert not list(tmp_path.iterdir())
