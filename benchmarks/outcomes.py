"""How often /v1/outcomes calls two arms of generated visitors different.

    python benchmarks/outcomes.py [--runs 1000]

A run is 14 days. Each is judged once at its end, and also as by someone who looks every day and
stops at the first difference, or at the first that is not called a close call. The plain test
beside them takes each list for an independent draw.
"""

import argparse
from collections import defaultdict

import numpy as np

from heedful.service.outcomes.comparison import Difference, Tally, differences
from heedful.service.outcomes.invented import visits
from heedful.service.outcomes.table import DAY

DAYS = 14
CASES = (
    ("equal, 500 people each", 500, 500, 1.0),
    ("equal, 1,800 and 200", 1800, 200, 1.0),
    ("30% more clicks, 1,000 each", 1000, 1000, 1.3),
)


def days_of(first: int, second: int, lift: float, seed: int) -> np.ndarray:
    """Each arm's lists, clicks and purchases for each person, up to each day."""
    rows: dict[str, int] = defaultdict(lambda: len(rows))
    cells = []
    for event in visits({"a": (first, 0.15 * lift), "b": (second, 0.15)}, DAYS, DAYS * DAY, seed):
        measures = (2,) if event["type"] == "action" else (0, 1)[: 1 + len(event["chosen"])]
        day, arm, row = event["time"] // DAY, int(event["user"][0] == "b"), rows[event["user"]]
        cells += [(day, arm, measure, row) for measure in measures]
    counts = np.zeros((DAYS, 2, 3, len(rows)), int)
    np.add.at(counts, tuple(np.array(cells).T), 1)
    return counts.cumsum(axis=0)


def real_differences(counts: np.ndarray) -> list[Difference]:
    ones = np.ones(counts.shape[2], int)
    arms = {name: Tally(*own, ones) for name, own in zip("ab", counts, strict=True)}
    return [each for each in differences(arms) if each.real]


def is_real_by_lists(counts: np.ndarray) -> bool:
    lists, clicks, _ = counts.sum(axis=2).T
    rate = clicks.sum() / lists.sum()
    return abs(np.subtract(*clicks / lists)) > 1.96 * np.sqrt(rate * (1 - rate) * sum(1 / lists))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print(f"{'':32}{'at the end':>12}{'on any day':>12}{'not close':>12}{'plain test':>12}")
    for name, *case in CASES:
        claims = []
        for seed in range(runs):
            days = days_of(*case, seed)
            found = [*map(real_differences, days)]
            clear = any(each.clear for day in found for each in day)
            claims.append((bool(found[-1]), any(found), clear, is_real_by_lists(days[-1])))
        print(f"{name:32}" + "".join(f"{share:12.1%}" for share in np.mean(claims, axis=0)))


if __name__ == "__main__":
    main()
