"""Blend on a live site's questions, through the public API, beside the dumbest thing that works.

    python benchmarks/live.py [--only beauty retail ...] [--threads 2]

It needs the public sets in `HEEDFUL_DATA`. Every set gets the same defaults. `streams.py` has the
figures for a stream of updates, and `accuracy.py` those for random folds.
"""

import argparse
import os
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import heedful as hf

Figures = dict[str, dict[str, float]]

LONGEST_TAIL = 15_000
HALF_LIVES_IN_DAYS = 2, 10, 45, 200
GENRES = "Horror", "Western", "Musical", "Animation"


def table(name: str) -> pl.DataFrame:
    return pl.read_parquet(Path(os.environ["HEEDFUL_DATA"], f"{name}.parquet"))


def scrambled(*frames: pl.DataFrame) -> list[pl.DataFrame]:
    """With ids that say nothing, since public sets number theirs in an order that leaks."""
    hashed = {"user": 1, "target": 1, "item": 2}
    return [
        frame.with_columns(
            pl.col(name).cast(pl.Int64).hash(seed).cast(pl.String)
            for name, seed in hashed.items()
            if name in frame.columns
        )
        for frame in frames
    ]


def judged(lists: Iterable[list[str]], wanted: Iterable[set[str]], k: int) -> dict[str, float]:
    gains, rows = 1 / np.log2(np.arange(k) + 2), []
    for items, relevant in zip(lists, wanted, strict=True):
        hits = np.flatnonzero([item in relevant for item in items[:k]])
        ndcg = gains[hits].sum() / gains[: len(relevant)].sum()
        reciprocal = 1 / (hits[0] + 1) if len(hits) else 0
        rows.append((len(hits) > 0, ndcg, reciprocal, len(hits) / len(relevant)))
    names = (f"{name}@{k}" for name in ("HR", "NDCG", "MRR", "Recall"))
    return dict(zip(names, np.mean(rows, 0).tolist(), strict=True))


def sets_by_user(frame: pl.DataFrame) -> dict[str, set[str]]:
    return {user: set(items) for user, items in frame.group_by("user").agg("item").iter_rows()}


def judged_lists(rec: hf.Recommender, test: pl.DataFrame, k: int, **options: bool) -> dict:
    wanted = sets_by_user(test)
    frame = rec.recommend(list(wanted), n=k, **options)
    lists = dict(frame.group_by("user", maintain_order=True).agg("item").iter_rows())
    return judged((lists.get(user, []) for user in wanted), wanted.values(), k)


