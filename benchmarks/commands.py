"""Running the command line as a user would, for its time and its peak memory."""

import subprocess
import sys
import time
from pathlib import Path

HEEDFUL = str(Path(sys.executable).with_name("heedful"))
TABLES = "ratings.csv", "--follows", "follows.csv"

# A child's peak starts from its parent's size, so a small interpreter stands in between.
_PEAK = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(folder: Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-S", "-c", _PEAK, HEEDFUL, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"heedful {' '.join(arguments)}: {done.stderr}")
    return time.perf_counter() - start, int(done.stdout) * 1024 / 1e6


def commands(user: str, item: str) -> dict[str, tuple[str, ...]]:
    """Each feature's arguments, in an order in which they can run on site.heedful."""
    site = "site.heedful"
    return {
        "fit blend": ("fit", *TABLES, "--items", "items.csv", "-o", site),
        "recommend": ("recommend", site, "--user", user),
        "filter": ("recommend", site, "--user", user, "--where", "price<=4"),
        "guest": ("recommend", site, "--guest-rated", f"{item}=5"),
        "everyone": ("recommend", site, "-n", "20", "-o", "lists.parquet"),
        "explain": ("explain", site, "--user", user, "--item", item),
        "similar": ("similar", site, "--item", item),
        "similar users": ("similar", site, "--user", user),
        "suggest follows": ("suggest-follows", site, "--user", user),
        "load": ("inspect", site),
        "update": ("update", site, "--ratings", "new.csv", "-o", "updated.heedful"),
        "observe": ("update", site, "--choices", "choices.csv", "-o", "updated.heedful"),
        "forget": ("forget", site, "--user", user, "-o", "updated.heedful"),
        "evaluate": (
            "evaluate",
            *TABLES,
            "--model",
            "htpf:iterations=20",
            "--folds",
            "1",
        ),
        "analyze": ("analyze", *TABLES),
    }
