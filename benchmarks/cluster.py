"""Two local workers of one thread beside two threads, and what a rating costs in bytes and time.

    python benchmarks/cluster.py [--share 1] [--model htpf als] [--repeats 2] [--workers 2]

The data is generated, with Douban's shape times `--share`, and shuffled over eight Parquet parts.
Each side reads it and fits, with compiled code warm and the workers already started; a time is the
best of the repeats. `--commands` also times whole commands, the cluster's start included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil

import heedful as hf
from heedful.cli.studies import choose_models
from heedful.cluster.connection import Cluster, connected
from heedful.data.generator import DOUBAN
from heedful.data.io.writing import tables

PARTS = 8


def write_data(folder: Path, share: float) -> int:
    frames = tables(hf.generate(**{name: int(size * share) for name, size in DOUBAN.items()}))
    ratings = frames["ratings"].sample(fraction=1, shuffle=True, seed=0)
    (folder / "ratings").mkdir()
    for number, part in enumerate(ratings.iter_slices(len(ratings) // PARTS + 1)):
        part.write_parquet(folder / "ratings" / f"part-{number}.parquet")
    frames["follows"].write_parquet(folder / "follows.parquet")
    return len(ratings)


def run(folder: Path, model: Any, threads: int, cluster: Cluster | None) -> tuple[dict, Any]:
    ticks, start = [], time.perf_counter()
    recommender = hf.fit(
        folder / "ratings",
        model,
        threads,
        lambda *_: ticks.append(time.perf_counter()),
        follows=folder / "follows.parquet",
        cluster=cluster,
    )
    fitted = time.perf_counter()
    output = folder / ("lists.parquet" if cluster is None else "lists")
    recommender.write_lists(output, n=20, cluster=cluster)
    times = {
        "an iteration": float(np.median([end - start for start, end in pairwise(ticks)])),
        "read and fit": fitted - start,
        "top 20 for all": time.perf_counter() - fitted,
    }
    return times, pl.read_parquet(output)


def compare(folder: Path, model: Any, cluster: Cluster, workers: int, repeats: int) -> None:
    sides = {"threads": None, "workers": cluster}
    times: dict[str, list[dict]] = defaultdict(list)
    expected = None
    for _ in range(repeats):
        for side, where in sides.items():
            seconds, lists = run(folder, model, workers, where)
            times[side].append(seconds)
            expected = lists if expected is None else expected
            assert lists.equals(expected), f"the lists of {side} differ"
    for work in times["threads"][0]:
        best = {side: min(one[work] for one in times[side]) for side in sides}
        cells = (
            f"{side} {best[side]:.3f} s ({best[side] / best['threads']:.2f}x)" for side in best
        )
        print(f"{model.label}, {work}: {'; '.join(cells)}", flush=True)


def time_commands(folder: Path, name: str, workers: int) -> None:
    model, _, settings = name.partition(":")
    command = [sys.executable, "-m", "heedful", "fit", folder / "ratings", "--model", model]
    command += [
        word for setting in filter(None, settings.split(",")) for word in ("--set", setting)
    ]
    command += ["--follows", folder / "follows.parquet", "--threads", str(workers)]
    command += ["-o", folder / "site.heedful"]
    seconds = []
    for more in [], ["--cluster", "local"]:
        start = time.perf_counter()
        subprocess.run([*command, *more], check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    ratio = seconds[1] / seconds[0]
    print(
        f"heedful fit, {name}: {seconds[0]:.1f} s; "
        f"with --cluster local {seconds[1]:.1f} s ({ratio:.2f}x)"
    )


def private_bytes(process: psutil.Process) -> int:
    """Resident memory that no file backs."""
    memory = process.memory_info()
    return memory.rss - memory.shared


def sizes(folder: Path, name: str, workers: int, ratings: int) -> None:
    """In a fresh process. Linux only."""
    model = choose_models([name])[0]
    with connected("local", workers) as cluster:
        assert cluster is not None
        run(folder / "small", model, workers, cluster)
        actors = [psutil.Process(pid) for pid in cluster.client.run(os.getpid).values()]
        everyone = [psutil.Process(), *actors]
        idle = peak = np.array([private_bytes(one) for one in everyone])
        spent = -np.array([sum(one.cpu_times()[:2]) for one in everyone])
        with ThreadPoolExecutor(1) as pool:
            follows = folder / "follows.parquet"
            fit = pool.submit(hf.fit, folder / "ratings", model, follows=follows, cluster=cluster)
            while not fit.done():
                peak = np.maximum(peak, [private_bytes(one) for one in everyone])
                time.sleep(0.05)
        spent += [sum(one.cpu_times()[:2]) for one in everyone]
        iterations = fit.result().summary()["fit"].get("iterations")
    grown = (peak - idle) / ratings
    print(
        f"{model.label} ({iterations} iterations), for each rating: "
        f"workers {grown[1:].sum():.1f} bytes and {spent[1:].sum() / ratings * 1e6:.2f} µs of CPU; "
        f"client {grown[0]:.1f} bytes and {spent[0] / ratings * 1e6:.2f} µs"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--model", nargs="+", default=["htpf", "als"])
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--commands", action="store_true")
    parser.add_argument("--sizes", action="store_true", help="measure memory and CPU time instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "small").mkdir()
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            ratings = pool.submit(write_data, folder, options.share).result()
            pool.submit(write_data, folder / "small", 0.01).result()
        print(f"{ratings:,} generated ratings; {options.workers} workers, or threads", flush=True)
        if options.sizes:
            for name in options.model:
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    pool.submit(sizes, folder, name, options.workers, ratings).result()
            return
        with connected("local", options.workers) as cluster:
            assert cluster is not None
            for model in choose_models(options.model):
                for where in None, cluster:
                    run(folder / "small", model, options.workers, where)
                compare(folder, model, cluster, options.workers, options.repeats)
        for name in options.model if options.commands else ():
            time_commands(folder, name, options.workers)


if __name__ == "__main__":
    main()
