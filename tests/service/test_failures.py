"""Kills, and databases that are down or full."""

import random
import resource
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count

import httpx
import pytest

from heedful.service.log.store import Store
from tests.service.running import Client, eventually, free_port, is_ready, rating, start_process

KILLS, WRITERS = 10, 4


@contextmanager
def process_of(client, model, *options):
    process = start_process(model, "--port", client.base_url.port, "--no-refit", *options)
    try:
        eventually(lambda: is_ready(client) or not process.is_alive())
        assert process.is_alive()
        yield process
    finally:
        process.kill()
        process.join()


def test_kills_under_writes_lose_nothing_and_double_nothing(plays, db):
    url, options = f"http://127.0.0.1:{free_port()}", ["--db", db] if db else []
    acknowledged, unsure, numbers, draw = [], [], count(), random.Random(0)

    def write(client, killed):
        """Each batch plays items of its own, once each. One that gets no answer is set aside."""
        while not killed.is_set():
            number = next(numbers)
            batch = [rating(f"w{number % 7}", f"b{number}-{n}", 1) for n in range(1 + number % 4)]
            try:
                client.tell(*batch)
            except httpx.TransportError:
                return unsure.append(batch)
            acknowledged.append(batch)

    def audit(client):
        held = {name: n for user in range(7) for name, n in client.ratings(f"w{user}").items()}
        assert set(held.values()) <= {1}
        assert all(event["item"] in held for batch in acknowledged for event in batch)
        for batch in unsure:
            stored = {event["item"] in held for event in batch}
            assert len(stored) == 1
            assert client.tell(*batch)["accepted"] == (0 if True in stored else len(batch))
        acknowledged.extend(unsure)
        unsure.clear()

    interrupted = 0
    with Client(url) as client, ThreadPoolExecutor(WRITERS) as pool:
        for life in range(KILLS):
            if life % 4 == 3:  # A clean stop leaves a snapshot for later lives to start from.
                with process_of(client, plays, *options) as process:
                    process.terminate()
                    process.join()
                    assert process.exitcode == 0
            killed = threading.Event()
            try:
                with process_of(client, plays, *options):
                    audit(client)
                    enough = len(acknowledged) + 10
                    writers = [pool.submit(write, client, killed) for _ in range(WRITERS)]
                    eventually(lambda enough=enough: len(acknowledged) > enough)
                    time.sleep(draw.uniform(0, 0.05))
            finally:
                killed.set()
            for writer in writers:
                writer.result()
            interrupted += len(unsure)
        with process_of(client, plays, *options):
            audit(client)
            audit(client)
    assert interrupted >= KILLS
    with closing(Store(db, plays)) as store:
        stored = Counter(entry.event["id"] for entry in store.entries(0, store.head().position))
    assert stored == Counter(event["id"] for batch in acknowledged for event in batch)


def assert_writes_wait_and_lists_do_not(service, event):
    refusal = service.post("/v1/events", json=[event])
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
    assert "heedful_database_up 0" in service.get("/metrics").text
    assert service.delete("/v1/users", params={"user": "u0"}).status_code == 503
    assert len(service.listed("u0")) == 7
    assert service.ratings("zed") == {"s1": 1}
    assert service.get("/readyz").status_code == 200


def assert_recovers(service, event):
    eventually(lambda: service.post("/v1/events", json=[event]).status_code == 200)
    assert service.ratings("zed") == {"s1": 11}
    eventually(lambda: "heedful_database_up 1" in service.get("/metrics").text)


def test_while_postgresql_is_down_writes_get_a_503(serve, plays, cluster):
    service, late = serve(plays, cluster.new_database()), rating("zed", "s1", 10)
    service.tell(rating("zed", "s1", 1))
    cluster.stop()
    try:
        assert_writes_wait_and_lists_do_not(service, late)
        assert service.get("/readyz").json()["database"] == "down"
    finally:
        cluster.start()
    assert_recovers(service, late)
    eventually(lambda: service.get("/readyz").json()["database"] == "up")


def test_while_postgresql_refuses_writes_they_get_a_503(serve, plays, cluster):
    db, late = cluster.new_database(), rating("zed", "s1", 10)
    service, name = serve(plays, db), db.rpartition("/")[2]
    service.tell(rating("zed", "s1", 1))
    drop = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
    cluster.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on", drop)
    assert_writes_wait_and_lists_do_not(service, late)
    assert "read-only" in service.post("/v1/events", json=[late]).text
    cluster.execute(f"ALTER DATABASE {name} RESET ALL", drop)
    assert_recovers(service, late)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_while_sqlite_cannot_grow_writes_get_a_503(plays):
    late = rating("zed", "s1", 10)
    with Client(f"http://127.0.0.1:{free_port()}") as client, process_of(client, plays) as process:
        client.tell(rating("zed", "s1", 1))
        limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        size = plays.with_name(f"{plays.name}.db-wal").stat().st_size
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, limits[1]))
        assert_writes_wait_and_lists_do_not(client, late)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        assert_recovers(client, late)
