import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import polars as pl
import pytest

import heedful as hf
from heedful.state.lock import ReadWriteLock
from tests.recommender import town

SOON = 30


@contextmanager
def repeating(call, threads=1):
    """Keep calling on other threads, with frequent switches, and raise what they raise."""
    done, interval = threading.Event(), sys.getswitchinterval()

    def loop():
        while not done.is_set():
            call()

    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(threads) as pool:
        loops = [pool.submit(loop) for _ in range(threads)]
        try:
            yield
        finally:
            done.set()
            sys.setswitchinterval(interval)
    for finished in loops:
        finished.result()


def test_readers_share_and_a_writer_waits_for_them():
    lock, written = ReadWriteLock(), threading.Event()

    def read():
        with lock:
            return "read"

    def write():
        with lock.writing():
            written.set()

    with ThreadPoolExecutor(2) as pool:
        with lock:
            assert pool.submit(read).result(SOON) == "read"
            pool.submit(write)
            assert not written.wait(0.05)
        assert written.wait(SOON)
        written.clear()
        with lock.holding_writers():
            pool.submit(write)
            assert not written.wait(0.05)
            assert pool.submit(read).result(SOON) == "read"
        assert written.wait(SOON)


def test_readers_never_see_half_an_update(each):
    def read():
        # Each update adds two items, with titles, and u0 rates one of them.
        listing = each.plain.recommend("u0", n=1000, where="price>0")
        added = [
            pair for pair in zip(listing.ids, listing.titles, strict=True) if pair[0][0] != "i"
        ]
        assert all(item == title and item.startswith("unseen") for item, title in added)
        assert len(listing.ids) - len(added) == 52
        each.recommend(["u1", "u2"], n=3)

    with repeating(read, threads=3):
        for step in range(12):
            names = f"seen{step}", f"unseen{step}"
            items = [{"item": name, "title": name, "price": 50} for name in names]
            each.update([("u0", names[0], 5), (f"new{step}", "i1", 4)], items=items)
    assert each.recommend("u0", n=1000).height == 52 + 12


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_serves_and_learns_while_the_parent_updates(tmp_path):
    rec, shown = town.fresh("blend"), ["i1", "i2", "i3"]
    rec.warm()
    expected = rec.recommend(n=3, where="open=true").rows()
    pl.DataFrame({"a": range(100_000)}).sort("a", descending=True)  # Starts Polars' threads.

    def child():
        loaded = hf.load(town.saved("blend"))
        assert loaded.recommend(n=3, where="open=true").rows() == expected
        for each in (loaded, rec):
            each.observe("u0", shown, "i2")
            each.update([("zoe", "i1", 5)], [("zoe", "u1")], items=[{"item": "x", "price": 9}])
            assert each.recommend("u0").height == each.recommend(hf.Guest({"i1": 5})).height == 10
            assert each.explain("u0", "i2").height
            assert each.rerank("u0", shown).height == 3
            assert each.profile("u0").height
        rec.save(tmp_path / "child.heedful")

    with repeating(lambda: rec.update([("u1", "i5", 4)])):
        for _ in range(2):
            process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
            process.start()
            process.join(4 * SOON)
            process.kill()
            assert process.exitcode == 0
