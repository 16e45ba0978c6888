"""Lists after a stream of updates, over a refit's.

    python benchmarks/streams.py [--data lastfm ciao epinions] [--model blend als htpf]
                                 [--batch 200 1]

A random fifth of the ratings is held out. The model is fitted on half of the rest, and the other
half is sent through `update`, in random order. Each figure is Pre@20 over that of a refit on both
halves: first with no updates, then at each tenth of the stream. All lists leave out the same items,
those of both halves, so that only what the model has learned differs.
"""

import argparse
import time

import numpy as np

import heedful as hf
from heedful.compute.arrays import Array
from heedful.compute.rows import contains
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.io.public import public_data
from heedful.data.io.writing import tables
from heedful.metrics import at_k

DEPTH = 20
MOST_USERS = 12_000


def precision(rec: hf.Recommender, data: Dataset, seen: Csr, liked: Csr) -> float:
    users = np.flatnonzero(liked.degrees).astype(np.int32)
    users = users[:: len(users) // MOST_USERS + 1]
    lists = rec.recommend([data.users.texts[user] for user in users], 5 * DEPTH)
    people, items = (
        np.array([ids.row(one) for one in lists[name]])
        for name, ids in (("user", data.users), ("item", data.items))
    )
    fresh = ~contains(seen, people, items)
    people, items = people[fresh], items[fresh]
    ranks = np.arange(len(people)) - np.searchsorted(people, people)
    best, top = np.full((len(users), DEPTH), -1, np.int32), ranks < DEPTH
    best[np.searchsorted(users, people[top]), ranks[top]] = items[top]
    return 100 * float(at_k(best, users, liked, DEPTH)[f"Pre@{DEPTH}"].mean())


def stream(data: Dataset, draws: Array, model: str, batch: int) -> str:
    whole = data.select(draws >= 0.2)
    liked = data.ratings.select((draws < 0.2) & data.feedback.liked(data.ratings.values))
    refit = precision(hf.fit(whole, model), data, whole.ratings, liked)
    rec = hf.fit(data.select(draws >= 0.6), model)
    sent = tables(data.select((draws >= 0.2) & (draws < 0.6)))["ratings"]
    sent = sent.sample(fraction=1, shuffle=True, seed=1)
    figures, seconds = [precision(rec, data, whole.ratings, liked)], 0.0
    for tenth in sent.iter_slices(len(sent) // 10 + 1):
        batches = [part.rows() for part in tenth.iter_slices(batch)]
        seconds -= time.process_time()
        for rows in batches:
            rec.update(rows)
        seconds += time.process_time()
        figures.append(precision(rec, data, whole.ratings, liked))
    shares = " ".join(f"{figure / refit:.3f}" for figure in figures)
    return f"refit {refit:.2f}; {shares}; {seconds / len(sent) * 1e6:.0f} µs of CPU an event"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["lastfm", "ciao", "epinions"])
    parser.add_argument("--model", nargs="+", default=["blend", "als", "htpf"])
    parser.add_argument("--batch", nargs="+", type=int, default=[200, 1])
    options = parser.parse_args()
    for name in options.data:
        data = public_data(name)
        draws = np.random.default_rng(0).random(data.ratings.nnz)
        for model in options.model:
            for batch in options.batch:
                print(
                    f"{name}, {model}, by {batch}: {stream(data, draws, model, batch)}", flush=True
                )


if __name__ == "__main__":
    main()
