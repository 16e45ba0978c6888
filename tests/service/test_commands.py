import os
import re
import signal
import socket
from contextlib import contextmanager

import psutil
import pytest

from tests.cli.running import refusal, start
from tests.service.running import KEY, Client, eventually, is_ready, rating


@contextmanager
def serving(*arguments, key=""):
    """Yields the process, its address, and what it said while starting."""
    process = start(
        "serve", *arguments, "--port", 0, text=True, env=os.environ | {"HEEDFUL_API_KEY": key}
    )
    try:
        said = ""
        while not (url := re.search(r"at (http://\S+)", said)):
            line = process.stderr.readline()
            assert line, said
            said += line
        yield process, url[1], said
    finally:
        process.terminate()
        process.communicate()


def test_a_first_start_needs_no_set_up_and_shows_its_key_once(plays):
    with serving(plays) as (process, url, said):
        key = re.search(r"this once: (\S+)", said)[1]
        assert url.startswith("http://127.0.0.1:")
        with Client(url, key) as client, Client(url) as stranger:
            client.tell(rating("zed", "s1"))
            assert stranger.get("/metrics").status_code == 401
        process.send_signal(signal.SIGINT)
        assert (process.communicate(), process.returncode) == (("", ""), 0)
    made = sorted(set(plays.parent.iterdir()) - {plays})
    assert [path.suffix for path in made] == [".lock", ".db", ".served", ".snapshot"]
    for path in made:
        assert key.encode() not in path.read_bytes()
        assert path.stat().st_mode & 0o077 == 0 or path.suffix in (".lock", ".served")
    with serving(plays) as (_, url, said), Client(url, key) as client:
        assert "key" not in said
        assert client.ratings("zed") == {"s1": 5}
    with serving(plays, "--new-key") as (_, url, said), Client(url, key) as client:
        assert "this once" in said
        assert client.get("/metrics").status_code == 401


def test_workers_agree_share_their_metrics_and_end_with_their_supervisor(plays, db):
    options = ["--workers", 2, *(["--db", db] if db else [])]
    with serving(plays, *options, key=KEY) as (process, url, said), Client(url) as client:
        assert KEY not in said + process.stderr.readline()
        eventually(lambda: is_ready(client))
        client.headers["Connection"] = "close"
        for plays_so_far in range(1, 31):
            client.tell(rating("zed", "s1", 1))
            assert client.ratings("zed") == {"s1": plays_so_far}
        assert 'heedful_events_total{outcome="accepted"} 30.0' in client.get("/metrics").text
        workers = psutil.Process(process.pid).children()
        process.kill() if db else process.terminate()

        def gone(p):
            return not p.is_running() or p.status() == psutil.STATUS_ZOMBIE

        eventually(lambda: all(map(gone, workers)))


@pytest.mark.parametrize(
    ("content", "words"), [(None, "cannot read"), (b"user,item\n", "not a heedful model")]
)
def test_a_wrong_file_is_refused_and_leaves_no_database(tmp_path, content, words):
    if content:
        (tmp_path / "site").write_bytes(content)
    assert words in refusal("serve", tmp_path / "site", "--port", 0)
    assert not (tmp_path / "site.db").exists()


def test_other_mistakes_get_one_clear_message(plays, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("serve", plays, "--port", taken.getsockname()[1])
    for url in ("mysql:///site", "sqlite://", "not a url"):
        assert "--db takes" in refusal("serve", plays, "--port", 0, "--db", url)
    assert "cannot open" in refusal("serve", plays, "--port", 0, "--db", f"sqlite:///{plays}")
    assert "give the --db" in refusal("refit", plays)
    assert "give the --db" in refusal("events", plays, "-o", tmp_path)
