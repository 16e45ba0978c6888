"""Generated inputs that no setting was tuned on, each awkward in its own way, written as CSV."""

from pathlib import Path

import numpy as np
import polars as pl

import heedful as hf
from heedful.data.io.writing import tables

SIZES = {
    "small": (300, 500, 6_000, 2_000),
    "large": (60_000, 30_000, 3_000_000, 600_000),
    "timed": (40_000, 25_000, 1_500_000, 200_000),
    "text-ids": (30_000, 20_000, 600_000, 150_000),
    "flat": (30_000, 50_000, 600_000, 150_000),
    "heavy-user": (20_000, 150_000, 600_000, 100_000),
    "celebrity": (1_000_001, 20_000, 3_000_000, 1_000_000),
    "million-items": (30_000, 1_000_000, 2_500_000, 150_000),
}


def write_input(name: str, folder: Path, sizes: tuple[int, ...] | None = None) -> tuple[str, str]:
    """Write the tables, with one new rating and one choice. Returns the user and item to ask of."""
    popularity = "flat" if name == "flat" else "heavy"
    data = hf.generate(*sizes or SIZES[name], seed=11, popularity=popularity, times=name == "timed")
    ratings, follows = (tables(data)[table].cast(pl.String) for table in ("ratings", "follows"))
    rng, count = np.random.default_rng(0), len(data.items)
    items = pl.DataFrame(
        {
            "item": data.items.texts,
            "price": rng.uniform(0, 400, count).round(2),
            "distance": rng.exponential(5, count).round(1),
            "area": rng.choice(["north", "east", "south", "west"], count),
        }
    )
    user = ratings["user"][len(ratings) // 2]
    if name == "heavy-user":
        more = {"user": user, "item": items["item"][:100_000], "rating": "4"}
        ratings = pl.concat([ratings, pl.DataFrame(more)])
    if name == "celebrity":
        follows = pl.concat([follows, pl.DataFrame({"user": data.users.texts, "target": user})])
    prefix = "b7e1c5d2-9f04-größe-" if name == "text-ids" else ""
    for table, frame in ("ratings", ratings), ("follows", follows), ("items", items):
        ids = [
            pl.format(prefix + "{}", key).alias(key)
            for key in ("user", "item", "target")
            if key in frame
        ]
        frame.with_columns(ids).write_csv(folder / f"{table}.csv")
    user, item = prefix + user, prefix + ratings["item"][0]
    shown = {"user": user, "list": 1, "item": prefix + items["item"][:15]}
    pl.DataFrame(shown | {"chosen": np.arange(15) == 3}).write_csv(folder / "choices.csv")
    pl.DataFrame({"user": user, "item": item, "rating": 4}).write_csv(folder / "new.csv")
    return user, item


def write_log(folder: Path, people: int) -> str:
    """Ten lists for each person, who picks the item nearest a price of their own, of 15 shown."""
    items, rng = pl.read_csv(folder / "items.csv"), np.random.default_rng(0)
    shown = np.array([rng.choice(len(items), 15, replace=False) for _ in range(10 * people)])
    gaps = np.abs(items["price"].to_numpy()[shown] - rng.uniform(0, 400, (people, 1)).repeat(10, 0))
    lists = np.arange(shown.size) // 15
    chosen = np.arange(15) == gaps.argmin(1)[:, None]
    log = {"user": lists // 10, "list": lists, "item": items["item"][shown.ravel()]}
    pl.DataFrame(log | {"chosen": chosen.ravel()}).write_csv(folder / "log.csv")
    return "log.csv"