def live(name: str, threads: int | None) -> Figures:
    """For each event of the last tenth: ask for a list, judge it if the event is a like, update."""
    follows = None
    if name == "ciao-timed":
        rows, follows = scrambled(table(f"{name}/ratings"), table(f"{name}/follows"))
        rows = rows.select("user", "item", "rating", "time")
    else:
        rows = scrambled(table(f"{name}/events"))[0].select("user", "item", "time")
    rows = rows.sample(fraction=1, shuffle=True, seed=0).sort("time", maintain_order=True)
    rows = rows.unique(["user", "item"], keep="first", maintain_order=True)
    size = min(len(rows) // 10, LONGEST_TAIL)
    rec, lists, wanted = hf.fit(rows[:-size], follows=follows, threads=threads), [], []
    for event in rows[-size:].iter_rows(named=True):
        if event.get("rating", 5) > 3:
            lists.append(rec.recommend(event["user"], n=10)["item"].to_list())
            wanted.append({event["item"]})
        rec.update(ratings=[event])
    dumb = (recently_popular(rows, size, days) for days in HALF_LIVES_IN_DAYS)
    best = max(dumb, key=lambda figures: figures["NDCG@10"])
    return {"Blend": judged(lists, wanted, 10), "Recently popular, at its best half-life": best}


def recently_popular(rows: pl.DataFrame, size: int, half_life: float) -> dict[str, float]:
    items = rows["item"].rank("dense").to_numpy().astype(np.int64) - 1
    days = (rows["time"] - rows["time"][-size]).dt.total_seconds().to_numpy() / 86_400
    weights, users = np.exp2(days / half_life), rows["user"].to_list()
    liked = (rows["rating"] > 3).to_numpy() if "rating" in rows else np.ones(len(rows), bool)
    counts = np.bincount(items[:-size], weights[:-size], items.max() + 1)
    seen = sets_by_user(pl.DataFrame({"user": users[:-size], "item": items[:-size]}))
    leaders, lists = np.argsort(-counts)[:1500], []
    for row in range(len(rows) - size, len(rows)):
        own, item = seen.setdefault(users[row], set()), items[row]
        if liked[row]:
            lists.append([i for i in leaders[: 10 + len(own)].tolist() if i not in own][:10])
        own.add(int(item))
        counts[item] += weights[row]
        leaders = np.append(leaders[leaders != item], item)
        leaders = leaders[np.argsort(-counts[leaders], kind="stable")[:1500]]
    return judged(lists, ({item} for item in items[-size:][liked[-size:]].tolist()), 10)


def leave_last_out(name: str, threads: int | None) -> Figures:
    rows = scrambled(table(f"{name}/events"))[0].select("user", "item", "step")
    last = pl.col("step") == pl.col("step").max().over("user")
    return held_out(rows.filter(~last), rows.filter(last), 10, threads)


def given_split(name: str, threads: int | None) -> Figures:
    return held_out(*scrambled(table(f"{name}/train"), table(f"{name}/test")), 20, threads)


def held_out(train: pl.DataFrame, test: pl.DataFrame, k: int, threads: int | None) -> Figures:
    return {
        name: judged_lists(hf.fit(train, name.lower(), threads=threads), test, k)
        for name in ("Blend", "Popular")
    }


def sessions(threads: int | None) -> Figures:
    """Every prefix of a test session is a guest, who may be offered what they have seen."""
    frames = (table(f"diginetica/{part}").rename({"session": "user"}) for part in ("train", "test"))
    train, test = scrambled(*frames)
    rec, popular = hf.fit(train, threads=threads), Counter(train["item"]).most_common(20)
    visits = test.sort("step").group_by("user", maintain_order=True).agg("item")["item"].to_list()
    cases = [(visit[:k], {visit[k]}) for visit in visits for k in range(1, len(visit))]
    ours = (
        rec.recommend(hf.Guest(seen), n=20, repeats=True)["item"].to_list() for seen, _ in cases
    )
    dumb = (list(dict.fromkeys([*seen[::-1], *dict(popular)])) for seen, _ in cases)
    wanted = [item for _, item in cases]
    return {
        "Blend": judged(ours, wanted, 20),
        "The session backwards, then the popular": judged(dumb, wanted, 20),
    }


def baskets(threads: int | None) -> Figures:
    """Each returning customer's first day's basket in the last 14 days."""
    path = Path(os.environ["HEEDFUL_DATA"], "retail/online-retail.csv.gz")
    rows = pl.read_csv(path, infer_schema=False, encoding="utf8-lossy").select(
        user="CustomerID",
        item="StockCode",
        count=pl.col("Quantity").cast(pl.Int64),
        time=pl.col("InvoiceDate").str.to_datetime(),
    )
    rows = rows.filter(pl.col("user").is_not_null(), pl.col("count") > 0)
    late, day = pl.col("time") >= pl.col("time").max() - timedelta(14), pl.col("time").dt.date()
    train, test = rows.filter(~late), rows.filter(late)
    test = test.filter(day == day.min().over("user"), pl.col("user").is_in(set(train["user"])))
    own = train.group_by("user", "item").agg(pl.len(), pl.col("time").max())
    own = own.sort("len", "time", "item", descending=True)
    lists = dict(own.group_by("user", maintain_order=True).agg("item").iter_rows())
    wanted = sets_by_user(test)
    return {
        name: judged_lists(hf.fit(frame, threads=threads), test, 10, repeats=True)
        for name, frame in (("Blend", train.drop("count")), ("Blend, with quantities", train))
    } | {"The customer's own counts": judged(map(lists.__getitem__, wanted), wanted.values(), 10)}


def kinds(threads: int | None) -> Figures:
    events, test = scrambled(table("retailrocket/events"), table("retailrocket/test"))
    blind = judged_lists(hf.fit(events.drop("event"), threads=threads), test, 10)
    return held_out(events, test, 10, threads) | {"Blend, ignoring the kinds": blind}


def genres(threads: int | None) -> Figures:
    """Films of a genre in the top 20 of a guest who rates its four most rated."""
    ratings, films = table("movielens/ratings"), table("movielens/items")
    rec, figures = hf.fit(ratings, items=films, threads=threads), {}
    films = films.join(ratings.group_by("item").len(), on="item").sort("len", descending=True)
    for genre in GENRES:
        members = films.filter(pl.col("genres").str.contains(genre))["item"].to_list()
        guests = {"stranger": {}} | {f"{n} of 5": dict.fromkeys(members[:4], n) for n in (1, 5)}
        figures[genre] = {
            name: rec.recommend(hf.Guest(rated), n=20)["item"].is_in(members).sum()
            for name, rated in guests.items()
        }
    return figures


STUDIES: dict[str, Callable[[int | None], Figures]] = {
    **{name: partial(live, name) for name in ("beauty", "sports", "ciao-timed")},
    **{f"{name}-last": partial(leave_last_out, name) for name in ("beauty", "sports")},
    "diginetica": sessions,
    "retail": baskets,
    "retailrocket": kinds,
    **{name: partial(given_split, name) for name in ("gowalla", "yelp2018")},
    "movielens": genres,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--threads", type=int)
    asked = parser.parse_args()
    for name in asked.only:
        for model, figures in STUDIES[name](asked.threads).items():
            cells = "  ".join(f"{key} {value:.4g}" for key, value in figures.items())
            print(f"{name:13} {model:40} {cells}", flush=True)


if __name__ == "__main__":
    main()
