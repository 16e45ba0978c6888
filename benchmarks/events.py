"""Single events over HTTP: their rate, and the longest wait during a snapshot and a refit.

    python benchmarks/events.py [--data epinions] [--seconds 5] [--old PATH/src] [--db URL]

With --old, an earlier checkout is timed in the same run, on a model that it fitted. The rates come
from wrk, with the service's own CPU time beside them. For the waits, one client sends an event
every 10 ms. A --db should be an empty database, and is used for this checkout alone. --models names
a folder that keeps the fitted models for the next run.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import count, islice
from pathlib import Path

import httpx
import numpy as np
from service import KEY, SCRIPT, server

from heedful.data.io.named import read_named

HEEDFUL = [sys.executable, "-m", "heedful"]
NEARLY_DUE = 1.7
"""The first snapshot is taken when a replay would take 2 seconds."""


class Sender:
    def __init__(self, client: httpx.Client, ids: list[list[str]]) -> None:
        self.client, self.ids, self.numbers = client, ids, count()

    def send(self, size: int) -> None:
        events = []
        for number in islice(self.numbers, size):
            user, item = map(random.choice, self.ids)
            events.append({"id": number, "type": "rating", "user": user, "item": item})
        self.client.post("/v1/events", json=[e | {"rating": 4} for e in events]).raise_for_status()

    def replay_seconds(self) -> float:
        metrics = self.client.get("/metrics").text
        return float(re.findall(r"^heedful_replay_seconds (\S+)", metrics, re.MULTILINE)[0])

    def lineage(self) -> str:
        return self.client.get("/v1/model").json()["lineage"]

    def longest_wait(self, name: str, done: Callable[[], bool]) -> float:
        waits, deadline = [], time.monotonic() + 600
        while not waits or len(waits) % 50 or not done():
            if time.monotonic() > deadline:
                sys.exit(f"{name} did not end")
            started = time.perf_counter()
            self.send(1)
            waits.append(1000 * (time.perf_counter() - started))
            time.sleep(0.01)
        middle, high = np.percentile(waits, (50, 99))
        print(
            f"  during {name:12} longest {max(waits):5.0f} ms   p50 {middle:5.1f} ms   "
            f"p99 {high:5.1f} ms   of {len(waits):,}",
            flush=True,
        )
        return max(waits)


def measure(model: Path, ids: list[list[str]], seconds: int, own: list[str]) -> dict[str, float]:
    figures, snapshot = {}, Path(f"{model}.snapshot")
    with (
        server(model.parent, "-m", "heedful", "serve", model, *own) as served,
        httpx.Client(base_url=served.url, timeout=60, trust_env=False) as client,
    ):
        client.headers["Authorization"] = f"Bearer {KEY}"
        sender = Sender(client, ids)
        while sender.replay_seconds() < NEARLY_DUE and not snapshot.exists():
            sender.send(100)
        figures["longest wait in a snapshot"] = sender.longest_wait(
            "a snapshot", lambda: snapshot.exists() and snapshot.stat().st_size > 0
        )
        for connections in 1, 32:
            result = served.load(seconds, connections, 1)
            print(result.line(f"  single events, {connections} connections", "events"), flush=True)
            figures[f"rate on {connections}"] = result.rate
        lineage = sender.lineage()
        with subprocess.Popen([*HEEDFUL, "refit", model], stderr=subprocess.DEVNULL) as refit:
            figures["longest wait in a refit"] = sender.longest_wait(
                "a refit", lambda: bool(refit.poll()) or sender.lineage() != lineage
            )
        if refit.returncode:
            sys.exit("The refit failed")
        served.process.kill()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="epinions")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--old", help="the src folder of an earlier checkout")
    parser.add_argument("--db")
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    data = read_named(options.data)
    raters = [data.users.texts[row] for row in np.flatnonzero(data.ratings.degrees)]
    ids, figures = [raters, data.items.texts], []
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
            fitted = (options.models or folder) / ("old.heedful" if old else "new.heedful")
            if not fitted.exists():
                fit = [*HEEDFUL, "fit", options.data, "-o", fitted]
                subprocess.run(fit, check=True, capture_output=True)
            model = shutil.copyfile(fitted, folder / "site.heedful")
            os.sync()
            figures.append(measure(model, ids, options.seconds, [] if old else ["--no-refit"]))
    for name in figures[0] if options.old else ():
        print(f"{name}: {figures[0][name] / figures[1][name]:.2f} of the earlier checkout's")


if __name__ == "__main__":
    main()
