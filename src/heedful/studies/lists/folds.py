"""One fold of an evaluation, as a task that can be pickled and run anywhere."""

import copy
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import psutil

from heedful.cluster.actors import Work, share_out
from heedful.cluster.connection import connected
from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.data.dataset import Dataset
from heedful.data.splits import Splitter
from heedful.errors import HeedfulError
from heedful.models.base import Fitted, Model
from heedful.state import training
from heedful.studies.graphs import shuffled
from heedful.studies.lists.live import Live, LiveJudge
from heedful.studies.lists.scoring import WHOLE_NDCG, Depth, Judge, RatingPredictor

Graph = Literal["real", "removed", "shuffled"]

_MEGABYTE = 1e6
_WATCH_SECONDS = 0.02


@dataclass(frozen=True, eq=False)
class Contender:
    """A model under a name. `sweep` holds further values of HTPF's w, judged from the same fit."""

    name: str
    model: Model
    graph: Graph = "real"
    sweep: tuple[float, ...] = ()

    def control(self, graph: Graph) -> Contender:
        return Contender(control_name(self.name, graph), self.model, graph)


@dataclass(frozen=True, eq=False)
class OutsideLists:
    """Another system's lists, in order of user and then rank. An unknown item is -1."""

    name: str
    users: Array
    items: Array


@dataclass(eq=False)
class Outcome:
    """One contender's `values` for each of a fold's users, and its `totals` for the fold."""

    values: dict[str, Array]
    totals: dict[str, float] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    sweep: dict[float, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FoldResult:
    """`activity` is each user's number of training rows. `likes` is the test likes' own spread.

    A fold with nothing to learn from, or nothing relevant held out, has no outcomes.
    """

    users: Array
    activity: Array
    outcomes: dict[str, Outcome]
    likes: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Fold:
    """Splits the data, fits each contender on the training part, and judges it on the rest."""

    splitter: Splitter
    number: int
    contenders: tuple[Contender | OutsideLists, ...]
    depth: Depth

    def run(self, executor: Executor) -> FoldResult:
        if isinstance(self.splitter, Live):
            judge: Judge = LiveJudge(self.splitter, self.depth)
        else:
            judge = Judge(self.splitter.split(self.number), self.depth)
        outcomes = {}
        measurable = len(judge.users) and judge.split.train.ratings.nnz
        for contender in self.contenders if measurable else ():
            if isinstance(contender, OutsideLists):
                lists = judge.outside_lists(contender.users, contender.items)
                listed = {"users listed": float(np.isin(judge.users, contender.users).mean())}
                outcomes[contender.name] = Outcome(judge.at_k(lists), judge.spread(lists) | listed)
            else:
                stage = f"fold {self.number + 1} of {len(self.splitter)}, {contender.name}"
                outcomes[contender.name] = self._try(contender, judge, staged(executor, stage))
        return FoldResult(judge.users, judge.activity, outcomes, judge.spread_of_likes())

    def _try(self, contender: Contender, judge: Judge, executor: Executor) -> Outcome:
        model, train = contender.model, self._with_graph(judge.split.train, contender.graph)
        with _peak_memory() as totals:
            executor.progress("fitting", 0, None)
            start = time.perf_counter()
            state = training.train(train, model, executor)
            fitted_at = time.perf_counter()
            executor.progress("making lists", 0, None)
            judge.progress = executor.progress
            lists = judge.lists(state)
            totals["fit seconds"] = fitted_at - start
            totals["list seconds"] = time.perf_counter() - fitted_at
        scorer, fitted = state.scorer, state.scorer.fitted()
        totals["model MB"] = sum(array.nbytes for array in fitted.arrays.values()) / _MEGABYTE
        outcome = Outcome(judge.at_k(lists), totals | judge.spread(lists), fitted.facts)
        if self.depth.ndcg_users != 0:
            executor.progress("ranking every item", 0, None)
            outcome.values[WHOLE_NDCG] = judge.whole_ndcg(state, executor)
        if isinstance(scorer, RatingPredictor) and not isinstance(judge, LiveJudge):
            outcome.totals |= judge.rating_errors(scorer)
        for done, w in enumerate(contender.sweep):
            executor.progress("sweeping w", done, len(contender.sweep))
            swept = Fitted(fitted.arrays, fitted.facts | {"w": w})
            values = judge.at_k(judge.lists(training.train(train, model, executor, fitted=swept)))
            outcome.sweep[w] = values[f"Pre@{self.depth.ks[0]}"]
        return outcome

    def _with_graph(self, train: Dataset, graph: Graph) -> Dataset:
        if graph == "removed":
            return replace(train, follows=train.follows.without_entries())
        if graph == "shuffled":
            return replace(train, follows=shuffled(train.follows, self.depth.seed + self.number))
        return train


def run_folds(folds: list[Fold], executor: Executor, cluster: Any = None) -> list[FoldResult]:
    """Run the folds here, or on a cluster, where one worker takes one contender on one fold."""
    with connected(cluster, executor.threads) as workers:
        if workers is None:
            return [fold.run(executor) for fold in folds]
        trials = [replace(fold, contenders=(one,)) for fold in folds for one in fold.contenders]
        results: dict[int, FoldResult] = {}
        executor.progress("fits on the cluster", 0, len(trials))
        finished = share_out(workers, partial(_runner, trials), int, len(trials))
        for done, result in enumerate(finished):
            results.setdefault(trials[done].number, result).outcomes.update(result.outcomes)
            executor.progress("fits on the cluster", done + 1, len(trials))
        return list(results.values())


def _runner(trials: list[Fold], executor: Executor) -> Work:
    return lambda number: trials[number].run(executor)


def measured(results: list[FoldResult], data: Dataset) -> list[FoldResult]:
    """The folds that had something to measure, of which there must be one."""
    if not any(result.outcomes for result in results):
        raise HeedfulError(
            "there is nothing to measure: a fold needs ratings to learn from, and a held-out one "
            f"above {data.feedback.liked_above:g}; give more data, or check --kind and --scale"
        )
    return [result for result in results if result.outcomes]


def control_name(name: str, graph: Graph) -> str:
    return f"{name}, graph {graph}"


def staged(executor: Executor, stage: str) -> Executor:
    """The same executor, with `stage` put before whatever progress it reports."""
    within = copy.copy(executor)
    within.progress = lambda step, done, total: executor.progress(f"{stage}: {step}", done, total)
    return within


@contextmanager
def _peak_memory() -> Iterator[dict[str, float]]:
    """A dictionary that, once the block ends, holds this process's largest resident size in it."""
    process, ended = psutil.Process(), threading.Event()
    found = {"peak MB": 0.0}

    def look() -> None:
        found["peak MB"] = max(found["peak MB"], process.memory_info().rss / _MEGABYTE)

    def watch() -> None:
        while not ended.wait(_WATCH_SECONDS):
            look()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield found
    finally:
        ended.set()
        watcher.join()
        look()
