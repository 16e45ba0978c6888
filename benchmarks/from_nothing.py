"""A site starts empty and is sent ratings. How soon are its lists as good as an offline fit's?

    python benchmarks/from_nothing.py [--data TABLE] [--ratings 60000] [--by-user]

The ratings are a random sample of the set, sent in a random order or sorted by person, in batches
of 500. No command is run. Pre@20 is on the liked ratings that were not sent, for 300 people.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from service import KEY, server

import heedful as hf
from heedful.data.io.named import read_named
from heedful.data.io.writing import tables


def precision(lists: dict[str, list[object]], liked: dict[str, set[str]]) -> float:
    hits = (len(liked[u] & {*map(str, own)}) / min(20, len(liked[u])) for u, own in lists.items())
    return 100 * float(np.mean(list(hits)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a table or a set; by default, MovieLens in HEEDFUL_DATA")
    parser.add_argument("--ratings", type=int, default=60_000)
    parser.add_argument("--by-user", action="store_true")
    parser.add_argument("--seconds", type=float, default=120, help="how long to wait at most")
    options = parser.parse_args()
    data = read_named(options.data or f"{os.environ['HEEDFUL_DATA']}/movielens/ratings.parquet")
    table = tables(data)["ratings"].select(pl.col("user", "item").cast(pl.String), "rating")
    table = table.sample(fraction=1, shuffle=True, seed=0)
    sent, later = table[: options.ratings], table[options.ratings :]
    sent = sent.sort("user", maintain_order=True) if options.by_user else sent
    known = pl.col("user").is_in(sent["user"].implode())
    later = later.filter(known, pl.col("rating") > data.feedback.liked_above)
    groups = later.group_by("user", maintain_order=True).agg("item").head(300)
    liked = {user: set(items) for user, items in groups.rows()}

    scores = {}
    for name in "popular", "blend":
        rec = hf.fit(sent, name)
        scores[name] = precision({u: rec.plain.recommend(u, 20).ids for u in liked}, liked)
    print(f"Offline Pre@20: Blend {scores['blend']:.1f}, Popular {scores['popular']:.1f}")

    os.environ["HEEDFUL_API_KEY"] = KEY
    with (
        tempfile.TemporaryDirectory() as folder,
        server(Path(folder), "-m", "heedful", "serve", f"{folder}/new", "--create") as served,
        httpx.Client(base_url=served.url, timeout=60, trust_env=False) as client,
    ):
        client.headers["Authorization"] = f"Bearer {KEY}"
        started = time.monotonic()
        for block in sent.with_row_index("id").with_columns(type=pl.lit("rating")).iter_slices(500):
            client.post("/v1/events", json=block.to_dicts()).raise_for_status()
        last, lineage = time.monotonic(), None
        print(f"Sent {len(sent):,} ratings in {last - started:.0f} s")

        def listed(user: str) -> list[object]:
            answer = client.get("/v1/recommendations", params={"user": user, "n": 20})
            return [each["item"] for each in answer.json()["items"]]

        while (waited := time.monotonic() - last) < options.seconds:
            if lineage != (lineage := client.get("/v1/model").json()["lineage"]):
                score = precision({user: listed(user) for user in liked}, liked)
                share = score / scores["blend"]
                print(f"{waited:5.0f} s after the last: {score:.1f}, {share:.0%} of offline")
                if share >= 0.9:
                    return
            time.sleep(1)
    sys.exit("It did not reach 90% in time")


if __name__ == "__main__":
    main()
