"""Re-ranking each person's later lists in a choice log, beside a click rate and LambdaMART.

    python benchmarks/ranklens.py ranklens/events.jsonl.gz [--validate] [--model blend]

The last 30% of each person's lists are held out (rounded up, for people with two or more). The
earlier clicks are the ratings, and the earlier lists the choices. Each held-out list with a click
is re-ranked through the public API, and nothing is learned from it. `--validate` drops those lists
and cuts the earlier ones in the same way: choose settings there.
"""

import argparse
from dataclasses import replace

import numpy as np
from lightgbm import LGBMRanker
from sklearn.metrics import ndcg_score

import heedful as hf
from heedful.data.events.choices import Choices
from heedful.data.io.choices import read_choices
from heedful.studies.intervals import mean_interval

HELD_SHARE = 0.3
SMOOTHING = 10
FOLDS = 10


def later_lists(log: Choices) -> np.ndarray:
    order, counts = np.argsort(log.user, kind="stable"), np.bincount(log.user)
    left = np.empty(len(log), np.int64)
    left[order] = np.repeat(np.cumsum(counts), counts) - np.arange(len(log))
    return (left <= np.ceil(HELD_SHARE * counts[log.user])) & (counts[log.user] > 1)


def parts(log: Choices) -> list[slice]:
    return [*map(slice, log.indptr[:-1], log.indptr[1:], strict=False)]


def click_rates(log: Choices) -> np.ndarray:
    """Clicks over showings, smoothed towards the overall rate."""
    clicks, showings = (np.bincount(log.item, w, len(log.items)) for w in (log.chosen, None))
    return (clicks + SMOOTHING * log.chosen.mean()) / (showings + SMOOTHING)


def lambdamart(past: Choices, test: Choices, threads: int) -> np.ndarray:
    """In Metarank's style: the click rate, the numbers, and each column of tags' overlap with the
    person's earlier clicks. A training list's click rates come from other people."""
    attributes = past.catalogue.attributes.values()
    numbers = np.column_stack([each.values for each in attributes if each.kind == "number"])
    tags = []
    for each in attributes:
        if each.kind == "category":
            levels = [*map(set, each.tags()), set()]
            tags.append([levels[int(level)] for level in np.nan_to_num(each.values, nan=-1)])
    clicked = [[set() for _ in tags] for _ in range(len(past.users))]

    def features(log: Choices, rates: np.ndarray) -> np.ndarray:
        overlaps = []
        for user, part in zip(log.user, parts(log), strict=True):
            columns = [*zip(tags, clicked[user], strict=True)]
            overlaps += [[len(own[row] & met) for own, met in columns] for row in log.item[part]]
            for row in log.item[part][log.chosen[part]] if log is past else ():
                for own, met in columns:
                    met.update(own[row])
        return np.column_stack((rates, numbers[log.item], overlaps))

    folds = past.user % FOLDS
    others = np.array([click_rates(past.select(folds != fold)) for fold in range(FOLDS)])
    sizes = np.diff(past.indptr)
    trees = LGBMRanker(n_estimators=200, learning_rate=0.05, n_jobs=threads, verbose=-1)
    trees.fit(features(past, others[folds.repeat(sizes), past.item]), past.chosen, group=sizes)
    return trees.booster_.predict(features(test, click_rates(past)[test.item]))


def reranked(ranker: hf.Recommender | hf.Profiles, log: Choices) -> np.ndarray:
    scores = []
    for user, part in zip(log.user, parts(log), strict=True):
        ids = [log.items.texts[row] for row in log.item[part]]
        order = ranker.rerank(log.users.texts[user], ids)["item"].to_list()
        scores += [-order.index(item) for item in ids]
    return np.array(scores)


def main(path: str, model: str, threads: int, validate: bool) -> None:
    log = read_choices(path)
    log = log.select(~later_lists(log)) if validate else log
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
    orders = {
        "shown order": -np.arange(len(test.item)),
        "click rate": click_rates(past)[test.item],
        "LambdaMART": lambdamart(past, test, threads),
        model: reranked(hf.fit(data, model, threads=threads), test),
        "profiles": reranked(hf.Profiles(items, attributes=names).fit(past, threads=threads), test),
        joined: reranked(hf.fit(replace(data, choices=past), model, threads=threads), test),
    }
    scores = {
        name: np.array([ndcg_score([test.chosen[part]], [order[part]]) for part in parts(test)])
        for name, order in orders.items()
    }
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
    parser.add_argument("--validate", action="store_true")
    main(**vars(parser.parse_args()))
