"""`Profiles.observe` beside a plain NumPy statement of the same update, and its other calls.

    python benchmarks/profiles.py [--people 20]

Generated hotels with 5 attributes, in lists of 15. Both sides see the same choices in one run, with
compiled code warm. The NumPy side is the tests' oracle, and takes an array where heedful takes ids.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import heedful as hf
from heedful.compute.executor import serial_blas

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.profiles.oracles import PlainBayes

ATTRIBUTES, SHOWN = 5, 15
STAGES = {"choices 1 to 12": (0, 12), "13 to 50": (12, 50), "51 to 200": (50, 200), "all": (0, 200)}


def catalogue(count: int) -> tuple[np.ndarray, list[str], Any]:
    values, ids = (
        np.random.default_rng(0).random((count, ATTRIBUTES)),
        [f"h{n}" for n in range(count)],
    )
    return values, ids, hf.Profiles({"item": ids} | {f"a{n}": c for n, c in enumerate(values.T)})


def history(values: np.ndarray, seed: int, count: int) -> list[tuple[np.ndarray, int]]:
    random = np.random.default_rng(seed)
    ideal, weights = random.random(ATTRIBUTES), random.dirichlet(np.ones(ATTRIBUTES))
    lists = [random.choice(len(values), SHOWN, replace=False) for _ in range(count)]
    return [(rows, int((np.abs(values[rows] - ideal) @ weights).argmin())) for rows in lists]


def microseconds(call: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[float]:
    times = []
    for given in arguments:
        start = time.perf_counter()
        call(*given)
        times.append((time.perf_counter() - start) * 1e6)
    return times


def observations(user: str, ids: list[str], choices: list[Any]) -> list[tuple[Any, ...]]:
    return [(user, [ids[row] for row in rows], ids[rows[pick]]) for rows, pick in choices]


def compare_observe(people: int) -> None:
    values, ids, profiles = catalogue(1500)
    profiles.observe("warm", ids[:SHOWN], ids[0])
    ours, plain = [], []
    for person in range(people):
        choices = history(values, person, 200)
        ours.append(microseconds(profiles.observe, observations(str(person), ids, choices)))
        listed = [(values[rows], [pick]) for rows, pick in choices]
        plain.append(microseconds(PlainBayes(values).observe, listed))
    print(f"{'observe, µs':<18}{'heedful':>9}{'NumPy':>9}{'ratio':>8}")
    for name, (first, last) in STAGES.items():
        one, other = (np.median(times, axis=0)[first:last].mean() for times in (ours, plain))
        print(f"{name:<18}{one:>9.1f}{other:>9.0f}{other / one:>7.1f}x")


def show_growth() -> None:
    values, ids, profiles = catalogue(1500)
    choices = observations("ann", ids, history(values, 0, 5000))
    times = microseconds(profiles.observe, choices)
    print(f"\nobserve after 100 choices {np.median(times[100:300]):.1f} µs,", end=" ")
    print(f"after 4,800 {np.median(times[-200:]):.1f} µs,", end=" ")
    for person in range(10_000):
        profiles.observe(person, *choices[person % 5000][1:])
    print(f"among 10,000 people {np.median(microseconds(profiles.observe, choices[:200])):.1f} µs")


def show_reads() -> None:
    print()
    for count in (1500, 100_000):
        values, ids, profiles = catalogue(count)
        microseconds(profiles.observe, observations("ann", ids, history(values, 0, 30)))
        calls = {"recommend": ("ann", 10), "profile": ("ann",)}
        calls |= dict.fromkeys(("rerank", "probabilities"), ("ann", ids[:SHOWN]))
        for name, given in calls.items():
            taken = np.median(microseconds(getattr(profiles, name), [given] * 50))
            print(f"{name:<14}{count:>8,} items {taken:>9.0f} µs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=20)
    with serial_blas():
        compare_observe(parser.parse_args().people)
        show_growth()
        show_reads()
