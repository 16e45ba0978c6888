"""A restart's peak memory beside serving's, after many visitors have each made one choice.

    python benchmarks/restart.py [--visitors 27000]

The site is the generated example. The peaks are Linux's, of the serving process.
"""

import argparse
import os
import random
import re
import tempfile
from pathlib import Path

import httpx
import psutil
from service import KEY, server

import heedful as hf


def peak(name: str, process: psutil.Process) -> None:
    status = Path(f"/proc/{process.pid}/status").read_text()
    print(f"{name:46}{int(re.findall(r'VmHWM:\s+(\d+)', status)[0]) / 1024:6.0f} MiB", flush=True)


def visit(url: str, visitors: int, items: list[str]) -> None:
    draw = random.Random(0)
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        client.headers["Authorization"] = f"Bearer {KEY}"
        for first in range(0, visitors, 500):
            lists = {n: draw.sample(items, 10) for n in range(first, min(first + 500, visitors))}
            events = [
                {"id": n, "type": "choice", "user": f"v{n}", "shown": shown, "chosen": shown[3]}
                for n, shown in lists.items()
            ]
            client.post("/v1/events", json=events).raise_for_status()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=27_000)
    visitors, data = parser.parse_args().visitors, hf.example()
    os.environ["HEEDFUL_API_KEY"] = KEY
    with tempfile.TemporaryDirectory() as folder:
        rec = hf.fit(data)
        rec.warm()  # So that no peak is the compiler's.
        rec.save(model := Path(folder, "site.heedful"))
        command = Path(folder), "-m", "heedful", "serve", model, "--no-refit"
        with server(*command) as (url, process, _):
            peak("Started", process)
            visit(url, visitors, data.items.texts)
            peak(f"After {visitors:,} visitors", process)
        with server(*command) as (_, process, _):
            peak("Restarted from the snapshot", process)
        Path(f"{model}.snapshot").unlink()
        with server(*command) as (_, process, _):
            peak("Restarted by replaying every event", process)


if __name__ == "__main__":
    main()
