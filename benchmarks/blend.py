"""Blend's speed beside implicit's ALS, and how its time and memory grow with a log.

    python benchmarks/blend.py [peer] [growth] [--events 1000000 10000000] [--items 1000000]

Times are CPU time on one thread. `peer` needs the public sets in `HEEDFUL_DATA`. `growth` fits
generated logs of timed events, each in a process of its own, from a Parquet file.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from live import table
from peers import ImplicitALS, pattern

import heedful as hf
from heedful.compute.executor import serial_blas

CALLS, SOME_PEOPLE = 400, 3000


def seconds[T](work: Callable[[], T]) -> tuple[float, T]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def each(call: Callable[[int], object]) -> float:
    """The median of calls for different people."""
    return float(np.median([seconds(lambda n=n: call(n))[0] for n in range(CALLS)]))


def beside_peer(name: str) -> None:
    timed = name == "sports"
    rows = table("sports/events").select("user", "item", "time") if timed else None
    data = hf.read(rows) if timed else hf.public_data(name)
    hf.fit(rows[:5000] if timed else hf.public_data("filmtrust"), threads=1).recommend()
    seen, users, items = pattern(data.ratings), data.users.texts, data.items.texts
    ours, rec = seconds(lambda: hf.fit(data, threads=1))
    theirs, peer = seconds(lambda: ImplicitALS().trained(seen, 1))
    some = np.arange(SOME_PEOPLE)
    everyone = seconds(lambda: peer.recommend(some, seen[some]))[0] * len(users) / len(some)
    pairs = {"fit": (ours, theirs)}
    pairs["fit and all lists"] = ours + seconds(rec.recommend)[0], theirs + everyone
    with tempfile.TemporaryDirectory() as folder:
        rec.save(path := Path(folder, "site.heedful"))
        print(f"{name}: a file of {path.stat().st_size / 1e6:.0f} MB")
    rec.warm()
    who = np.random.default_rng(0).choice(np.flatnonzero(data.ratings.degrees), CALLS).tolist()
    guests = [hf.Guest([items[i] for i in seen[user].indices[:20]]) for user in who]
    few, extra = np.arange(0, len(items), 100), {"time": rows["time"].max()} if timed else {}
    rec.update(items=pl.DataFrame({"item": items, "price": np.arange(len(items)) % 100}))
    event = [
        {"user": users[u], "item": items[-n]} | (extra or {"rating": 5}) for n, u in enumerate(who)
    ]

    def listed(n: int, **options: object) -> object:
        return peer.recommend(who[n], seen[who[n]], **options)

    calls = {
        "a list": (lambda n: rec.recommend(users[who[n]]), listed),
        "a guest's list": (
            lambda n: rec.recommend(guests[n]),
            lambda n: listed(n, recalculate_user=True),
        ),
        "1% pass a filter": (
            lambda n: rec.recommend(users[who[n]], where="price<1"),
            lambda n: listed(n, items=few),
        ),
        "an event and a list": (
            lambda n: (rec.update([event[n]]), rec.recommend(users[who[n]])),
            lambda n: (peer.partial_fit_users([who[n]], seen[who[n]]), listed(n)),
        ),
    }
    pairs |= {work: (each(ours), each(theirs)) for work, (ours, theirs) in calls.items()}
    for work, (ours, theirs) in pairs.items():
        print(f"  {work:20} {ours * 1e3:9.2f} ms {theirs * 1e3:9.2f} ms {theirs / ours:5.2f}x")


def write_log(path: Path, events: int, items: int | None) -> None:
    """Heavy-tailed people and items over a year. Each person keeps near a place of their own."""
    rng, people, items = np.random.default_rng(0), events // 20, items or events // 100
    users = (people * rng.random(events) ** 2).astype(np.int64)
    ranks = (items * rng.random(events) ** 3).astype(np.int64)
    picks = np.where(rng.random(events) < 0.5, ranks, (users * 7919 + ranks // 50) % items)
    moments = np.sort(rng.integers(0, 365 * 86_400, events)) + 1_700_000_000
    log = pl.DataFrame({"user": users, "item": picks, "time": moments})
    log.with_columns(pl.from_epoch("time")).write_parquet(path)


def fit_log(path: Path) -> str:
    hf.fit(pl.read_parquet(path, n_rows=5000), threads=1).recommend()
    fit, rec = seconds(lambda: hf.fit(path, threads=1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    people = pl.read_parquet(path, columns=["user"])["user"].unique()
    some = people.sample(min(5 * SOME_PEOPLE, len(people)), seed=0)
    lists = seconds(lambda: rec.recommend(some))[0] * len(people) / len(some)
    return f"fit {fit:.1f} s, all lists {lists:.1f} s (from a sample), peak {peak:.2f} GiB"


def growth(events: int, items: int | None) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as pool,
    ):
        pool.submit(write_log, path := Path(folder, "log.parquet"), events, items).result()
        print(f"{events:,} events: {pool.submit(fit_log, path).result()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", choices=["peer", "growth"])
    parser.add_argument("--data", nargs="+", default=["sports", "epinions"])
    parser.add_argument("--events", nargs="+", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--items", type=int)
    asked = parser.parse_args()
    studies = asked.studies or ["peer", "growth"]
    with serial_blas():
        for name in asked.data if "peer" in studies else ():
            beside_peer(name)
    for events in asked.events if "growth" in studies else ():
        growth(events, asked.items)


if __name__ == "__main__":
    main()
