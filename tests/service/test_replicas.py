"""Restarts, several replicas, refits, and model files that are replaced."""

import random
import shutil
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

import heedful as hf
from heedful.files import editing
from heedful.service import maintenance
from heedful.service.log.store import Store
from tests.cli.running import run
from tests.service.running import choice, eventually, follow, item, rating

PEOPLE = ["ann", "bob", "cai", "new1", "new2"]


def mixed_batch(seed):
    draw = random.Random(seed)
    places = [f"h{n}" for n in draw.sample(range(1, 600), 4)]
    user, other = draw.sample(PEOPLE, 2)
    events = [
        rating(user, places[0], draw.randint(1, 5)),
        rating(other, places[0], draw.randint(1, 5)),
        follow(user, other, draw.choice(["follow", "unfollow"])),
        choice(user, places, places[1]),
        item(draw.choice([places[2], f"added{seed}"]), price=draw.randint(20, 300)),
    ]
    return draw.sample(events, draw.randint(1, 5))


def lists(service):
    return [service.read("recommendations", user=user, n=600)["items"] for user in PEOPLE]


def with_db(db):
    return ["--db", db] if db else []


def snapshot_of(model):
    return Path(f"{model}.snapshot")


@contextmanager
def traffic(service):
    """Reads and writes that must all succeed. Yields a list of the plays acknowledged."""
    stop, sent = threading.Event(), []

    def work():
        while not stop.is_set():
            sent.append(service.tell(rating("busy", "s1", 1)))
            assert service.listed("busy")

    with ThreadPoolExecutor(2) as pool:
        running = [pool.submit(work) for _ in range(2)]
        try:
            eventually(lambda: len(sent) > 5)
            yield sent
        finally:
            stop.set()
        for each in running:
            each.result()


def test_replicas_and_restarts_give_the_same_lists(serve, stays, db):
    hf.load(stays).refitted(hf.Blend()).save(stays)
    replicas = serve(stays, db), serve(stays, db)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda seed: replicas[seed % 2].tell(*mixed_batch(seed)), range(40)))
    assert lists(replicas[0]) == lists(replicas[1])
    replicas[0].stop()
    restarted = serve(stays, db)
    for seed in range(40, 50):
        restarted.tell(*mixed_batch(seed))
    snapshot_of(stays).unlink()
    assert lists(restarted) == lists(replicas[1]) == lists(serve(stays, db))


def test_a_model_that_is_swapped_out_is_freed(serve, stays):
    """The collector never looks at a worker's first model, so a cycle would keep it for ever."""
    hf.load(stays).refitted(hf.Blend()).save(stays)
    service = serve(stays)
    service.tell(*(event for seed in range(5) for event in mixed_batch(seed)))
    lists(service)
    state = service.worker.follower.replica.rec._state
    parts = [weakref.ref(part) for part in (state, state.community, state.scorer, state.profiles)]
    del state
    run("refit", stays, "--model", "popular")
    eventually(lambda: all(part() is None for part in parts), 60)


def test_an_event_sent_to_one_replica_shows_in_the_next_list_from_another(serve, stays, db):
    replicas = serve(stays, db), serve(stays, db)
    for turn in range(20):
        writer, reader = replicas[turn % 2], replicas[1 - turn % 2]
        best = writer.listed("ann")[0]
        writer.tell(rating("ann", best), item(f"added{turn}", price=50))
        assert best not in reader.listed("ann", n=1000)
        reader.tell(choice("bob", ["h1", f"added{turn}"], "h1"))


def test_a_restart_reads_only_the_events_after_the_snapshot(serve, plays, db, monkeypatch):
    monkeypatch.setattr(maintenance, "_REPLAY_SECONDS", 0)
    service, original = serve(plays, db), plays.read_bytes()
    service.tell(*(rating("zed", "s1", 1) for _ in range(50)))
    eventually(lambda: snapshot_of(plays).exists() and snapshot_of(plays).stat().st_size)
    monkeypatch.setattr(maintenance, "_REPLAY_SECONDS", 1e9)
    service.tell(rating("zed", "s1", 1))
    starts, page = [], Store.page
    monkeypatch.setattr(
        Store, "page", lambda self, after: starts.append(after) or page(self, after)
    )
    assert serve(plays, db).ratings("zed") == {"s1": 51}
    assert min(starts) == 50
    assert plays.read_bytes() == original


