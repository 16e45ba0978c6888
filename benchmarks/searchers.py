"""Generated searchers on real listings: picks in one search, and then a list in another.

    python benchmarks/searchers.py stays/listings.parquet [--people 200] [--read]

Each searcher has an ideal price, a kind of room, and a liking for close, well reviewed and roomy
places, under random weights. They pick from lists of 12 within 2 km of one listing, and then
search within 2 km of another that is over 3 km away. The figure is the mean place of that search's
top ten in their own true order of it: 1 is best, and 0.5 is chance. `--read` prints three people.
"""

import argparse

import numpy as np
import polars as pl

import heedful as hf
from heedful.compute.executor import serial_blas

SHOWN, RADIUS, STAGES, NOISE = 12, 2, (0, 3, 10, 30), 0.15


def kilometres(table: pl.DataFrame, near: tuple[float, float]) -> np.ndarray:
    north, east = (
        (table["latitude"] - near[0]).to_numpy(),
        (table["longitude"] - near[1]).to_numpy(),
    )
    return 111.2 * np.hypot(north, east * np.cos(np.radians(near[0])))


def taste(table: pl.DataFrame, random: np.random.Generator) -> tuple[np.ndarray, float, float]:
    """Each listing's utility but for its distance, the utility of a km, and the ideal price."""
    ideal, weights = random.lognormal(4.9, 0.5), random.dirichlet([3, 1, 1, 1, 3])
    parts = [
        -np.abs(np.log(table["price"].clip(10) / ideal)),
        table["room_type"] == random.choice(["Entire home/apt", "Private room"]),
        table["review_scores_rating"].fill_null(strategy="mean").clip(4),
        table["accommodates"].clip(1, 5),
    ]
    columns = np.column_stack(parts).astype(float)
    weights /= np.linalg.norm(weights)
    return columns / columns.std(axis=0) @ weights[:4], 2 * weights[4], ideal


def main(path: str, people: int, read: bool, seed: int) -> None:
    table = pl.read_parquet(path)
    rec, ids = hf.fit(None, items=path), table["id"].to_numpy()
    row_of = {item: row for row, item in enumerate(ids.tolist())}
    points, places = table.select("latitude", "longitude").rows(), {}
    for person in range(people):
        random = np.random.default_rng([seed, person])
        fixed, per_km, ideal = taste(table, random)
        here = points[random.integers(len(ids))]
        first = kilometres(table, here)
        there = points[random.choice(np.flatnonzero(first > 3))]
        second = kilometres(table, there)
        pool, within = np.flatnonzero(first <= RADIUS), np.flatnonzero(second <= RADIUS + 0.02)
        truth, orders = fixed - per_km * second, {}
        orders["cheapest first"] = within[np.argsort(table["price"].to_numpy()[within])[:10]]
        orders["nearest first"] = within[np.argsort(second[within])[:10]]
        for done in range(STAGES[-1] + 1):
            if done in STAGES:
                listed = rec.plain.recommend(person, 10, f"distance<={RADIUS}", near=there).ids
                name = f"after {done} choices" if done else "a stranger"
                orders[name] = np.array([row_of[int(item)] for item in listed])
            if read and person < 3 and done == 10:
                print(f"\nIdeal price {ideal:.0f}; a km costs {per_km:.1f}")
                found = table.with_columns(km=second.round(2))[orders[name][:5]]
                print(found.select("km", "price", "room_type", "review_scores_rating", "name"))
                said = rec.profile(person).sort("weight", descending=True)["summary"]
                print(*said[:6], sep="\n")
            rows = random.choice(pool, min(SHOWN, len(pool)), replace=False)
            felt = (fixed - per_km * first)[rows] + NOISE * random.gumbel(size=len(rows))
            rec.observe(person, ids[rows].tolist(), int(ids[rows[felt.argmax()]]), near=here)
        for name, rows in orders.items():
            places.setdefault(name, []).append(np.mean(truth[rows, None] >= truth[within]))
    for name, found in places.items():
        print(f"{name:<36}{np.mean(found):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="Inside Airbnb's listings, as Parquet")
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--read", action="store_true")
    with serial_blas():
        main(**vars(parser.parse_args()))
