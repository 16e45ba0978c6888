"""What `diversity` costs in NDCG for what it gains, and what the list rules cost in time.

    python benchmarks/rules.py

A random fifth of MovieLens is held out. Variety is the number of genres in a top 10, which the rule
never sees. Times are the median for one list as a frame, taken by turns.
"""

import os
import time
from pathlib import Path

import numpy as np
import polars as pl

import heedful as hf
from heedful import metrics
from heedful.data.splits import RandomFolds


def main() -> None:
    folder = Path(os.environ["HEEDFUL_DATA"], "movielens")
    films = pl.read_parquet(folder / "items.parquet")
    data = hf.read(folder / "ratings.parquet", items=films, columns={"time": ""})
    split = RandomFolds(data, 1).split()
    rec, liked = hf.fit(split.train), split.relevant()
    users = np.flatnonzero(liked.degrees).astype(np.int32)
    people = [data.users.texts[user] for user in users]
    genres = {str(item): text.split("|") for item, text in films[films.columns[0], "genres"].rows()}
    for diversity in 0, 0.3, 0.5, 0.7:
        lists = [rec.plain.recommend(user, diversity=diversity).ids for user in people]
        rows = np.array([data.items.rows(items) for items in lists])
        ndcg = metrics.at_k(rows, users, liked, 10)["NDCG@10"].mean()
        variety = np.mean([len({g for i in items for g in genres[str(i)]}) for items in lists])
        vectors = [rec._state.scorer.item_vectors(own) for own in rows]
        units = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in vectors]
        alike = np.mean([((each @ each.T).sum() - 10) / 90 for each in units])
        print(
            f"diversity {diversity}: NDCG@10 {ndcg:.4f}, {variety:.2f} genres, cosine {alike:.3f}"
        )
    asked = {
        "plain": {},
        "limit 3, diversity": {"limit": {"genres": 3}, "diversity": 0.3},
        "limit 2, diversity": {"limit": {"genres": 2}, "diversity": 0.3},
    }
    times: dict[str, list[float]] = {name: [] for name in asked}
    for user in people:
        for name, rules in asked.items():
            start = time.perf_counter()
            rec.recommend(user, **rules)
            times[name].append(time.perf_counter() - start)
    for name, taken in times.items():
        ratio = np.median(taken) / np.median(times["plain"])
        print(f"{name}: {np.median(taken) * 1e6:.0f} µs, {ratio:.2f} of a plain list")


if __name__ == "__main__":
    main()