def test_events_are_taken_while_a_command_holds_the_model_file(serve, plays, monkeypatch):
    monkeypatch.setattr(maintenance, "_REPLAY_SECONDS", 0)
    service = serve(plays)
    eventually(lambda: service.worker.maintenance._watched)
    with editing(plays):
        service.tell(rating("zed", "s1", 1))
        eventually(service.worker.maintenance.busy.locked)
        time.sleep(0.3)
        service.tell(rating("zed", "s1", 1))
        assert not snapshot_of(plays).exists()
    eventually(snapshot_of(plays).exists)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux saves from a fork")
def test_the_process_that_saves_imports_nothing(stays):
    """Another thread may hold a module's lock at the fork, or the package may be a newer one."""
    script = """
import asyncio, pathlib, sys
from heedful.service.jobs import Job
from heedful.service.snapshots import Snapshots
from heedful.service.worker import Settings, Worker
worker, imported = Worker(Settings(pathlib.Path(sys.argv[1]), b"")), []
def save():
    sys.addaudithook(lambda event, values: event == "import" and imported.append(values[0]))
    Snapshots(worker.store).save_snapshot(worker.follower.replica)
    return imported
print(asyncio.run(Job("fork", save).result()))
"""
    done = subprocess.run([sys.executable, "-c", script, stays], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_a_damaged_snapshot_costs_only_time(serve, plays):
    service = serve(plays)
    service.tell(rating("zed", "s1", 3))
    service.stop()
    content = bytearray(snapshot_of(plays).read_bytes())
    content[len(content) // 2] ^= 1
    snapshot_of(plays).write_bytes(content)
    assert serve(plays).ratings("zed") == {"s1": 3}


def test_a_refit_is_swapped_in_with_no_failed_request_and_no_lost_event(serve, plays, db):
    service, other = serve(plays, db), serve(plays, db)
    with traffic(service) as sent:
        run("refit", plays, "--model", "hpf", *with_db(db))
        eventually(lambda: service.read("model")["label"] == other.read("model")["label"] == "HPF")
        swapped = len(sent)
        eventually(lambda: len(sent) > swapped + 5)
    assert service.ratings("busy") == other.ratings("busy") == {"s1": len(sent)}
    assert service.listed("busy") == other.listed("busy")
    assert 0 < hf.load(plays).plain.history("busy").scores[0] < len(sent)


def test_a_refit_keeps_profiles(serve, stays):
    service = serve(stays)
    service.tell(*(choice("new1", ["h1", "h2", "h3"], "h2") for _ in range(3)))
    service.stop()
    run("refit", stays)
    assert serve(stays).read("profile", user="new1")["attributes"][0]["choices"] == 3


@pytest.mark.parametrize(
    "way", ["fit", "fit with the export", "update", "refit then update", "copy"]
)
def test_a_file_replaced_from_outside_neither_doubles_nor_loses_events(
    serve, plays, play_rows, db, way, tmp_path
):
    service = serve(plays, db)
    service.tell(rating("zed", "s1", 1), rating("zed", "s1", 10), rating("u0", "s0", 5))
    rows = [*play_rows, {"user": "outsider", "item": "s1", "plays": 1}]
    if way == "fit with the export":
        run("events", plays, "-o", tmp_path, *with_db(db))
        rows += pl.read_csv(tmp_path / "ratings.csv").rename({"count": "plays"}).to_dicts()
    elif way == "refit then update":
        run("refit", plays, *with_db(db))
    service.tell(rating("zed", "s1", 100))
    if way.endswith("update"):
        (tmp_path / "more.csv").write_text("user,item,plays\noutsider,s1,1\n")
        run("update", plays, "--ratings", tmp_path / "more.csv")
    elif way == "copy":
        hf.fit(rows, "popular").save(tmp_path / "new.heedful")
        shutil.copyfile(tmp_path / "new.heedful", plays)
    else:
        hf.fit(rows, "popular").save(plays)
    eventually(lambda: service.ratings("outsider"))
    service.tell(rating("zed", "s1", 1000, time="2020-01-01"))
    for each in (service, serve(plays, db)):
        assert (each.ratings("zed"), each.ratings("u0")["s0"]) == ({"s1": 1111}, 6)


def test_a_fit_on_exported_choices_does_not_learn_them_again(serve, stays, tmp_path):
    service = serve(stays)
    service.tell(*(choice("new1", ["h1", "h2", "h3"], "h2") for _ in range(3)))
    run("events", stays, "-o", tmp_path / "events")
    run("data", "example", "-o", tmp_path)
    service.tell(choice("new1", ["h1", "h2", "h3"], "h2"))
    tables = {"items": tmp_path / "items.csv", "choices": tmp_path / "events/choices.csv"}
    hf.fit(hf.read(tmp_path / "ratings.csv", **tables), "popular").save(stays)
    eventually(lambda: service.read("model")["label"] == "Popular")
    assert service.read("profile", user="new1")["attributes"][0]["choices"] == 4


@pytest.mark.parametrize("refitted", [False, True])
def test_a_table_of_one_persons_choices_hides_nobody_elses(serve, stays, tmp_path, refitted):
    service = serve(stays)
    service.tell(*(choice("new1", ["h1", "h2", "h3"], "h2") for _ in range(2)))
    later = {"user": "new2", "list": 1, "time": time.time() + 60}
    rows = [later | {"item": item, "chosen": item == "h1"} for item in ("h1", "h2")]
    if refitted:
        run("data", "example", "-o", tmp_path)
        rec = hf.fit(
            tmp_path / "ratings.csv", "popular", items=tmp_path / "items.csv", choices=rows
        )
        rec.save(stays)
    else:
        pl.DataFrame(rows).write_csv(tmp_path / "more.csv")
        run("update", stays, "--choices", tmp_path / "more.csv")
    eventually(lambda: service.read("profile", user="new2")["attributes"][0]["choices"] == 1)
    assert service.read("profile", user="new1")["attributes"][0]["choices"] == 2


def test_events_that_do_not_fit_a_new_model_are_counted_and_the_rest_apply(serve, plays):
    service = serve(plays)
    service.tell(rating("zed", "s1", 50), rating("zed", "s2", 3))
    hf.fit([{"user": "a", "item": "s1", "stars": 5}], "popular").save(plays)
    eventually(lambda: service.ratings("a"))
    assert service.ratings("zed") == {"s2": 3}
    assert "heedful_events_passed_over 1.0" in service.get("/metrics").text


def test_a_damaged_model_file_is_not_swapped_in(serve, plays, play_rows, monkeypatch):
    service, warnings = serve(plays), []
    monkeypatch.setattr(maintenance.logger, "warning", warnings.append)
    lineage = service.lineage()
    plays.write_bytes(plays.read_bytes()[:-100])
    eventually(lambda: any("damaged" in warning for warning in warnings))
    service.tell(rating("zed", "s1"))
    assert (service.lineage(), service.ratings("zed")) == (lineage, {"s1": 5})
    hf.fit(play_rows, "hpf").save(plays)
    eventually(lambda: service.lineage() != lineage)
    assert service.ratings("zed") == {"s1": 5}


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_exported_events_read_back_as_tables(serve, stays, db, format, tmp_path):
    service = serve(stays, db)
    service.tell(
        *(rating("007", "x", 1), rating("007", "x", 4), rating('a "b", c', "y", None)),
        *(follow("007", "ann"), follow("007", "bob"), follow("007", "bob", "unfollow")),
        *(item("x", "Ex", price=10), item("y", "Why", price="$30"), item("x", price=20)),
        choice("007", ["x", {"item": "y", "price": 25}], "y"),
        rating("leaver", "x"),
    )
    service.erase("leaver")
    run("events", stays, "-o", tmp_path / "out", *with_db(db), *["--parquet"] * (format != "csv"))
    names = "ratings", "follows", "items", "choices"
    data = hf.read(*(tmp_path / f"out/{name}.{format}" for name in names), scale=5)
    rec = hf.fit(data, "popular")
    assert set(data.users.texts) == {"007", 'a "b", c', "ann"}
    assert (rec.plain.history("007").scores, rec.plain.follows("007")) == ([4], ["ann"])
    assert rec.plain.history('a "b", c').scores == [-1]
    assert rec.plain.records(["x"]) == [{"item": "x", "title": "Ex", "attributes": {"price": 20}}]
    assert data.choices.chosen.tolist() == [False, True]
    assert data.choices.attributes["price"].values[1] == 25
    assert len(rec.check_update(unfollows=tmp_path / f"out/unfollows.{format}").unfollows) == 1
