"""`hf.fit`."""

from dataclasses import replace
from typing import Unpack

from heedful.cluster.connection import connected
from heedful.cluster.naming import ClusterLike
from heedful.cluster.reading import read_sharded
from heedful.cluster.sweeps import ClusterExecutor
from heedful.compute.executor import Executor, Progress, at_most
from heedful.data.dataset import Dataset
from heedful.data.io.reading import read
from heedful.data.tables.options import DataOptions, TableLike
from heedful.errors import HeedfulError
from heedful.files import PathLike
from heedful.models.base import Fitted, Model
from heedful.profiles.learner import Learner
from heedful.profiles.registry import as_learner
from heedful.recommender.recommender import Recommender
from heedful.state.training import as_model, train
from heedful.storage.checkpoints import Checkpoint


class FitTables(DataOptions, total=False):
    """The tables beside the ratings, and how all of them are written, as for `hf.read`."""

    follows: TableLike | None
    items: TableLike | None
    choices: TableLike | None


def fit(
    data: Dataset | TableLike | None,
    model: Model | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    *,
    learner: Learner | str | None = None,
    cluster: ClusterLike | None = None,
    checkpoint: PathLike | Checkpoint | None = None,
    checkpoint_every: float | None = None,
    **reading: Unpack[FitTables],
) -> Recommender:
    """Fit a model, by default Blend, to a `Dataset`, or to ratings with `hf.read`'s arguments.

    With None for the ratings, profiles alone rank the `items`, until ratings come and a refit.
    `model` is a configuration or a name. `progress(stage, done, total)` is called as the fit
    goes. `learner` learns profiles from choices: `hf.Bayes()` by default, or `hf.Forces()`.

    `cluster` is a Dask client, a scheduler's address, or "local" for `threads` workers on this
    machine. Given the path of ratings in Parquet, the workers read them.

    The fit is saved in the file `checkpoint`, by default every minute, and resumes from it if it
    is run again. The file is deleted once the fit has ended.
    """
    model, executor = as_model(model), Executor(threads, progress)
    if isinstance(data, Dataset) and reading:
        raise HeedfulError(f"a Dataset is already read, so {next(iter(reading))} does not apply")
    if checkpoint is None and checkpoint_every is not None:
        raise HeedfulError("checkpoint_every needs a checkpoint; name a file for it")
    kept = checkpoint
    if not isinstance(kept, Checkpoint | None):
        kept = Checkpoint(kept, checkpoint_every)
    with at_most(threads), connected(cluster, threads) as workers:
        if not isinstance(data, Dataset):
            data = read_sharded(workers, data, **reading) or read(data, **reading)
        if workers is not None:
            executor = ClusterExecutor(workers, threads, progress)
        fitted = _fitted(data, model, executor, kept) if data.ratings.nnz else None
        state = train(
            data, model, executor, None if learner is None else as_learner(learner), fitted
        )
        state.scale_open = fitted is None and not (reading.get("kind") or reading.get("scale"))
    if kept is not None and kept is not checkpoint:
        kept.discard()
    return Recommender(state)


def _fitted(data: Dataset, model: Model, executor: Executor, kept: Checkpoint | None) -> Fitted:
    if kept is not None:
        executor = executor.with_journal(kept.journal(data, model))
    shards = getattr(data, "shards", None)
    if shards is not None and model.fits_on_shards:
        data = replace(data, ratings=shards, times=None, history=None)
    return model.fit(data, executor)
