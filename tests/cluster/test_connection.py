import json
import os
import signal
import socket
import subprocess
import sys

import polars as pl
import pytest

import heedful as hf
from heedful.cluster import connection
from tests.cli.running import refusal, run, start

# It has no `if __name__ == "__main__"`, like most people's scripts.
WATCHED_SCRIPT = """
import json, os, sys
import psutil

hosts, used = set(), os.environ.copy()

def watch(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        hosts.add(arguments[1][0])
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        hosts.add(arguments[0])

def look(*_):
    global processes
    processes = psutil.Process().children(recursive=True)
    for process in processes:
        for link in process.net_connections():
            hosts.update(end.ip for end in (link.laddr, link.raddr) if end)

sys.addaudithook(watch)
import heedful as hf

recommender = hf.fit(sys.argv[1], hf.HPF(iterations=2), 2, look, cluster="local")
alive = [one for one in processes if one.is_running() and "spawn_main" in str(one.cmdline())]
settings = "OMP_NUM_THREADS", "PYTHONHASHSEED"
changed = [name for name in settings if os.getenv(name) != used.get(name)]
items = recommender.recommend(3)["item"].to_list()
print(json.dumps([sorted(hosts), len(processes), len(alive), changed, items]))
"""


def test_a_local_cluster_stays_on_loopback_and_leaves_nothing_behind(tables, tmp_path):
    pytest.importorskip("distributed")
    (tmp_path / "script.py").write_text(WATCHED_SCRIPT)
    command = [sys.executable, tmp_path / "script.py", tables["ratings"]]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    hosts, started, alive, changed, items = json.loads(result.stdout)
    assert hosts == ["127.0.0.1"]
    assert started >= 2
    assert (alive, changed) == (0, [])
    assert items == hf.fit(tables["ratings"], hf.HPF(iterations=2)).recommend(3)["item"].to_list()


def test_ctrl_c_stops_a_local_cluster_without_a_traceback(tmp_path):
    pytest.importorskip("distributed")
    model = "--model", "hpf", "--set", "iterations=1000000"
    command = (
        "fit",
        "example",
        *model,
        "--cluster",
        "local",
        "--threads",
        1,
        "-o",
        tmp_path / "site",
    )
    with start(*command, start_new_session=True, text=True) as process:
        assert process.stderr.readline().startswith("ratings:")
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == []


def test_the_commands_give_one_machines_results(client, tables, tmp_path):
    source = tables["ratings"], "--follows", tables["follows"]
    model = "--model", "htpf", "--set", "iterations=3"
    cluster = "--cluster", client.scheduler.address
    alone = run("fit", *source, *model, "-o", tmp_path / "alone")
    spread = run("fit", *source, *model, *cluster, "-o", tmp_path / "spread")
    assert spread.stderr.splitlines()[:2] == alone.stderr.splitlines()[:2]
    assert (tmp_path / "spread").read_bytes() == (tmp_path / "alone").read_bytes()

    lists = run("recommend", tmp_path / "alone").stdout
    assert run("recommend", tmp_path / "alone", *cluster).stdout == lists
    run("recommend", *source, *model, *cluster, "-o", tmp_path / "lists")
    assert pl.read_parquet(tmp_path / "lists").write_csv() == lists
    assert "inputs" in refusal("recommend", *source, *cluster, "-o", tables["ratings"])

    judged = "evaluate", *source, "--model", "popular", "--folds", "2", "--json"
    first, second = (json.loads(run(*judged, *more).stdout) for more in (cluster, ()))
    assert first["summary"][0]["Pre@20"] == second["summary"][0]["Pre@20"]


@pytest.mark.parametrize("cluster", ["locl", "", 3, "tcp://127.0.0.1"])
def test_what_is_no_address_is_refused_before_any_look_up(client, data, cluster):
    with pytest.raises(hf.HeedfulError, match='must be "local", a scheduler'):
        hf.fit(data, "popular", cluster=cluster)


def test_an_address_with_no_scheduler_is_refused(client, data, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(hf.HeedfulError, match="no Dask scheduler answers"):
            hf.fit(data, "popular", cluster=f"127.0.0.1:{ours.getsockname()[1]}")


def test_workers_with_another_version_are_refused(client, data, monkeypatch):
    monkeypatch.setattr(connection, "__version__", "99.0")
    with pytest.raises(hf.HeedfulError, match=r"has heedful \d.*install 99\.0 there"):
        hf.fit(data, "popular", cluster=client)
