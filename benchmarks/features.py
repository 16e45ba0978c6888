"""Every feature through Python, the command line and HTTP, on awkward generated inputs.

    python benchmarks/features.py [INPUT...] [--quick]

Times are in milliseconds with compiled code warm: the median of several calls where a call is
quick. The last column is the baseline's time over Python's. Fits run ten iterations (Blend, its
defaults), beside twelve of implicit's ALS with 64 factors. Reads and updates for one person are
beside that model's, and a read that it lacks is beside its `recommend`. Reading is beside pandas
and SciPy, saving beside a synced copy of the file, and loading beside reading its bytes. A
command's time includes start-up and loading the model file. `--quick` leaves out the command line,
HTTP, the studies and the slower fits. The filter passes 1% of the items.
"""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd
from clock import best_time
from commands import HEEDFUL, commands, run
from inputs import SIZES, write_input
from peers import ImplicitALS, pattern
from scipy.sparse import csr_matrix

import heedful as hf
from heedful.compute.executor import serial_blas
from heedful.models.registry import MODELS, configure, model_class

Calls = dict[str, Callable[[], Any]]


def milliseconds(feature: str, call: Callable[[], Any]) -> float:
    # The first new user makes room for many more.
    least = 5 if feature == "new follower" else 1
    times: list[float] = []
    while len(times) < least or (sum(times) < 0.5 and len(times) < 51):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def python_calls(folder: Path, user: str, item: str, quick: bool) -> tuple[float, Calls, Calls]:
    """The seconds that Blend's fit took, heedful's other calls, and their baselines."""
    paths = [folder / f"{name}.csv" for name in ("ratings", "follows", "items")]
    plain, data, site = hf.read(*paths[:2]), hf.read(*paths), folder / "site.heedful"
    seen, row = pattern(data.ratings), data.users.row(user)
    seconds, rec = best_time(lambda: hf.fit(data), 1)
    rec.warm()
    rec.save(site)
    peer = ImplicitALS(iterations=1).trained(seen, os.cpu_count() or 1)
    shown, history, new = data.items.texts[:15], seen[row], (f"new{n}" for n in count())
    some = np.arange(min(len(data.users), 2000))
    cheap = np.flatnonzero(data.catalogue.attributes["price"].values <= 4)
    others = iter(data.items.texts[15:])

    def pandas_read() -> None:
        frame = pd.read_csv(paths[0])
        csr_matrix((frame["rating"], (frame["user"].factorize()[0], frame["item"].factorize()[0])))

    def fit(name: str) -> Any:
        return hf.fit(
            data, configure(name, {"iterations": 10} if model_class(name).personal else {})
        )

    def synced_copy() -> None:
        with open(shutil.copy(site, folder / "copy.bin")) as copy:
            os.fsync(copy)

    def one_list() -> Any:
        return peer.recommend(row, history, 10)

    def refold() -> Any:
        return peer.recommend(0, history, 10, recalculate_user=True)

    fits = ["htpf"] if quick else [name for name in MODELS if name != "blend"]
    calls: Calls = {"read": lambda: hf.read(paths[0])}
    calls |= {f"fit {name}": lambda name=name: fit(name) for name in fits}
    calls |= {
        "recommend": lambda: rec.recommend(user),
        "filter": lambda: rec.recommend(user, where="price<=4"),
        "guest": lambda: rec.recommend(hf.Guest({item: 5})),
        "2,000 lists": lambda: rec.recommend(data.users.texts[:2000], 20),
        "explain": lambda: rec.explain(user, item),
        "similar": lambda: rec.similar_items(item),
        "similar users": lambda: rec.similar_users(user),
        "suggest follows": lambda: rec.suggest_follows(user),
        "rerank": lambda: rec.rerank(user, shown),
        "trending": rec.trending,
        "rules": lambda: rec.recommend(user, limit={"area": 3}, diversity=0.3, explore=0.1),
        "save": lambda: rec.save(folder / "copy.heedful"),
        "load": lambda: hf.load(site),
        "update": lambda: rec.update([(user, item, 4)]),
        "event and list": lambda: (rec.update([(user, next(others), 4)]), rec.recommend(user)),
        "new follower": lambda: rec.update(follows=[(next(new), user)]),
        "observe": lambda: rec.observe(user, shown, shown[3]),
        "with a profile": lambda: rec.recommend(user),
    }
    if not quick:
        calls["evaluate"] = lambda: hf.evaluate(plain, hf.HTPF(iterations=20), folds=1)
        calls["analyze"] = lambda: hf.analyze(plain)
    baselines: Calls = {
        "read": pandas_read,
        "fit": lambda: ImplicitALS().trained(seen, os.cpu_count() or 1),
        "filter": lambda: peer.recommend(row, history, 10, items=cheap),
        "guest": refold,
        "2,000 lists": lambda: peer.recommend(some, seen[some], 20),
        "explain": lambda: peer.explain(row, seen, data.items.row(item)),
        "similar": lambda: peer.similar_items(data.items.row(item)),
        "similar users": lambda: peer.similar_users(row),
        "update": lambda: peer.partial_fit_users([row], history),
        "event and list": lambda: (peer.partial_fit_users([row], history), one_list()),
        "save": synced_copy,
        "load": site.read_bytes,
    }
    lacking = "recommend", "rerank", "trending", "rules", "observe", "with a profile"
    return seconds, calls, baselines | dict.fromkeys(lacking, one_list)


