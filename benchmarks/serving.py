"""What a call costs through the public API, and how that changes with the size of the model.

    python benchmarks/serving.py [--model htpf] [--data epinions] [--threads 2]

One user's top 20 is set beside implicit's ALS, with and without a filter that half the items pass.
The items get a generated price for that. Each figure is the median over different users, with
compiled code warm. The updates are repeated on generated data of two sizes, ten times apart.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import heedful as hf

CALLS = 300


def median_ms(call: Callable[[Any], object], arguments: Sequence[Any]) -> float:
    times = []
    for argument in arguments:
        started = time.perf_counter()
        call(argument)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def prepared(data: Any, model: str, threads: int) -> tuple[Any, list[str], np.ndarray]:
    """A warm recommender whose items have prices, some users with ratings, and the prices."""
    random = np.random.default_rng(0)
    prices = random.uniform(0, 400, len(data.items)).round(2)
    rec = hf.fit(data, model, threads)
    rec.update(items=pl.DataFrame({"item": data.items.texts, "price": prices}))
    rec.warm()
    rows = random.choice(np.flatnonzero(data.ratings.degrees), CALLS, replace=False)
    return rec, [data.users.texts[row] for row in rows], prices


def reads(data: Any, model: str, threads: int) -> None:
    rec, users, prices = prepared(data, model, threads)
    ratings = data.ratings
    seen = csr_matrix(
        (np.ones(ratings.nnz, np.float32), ratings.indices, ratings.indptr), ratings.shape
    )
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(64, iterations=1, num_threads=threads, random_state=0)
        peer.fit(seen, show_progress=False)
        rows, barred = data.users.rows(users), np.flatnonzero(prices > 200)
        plain = median_ms(lambda row: peer.recommend(row, seen[row], 20), rows)
        filtered = median_ms(
            lambda row: peer.recommend(row, seen[row], 20, filter_items=barred), rows
        )
    items = {user: rec.plain.history(user).ids[:5] for user in users}
    calls: dict[str, tuple[Callable[[str], object], float | None]] = {
        "recommend": (lambda user: rec.recommend(user, 20), plain),
        "recommend, filtered": (lambda user: rec.recommend(user, 20, "price<=200"), filtered),
        "plain.recommend": (lambda user: rec.plain.recommend(user, 20), plain),
        "recommend, guest": (lambda user: rec.recommend(hf.Guest(items[user]), 20), None),
        "explain": (lambda user: rec.explain(user, items[users[0]][0]), None),
    }
    for name, (call, peers) in calls.items():
        ours = median_ms(call, users)
        beside = f"  implicit {peers:7.3f} ms  {peers / ours:5.1f}x" if peers else ""
        print(f"{name:28}{ours:9.3f} ms{beside}")
    print(f"{'recommend, everyone':28}{median_ms(lambda n: rec.recommend(n=n), [20] * 3):9.3f} ms")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "site.heedful")
        saving, loading = median_ms(rec.save, [path] * 3), median_ms(hf.load, [path] * 3)
        print(f"{'save':28}{saving:9.3f} ms  {path.stat().st_size / 1e6:.0f} MB")
        print(f"{'load':28}{loading:9.3f} ms")
    shown = data.items.texts[:15]
    print(f"{'observe':28}{median_ms(lambda u: rec.observe(u, shown, shown[3]), users):9.3f} ms")
    print(f"{'recommend, with a profile':28}{median_ms(calls['recommend'][0], users):9.3f} ms")


def writes(scale: int, model: str, threads: int) -> dict[str, float]:
    data = hf.generate(5_000 * scale, 5_000 * scale, 100_000 * scale, 25_000 * scale)
    rec, users, _ = prepared(data, model, threads)
    items = dict(zip(users, data.items.texts, strict=False))
    calls: dict[str, Callable[[str], object]] = {
        "update, one rating": lambda user: rec.update([(user, items[user], 5)]),
        "update, a new user": lambda user: rec.update([(f"new{user}", items[user], 5)]),
        "update, one follow": lambda user: rec.update(follows=[(user, users[0])]),
        "update, a new item": lambda user: rec.update(items=[{"item": f"new{user}", "price": 99}]),
        "forget": rec.forget,
    }
    return {name: median_ms(call, users) for name, call in calls.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="htpf")
    parser.add_argument("--data", default="epinions")
    parser.add_argument("--threads", type=int, default=2)
    asked = parser.parse_args()
    reads(hf.public_data(asked.data), asked.model, asked.threads)
    small, large = (writes(scale, asked.model, asked.threads) for scale in (1, 10))
    print(f"\n{'generated ratings':28}{'100,000':>12}{'1,000,000':>12}")
    for name in small:
        print(f"{name:28}{small[name]:9.3f} ms{large[name]:9.3f} ms")


if __name__ == "__main__":
    main()
