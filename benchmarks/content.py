"""What titles, tags and vectors are worth, for new items and for all items, and what they cost.

    python benchmarks/content.py [new arriving sequel warm share cost] [--validation] [--items N]

It reads citeulike, movielens and lastfm under HEEDFUL_DATA. The cost is measured on generated data.
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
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
            print(f"  {name}, {way}: {found:.3f}")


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
    items = table("movielens/items")
    for name, rows in ("with times", ratings), ("without", ratings.drop("time")):
        later = fit(rows, items)
        later.update(items=[SEQUEL])
        whole = pl.concat([items, pl.DataFrame([SEQUEL])], how="diagonal_relaxed")
        for way, rec in ("at the fit", fit(rows, whole)), ("by update", later):
            ranks = rec.recommend(fans, 10_000).filter(item=0)["rank"].to_numpy()
            others = len(rec.recommend(readers(ratings), 50).filter(item=0)) - (ranks <= 50).sum()
            top = f"top 50 for {(ranks <= 50).sum()} of {len(fans)} fans and {others} others"
            print(f"Toy Story 4, {name}, {way}: {top}; fans' median {np.median(ranks):.0f}")


def split(name: str, validation: bool) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
    """A data set's items and rows, and a random fifth of the rows."""
    if name == "lastfm":
        rows = table("lastfm/user_artists.dat").rename({"userID": "user", "artistID": "item"})
        items = table("lastfm/artists.dat").select(item="id", title="name")
    elif name.startswith("movielens"):
        rows, items = table("movielens/ratings"), table("movielens/items")
        rows = rows if name.endswith("with times") else rows.drop("time")
    else:
        rows, items = table("citeulike/saves"), table("citeulike/items")
    hidden = pl.Series(np.random.default_rng(int(validation)).random(len(rows)) < 0.2)
    return items, rows.cast({"user": pl.Int64, "item": pl.Int64}), hidden


def likes(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("rating") >= 4) if "rating" in rows.columns else rows


def warm(asked: argparse.Namespace) -> None:
    for name in "citeulike", "movielens", "movielens with times", "lastfm":
        items, rows, hidden = split(name, asked.validation)
        test = likes(rows.filter(hidden))
        ways = {"no items table": None, "ids alone": items.select("item"), "described": items}
        for way, described in ways.items():
            fitting, rec = timed(fit, rows.filter(~hidden), described)
            listing, lists = timed(rec.recommend, readers(test), 20)
            each = f"{1e6 * listing / len(readers(test)):.0f} µs a list"
            found = recall(lists, test)
            print(f"{name}, {way}: Recall@20 {found:.4f}, fit {fitting:.1f} s, {each}")


def share(asked: argparse.Namespace) -> None:
    """A fifth of the items come by update. The test is their likes and a fifth of the others'."""
    for name in "citeulike", "movielens", "movielens with times":
        items, rows, hidden = split(name, asked.validation)
        new = pl.col("item").is_in(items["item"].gather_every(5, 2 * asked.validation).implode())
        rec, test = fit(rows.filter(~hidden, ~new), items.filter(~new)), rows.filter(hidden | new)
        test = likes(test).select("user", "item", liked=pl.lit(1))
        before = recall(rec.recommend(readers(test), 20), test)
        rec.update(items=items.filter(new))
        lists = rec.recommend(readers(test), 20).cast({"user": pl.Int64, "item": pl.Int64})
        places = lists.join(test, ["user", "item"], "left").select(
            share=new.mean(),
            new=pl.col("liked").fill_null(0).filter(new).mean(),
            old=pl.col("liked").fill_null(0).filter(~new).mean(),
        )
        print(
            "{}: new items take {:.0%} of places; {:.1%} are liked, and {:.1%} of the others; "
            "Recall@20 {:.3f} to {:.3f}".format(name, *places.row(0), before, recall(lists, test))
        )


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = work(*arguments, **options)
    return time.process_time() - start, result


def cost(asked: argparse.Namespace) -> None:
    """Two ratings an item, with a skew that leaves about half of the items unrated."""
    rng, count = np.random.default_rng(0), asked.items
    size = count + 100
    words = pl.DataFrame((count ** rng.random((size, 6))).astype(int))
    catalogues = {
        "ids alone": pl.DataFrame({"item": np.arange(size)}),
        "three attributes": pl.DataFrame(
            {
                "price": rng.uniform(0, 400, size).round(2),
                "distance": rng.exponential(5, size).round(1),
                "area": rng.choice(["north", "east", "south", "west"], size),
            }
        ).with_row_index("item"),
        "six-word titles": words.select(
            title=pl.concat_str(pl.all(), separator=" ")
        ).with_row_index("item"),
    }
    people, rated = rng.integers(count // 30, size=2 * count), count * rng.random(2 * count) ** 6
    ratings = pl.DataFrame({"user": people, "item": rated.astype(int)})
    for way, items in catalogues.items():
        fitting, rec = timed(fit, ratings, items[:count])
        with TemporaryDirectory() as folder:
            rec.save(path := Path(folder, "site.heedful"))
            megabytes, loading = path.stat().st_size / 1e6, timed(hf.load, path)[0]
        rec.warm()
        events = [[(user, int(item))] for user, item in enumerate(rng.choice(ratings["item"], 100))]
        times = {
            "a list": [timed(rec.plain.recommend, user)[0] for user in range(100)],
            "similar items": [timed(rec.plain.similar_items, item)[0] for item in range(100)],
            "an event": [timed(rec.update, event)[0] for event in events],
            "a new item": [timed(rec.update, items=[row])[0] for row in items[count:].to_dicts()],
        }
        each = ", ".join(f"{name} {1e3 * np.median(own):.2f} ms" for name, own in times.items())
        whole = f"fit {fitting:.1f} s, {megabytes:.0f} MB, load {loading:.2f} s"
        print(f"{count:,} generated items, {way}: {whole}, {each}")


def main() -> None:
    parts = {
        "new": new_articles,
        "arriving": arriving,
        "sequel": sequel,
        "warm": warm,
        "share": share,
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
