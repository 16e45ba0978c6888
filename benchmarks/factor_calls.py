"""ALS's and HTPF's single calls beside implicit's ALS, in CPU time on one thread.

    python benchmarks/factor_calls.py [INPUT...] [--fits]

An input is one of `inputs.py`'s, or a public set. Each call is timed over the same 100 people or
items, drawn in proportion to their ratings. The scorer's rows leave out the Python that every model
shares. `--fits` also times the fits, beside implicit's 64 factors and 12 iterations.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from inputs import SIZES, write_input
from peers import ImplicitALS, pattern

import heedful as hf
from heedful.compute.executor import serial_blas
from heedful.data.dataset import Dataset
from heedful.models.community import GUEST, Query

ASKED = 100
GUEST_ITEMS = 10


def dataset(name: str) -> Dataset:
    if name not in SIZES:
        return hf.public_data(name)
    with tempfile.TemporaryDirectory() as folder:
        write_input(name, Path(folder))
        return hf.read(Path(folder, "ratings.csv"), Path(folder, "follows.csv"))


def median_seconds[T](call: Callable[[T], object], arguments: Iterable[T]) -> float:
    times = []
    for argument in arguments:
        start = time.process_time()
        call(argument)
        times.append(time.process_time() - start)
    return float(np.median(times))


def report(work: str, ours: float, theirs: float) -> None:
    print(
        f"  {work:34}{ours * 1e3:10.3f} ms{theirs * 1e3:10.3f} ms{theirs / ours:7.2f}x", flush=True
    )


def calls(data: Dataset, rec: hf.Recommender, peer: AlternatingLeastSquares, label: str) -> None:
    rng, seen, scorer = np.random.default_rng(0), pattern(data.ratings), rec._state.scorer
    entries = rng.integers(0, data.ratings.nnz, (2, ASKED))
    users, items = data.ratings.entry_rows()[entries[0]], data.ratings.indices[entries[1]]
    people, things = data.users.texts, data.items.texts
    rows = {user: seen[user] for user in users.tolist()}
    shorts = {user: row.copy() for user, row in rows.items()}
    for short in shorts.values():
        short.data[GUEST_ITEMS:] = 0
        short.eliminate_zeros()
    guests = {user: [things[item] for item in short.indices] for user, short in shorts.items()}

    def guest_query(user: int) -> Query:
        known = scorer.community.query(user)
        some = slice(GUEST_ITEMS)
        rated = {"items": known.items[some], "values": known.values[some]}
        return known._replace(row=GUEST, follows=known.follows[:0], **rated)

    def refresh(place: int) -> None:
        scorer.refresh(users[place : place + 1], items[place : place + 1])

    def event(place: int) -> None:
        rec.update([(people[users[place]], things[items[place]], 4)])
        rec.recommend(people[users[place]])

    def peer_fit(place: int) -> None:
        peer.partial_fit_users(users[place : place + 1], rows[users[place]])

    def peer_event(place: int) -> None:
        peer_fit(place)
        peer.recommend(users[place], rows[users[place]])

    queries, places = {user: guest_query(user) for user in rows}, range(ASKED)
    for work, ours, theirs, arguments in (
        ("similar items", lambda i: rec.similar_items(things[i]), peer.similar_items, items),
        ("similar users", lambda u: rec.similar_users(people[u]), peer.similar_users, users),
        (
            "a guest's list",
            lambda u: rec.recommend(hf.Guest(guests[u])),
            lambda u: peer.recommend(0, shorts[u], recalculate_user=True),
            rows,
        ),
        (
            "scorer, a guest's vectors",
            lambda u: scorer.fold_in(queries[u]),
            lambda u: peer.recalculate_user(0, shorts[u]),
            rows,
        ),
        ("an event and a list", event, peer_event, places),
        ("scorer, a refresh", refresh, peer_fit, places),
    ):
        report(f"{label}: {work}", *(median_seconds(call, arguments) for call in (ours, theirs)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", help=f"any of {', '.join(SIZES)}, or a public set")
    parser.add_argument("--fits", action="store_true")
    asked = parser.parse_args()
    models = hf.ALS(), hf.HTPF(iterations=40, w=0.5)
    for model in models:
        hf.fit(hf.generate(*SIZES["small"]), model)
    for name in asked.inputs or SIZES:
        data = dataset(name)
        print(name)
        start = time.process_time()
        peer = ImplicitALS(iterations=12 if asked.fits else 1).trained(pattern(data.ratings), 1)
        theirs = time.process_time() - start
        for model in models:
            start = time.process_time()
            rec = hf.fit(data, model, threads=1)
            if asked.fits:
                report(f"{model.label}: the fit", time.process_time() - start, theirs)
            with serial_blas():
                calls(data, rec, peer, model.label)


if __name__ == "__main__":
    main()
