"""`hf.fit`."""

from dataclasses import replace
from typing import Any

from heedful.cluster.connection import connected
from heedful.cluster.reading import read_sharded
from heedful.cluster.sweeps import ClusterExecutor
from heedful.compute.executor import Executor, Progress, at_most
from heedful.data.dataset import Dataset
from heedful.data.io.reading import read
from heedful.errors import HeedfulError
from heedful.files import PathLike
from heedful.models.base import Fitted, Model
from heedful.recommender.recommender import Recommender
from heedful.state.training import as_model, train
from heedful.storage.checkpoints import Checkpoint

_FITTED_ON_SHARDS = ("htpf", "htpf-a", "hpf", "spf", "als", "popular")


def fit(
    data: Any,
    model: Model | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    *,
    learner: Any = None,
    cluster: Any = None,
    checkpoint: PathLike | Checkpoint | None = None,
    checkpoint_every: float | None = None,
    **reading: Any,
) -> Recommender:
    """Fit a model, by default Blend, to a `Dataset`, or to ratings with `hf.read`'s arguments.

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
        site = train(data, model, executor, learner, _fitted(data, model, executor, kept))
    if kept is not None and kept is not checkpoint:
        kept.discard()
    return Recommender(site)


def _fitted(data: Dataset, model: Model, executor: Executor, kept: Checkpoint | None) -> Fitted:
    if kept is not None:
        executor = executor.with_journal(kept.journal(data, model))
    shards = getattr(data, "shards", None)
    if shards is not None and model.name in _FITTED_ON_SHARDS:
        data = replace(data, ratings=shards, times=None)
    return model.fit(data, executor)
