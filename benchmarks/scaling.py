"""How time and memory grow with the data, and how time falls with threads. All data is generated.

    python benchmarks/scaling.py [growth] [threads] [largest] [startup]

growth   every command that reads data, on 500,000 ratings and on ten times the ratings, users,
         items, follows, choices and stored events. For `serve`, the time is until it answers
threads  fits and everyone's lists for 2.5 million ratings on 1, 2, 4, ... threads, up to the number
         of cores: the better of two turns each, beside plain matrix products as the machine's limit
largest  Blend on 100 million timed ratings, from Parquet to a model file
startup  `--help`, then a first and a second run with an empty cache of compiled code
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl
from clock import best_time
from commands import TABLES, commands, run
from inputs import write_input, write_log
from service import KEY, server

import heedful as hf
from heedful.compute.executor import Executor, serial_blas
from heedful.data.io.writing import write_tables
from heedful.models.registry import MODELS, model_class

BASE = 12_000, 8_000, 500_000, 100_000


def growth(folder: Path) -> None:
    results = []
    for sizes in (600, 400, 20_000, 4_000), BASE, tuple(10 * size for size in BASE):
        user, item = write_input("growth", folder, sizes)
        asked = commands(user, item)
        for name in MODELS.keys() - {"blend"}:
            fixed = ["--set", f"iterations={60 if name == 'spf' else 10}"] * model_class(
                name
            ).personal
            asked[f"fit {name}"] = "fit", *TABLES, "--model", name, *fixed, "-o", "other.heedful"
        asked["tune"] = "tune", *TABLES, "--model", "htpf", "--set", "iterations=20", "--trials=2"
        asked["replay"] = "replay", write_log(folder, sizes[0] // 20), "--items", "items.csv"
        counts = map(
            "--{}={}".format, ("users", "items", "ratings", "follows"), sizes, strict=False
        )
        asked["data"] = "data", "generated", *counts, "-o", "made", "--force"
        results.append({name: run(folder, *words) for name, words in asked.items()})
        results[-1] |= service_commands(folder, sizes[2] // 100)
    _, small, large = results  # The first size only warms the cache.
    for name, (seconds, megabytes) in small.items():
        slower, larger = large[name]
        print(
            f"{name:18}{seconds:7.1f} s{slower:7.1f} s{slower / seconds:6.1f}x"
            f"{megabytes:8.0f} MB{larger:7.0f} MB{larger / megabytes:6.1f}x"
        )


def service_commands(folder: Path, events: int) -> dict[str, tuple[float, float]]:
    """Start the service, store some of the ratings again as events, export them and refit."""
    site, key = folder / "site.heedful", os.environ.setdefault("HEEDFUL_API_KEY", KEY)
    rated = pl.read_csv(folder / "ratings.csv", columns=["user", "item"]).sample(events, seed=0)
    sent = rated.with_columns(
        id=pl.format("{}/{}", "user", "item"), type=pl.lit("rating"), rating=4
    )
    start = time.perf_counter()
    with server("-m", "heedful", "serve", site) as (url, process):
        results = {"serve": (time.perf_counter() - start, process.memory_info().rss / 1e6)}
        headers = {"Authorization": f"Bearer {key}"}
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
            for batch in sent.iter_slices(1000):
                client.post("/v1/events", json=batch.to_dicts()).raise_for_status()
    results["events"] = run(folder, "events", str(site), "-o", "events", "--force")
    results["refit"] = run(folder, "refit", str(site))
    for path in folder.glob("site.heedful*"):
        path.unlink()
    return results


def threads(folder: Path) -> None:
    data, cores = hf.generate(*(5 * size for size in BASE)), len(os.sched_getaffinity(0))
    counts = [2**power for power in range(cores.bit_length())]
    print(f"{'threads':22}" + "".join(f"{count:>16}" for count in counts))
    block = np.ones((256, 256), np.float32)

    def multiply(count: int) -> None:
        with serial_blas():
            Executor(count).map(lambda _: (block @ block).sum(), range(8000))

    def report(name: str, work: Callable[[int], Any]) -> None:
        rounds = [[best_time(partial(work, count), 1)[0] for count in counts] for _ in range(2)]
        times = np.min(rounds, axis=0)
        cells = "".join(f"{each:8.2f} s{times[0] / each:5.2f}x" for each in times)
        print(f"{name:22}{cells}", flush=True)

    report("Matrix products alone", multiply)
    for model in hf.HTPF(iterations=100), hf.ALS(), hf.Blend():
        hf.fit(hf.generate(), model).recommend()
        fitted: dict[int, Any] = {}
        report(f"{model.label} fit", lambda n, m=model, f=fitted: f.update({n: hf.fit(data, m, n)}))
        report(f"{model.label} lists", lambda n, f=fitted: f[n].recommend(n=20))


def largest(folder: Path) -> None:
    write_tables(hf.generate(10**6, 200_000, 10**8, 10**7, times=True), folder, "parquet")
    seconds, megabytes = run(
        folder, *["fit", "ratings.parquet", "--follows", "follows.parquet", "-o", "big"]
    )
    print(f"Blend, 100 million timed ratings: {seconds:.0f} s, {megabytes:.0f} MB")


def startup(folder: Path) -> None:
    print(f"--help: {min(run(folder, '--help')[0] for _ in range(5)):.2f} s")
    for model in "blend", "htpf":
        os.environ["NUMBA_CACHE_DIR"] = str(folder / model)
        words = "recommend", "example", "--model", model, "--user", "ann"
        first = run(folder, *words)[0]
        cached = sorted((folder / model).rglob("*"))
        second = run(folder, *words)[0]
        added = len(list((folder / model).rglob("*"))) - len(cached)
        print(f"{model}: first run {first:.1f} s, second {second:.1f} s, compiling {added} kernels")
        del os.environ["NUMBA_CACHE_DIR"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    asked = parser.parse_args()
    for part in (growth, threads, largest, startup):
        if not asked.parts or part.__name__ in asked.parts:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main()
