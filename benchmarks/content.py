"""What titles, tags and vectors are worth, for new items and for all items, and what they cost.

    python benchmarks/content.py [new arriving sequel warm cost] [--validation] [--items 1000000]

It reads citeulike, movielens and lastfm under HEEDFUL_DATA. The cost is measured on generated data.
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import svds

import heedful as hf

SEQUEL = {"item": 0, "title": "Toy Story 4 (2019)", "genres": "Adventure|Animation|Children|Comedy"}


def table(name: str) -> pl.DataFrame:
    path = Path(os.environ["HEEDFUL_DATA"], name)
    if path.suffix:
        return pl.read_csv(path, separator="\t", quote_char=None)
    return pl.read_parquet(path.with_suffix(".parquet"))


def fit(ratings: pl.DataFrame, items: pl.DataFrame | None) -> hf.Recommender:
    return hf.fit(hf.read(ratings, items=items), threads=1)


def recall(lists: pl.DataFrame, truth: pl.DataFrame) -> float:
    hits = lists.cast({"user": pl.Int64, "item": pl.Int64}).join(truth, on=["user", "item"])
    people = truth.group_by("user").len().join(hits.group_by("user").len("hits"), "user", "left")
    return float((people["hits"].fill_null(0) / people["len"]).to_numpy().mean())


def readers(truth: pl.DataFrame) -> list[int]:
    return truth["user"].unique().sort().to_list()


def articles(validation: bool) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.Series]:
    """The items, the saves of old ones, the saves of every fifth, and that fifth's ids."""
    items, saves = table("citeulike/items"), table("citeulike/saves").cast(pl.Int64)
    new = items["item"].gather_every(5)
    if validation:
        items, saves = (t.filter(~pl.col("item").is_in(new.implode())) for t in (items, saves))
        new = items["item"].gather_every(5, 2)
    held = pl.col("item").is_in(new.implode())
    old = saves.filter(~held)
    return items, old, saves.filter(held).join(old, on="user", how="semi"), new


def tf_idf(items: pl.DataFrame) -> Any:
    pairs = items.explode("tags").drop_nulls()
    tags = pairs["tags"].rank("dense").to_numpy() - 1
    rows, weights = pairs["item"].to_numpy(), np.log(len(items) / np.bincount(tags))[tags]
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    return sparse.csr_array((weights, (rows, tags)), (items["item"][-1] + 1, tags.max() + 1))


def new_articles(asked: argparse.Namespace) -> None:
    items, old, truth, new = articles(asked.validation)
    people, matrix, ids = readers(truth), tf_idf(items), new.to_numpy()
    shape = old["user"].to_numpy().max() + 1, matrix.shape[0]
    saves = sparse.csr_array((np.ones(len(old)), (old["user"], old["item"])), shape)
    best = np.argsort(-(saves[people] @ matrix @ matrix[ids].T).toarray())[:, :20]
    lists = pl.DataFrame({"user": np.repeat(people, 20), "item": ids[best].ravel()})
    print(f"New articles, Recall@20: chance {20 / len(new):.3f}, TF-IDF {recall(lists, truth):.3f}")
    vectors = (matrix @ svds(matrix, 256, random_state=0)[2].T)[items["item"].to_numpy()]
    forms = {
        "tags": items,
        "plain text": items.with_columns(pl.col("tags").list.join(" ")),
        "256-wide vectors": items.select("item", embedding=pl.Series(vectors.astype(np.float32))),
    }
    held = pl.col("item").is_in(new.implode())
    for name, described in forms.items():
        later = fit(old, described.filter(~held))
        later.update(items=described.filter(held))
        for way, rec in ("at the fit", fit(old, described)), ("by update", later):
            found = recall(rec.recommend(people, 20, among=new.to_list()), truth)
            lists = rec.recommend(people, 20).cast(dict(truth.schema), strict=False)
            shown = lists.filter(held)
            saved = len(shown.join(truth, on=["user", "item"])) / max(len(shown), 1)
            share = f"{len(shown) / len(lists):.0%} of plain lists, {saved:.0%} of those saved"
            print(f"  {name}, {way}: {found:.3f}; {share}")


