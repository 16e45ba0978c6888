"""How well Blend serves people that its fit knew little or nothing about.

    python benchmarks/newcomers.py [--data epinions] [--folds 5]

Each fold takes a different tenth of the users. For "follows only", all their ratings are hidden
and are the test. For "added by update", they are left out of the fit with their follows, then
added with their training ratings, and judged on the fold's test ratings beside a full fit.
"""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

import heedful as hf
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.splits import RandomFolds


def table(data: Dataset, links: Csr, ids: Any, *names: str) -> pl.DataFrame:
    columns = data.users.series("user", links.entry_rows()), ids.series(names[0], links.indices)
    return pl.DataFrame([*columns, *(pl.Series(name, links.values) for name in names[1:])])


def precision(lists: pl.DataFrame, likes: pl.DataFrame) -> float:
    hits = lists.join(likes, on=["user", "item"]).group_by("user").len("hits")
    people = likes.group_by("user").len().join(hits, on="user", how="left").fill_null(0)
    return 100 * float((people["hits"] / people["len"].clip(upper_bound=20)).mean())


def judged(rec: Any, likes: pl.DataFrame) -> float:
    return precision(rec.recommend(likes["user"].unique().to_list(), 20), likes)


def follows_only(data: Dataset, chosen: np.ndarray) -> dict[str, float]:
    hidden = (chosen & (data.follows.degrees > 0))[data.ratings.entry_rows()]
    liked = data.ratings.select(hidden & data.feedback.liked(data.ratings.values))
    likes, train = table(data, liked, data.items, "item"), data.select(~hidden)
    return {
        "follows only, Blend": judged(hf.fit(train), likes),
        "follows only, Popular": judged(hf.fit(train, hf.Popular()), likes),
    }


def added_by_update(train: Dataset, test: Csr, chosen: np.ndarray) -> dict[str, float]:
    liked = test.select(chosen[test.entry_rows()] & train.feedback.liked(test.values))
    likes = table(train, liked, train.items, "item")
    rated = chosen[train.ratings.entry_rows()]
    linked = chosen[train.follows.entry_rows()] | chosen[train.follows.indices]
    rec = hf.fit(replace(train.select(~rated), follows=train.follows.select(~linked)))
    rec.update(
        ratings=table(train, train.ratings.select(rated), train.items, "item", "rating"),
        follows=table(train, train.follows.select(linked), train.users, "target"),
    )
    return {"added by update": judged(rec, likes), "full refit": judged(hf.fit(train), likes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="epinions")
    parser.add_argument("--folds", type=int, default=5, choices=range(1, 6))
    asked = parser.parse_args()
    data = hf.public_data(asked.data)
    tenth, folds, rows = (
        np.random.default_rng(0).permutation(len(data.users)) % 10,
        RandomFolds(data, 5),
        [],
    )
    for fold in range(asked.folds):
        split, chosen = folds.split(fold), tenth == fold
        rows.append(follows_only(data, chosen) | added_by_update(split.train, split.test, chosen))
    means = pl.DataFrame(rows).mean().row(0, named=True)
    for name, value in means.items():
        print(f"{name:26}Pre@20 {value:5.2f}%")
    blend, popular, updated, refitted = means.values()
    print(
        f"Follows only: {blend / popular:.2f}x Popular. Update: {updated / refitted:.1%} of refit."
    )


if __name__ == "__main__":
    main()
