"""From a CSV file of generated ratings to a matrix: heedful beside pandas and SciPy.

    python benchmarks/reading.py [--rows 17000000] [--repeats 3] [--form NAME]...

Each side runs in a process of its own, with its imports done and its compiled code warm. The time
is the best of the repeats, and the memory is the process's peak, imports included.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

FORMS = ("by user", "shuffled", "text ids and times")


def write_forms(folder: Path, rows: int, forms: list[str]) -> None:
    import polars as pl

    from heedful.data.generator import DOUBAN, generate
    from heedful.data.io.writing import tables

    ratings = tables(generate(DOUBAN["users"], DOUBAN["items"], rows, times=True))["ratings"]
    ratings = ratings.with_columns(pl.col("time").dt.epoch("s"))
    for form in forms:
        table = ratings if form == "by user" else ratings.sample(fraction=1, shuffle=True, seed=0)
        if form == "text ids and times":
            table = table.with_columns(user="member-" + pl.col("user"), item="sku" + pl.col("item"))
        else:
            table = table.drop("time")
        table.write_csv(folder / f"{form}.csv")
        table.head(400_000).write_csv(folder / f"{form}.warm")


def with_heedful() -> Callable[[Path], tuple[int, float]]:
    from heedful.data.io.reading import read

    def run(path: Path) -> tuple[int, float]:
        matrix = read(path).ratings
        return matrix.nnz, matrix.values.sum(dtype=float)

    return run


def with_pandas() -> Callable[[Path], tuple[int, float]]:
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_array

    def run(path: Path) -> tuple[int, float]:
        frame = pd.read_csv(path)
        users, items = pd.factorize(frame["user"])[0], pd.factorize(frame["item"])[0]
        matrix = csr_array((frame["rating"].to_numpy(np.float32), (users, items)))
        return matrix.nnz, matrix.data.sum(dtype=float)

    return run


def measure(side: str, path: Path, repeats: int) -> dict[str, object]:
    run = {"heedful": with_heedful, "pandas": with_pandas}[side]()
    run(path.with_suffix(".warm"))
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        found = run(path)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    # getrusage would also count the peak of the parent that this process was forked from.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return {"seconds": min(walls), "cpu": min(cpus), "peak": peak, "found": found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=17_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--form", action="append", choices=FORMS)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        side, path = arguments.measure
        print(json.dumps(measure(side, Path(path), arguments.repeats)))
        return
    forms = arguments.form or list(FORMS)
    print(f"{arguments.rows:,} generated ratings. Must: 2.5x, in less memory. Goal: 4x.\n")
    print("| File | heedful | pandas | Speed | CPU time | heedful's peak | pandas' peak |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_forms(Path(folder), arguments.rows, forms)
        for form in forms:
            command = [sys.executable, __file__, "--repeats", str(arguments.repeats), "--measure"]
            ours, theirs = (
                json.loads(subprocess.check_output([*command, side, f"{folder}/{form}.csv"]))
                for side in ("heedful", "pandas")
            )
            if ours["found"] != theirs["found"]:
                raise SystemExit(f"the matrices differ: {ours['found']} and {theirs['found']}")
            print(
                f"| {form} | {ours['seconds']:.2f} s | {theirs['seconds']:.2f} s "
                f"| {theirs['seconds'] / ours['seconds']:.1f}x "
                f"| {ours['cpu']:.2f} s against {theirs['cpu']:.2f} s "
                f"| {ours['peak']:,.0f} MB | {theirs['peak']:,.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
