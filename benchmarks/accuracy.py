"""Blend beside implicit's tuned ALS and heedful's single models, on the same five folds.

    python benchmarks/accuracy.py [--data epinions ciao lastfm filmtrust] [--folds 5]

heedful's models use their defaults on every set. implicit's (regularization, alpha) is picked for
each set and width from a grid, by Pre@20 on a fifth of the first fold's training ratings.
"""

import argparse

from peers import ImplicitALS

import heedful as hf
from heedful.data.dataset import Dataset
from heedful.data.splits import RandomFolds

GRID = (25, 3), (50, 10), (100, 20), (200, 40), (400, 80), (800, 160)
WIDTHS = 64, 256


def tuned_peer(train: Dataset, factors: int) -> ImplicitALS:
    peers = {str(settings): ImplicitALS(factors, *settings) for settings in GRID}
    summary = hf.evaluate(train, peers, folds=1, ndcg_users=0, seed=1).summary
    return peers[summary.sort("Pre@20")["model"][-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["epinions", "ciao", "lastfm", "filmtrust"])
    parser.add_argument("--folds", type=int, default=5)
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
        print(hf.evaluate(data, hf.Blend(), controls=True, **options).markdown(), flush=True)


if __name__ == "__main__":
    main()
