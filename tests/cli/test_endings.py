"""How a real process ends when something outside it goes wrong."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import heedful as hf
from heedful.data.io.writing import write_tables
from tests.cli import running
from tests.recommender import town


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A model whose full lists take far longer to write than any test waits."""
    path = tmp_path_factory.mktemp("large") / "large.heedful"
    hf.fit(hf.generate(50_000, 5_000, 200_000), "popular").save(path)
    return path


@pytest.fixture
def start():
    """Starts commands, and ends any that a failed test leaves running."""
    processes = []

    def started(*arguments, **options):
        processes.append(running.start(*arguments, **options))
        return processes[-1]

    yield started
    for process in processes:
        process.kill()
        process.wait()


def wait_for_draft(process, folder):
    while True:
        with suppress(FileNotFoundError):  # The check of the folder makes a draft for a moment.
            if any(draft.stat().st_size for draft in folder.glob(".*.part")):
                return
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("sent", "name"),
    [(signal.SIGINT, "a.csv"), (signal.SIGINT, "a.parquet"), (signal.SIGTERM, "a.parquet")],
)
def test_an_interrupted_write_leaves_the_old_file_and_no_traceback(
    start, large, tmp_path, sent, name
):
    (tmp_path / name).write_text("old")
    process = start("recommend", large, "-n", 5000, "-o", tmp_path / name)
    wait_for_draft(process, tmp_path)
    process.send_signal(sent)
    assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == 128 + sent
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_ctrl_c_never_reaches_a_running_polars_query():
    script = """
import os, signal, threading, time
from heedful.cli.startup import load_polars

def command():
    import polars as pl

    def slow(frame):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.3)
        return frame

    query = pl.LazyFrame({"a": [2, 1]}).map_batches(slow).sort("a")
    worker = threading.Thread(target=lambda: print(query.collect()["a"].to_list()))
    worker.start()
    worker.join()

signal.signal(signal.SIGINT, lambda *_: None)
load_polars()
command()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[1, 2]\n", "")


def test_ctrl_c_during_a_fit_leaves_nothing(start, tmp_path):
    endless = ["--model", "hpf", "--set", "iterations=100000", "--set", "factors=1024"]
    process = start("fit", "example", *endless, "-o", "site.heedful", cwd=tmp_path)
    process.stderr.readline()
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])


def test_a_closed_pipe_ends_quietly(start, large):
    with start("recommend", large, "-n", 5000) as process:
        assert process.stdout.readline() == b"user,rank,item,score,basis\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 0)


def test_a_full_disk_leaves_the_previous_model_whole(start, tmp_path):
    path = Path(shutil.copy(town.saved("popular"), tmp_path))
    before = path.read_bytes()
    hf.load(path).forget("u0")  # So that the child has no compiled code to store.
    room = len(before) // 2
    process = start(
        "forget",
        path,
        "--user=u0",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    (message,) = process.communicate()[1].decode().splitlines()
    assert (process.returncode, message) == (2, f"heedful: cannot write {path}: File too large")
    assert [file.read_bytes() for file in tmp_path.iterdir() if file.suffix != ".lock"] == [before]


def test_a_kill_while_saving_leaves_the_previous_model_whole(large, tmp_path):
    path = Path(shutil.copy(town.saved("popular"), tmp_path))
    before = path.read_bytes()
    killed_at_a_size = f"""
import resource, signal, heedful
rec = heedful.load({str(large)!r})
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
rec.save({str(path)!r})
"""
    assert subprocess.run([sys.executable, "-c", killed_at_a_size]).returncode == -signal.SIGXFSZ
    assert path.read_bytes() == before


def test_an_install_with_nowhere_to_cache_compiles_in_memory(start, tmp_path):
    # Files stand where the cache folders would go, since permissions do not stop root.
    package = tmp_path / "heedful"
    shutil.copytree(Path(hf.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for init in package.rglob("__init__.py"):
        init.with_name("__pycache__").touch()
    settings = {"PYTHONPATH": str(tmp_path), "HOME": os.devnull, "NUMBA_DEBUG_CACHE": "1"}
    process = start("recommend", town.saved("popular"), "--user=u0", env=settings, cwd=tmp_path)
    expected = town.fresh("popular").recommend("u0").write_csv().encode()
    assert process.communicate() == (expected, b"")


def test_one_thread_means_one_for_reading_and_saving_too(tmp_path):
    write_tables(hf.generate(5000, 5000, 1_200_000), tmp_path)
    script = """
import atexit, sys, threading
from heedful.cli.main import main

started, start = [], threading.Thread.start
threading.Thread.start = lambda thread: started.append(start(thread))
atexit.register(lambda: print(len(started), sys.modules["polars"].thread_pool_size()))
main()
"""

    def threads_used(threads):
        words = f"fit ratings.csv --model popular -o site --threads {threads}".split()
        command = [sys.executable, "-c", script, *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return tuple(map(int, done.stdout.split()))

    assert threads_used(1) == (0, 1)
    assert threads_used(2)[0] > 0


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "heedful", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rsplit("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "numba", "scipy", "rich"}
    assert "recommend" in result.stdout


def test_one_list_from_a_model_file_loads_no_polars():
    words = ["-m", "heedful", "recommend", town.saved("blend"), "--user=u0"]
    command = [sys.executable, "-X", "importtime", *words]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == town.fresh("blend").recommend("u0").write_csv()
    assert "polars" not in {line.rsplit("|")[-1].strip() for line in result.stderr.splitlines()}
