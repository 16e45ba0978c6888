"""The HTTP service under load from wrk, on loopback, beside a minimal route around implicit's ALS.

    python benchmarks/service.py [--data epinions] [--seconds 10] [--minutes 10] [--db URL]

Each server is one process, and is asked for the top 10 of random users. The peer has 64 factors,
and gets the better of a plain and an async route. Events are ratings of random items by random
users. Latencies are over all of a run's requests. --minutes adds a soak with 10% writes, which
samples the service's memory. A --db should be an empty database.
"""

import argparse
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
lazy import uvicorn
lazy from fastapi import FastAPI
lazy from implicit.als import AlternatingLeastSquares
lazy from scipy.sparse import csr_matrix
lazy from threadpoolctl import threadpool_limits

import heedful as hf
from heedful.data.io.named import read_named

KEY = secrets.token_hex(16)
LOADS = (  # Connections, the share of writes, and events in each.
    ("reading, 1 connection", "lists", 1, 0, 1),
    ("10% writes, 1 connection", "requests", 1, 0.1, 1),
    ("10% writes, 32 connections", "requests", 32, 0.1, 1),
    ("single events, 1 connection", "events", 1, 1, 1),
    ("single events, 32 connections", "events", 32, 1, 1),
    ("batches of 100, 4 connections", "events", 4, 1, 100),
    ("batches of 1,000, 2 connections", "events", 2, 1, 1000),
)
SCRIPT = """
local users, items, sent = {}, {}, 0
local headers = {Authorization = "Bearer " .. os.getenv("HEEDFUL_API_KEY")}
local function any(ids) return ids[math.random(#ids)] end

function init(args)
  route, writes, batch, run = args[1], tonumber(args[2]), tonumber(args[3]), args[4]
  for id in io.lines("users.txt") do users[#users + 1] = id end
  for id in io.lines("items.txt") do items[#items + 1] = id end
  math.randomseed(tonumber(run))
end

function request()
  if math.random() >= writes then
    return wrk.format("GET", route .. "?user=" .. any(users), headers)
  end
  local events = {}
  for place = 1, batch do
    sent = sent + 1
    events[place] = string.format(
      '{"id":"%s-%d","type":"rating","user":"%s","item":"%s","rating":%d}',
      run, sent, any(users), any(items), math.random(5))
  end
  local body = "[" .. table.concat(events, ",") .. "]"
  return wrk.format("POST", "/v1/events", {Authorization = headers.Authorization}, body)
end

function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000,
    latency:percentile(99) / 1000, summary.requests,
    e.status + e.connect + e.read + e.write + e.timeout)
end
"""


class Load(NamedTuple):
    rate: float
    p50: float
    p99: float
    cpu: float
    """The server's CPU seconds for each request, which other work on the machine moves least."""

    def line(self, name: str, unit: str = "requests", each: int = 1) -> str:
        rate = f"{self.rate * each:,.0f} {unit}/s"
        waits = f"p50 {self.p50:7.2f} ms   p99 {self.p99:7.2f} ms"
        return f"{name:38}{rate:>20}   {waits}   CPU {self.cpu / each * 1e6:6,.0f} µs each"


class Server(NamedTuple):
    url: str
    process: psutil.Process
    folder: Path

    def load(
        self,
        seconds: int,
        connections: int,
        writes: float = 0,
        batch: int = 1,
        route: str = "/v1/recommendations",
    ) -> Load:
        command = f"wrk -t1 -c{connections} -d{seconds} --timeout 20 -s load.lua {self.url} --"
        arguments = map(str, (route, writes, batch, secrets.randbelow(2**31)))
        before = sum(self.process.cpu_times()[:2])
        done = subprocess.run(
            [*command.split(), *arguments], cwd=self.folder, capture_output=True, check=True
        )
        *figures, requests, failures = map(float, done.stdout.splitlines()[-1].split())
        if failures:
            sys.exit(f"{failures:.0f} requests failed")
        return Load(*figures, (sum(self.process.cpu_times()[:2]) - before) / requests)


