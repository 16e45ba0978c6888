"""A list with a profile, and with a search near a place, beside plain lists.

    python benchmarks/profiled_lists.py [ITEMS...] [--model blend]

Generated ratings, and items with five attributes in 200 towns. Twenty people each make ten choices
in one town, by price, score and distance, and then search in another. Times are the median CPU
microseconds of a top ten on one thread, without frames. implicit's ALS has 64 factors.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
from peers import ImplicitALS, pattern

import heedful as hf
from heedful.compute.executor import serial_blas

PEOPLE, CHOICES, SHOWN, TOWNS = 20, 10, 15, 200


def site(count: int, model: str) -> tuple[hf.Recommender, hf.Dataset, dict[str, np.ndarray]]:
    data, random = hf.generate(5000, count, max(100_000, count)), np.random.default_rng(0)
    towns = random.uniform((30, -120), (48, -70), (TOWNS, 2))
    places = towns[np.arange(count) % TOWNS] + random.normal(0, 0.04, (count, 2))
    items = {
        "item": np.array(data.items.texts),
        "price": random.lognormal(4.7, 0.6, count).round(),
        "review": random.uniform(3, 5, count).round(1),
        "rooms": random.integers(1, 7, count),
        "kind": random.choice(["flat", "house", "room", "hotel"], count),
        "pool": random.random(count) < 0.2,
        "latitude": places[:, 0],
        "longitude": places[:, 1],
    }
    rec = hf.fit(data, model, threads=1)
    rec.update(items=items)
    return rec, data, items


def teach(rec: hf.Recommender, user: str, items: dict[str, np.ndarray], seed: int) -> None:
    random, local = np.random.default_rng(seed), np.arange(0, len(items["item"]), TOWNS)
    here, ideal = (items["latitude"][0], items["longitude"][0]), random.lognormal(4.7, 0.4)
    for _ in range(CHOICES):
        rows = random.choice(local, min(SHOWN, len(local)), replace=False)
        shown = items["item"][rows].tolist()
        km = np.array([each["attributes"]["distance"] for each in rec.plain.records(shown, here)])
        utility = items["review"][rows] - 2 * abs(np.log(items["price"][rows] / ideal)) - km / 3
        rec.observe(user, shown, shown[utility.argmax()], near=here)


def microseconds(call: Callable[[str], object], users: list[str]) -> float:
    times = []
    for user in users * 4:
        start = time.process_time()
        call(user)
        times.append(time.process_time() - start)
    return 1e6 * float(np.median(times[len(users) :]))


def measure(rec: hf.Recommender, data: hf.Dataset, items: dict[str, np.ndarray]) -> None:
    users, seen = data.users.texts[:PEOPLE], pattern(data.ratings)
    peer, rows = (
        ImplicitALS(iterations=1).trained(seen, 1),
        {u: seen[n] for n, u in enumerate(users)},
    )
    there, listed = (items["latitude"][1], items["longitude"][1]), rec.plain.recommend
    times = {
        "implicit": microseconds(lambda u: peer.recommend(data.users.row(u), rows[u], 10), users),
        "plain": microseconds(listed, users),
    }
    for seed, user in enumerate(users):
        teach(rec, user, items, seed)
    times["profile"] = microseconds(listed, users)
    times["and near"] = microseconds(lambda u: listed(u, near=there), users)
    times["and 5 km"] = microseconds(lambda u: listed(u, where="distance<=5", near=there), users)
    print(f"{len(data.items):>9,} items: " + ", ".join(f"{k} {t:,.0f}" for k, t in times.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", nargs="*", type=int, default=[5000, 50_000, 1_000_000])
    parser.add_argument("--model", default="blend")
    given = parser.parse_args()
    with serial_blas():
        for count in given.items:
            measure(*site(count, given.model))
