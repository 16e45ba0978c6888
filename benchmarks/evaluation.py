"""Evaluation at k beside implicit's, on the same factors; and an SPF iteration beside HTPF's.

    python benchmarks/evaluation.py [--data epinions] [--model NAME...] [--threads 2] [--repeats 3]

Compiled code is warm, and each time is the best of the repeats. heedful's time includes building
its item index. Both sides judge the users who have training ratings, and must agree on NDCG.
A model must score by one dot product: hpf, htpf-a or als, with settings as in als:factors=64.
"""

import argparse
from typing import Any

import numpy as np
from clock import best_time
from implicit.cpu.als import AlternatingLeastSquares
from implicit.evaluation import ranking_metrics_at_k
from peers import pattern

import heedful as hf
from heedful.cli.studies import choose_models
from heedful.compute.executor import Executor, serial_blas
from heedful.data.splits import RandomFolds, Split
from heedful.models.community import Community
from heedful.studies.lists.scoring import Depth, Judge

K = 20
STEPS = 10
NDCG_USERS = 2_000


def compare_at_k(model: Any, split: Split, executor: Executor, repeats: int) -> None:
    fitted = model.fit(split.train, executor)

    def ours() -> float:
        judge = Judge(split, Depth((K,)))
        scorer = model.scorer(fitted, Community(split.train))
        return judge.at_k(judge.lists(scorer, judge.strangers(None), executor))[f"NDCG@{K}"].mean()

    scorer = model.scorer(fitted, Community(split.train))
    train, test = pattern(split.train.ratings), pattern(split.relevant())
    with serial_blas():  # implicit asks for this, as it runs threads of its own.
        peer = AlternatingLeastSquares(scorer.factors, num_threads=executor.threads)
        peer.user_factors, peer.item_factors = (
            np.ascontiguousarray(scorer.arrays[table][:, : scorer.factors])
            for table in (scorer.people[0], "traits")
        )
        options = {"K": K, "show_progress": False, "num_threads": executor.threads}
        theirs, found = best_time(
            lambda: ranking_metrics_at_k(peer, train, test, **options), repeats
        )
    ours()
    seconds, ndcg = best_time(ours, repeats)
    if abs(ndcg - found["ndcg"]) > 1e-4:
        raise SystemExit(f"NDCG@{K} differs: {ndcg} here, {found['ndcg']} in implicit")
    print(
        f"metrics at {K}, {model.label}, {scorer.factors} factors: {seconds:.3f} s, "
        f"implicit {theirs:.3f} s, {theirs / seconds:.1f}x (NDCG@{K} {ndcg:.4f} in both)"
    )


def compare_whole_ranking(split: Split, executor: Executor, repeats: int) -> None:
    model = hf.HTPF(iterations=50, w=0.5)
    scorer = model.scorer(model.fit(split.train, executor), Community(split.train))
    judge = Judge(split, Depth((K,), NDCG_USERS))
    strangers = judge.strangers(None)
    judge.whole_ndcg(scorer, strangers, executor)
    seconds, values = best_time(lambda: judge.whole_ndcg(scorer, strangers, executor), repeats)
    block = scorer.score_block(judge.users[:20])
    sorting, _ = best_time(lambda: np.argsort(block), repeats)
    each = seconds / np.isfinite(values).sum() * executor.threads
    print(
        f"whole-ranking NDCG, HTPF: {each * 1e3:.2f} ms a user on each thread, scoring included; "
        f"NumPy's argsort of the scores alone {sorting / len(block) * 1e3:.2f} ms"
    )


def compare_iterations(data: hf.Dataset, executor: Executor, repeats: int) -> None:
    htpf, spf = hf.HTPF().start(data, executor), hf.SPF().start(data, executor)
    htpf.use(data.ratings, data.follows, data.feedback)
    spf.admit_influence()

    def per_step(inference: Any) -> float:
        inference.step(False)
        return best_time(lambda: [inference.step(False) for _ in range(STEPS)], repeats)[0] / STEPS

    base, social = per_step(htpf), per_step(spf)
    print(
        f"an iteration: SPF {social * 1e3:.1f} ms, HTPF {base * 1e3:.1f} ms, {social / base:.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="epinions")
    parser.add_argument("--model", nargs="*", default=["hpf", "als:factors=64", "als"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    data, executor = hf.public_data(options.data), Executor(options.threads)
    fold = RandomFolds(data, 1).split()
    known = fold.train.ratings.degrees[fold.test.entry_rows()] > 0
    split = Split(fold.train, fold.test.select(known))
    for model in choose_models(options.model):
        compare_at_k(model, split, executor, options.repeats)
    compare_whole_ranking(split, executor, options.repeats)
    compare_iterations(data, executor, options.repeats)


if __name__ == "__main__":
    main()