@contextmanager
def server(folder: Path, *command: Any) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen([sys.executable, *map(str, command), "--port", str(port)])
    try:
        while process.poll() is None:
            with suppress(OSError):
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                direct.open(f"http://127.0.0.1:{port}/openapi.json").close()
                break
            time.sleep(0.2)
        yield Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid), folder)
    finally:
        process.terminate()
        process.wait()


def serve_peer(data: Any, port: int) -> None:
    threadpool_limits(1, "blas")
    ratings = data.ratings
    ones = np.ones(ratings.nnz, np.float32)
    seen = csr_matrix((ones, ratings.indices, ratings.indptr), ratings.shape)
    model = AlternatingLeastSquares(64, iterations=3, num_threads=1, random_state=0)
    model.fit(seen, show_progress=False)
    rows, names, app = {u: r for r, u in enumerate(data.users.texts)}, data.items.texts, FastAPI()

    @app.get("/plain")
    def plain(user: str, n: int = 10) -> Any:
        items, scores = model.recommend(rows[user], seen[rows[user]], n)
        pairs = zip(items.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item": names[item], "score": score} for item, score in pairs]}

    @app.get("/async")
    async def inline(user: str, n: int = 10) -> Any:
        return plain(user, n)

    uvicorn.run(app, host="127.0.0.1", port=port, access_log=False, log_level="warning")


def soak(service: Server, minutes: float) -> None:
    print("\nSoak with 10% writes. Each write adds a rating that the model must hold.")
    seconds, sizes, requests = max(round(minutes * 6), 1), [], 0.0
    for part in range(1, 11):
        result = service.load(seconds, 32, 0.1)
        requests += result.rate * seconds
        sizes.append(service.process.memory_info().rss / 1e6)
        print(result.line(f"after {part * seconds:4} s: {sizes[-1]:6.1f} MB"), flush=True)
    print(f"From the first sample to the last: {sizes[-1] - sizes[0]:+.1f} MB", end="")
    print(f", with {requests:,.0f} requests in all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="epinions")
    parser.add_argument("--file", type=Path, help="a model already fitted on that data")
    parser.add_argument("--db")
    parser.add_argument("--seconds", type=int, default=10, help="for each figure; 0 skips them")
    parser.add_argument("--lists-only", action="store_true", help="only the comparison")
    parser.add_argument("--minutes", type=float, default=0)
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    data, seconds = read_named(options.data), options.seconds
    if options.port:
        return serve_peer(data, options.port)

    os.environ["HEEDFUL_API_KEY"] = KEY
    with tempfile.TemporaryDirectory() as scratch:
        folder, model = Path(scratch), Path(scratch, "site.heedful")
        shutil.copyfile(options.file, model) if options.file else hf.fit(data).save(model)
        raters = [data.users.texts[row] for row in np.flatnonzero(data.ratings.degrees)]
        (folder / "users.txt").write_text("\n".join(raters))
        (folder / "items.txt").write_text("\n".join(data.items.texts))
        (folder / "load.lua").write_text(SCRIPT)

        if seconds:
            with server(folder, __file__, "--data", options.data) as minimal:
                peer = max(minimal.load(seconds, 32, route=r) for r in ("/plain", "/async"))
                print(peer.line("implicit's ALS, 32 connections", "lists"))
        serving = ["serve", model, "--no-refit", *(["--db", options.db] if options.db else [])]
        with server(folder, "-m", "heedful", *serving) as service:
            if seconds:
                ours = service.load(seconds, 32)
                print(ours.line("heedful, 32 connections", "lists"))
                print(f"{ours.rate / peer.rate:.1f} times the rate,", end=" ")
                print(f"and {peer.cpu / ours.cpu:.1f} times by CPU time", flush=True)
                for name, unit, *shape, batch in () if options.lists_only else LOADS:
                    print(service.load(seconds, *shape, batch).line(name, unit, batch), flush=True)
            if options.minutes:
                soak(service, options.minutes)


if __name__ == "__main__":
    main()
