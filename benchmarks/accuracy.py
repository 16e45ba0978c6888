"""Blend beside implicit's tuned ALS and heedful's single models, on the same five folds.

    python benchmarks/accuracy.py [--data epinions ciao lastfm filmtrust] [--folds 5] [--controls]

heedful's models use their defaults on every set. implicit's (regularization, alpha) is picked for
each set and width from a grid, by Pre@20 on a fifth of the first fold's training ratings. It
takes stars as binary, and counts under the same weighting as heedful's ALS.
"""

import argparse

import numpy as np
from peers import ImplicitALS, pattern

import heedful as hf
from heedful.compute.executor import Executor
from heedful.compute.vectors import pad_rows
from heedful.data.dataset import Dataset
from heedful.data.splits import RandomFolds
from heedful.models.als.weighting import COUNT_POWER
from heedful.models.base import Fitted
from heedful.models.factors.scorer import fitted_factors

GRID = (25, 3), (50, 10), (100, 20), (200, 40), (400, 80), (800, 160)
WIDTHS = 64, 256


class CountingALS(ImplicitALS):
    """A count is damped, and set against the mean of the person's own."""

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        weighted, users = pattern(data.ratings), data.ratings.entry_rows()
        damped = (1 + data.ratings.values) ** COUNT_POWER
        weighted.data[:] = damped * data.ratings.degrees[users] / np.bincount(users, damped)[users]
        peer = self.trained(weighted, executor.threads)
        arrays = {"people": pad_rows(peer.user_factors), "traits": pad_rows(peer.item_factors)}
        return fitted_factors(arrays, data.ratings)


def tuned_peer(train: Dataset, factors: int) -> ImplicitALS:
    kind = CountingALS if train.feedback.adds else ImplicitALS
    peers = {str(settings): kind(factors, *settings) for settings in GRID}
    summary = hf.evaluate(train, peers, folds=1, ndcg_users=0, seed=1).summary
    return peers[summary.sort("Pre@20")["model"][-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["epinions", "ciao", "lastfm", "filmtrust"])
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--controls", action="store_true", help="remove and shuffle the graph too")
    asked = parser.parse_args()
    for name in asked.data:
        data = hf.public_data(name)
        peers = [tuned_peer(RandomFolds(data, 5).split(0).train, width) for width in WIDTHS]
        print(f"# {name}\n\nTuned: {peers}\n", flush=True)
        others = {f"implicit, {peer.factors}": peer for peer in peers}
        others |= {model.label: model for model in (hf.Popular(), hf.HTPF(), hf.ALS())}
        if name == "filmtrust":
            others |= {model.label: model for model in (hf.HPF(), hf.HTPFAttention(), hf.SPF())}
        options = {"folds": asked.folds, "k": (20, 10), "ndcg_users": 0}
        print(hf.evaluate(data, {"Blend": hf.Blend()} | others, **options).markdown(), flush=True)
        if asked.controls:
            print(hf.evaluate(data, hf.Blend(), controls=True, **options).markdown(), flush=True)


if __name__ == "__main__":
    main()