@contextmanager
def http_calls(folder: Path, user: str, item: str) -> Iterator[Calls]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    key = "a-key-for-this-benchmark-alone"
    server = subprocess.Popen(
        [HEEDFUL, "serve", "site.heedful", "--port", str(port)],
        cwd=folder,
        env=os.environ | {"HEEDFUL_API_KEY": key},
        stderr=subprocess.DEVNULL,
    )
    headers, ids = {"Authorization": f"Bearer {key}"}, (str(n) for n in count())
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False
    )

    def get(route: str, **query: Any) -> Any:
        return client.get(f"/v1/{route}", params=query).raise_for_status().json()

    def post(route: str, body: Any) -> None:
        client.post(f"/v1/{route}", json=body).raise_for_status()

    def send(kind: str, **event: Any) -> None:
        post("events", [{"id": next(ids), "type": kind, "user": user} | event])

    try:
        for _ in range(1200):
            with suppress(httpx.ConnectError):
                if client.get("/readyz").is_success:
                    break
            time.sleep(0.25)
        shown = [found["item"] for found in get("recommendations", user=user, n=15)["items"]]
        yield {
            "recommend": lambda: get("recommendations", user=user),
            "filter": lambda: get("recommendations", user=user, where="price<=4"),
            "guest": lambda: post("recommendations", {"guest": {"ratings": {item: 5}}}),
            "explain": lambda: get("explanation", user=user, item=item),
            "similar": lambda: get("similar-items", item=item),
            "similar users": lambda: get("similar-users", user=user),
            "suggest follows": lambda: get("suggested-follows", user=user),
            "rerank": lambda: post("rank", {"user": user, "items": shown}),
            "trending": lambda: get("trending"),
            "update": lambda: send("rating", item=item, rating=4),
            "new follower": lambda: send("follow", user=f"new{next(ids)}", target=user),
            "observe": lambda: send("choice", shown=shown, chosen=shown[3]),
            "with a profile": lambda: get("recommendations", user=user),
        }
    finally:
        server.terminate()
        server.wait()


def measure(name: str, quick: bool) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        user, item = write_input(name, folder)
        seconds, calls, baselines = python_calls(folder, user, item, quick)
        times = {"Python": {"fit blend": 1000 * seconds}}
        times["Python"] |= {feature: milliseconds(feature, call) for feature, call in calls.items()}
        with serial_blas():
            peers = {feature: milliseconds(feature, call) for feature, call in baselines.items()}
        del calls, baselines
        if not quick:
            asked = commands(user, item) | {"start-up": ("--help",)}
            times["command"] = {key: 1000 * run(folder, *words)[0] for key, words in asked.items()}
            with http_calls(folder, user, item) as calls:
                times["HTTP"] = {
                    feature: milliseconds(feature, call) for feature, call in calls.items()
                }
    fitting = peers.pop("fit")
    return times | {
        "baseline": peers | {key: fitting for key in times["Python"] if key.startswith("fit")}
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", help=f"any of {', '.join(SIZES)}")
    parser.add_argument("--quick", action="store_true")
    asked = parser.parse_args()
    measure("small", quick=True)
    for name in MODELS:
        hf.fit(hf.generate(300, 500, 6_000, 2_000), name)
    for name in asked.inputs or SIZES:
        times = measure(name, asked.quick)
        print(f"\n{name:18}" + "".join(f"{column:>12}" for column in times))
        for feature in dict.fromkeys(key for column in times.values() for key in column):
            cells = [
                f"{column[feature]:12.2f}" if feature in column else " " * 12
                for column in times.values()
            ]
            peer = times["baseline"].get(feature)
            ratio = f"{peer / times['Python'][feature]:9.2f}x" if peer else ""
            print(f"{feature:18}{''.join(cells)}{ratio}", flush=True)


if __name__ == "__main__":
    main()
