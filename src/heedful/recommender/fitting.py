"""`hf.fit`."""

from typing import Any

from heedful.compute.executor import Executor, Progress
from heedful.data.dataset import Dataset
from heedful.data.reading import read
from heedful.models.base import Model
from heedful.recommender.recommender import Recommender
from heedful.recommender.training import as_model, train


def fit(
    data: Any,
    model: Model | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    *,
    learner: Any = None,
) -> Recommender:
    """Fit a model, by default Blend, to a `Dataset` or to a ratings table alone.

    `model` is a configuration or a name. `progress(stage, done, total)` is called as the fit
    goes. `learner` learns profiles from choices: `hf.Bayes()` by default, or `hf.Forces()`.
    """
    model, executor = as_model(model), Executor(threads, progress)
    dataset = data if isinstance(data, Dataset) else read(data)
    return Recommender(train(dataset, model, executor, learner))
