"""Blend with profiles beside each alone, on each person's later lists in a choice log.

    python benchmarks/ranklens.py ranklens/events.jsonl.gz [--model blend] [--threads 2]

The last 30% of each person's lists are held out (rounded up, for people with two or more). The
earlier clicks are the ratings, and the earlier lists the choices. Each held-out list with a click
is re-ranked through the public API, and nothing is learned from it.
"""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import ndcg_score

import heedful as hf
from heedful.data.events.choices import Choices
from heedful.data.io.choices import read_choices
from heedful.studies.intervals import mean_interval

HELD_SHARE = 0.3


def later_lists(log: Choices) -> np.ndarray:
    order, counts = np.argsort(log.user, kind="stable"), np.bincount(log.user)
    left = np.empty(len(log), np.int64)
    left[order] = np.repeat(np.cumsum(counts), counts) - np.arange(len(log))
    return (left <= np.ceil(HELD_SHARE * counts[log.user])) & (counts[log.user] > 1)


def ndcg_by_list(ranker: Any, log: Choices) -> np.ndarray:
    found = []
    for number, user in enumerate(log.user):
        part = slice(log.indptr[number], log.indptr[number + 1])
        ids = [log.items.texts[row] for row in log.item[part]]
        order = ids if ranker is None else ranker.rerank(log.users.texts[user], ids)["item"]
        places = {item: place for place, item in enumerate(order)}
        found.append(ndcg_score([log.chosen[part]], [[-places[item] for item in ids]]))
    return np.array(found)


def main(path: str, model: str, threads: int) -> None:
    log = read_choices(path)
    held = later_lists(log)
    past, test = log.select(~held), log.select(held)
    test = test.select(np.add.reduceat(test.chosen, test.indptr[:-1]) > 0)
    users = np.repeat(past.user, np.diff(past.indptr))[past.chosen]
    clicks = {
        "user": [log.users.texts[row] for row in users],
        "item": [log.items.texts[row] for row in past.item[past.chosen]],
    }
    items = [
        {"item": item, **log.catalogue.record(row)} for row, item in enumerate(log.items.texts)
    ]
    names = list(log.catalogue.attributes)
    data = hf.read(clicks, items=items, attributes=names)
    joined = f"{model} with profiles"
    rankers = {
        "shown order": None,
        model: hf.fit(data, model, threads=threads),
        "profiles": hf.Profiles(items, attributes=names).fit(past, threads=threads),
        joined: hf.fit(replace(data, choices=past), model, threads=threads),
    }
    scores = {name: ndcg_by_list(ranker, test) for name, ranker in rankers.items()}
    print(f"nDCG of {len(test):,} later lists, from {len(set(test.user)):,} people")
    for name, values in scores.items():
        lead = mean_interval(scores[joined] - values, test.user).text("+.4f")
        print(
            f"{name:<22}{values.mean():.4f}",
            "" if name == joined else f"  the join leads by {lead}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="Metarank's events, with their item fields")
    parser.add_argument("--model", default="blend")
    parser.add_argument("--threads", type=int, default=2)
    main(**vars(parser.parse_args()))