def arriving(asked: argparse.Namespace) -> None:
    """Up to 8 saves of each new article arrive by update. Its further saves are the test."""
    items, old, truth, new = articles(asked.validation)
    truth = truth.sample(fraction=1, shuffle=True, seed=0)
    turn = pl.int_range(pl.len()).over("item")
    test = truth.filter(turn >= 8)
    for name, described in ("with tags", items), ("without", items.select("item")):
        rec, found, done = fit(old, described), [], 0
        for count in 0, 1, 2, 4, 8:
            if count:
                rec.update(truth.filter(turn.is_between(done, count - 1)))
            lists, done = rec.recommend(readers(test), 20, among=new.to_list()), count
            found.append(f"{count}: {recall(lists, test):.3f}")
        print(f"Recall@20 by saves so far, {name}: {', '.join(found)}")


def sequel(asked: argparse.Namespace) -> None:
    ratings = table("movielens/ratings")
    liked = ratings.filter(pl.col("item").is_in([1, 3114, 78499]), pl.col("rating") >= 4)
    fans = readers(liked.filter(pl.len().over("user") == 3))
    for name, rows in ("with times", ratings), ("without", ratings.drop("time")):
        rec = fit(rows, table("movielens/items"))
        rec.update(items=[SEQUEL])
        ranks = rec.recommend(fans, 10_000).filter(item=0)["rank"].to_numpy()
        others = len(rec.recommend(readers(ratings), 50).filter(item=0)) - (ranks <= 50).sum()
        top = f"top 50 for {(ranks <= 50).sum()} of {len(fans)} fans and {others} other people"
        print(f"Toy Story 4, {name}: {top}; fans' median rank {np.median(ranks):.0f}")


def warm(asked: argparse.Namespace) -> None:
    plays = table("lastfm/user_artists.dat").rename({"userID": "user", "artistID": "item"})
    sets = {
        "citeulike": (table("citeulike/saves"), table("citeulike/items")),
        "movielens": (table("movielens/ratings").drop("time"), table("movielens/items")),
        "lastfm": (plays, table("lastfm/artists.dat").select(item="id", title="name")),
    }
    for name, (rows, items) in sets.items():
        rows = rows.cast({"user": pl.Int64, "item": pl.Int64})
        hidden = pl.Series(np.random.default_rng(int(asked.validation)).random(len(rows)) < 0.2)
        train, test = rows.filter(~hidden), rows.filter(hidden)
        test = test.filter(pl.col("rating") >= 4) if "rating" in rows.columns else test
        for way, described in ("ids alone", items.select("item")), ("described", items):
            fitting, rec = timed(fit, train, described)
            listing, lists = timed(rec.recommend, readers(test), 20)
            each = f"{1e6 * listing / len(readers(test)):.0f} µs a list"
            print(
                f"{name}, {way}: Recall@20 {recall(lists, test):.4f}, fit {fitting:.1f} s, {each}"
            )


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = work(*arguments, **options)
    return time.process_time() - start, result


def cost(asked: argparse.Namespace) -> None:
    """Titles of six words, two ratings an item, and a skew that leaves a third of items unrated."""
    rng, count = np.random.default_rng(0), asked.items
    words = pl.DataFrame((count ** rng.random((count + 200, 6))).astype(int))
    items = words.select(title=pl.concat_str(pl.all(), separator=" ")).with_row_index("item")
    people, rated = rng.integers(count // 10, size=2 * count), count * rng.random(2 * count) ** 2
    ratings = pl.DataFrame({"user": people, "item": rated.astype(int)})
    for way, described in ("ids alone", items.select("item")), ("described", items):
        fitting, rec = timed(fit, ratings, described[:count])
        rec.warm()
        added = [timed(rec.update, items=[row])[0] for row in described[count:].to_dicts()]
        lists = [timed(rec.plain.recommend, user)[0] for user in range(200)]
        similar = [timed(rec.plain.similar_items, item)[0] for item in range(200)]
        each = (1e3 * np.median(times) for times in (added, lists, similar))
        figures = "a new item {:.2f} ms, a list {:.2f} ms, similar items {:.2f} ms".format(*each)
        print(f"{count:,} generated items, {way}: fit {fitting:.1f} s, {figures}")


def main() -> None:
    parts = {
        "new": new_articles,
        "arriving": arriving,
        "sequel": sequel,
        "warm": warm,
        "cost": cost,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--validation", action="store_true", help="leave the test fifth unseen")
    parser.add_argument("--items", type=int, default=1_000_000)
    asked = parser.parse_args()
    hf.fit(hf.example(name="shop"), threads=1).warm()
    for name in asked.parts:
        parts[name](asked)


if __name__ == "__main__":
    main()
