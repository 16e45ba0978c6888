"""The Poisson models and Blend beside hpfrec and implicit, in one run on the same threads.

    python benchmarks/factorization.py [iterations] [lists] [blend] [--threads 2]

Compiled code is warm. A peer's iteration is the difference between a longer and a shorter fit, so
that its set-up is not counted. The Douban-shaped data is generated.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from clock import best_time
from hpfrec import HPF
from peers import ImplicitALS, hpfrec_frame, pattern

import heedful as hf
from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, serial_blas
from heedful.compute.kernel import kernel
from heedful.compute.simd import load, splat, total
from heedful.compute.vectors import prefetch_row
from heedful.data.dataset import Dataset
from heedful.data.generator import DOUBAN

PARTS = "iterations", "lists", "blend"


@cache
def dataset(name: str) -> Dataset:
    return hf.generate(**DOUBAN) if name == "Douban-shaped" else hf.public_data(name)


def report(work: str, ours: float, peer: str, theirs: float, unit: str = "ms") -> None:
    scale = 1000 if unit == "ms" else 1
    figures = f"{ours * scale:10.3f} {unit}  {peer:22}{theirs * scale:11.3f} {unit}"
    print(f"{work:44}{figures}{theirs / ours:8.2f}x", flush=True)


def hpfrec_fit(data: Dataset, iterations: int, threads: int) -> None:
    options = {"stop_crit": "maxiter", "check_every": None, "verbose": False, "reindex": False}
    HPF(k=30, maxiter=iterations, ncores=threads, random_seed=1, **options).fit(hpfrec_frame(data))


def peer_iteration(fit: Callable[[int], Any], more: int) -> float:
    short, long = (best_time(lambda count=count: fit(count), 1)[0] for count in (1, 1 + more))
    return (long - short) / more


def our_iteration(model: Any, data: Dataset, executor: Executor) -> tuple[float, Any]:
    inference = model.start(data, executor)
    inference.use(data.ratings, data.follows, data.feedback)
    inference.step()
    return best_time(lambda: [inference.step(False) for _ in range(10)])[0] / 10, inference


@kernel
def fetch_only(lo: int, hi: int, link: tuple[Array, Array, Array], table: Array) -> float:
    indptr, indices, _ = link
    sums, last = splat(0), len(indices) - 1
    for entry in range(indptr[lo], indptr[hi]):
        prefetch_row(table, indices[min(entry + 16, last)] * 32)
        sums = sums + load(table, indices[entry] * 32)
    return total(sums)


def iterations(threads: int) -> None:
    executor = Executor(threads)
    for name, more in ("epinions", 10), ("Douban-shaped", 2):
        data, seen = dataset(name), pattern(dataset(name).ratings)
        ours, inference = our_iteration(hf.HPF(), data, executor)
        theirs = peer_iteration(lambda count, data=data: hpfrec_fit(data, count, threads), more)
        report(f"HPF iteration, {name}", ours, "hpfrec", theirs)
        sides = (data.ratings, "traits"), (data.ratings.transposed(), "preference")
        passes = [
            (executor.plan(fetch_only, [link], []), inference.factors[end].geometric)
            for link, end in sides
        ]
        limit = best_time(lambda passes=passes: [sweep(table) for sweep, table in passes], 5)[0]
        report(f"HPF iteration, {name}", ours, "fetching rows only", limit)
        theirs = peer_iteration(
            lambda count, seen=seen: ImplicitALS(32, iterations=count).trained(seen, threads), more
        )
        report(
            f"HTPF iteration, {name}",
            our_iteration(hf.HTPF(), data, executor)[0],
            "implicit, 32",
            theirs,
        )


def one_by_one(rec: Any, peer: Any, data: Dataset, label: str) -> None:
    seen, rng = pattern(data.ratings), np.random.default_rng(0)
    rows = rng.choice(np.flatnonzero(data.ratings.degrees), 500, replace=False).tolist()
    prices = rng.uniform(0, 100, len(data.items))
    rec.update(items=pl.DataFrame({"item": data.items.texts, "price": prices}))

    def median(call: Callable[[int], Any]) -> float:
        return statistics.median(best_time(lambda row=row: call(row), 1)[0] for row in rows)

    histories = {row: seen[row] for row in rows}
    for share in 100, 50, 10, 1:
        where, kept = (f"price<={share}" if share < 100 else None), prices <= share
        ways = (
            [{"filter_items": np.flatnonzero(~kept)}, {"items": np.flatnonzero(kept)}]
            if where
            else [{}]
        )
        calls = [lambda row, where=where: rec.recommend(data.users.texts[row], 20, where)] + [
            lambda row, way=way: peer.recommend(row, histories[row], 20, **way) for way in ways
        ]
        # The sides take turns, so that a change in the machine's speed reaches both.
        ours, *others = np.median([list(map(median, calls)) for _ in range(5)], axis=0)
        theirs = min(others)
        report(
            f"{label} top 20, one user, {share}% eligible",
            ours,
            f"implicit, {peer.factors}",
            theirs,
        )


def lists(threads: int) -> None:
    data = dataset("epinions")
    seen, rec = pattern(data.ratings), hf.fit(data, hf.HTPF(), threads)
    peer = ImplicitALS(32).trained(seen, threads)
    with serial_blas():
        theirs = best_time(lambda: peer.recommend(np.arange(seen.shape[0]), seen, 20), 1)[0]
        report(
            "HTPF top 20, everyone",
            best_time(lambda: rec.recommend(n=20))[0],
            "implicit, 32",
            theirs,
            "s",
        )
        one_by_one(rec, peer, data, "HTPF")


def blend(threads: int) -> None:
    data = dataset("epinions")
    seen = pattern(data.ratings)
    hf.fit(hf.generate(500, 500, 9000, 2000), threads=threads).recommend()
    fitting, rec = best_time(lambda: hf.fit(data, threads=threads), 2)
    listing = best_time(lambda: rec.recommend(n=20), 2)[0]
    peer_fitting, peer = best_time(lambda: ImplicitALS().trained(seen, threads), 2)
    with serial_blas():
        peer_listing = best_time(lambda: peer.recommend(np.arange(seen.shape[0]), seen, 20), 1)[0]
        report("Blend fit", fitting, "implicit, 64", peer_fitting, "s")
        report(
            "Blend fit and top 20, everyone",
            fitting + listing,
            "implicit, 64",
            peer_fitting + peer_listing,
            "s",
        )
        one_by_one(rec, peer, data, "Blend")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--threads", type=int, default=2)
    asked = parser.parse_args()
    for part in (iterations, lists, blend):
        if not asked.parts or part.__name__ in asked.parts:
            part(asked.threads)


if __name__ == "__main__":
    main()
