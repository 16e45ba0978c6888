"""Timing a call."""

import time
from collections.abc import Callable
from typing import Any


def best_time(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The shortest of some runs in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result
