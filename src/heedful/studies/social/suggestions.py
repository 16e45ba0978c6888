"""How well `suggest_follows` finds held-out follows, beside suggesting the most followed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, Progress
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.feedback import Feedback
from heedful.data.splits import Split
from heedful.errors import HeedfulError
from heedful.models.base import Model
from heedful.models.community import Community
from heedful.models.popular import Popular
from heedful.studies import checks
from heedful.studies.graphs import held_follows
from heedful.studies.lists.comparison import Evaluation
from heedful.studies.lists.evaluation import Models, contenders_for, list_lengths
from heedful.studies.lists.folds import FoldResult, Outcome, staged
from heedful.studies.lists.scoring import Depth, Judge

BASELINE = "Most followed"


def evaluate_follows(
    data: Dataset,
    models: Models | None = None,
    folds: int = 5,
    *,
    k: int | Sequence[int] = 20,
    users: int = 5_000,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Hold out follows, and judge up to `users` people's suggestions in each fold.

    `models` are as for `evaluate`, and HTPF by default. A single fold holds out a fifth.
    """
    checks.with_follows(data, "judging suggested follows")
    executor, depth = Executor(threads, progress), Depth(list_lengths(k))
    folds = checks.whole_number("folds", folds, 1, checks.MAX_FOLDS)
    users, seed = checks.whole_number("users", users, 1), checks.whole_number("seed", seed, 0)
    share = 0.2 if folds == 1 else 1 / folds
    contenders = contenders_for("htpf" if models is None else models)
    results = []
    for fold in range(folds):
        held = held_follows(data.follows, share, seed, fold)
        if not held.any():
            raise HeedfulError(f"{data.follows.nnz} follows are too few to hold any out")
        train = replace(data, follows=data.follows.select(~held))
        people = _people_as_items(train)
        judge = Judge(Split(people, _some_rows(data.follows.select(held), users, seed)), depth)
        baseline = Popular().scorer(Popular().fit(people, executor), Community(people))
        lists = {BASELINE: baseline.top_for(judge.users, judge.length, executor)[0]}
        for contender in contenders:
            within = staged(executor, f"fold {fold + 1} of {folds}, {contender.name}")
            lists[contender.name] = _suggestions(contender.model, train, judge, within)
        outcomes = {name: Outcome(judge.at_k(found)) for name, found in lists.items()}
        results.append(FoldResult(judge.users, train.follows.degrees[judge.users], outcomes))
    method = [
        f"Each fold holds out a random {share:.0%} of the follows (seed {seed}), with both "
        f"directions of a pair together, and judges up to {users:,} people's suggestions.",
        "Everyone is ranked, less the person and those whom they follow in training.",
    ]
    return Evaluation(results, data.users, depth.ks[0], method, history="follows")


def _people_as_items(data: Dataset) -> Dataset:
    """Follows as visits to people. Each visits themselves too, and so is never their own pick."""
    everyone, follows = np.arange(len(data.users)), data.follows
    rows, columns = np.append(follows.entry_rows(), everyone), np.append(follows.indices, everyone)
    visits = Csr.from_pairs(rows, columns, follows.shape)
    return Dataset(data.users, data.users, visits, follows, Feedback("visits"))


def _some_rows(matrix: Csr, count: int, seed: int) -> Csr:
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(matrix.degrees))[:count]
    return matrix.select(np.isin(matrix.entry_rows(), rows))


def _suggestions(model: Model, train: Dataset, judge: Judge, executor: Executor) -> Array:
    community = Community(train)
    scorer = model.scorer(model.fit(train, executor), community)
    lists = np.full((len(judge.users), judge.length), -1, np.int32)

    def fill(place: int) -> None:
        people, _ = scorer.suggest_follows(community.query(int(judge.users[place])), judge.length)
        lists[place, : len(people)] = people

    executor.map(fill, range(len(lists)))
    return lists
