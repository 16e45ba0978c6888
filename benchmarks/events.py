"""Single events over HTTP: their rate, and the longest wait during snapshots and a refit.

    python benchmarks/events.py [--data epinions] [--seconds 10] [--old PATH/src] [--db URL]

With --old, an earlier checkout is timed in the same run, on a model that it fitted. The rates come
from wrk, with the service's own CPU time beside them. For the waits, one client sends an event
every 10 ms. A --db should be an empty database, and is used for this checkout alone.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import numpy as np
from service import KEY, SCRIPT, load, server

from heedful.data.io.named import read_named


def longest_wait(url: str, ids: list[list[str]], done: Callable[[httpx.Client], bool]) -> str:
    waits = []
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        client.headers["Authorization"] = f"Bearer {KEY}"
        while len(waits) % 50 or not done(client):
            user, item = map(random.choice, ids)
            event = {"id": time.time_ns(), "type": "rating", "user": user, "item": item}
            started = time.perf_counter()
            client.post("/v1/events", json=[event | {"rating": 4}]).raise_for_status()
            waits.append(1000 * (time.perf_counter() - started))
            time.sleep(0.01)
    return f"longest {max(waits):6.0f} ms   p50 {np.median(waits):5.1f} ms   of {len(waits):,}"


def measure(
    folder: Path, ids: list[list[str]], options: argparse.Namespace, own: list[str]
) -> None:
    model, heedful = folder / "site.heedful", [sys.executable, "-m", "heedful"]
    subprocess.run([*heedful, "fit", options.data, "-o", model], check=True, capture_output=True)
    with server("-m", "heedful", "serve", model, *own) as (url, process):
        for connections in 1, 32:
            before = sum(process.cpu_times()[:2])
            result = load(url, folder, options.seconds, connections, 1)
            spent = (sum(process.cpu_times()[:2]) - before) / (result.rate * options.seconds)
            line = result.line(f"  single events, {connections} connections", "events")
            print(f"{line}   {1e6 * spent:,.0f} µs of CPU each", flush=True)

        def written() -> int:
            snapshot = Path(f"{model}.snapshot")
            return snapshot.stat().st_ino if snapshot.exists() and snapshot.stat().st_size else 0

        first, started = written(), time.monotonic()
        seen = longest_wait(
            url, ids, lambda _: written() != first or time.monotonic() > started + 90
        )
        print(f"  {'during a snapshot' if written() != first else 'with no snapshot':20}{seen}")
        asked = f"{url}/v1/model", {"Authorization": f"Bearer {KEY}"}
        lineage = httpx.get(asked[0], headers=asked[1], trust_env=False).json()["lineage"]
        with subprocess.Popen([*heedful, "refit", model], stderr=subprocess.DEVNULL) as refit:
            seen = longest_wait(
                url,
                ids,
                lambda c: bool(refit.poll()) or c.get("/v1/model").json()["lineage"] != lineage,
            )
        print(f"  {'during a refit':20}{seen}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="epinions")
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--old", help="the src folder of an earlier checkout")
    parser.add_argument("--db")
    options = parser.parse_args()
    data = read_named(options.data)
    ids = [
        [data.users.texts[row] for row in np.flatnonzero(data.ratings.degrees)],
        data.items.texts,
    ]
    os.environ["HEEDFUL_API_KEY"] = KEY
    for old in (False, True)[: 1 + bool(options.old)]:
        print(options.old if old else "This checkout", flush=True)
        os.environ["HEEDFUL_DB"] = "" if old else options.db or ""
        if old:
            os.environ["PYTHONPATH"] = options.old
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for name, lines in ("users.txt", ids[0]), ("items.txt", ids[1]), ("load.lua", [SCRIPT]):
                (folder / name).write_text("\n".join(lines))
            measure(folder, ids, options, [] if old else ["--no-refit"])


if __name__ == "__main__":
    main()
