"""How time and memory grow with the data, and how time falls with threads. All data is generated.

    python benchmarks/scaling.py [growth] [threads] [largest] [startup]

growth   every command on 500,000 ratings and on ten times the ratings, users, items and follows
threads  fits and everyone's lists for 2.5 million ratings on 1, 2, 4, ... threads, up to the number
         of cores: the better of two turns each, beside plain matrix products as the machine's limit
largest  HTPF on 100 million ratings, from Parquet to a model file
startup  `--help`, then a first and a second run with an empty cache of compiled code
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from clock import best_time
from commands import TABLES, commands, run
from inputs import write_input

import heedful as hf
from heedful.compute.executor import Executor, serial_blas
from heedful.models.registry import MODELS

BASE = 12_000, 8_000, 500_000, 100_000


def growth(folder: Path) -> None:
    results = []
    for sizes in (600, 400, 20_000, 4_000), BASE, tuple(10 * size for size in BASE):
        user, item = write_input("growth", folder, sizes)
        asked = commands(user, item)
        for name in MODELS.keys() - {"blend"}:
            fixed = ["--set", f"iterations={60 if name == 'spf' else 10}"] * (name != "popular")
            asked[f"fit {name}"] = "fit", *TABLES, "--model", name, *fixed, "-o", "other.heedful"
        results.append({name: run(folder, *words) for name, words in asked.items()})
    _, small, large = results  # The first size only warms the cache.
    for name, (seconds, megabytes) in small.items():
        slower, larger = large[name]
        print(
            f"{name:18}{seconds:7.1f} s{slower:7.1f} s{slower / seconds:6.1f}x"
            f"{megabytes:8.0f} MB{larger:7.0f} MB{larger / megabytes:6.1f}x"
        )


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
    sizes = "--users 1000000 --items 200000 --ratings 100000000 --follows 10000000"
    run(folder, "data", "generated", *sizes.split(), "--parquet", "-o", ".")
    fit = "fit ratings.parquet --follows follows.parquet --model htpf --set iterations=20 -o big"
    print(
        "HTPF, 100 million ratings, 20 iterations: {:.0f} s, {:.0f} MB".format(
            *run(folder, *fit.split())
        )
    )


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
