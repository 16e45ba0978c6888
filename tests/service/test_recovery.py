"""Databases that are deleted or go back, backups, and pruning."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import heedful as hf
from heedful.service.log.store import Store
from heedful.service.snapshots import restoring_folder
from tests.cli.running import refusal, run
from tests.service.running import event, eventually, rating
from tests.service.test_erasure import files_naming
from tests.service.test_replicas import traffic


def accept_loss(model, *more):
    run("serve", model, "--port", 0, "--accept-loss", *more)


def delete_database(model):
    for path in model.parent.glob(f"{model.name}.db*"):
        path.unlink()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if "-" not in path.suffix}


@pytest.mark.parametrize("running", [False, True])
def test_a_deleted_database_is_noticed_and_no_copy_is_destroyed(serve, plays, running):
    service = serve(plays)
    service.tell(rating("zed", "s1", 3))
    if running:
        delete_database(plays)
        answer = service.post("/v1/events", json=[rating("zed", "s1", 10)])
        assert (answer.status_code, "heedful restore" in answer.text) == (503, True)
        assert "heedful_database_up 0" in service.get("/metrics").text
        assert service.ratings("zed") == {"s1": 3}
    service.stop()
    delete_database(plays)
    before = contents(plays.parent)
    assert "--accept-loss" in refusal("serve", plays, "--port", 0)
    assert "heedful restore" in refusal("forget", plays, "--user", "zed")
    assert contents(plays.parent) == before
    accept_loss(plays)
    (service := serve(plays)).tell(rating("zed", "s1", 100))
    assert service.ratings("zed") == serve(plays).ratings("zed") == {"s1": 103}


def test_another_database_is_refused(serve, plays, cluster):
    service = serve(plays, cluster.new_database())
    service.tell(rating("zed", "s1"))
    service.stop()
    assert "a new one" in refusal("serve", plays, "--port", 0, "--db", cluster.new_database())


@pytest.mark.parametrize("running", [False, True])
def test_an_older_database_is_noticed(serve, plays, tmp_path_factory, running):
    def copy(source, target):
        with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
            one.backup(other)

    service, older = serve(plays), tmp_path_factory.mktemp("older") / "db"
    service.tell(first := rating("zed", "s1", 1), rating("quentin", "s1", 1))
    service.tell(event("dislike", user="quentin", item="s2"))
    copy(f"{plays}.db", older)
    service.erase("quentin")
    service.tell(rating("zed", "s1", 10))
    if running:
        copy(older, f"{plays}.db")
        assert service.post("/v1/events", json=[rating("zed", "s1", 7)]).status_code == 503
    service.stop()
    copy(older, f"{plays}.db")
    assert "gone back" in refusal("serve", plays, "--port", 0)
    accept_loss(plays)
    assert files_naming(plays.parent, "quentin") == []
    service = serve(plays)
    assert service.tell(first, rating("zed", "s1", 100))["accepted"] == 1
    assert (service.ratings("zed"), service.ratings("quentin")) == ({"s1": 111}, {})


def test_an_older_database_is_noticed_with_no_snapshot(serve, plays, tmp_path_factory):
    serve(plays).stop()
    older = shutil.copy(f"{plays}.db", tmp_path_factory.mktemp("older"))
    (service := serve(plays)).tell(rating("zed", "s1"))
    service.stop()
    Path(f"{plays}.snapshot").unlink()
    shutil.copyfile(older, f"{plays}.db")
    assert "lacks event 1" in refusal("serve", plays, "--port", 0)


@pytest.mark.parametrize("older", [False, True])
def test_a_postgresql_database_that_is_emptied_or_set_back_is_noticed(serve, plays, cluster, older):
    service = serve(plays, db := cluster.new_database())
    service.tell(rating("zed", "s1", 1))
    service.stop()
    name = db.rpartition("/")[2]
    cluster.execute(f"CREATE DATABASE {name}_copy" + f" TEMPLATE {name}" * older)
    (service := serve(plays, db)).tell(rating("zed", "s1", 10))
    cluster.execute(
        f"DROP DATABASE {name} WITH (FORCE)", f"ALTER DATABASE {name}_copy RENAME TO {name}"
    )
    for _ in range(3):  # The first may only meet a dead connection.
        assert service.post("/v1/events", json=[rating("zed", "s1", 7)]).status_code == 503
    service.stop()
    assert "--accept-loss" in refusal("serve", plays, "--port", 0, "--db", db)
    accept_loss(plays, "--db", db)
    (service := serve(plays, db)).tell(rating("zed", "s1", 100))
    assert service.ratings("zed") == {"s1": 111}


def test_a_backup_under_writes_restores_into_either_database(serve, plays, db, cluster, tmp_path):
    service, folder = serve(plays, db), tmp_path / "backup"
    service.tell(early := rating("zed", "s1", 2))
    with traffic(service) as sent:
        least = len(sent)
        run("backup", plays, "-o", folder)
    assert "--force" in refusal("backup", plays, "-o", folder)
    assert "new folder" in refusal("backup", plays, "-o", tmp_path, "--force")
    other = None if db else cluster.new_database()
    run("restore", folder, "-o", moved := tmp_path / "moved.heedful", *["--db", other] * (not db))
    restored = serve(moved, other)
    assert least <= restored.ratings("busy")["s1"] == restored.worker.store.head().position - 1
    assert restored.tell(early)["duplicates"] == 1


def test_a_restore_keeps_erased_people_out_and_stops_old_workers(
    serve, plays, db, tmp_path_factory
):
    service, folder = serve(plays, db), tmp_path_factory.mktemp("backup")
    service.tell(rating("zed", "s1", 1), rating("quentin", "s1", 1))
    run("backup", plays, "-o", folder)
    service.erase("quentin")
    service.tell(lost := rating("zed", "s1", 10))
    assert "--force" in refusal("restore", folder, "-o", plays)
    assert "erased again" in run("restore", folder, "-o", plays, "--force").stderr
    assert "restart" in service.post("/v1/events", json=[lost]).text
    service.stop()
    assert files_naming(plays.parent, "quentin") == []
    service = serve(plays, db)
    assert (service.ratings("zed"), service.ratings("quentin")) == (
        {"s1": 1},
        {},
    )
    assert service.tell(lost)["accepted"] == 1


def test_a_restore_does_not_revive_a_replaced_key(plays, tmp_path_factory, monkeypatch):
    def key():
        with closing(Store(None, plays)) as store:
            return store.head().key_digest

    monkeypatch.delenv("HEEDFUL_API_KEY", raising=False)
    run("serve", plays, "--port", 0)
    run("backup", plays, "-o", folder := tmp_path_factory.mktemp("backup"))
    leaked = key()
    run("serve", plays, "--port", 0, "--new-key")
    run("restore", folder, "-o", plays, "--force")
    assert key() not in (leaked, None)


def test_an_erasure_reaches_what_a_killed_restore_left(serve, plays):
    (service := serve(plays)).tell(rating("quentin", "s1", 1))
    eventually(lambda: service.worker.maintenance._watched)
    (left := restoring_folder(plays)).mkdir()
    (left / "events.sqlite").write_text("quentin")
    service.erase("quentin")
    assert not left.exists()


def test_a_damaged_backup_replaces_nothing(serve, plays, tmp_path_factory):
    service, folder = serve(plays), tmp_path_factory.mktemp("backup")
    service.tell(rating("zed", "s1", 1))
    run("backup", plays, "-o", folder)
    (folder / "model.heedful").write_bytes(plays.read_bytes()[:-50])
    assert "damaged" in refusal("restore", folder, "-o", plays, "--force")
    assert service.tell(rating("zed", "s1", 1))["accepted"] == 1


def test_pruned_events_are_neither_lost_nor_counted_again(serve, plays, db, play_rows, tmp_path):
    service, original = serve(plays, db), plays.read_bytes()
    service.tell(*(old := [rating("zed", "s1", 1) for _ in range(700)]), event("hide", item="s3"))
    assert "Pruned 0 " in run("prune", plays, "--older-than", 0).stderr
    run("events", plays, "-o", tmp_path / "out")
    run("refit", plays)
    service.tell(rating("zed", "s1", 1000, time="2100-01-01"))
    assert "Pruned 0 " in run("prune", plays, "--older-than", 1).stderr
    service.stop()
    service = serve(plays, db, keep_days=1e-9)
    eventually(lambda: service.worker.store.head().pruned == 701)
    assert [entry.position for entry in service.worker.store.stored(0)] == [701, 702]
    assert service.tell(*old)["duplicates"] == 700
    assert "--holds-events" in refusal("update", plays, "--ratings", tmp_path / "out/ratings.csv")
    fit = "fit", tmp_path / "out/ratings.csv", "--model", "popular", "-o", plays
    assert "pruned" in refusal(*fit)
    service.stop()
    plays.write_bytes(original)
    Path(f"{plays}.snapshot").unlink(missing_ok=True)
    assert serve(plays, db).ratings("zed") == {"s1": 1700}
    run(*fit, "--holds-events")
    rec = hf.load(plays)
    assert (rec.plain.history("zed").scores, rec.plain.hidden()) == ([1700], ["s3"])


def test_an_erasure_after_pruning_leaves_no_copy_in_sqlite(serve, plays):
    people, service = [f"person-{n:02}-x" for n in range(12)], serve(plays)
    for turn in range(8):
        for _ in range(2):
            kept = [event("dislike", user=person, item=f"d{turn}") for person in people]
            rated = [rating(p, "i" * (n * 13 % 90 + 1), 1) for n in range(3) for p in people]
            service.tell(*rated[:20], *kept, *rated[20:])
            run("update", plays, "--show", "s1") if _ == 0 else None
        run("prune", plays, "--older-than", 0)
    for person in people:
        service.erase(person)
        assert files_naming(plays.parent, person) == []
    with closing(Store(None, plays)) as store:
        assert store.head().pruned
