"""What a request or a connection may hold, against a service of the test's own."""

import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from prometheus_client import values

from heedful.recommender.plain import Plain
from heedful.service.metrics import SHARED_FOLDER, Metrics
from tests.service.running import KEY, Client, choice, eventually, item, rating

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n"
IDS = [f"h{n}" for n in range(20_000)]
BAD = [[]] * 20_000


def connect(service):
    return socket.create_connection(("127.0.0.1", service.base_url.port), timeout=60)


def rest(connection):
    """All that comes until the service closes the connection."""
    received = b""
    with suppress(ConnectionError):
        while part := connection.recv(65536):
            received += part
    return received


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("events", [choice("a", ["h1"], ["h1"] * 200_000)], "events[0].chosen"),
        ("events", [choice("a", IDS[:599], IDS[:599])], "events[0].chosen"),
        ("events", [choice("a", BAD, None)], "events[0].shown"),
        ("events", [item("a", **{name: {} for name in IDS})], "events[0].attributes"),
        ("events", [item("a", tags=IDS)], "events[0].attributes.tags"),
        ("events", [item("a", vector=[0.5] * 5000)], "events[0].attributes.vector"),
        ("events", [item("a", words="x" * 200_000)], "events[0].attributes.words"),
        ("events", BAD, "events"),
        ("events", [choice("a", IDS[:50], IDS[:50])] * 61, "events"),
        ("recommendations", {"guest": {"ratings": dict.fromkeys(IDS, "x")}}, "guest.ratings"),
        ("recommendations", {"guest": {"ratings": BAD}}, "guest.ratings"),
        ("recommendations", {"guest": {"follows": BAD}}, "guest.follows"),
        ("recommendations", {"user": "a", "among": BAD}, "among"),
        ("recommendations", {"user": "a", "where": BAD}, "where"),
        ("recommendations", {"user": "a", "pin": dict.fromkeys(IDS, "x")}, "pin"),
        ("recommendations", {"user": "a", "trying": BAD}, "trying"),
        (
            "profile",
            {"user": "a", "trying": [{"shown": ["h1"], "chosen": BAD}]},
            "trying[0].chosen",
        ),
        ("similar-items", {"item": BAD}, "item"),
        ("rank", {"user": "a", "items": BAD}, "items"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_list_that_is_too_long_is_refused_before_its_entries_are_read(shared, route, body, field):
    answer = shared.post(f"/v1/{route}", json=body)
    assert (answer.status_code, answer.json()["field"]) == (422, field)
    assert "at most" in answer.json()["detail"]


@pytest.mark.parametrize(
    "start",
    [
        HEALTH + b"X-Long: ",
        b"POST /v1/events HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n"
        + f"Authorization: Bearer {KEY}\r\n\r\n0\r\nX-Trailer: ".encode(),
    ],
)
def test_headers_have_a_limit(shared, start):
    with connect(shared) as connection:
        with pytest.raises(ConnectionError):  # noqa: PT012
            connection.sendall(start)
            for _ in range(1000):
                connection.sendall(b"x" * 100_000)
        assert rest(connection)[:12] in (b"HTTP/1.1 431", b"")


def test_the_limit_on_headers_is_for_each_request(shared):
    with connect(shared) as connection:
        connection.sendall((HEALTH + b"X-Long: " + b"x" * 100_000 + b"\r\n\r\n") * 4)
        connection.sendall(HEALTH + b"Connection: close\r\n\r\n")
        assert rest(connection).count(b"200 OK") == 5


def test_a_head_that_no_body_follows_is_still_sent(shared):
    assert shared.head("/").status_code == 200
    with connect(shared) as connection:
        connection.sendall(
            b"POST /v1/events HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\nConnection: close\r\n"
            + f"Authorization: Bearer {KEY}\r\nExpect: 100-continue\r\n\r\n".encode()
        )
        assert connection.recv(99).startswith(b"HTTP/1.1 100")
        connection.sendall(b"[]")
        assert rest(connection).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    "slow", [{"offset": 5000}, {"details": True}, {"exclude": IDS[:1000]}], ids="".join
)
def test_lists_are_served_while_a_slow_read_runs_and_an_event_waits(
    serve, plays, monkeypatch, slow
):
    service, begun, ended = serve(plays), threading.Event(), threading.Event()
    listing = Plain.listing

    def held(plain, user, request):
        with plain._state.lock:
            if user == "u1":
                begun.set()
                assert ended.wait(60)
        return listing(plain, user, request)

    monkeypatch.setattr(Plain, "listing", held)
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(service.ask, "recommendations", user="u1", **slow)]
        assert begun.wait(60)
        waiting.append(pool.submit(service.tell, rating("u0", "s5")))
        eventually(lambda: service.worker.store.head().position == 1)
        assert "s5" in service.listed("u0")
        assert not any(each.done() for each in waiting)
        ended.set()
        assert all(each.result() for each in waiting)
    assert "s5" not in service.listed("u0")


def test_a_slow_read_does_not_wait_out_a_writer_that_hangs(serve, plays, monkeypatch):
    service, ended = serve(plays), threading.Event()
    append = service.worker.store.append
    monkeypatch.setattr(service.worker.store, "append", lambda *a: ended.wait(60) and append(*a))
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(service.tell, rating("u0", "s5"))
        eventually(service.worker.follower.turn.locked)
        assert service.ask("recommendations", user="u0", details=True)["items"]
        assert not sent.done()
        ended.set()


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"\r\n",
        HEALTH,
        b"POST /v1/events HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n"
        + f"Authorization: Bearer {KEY}\r\n\r\n[".encode(),
    ],
)
def test_a_request_that_never_ends_is_dropped(shared, monkeypatch, sent):
    monkeypatch.setattr("heedful.service.limits.ARRIVAL_SECONDS", 0.05)
    with connect(shared) as connection:
        connection.sendall(sent)
        assert rest(connection) == b""


def test_silent_connections_give_way_to_a_new_one(serve, plays, monkeypatch):
    monkeypatch.setattr("heedful.service.limits.ARRIVAL_SECONDS", 600)
    monkeypatch.setattr("heedful.service.connections.most_connections", lambda: 20)
    service = serve(plays)
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(service)) for _ in range(60)]
        assert stack.enter_context(Client(service.base_url)).get("/healthz").status_code == 200
        assert rest(silent[0]) == b""
        assert len(service.server.server_state.connections) <= 20


def test_the_cpu_metric_is_the_sum_over_workers_whichever_one_answers(
    shared, monkeypatch, tmp_path
):
    monkeypatch.setenv(SHARED_FOLDER, str(tmp_path))
    workers, status = [], shared.read("model")["refits"]
    for name in "first", "second":
        monkeypatch.setattr(values, "ValueClass", values.MultiProcessValue(lambda name=name: name))
        workers.append(Metrics(shared.worker.follower))
    readings = []
    for worker, used in (0, 50), (1, 2), (0, 51), (1, 2):
        with monkeypatch.context() as patch:
            patch.setattr("time.process_time", lambda used=used: used)
            text = workers[worker].text(status, []).decode()
        readings += map(float, re.findall(r"^process_cpu_seconds_total (.*)", text, re.M))
    assert readings == [50, 52, 53, 53]
