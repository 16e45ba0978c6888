"""`hf.tune`: a search on validation ratings, then one honest look at ratings it never saw."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
lazy import optuna

from heedful.compute.executor import Executor, Progress
from heedful.data.dataset import Dataset
from heedful.data.ids import Json
from heedful.data.splits import holdout
from heedful.data.tables.options import TableLike
from heedful.errors import HeedfulError, require_extra
from heedful.metrics import AT_K
from heedful.models.base import Model
from heedful.models.registry import DEFAULT, settings_of
from heedful.state.training import as_model
from heedful.studies import checks
from heedful.studies.lists.comparison import Evaluation
from heedful.studies.lists.folds import Contender, Fold, measured, staged
from heedful.studies.lists.scoring import Depth
from heedful.studies.lists.spaces import search_space, with_settings
from heedful.studies.lists.verdicts import points
from heedful.studies.results import Result
from heedful.studies.tables import Table

MAX_TRIALS = 10_000

_ERRORS = ("MAE", "RMSE")
_SHOWN_TRIALS = 10


def tune(
    data: Dataset | TableLike,
    model: Model | str = DEFAULT,
    trials: int = 30,
    *,
    metric: str = "Pre@20",
    space: Mapping[str, tuple[float, float] | list[Json]] | None = None,
    fixed: Collection[str] = (),
    seconds: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Search for `model`'s best settings with Optuna. Pass the result's `model` to `hf.fit`.

    The first trial is `model` as given. Settings that differ from the defaults, or are named in
    `fixed`, stay as they are. `space` replaces the usual search: it maps a setting to a
    (low, high) tuple or to a list of values. No trial starts after `seconds`.
    """
    require_extra("tune", "optuna")
    start, executor = as_model(model), Executor(threads, progress)
    trials = checks.whole_number("trials", trials, 1, MAX_TRIALS)
    seed = checks.whole_number("seed", seed, 0)
    limit = float("inf") if seconds is None else checks.whole_number("seconds", seconds, 1)
    metric, depth = _objective(metric)
    distributions = search_space(start, space, fixed)
    data = checks.dataset(data)
    outer = holdout(data, seed=seed)
    inner = holdout(outer.split().train, seed=seed + 1)

    def validate(candidate: Model, number: int) -> float:
        fold = Fold(inner, 0, (Contender(candidate.label, candidate),), depth)
        result = fold.run(staged(executor, f"trial {number + 1} of {trials}"))
        outcome = measured([result], data)[0].outcomes[candidate.label]
        if metric in outcome.values:
            return float(outcome.values[metric].mean())
        if metric not in outcome.totals:
            raise HeedfulError(f"{metric} needs star ratings, and a model that predicts them")
        return outcome.totals[metric]

    deadline = time.monotonic() + limit
    tried = [(start, validate(start, 0))]
    study = _new_study(metric, seed)
    while len(tried) < trials and time.monotonic() < deadline:
        trial = study.ask(distributions)
        candidate = with_settings(start, trial.params)
        tried.append((candidate, validate(candidate, len(tried))))
        study.tell(trial, tried[-1][1])

    history = pl.from_dicts(
        [
            {"trial": number, metric: value} | {key: settings_of(one)[key] for key in distributions}
            for number, (one, value) in enumerate(tried, 1)
        ],
        infer_schema_length=None,
    ).sort(metric, descending=metric not in _ERRORS, maintain_order=True)
    best = tried[history["trial"][0] - 1][0]
    finalists = Contender("tuned", best), Contender("untuned", start)
    tested = Fold(outer, 0, finalists, depth).run(staged(executor, "testing"))
    method = [
        f"{outer.describe()} The search never sees them: it is judged on a further fifth of the "
        "rest. The tuned and untuned models are then refitted, and tested once."
    ]
    return Tuning(
        best,
        metric,
        history,
        Evaluation(measured([tested], data), data.users, depth.ks[0], []),
        method,
    )


def _objective(metric: str) -> tuple[str, Depth]:
    """A metric's exact name, and the depth at which to judge for it."""
    name, _, k = str(metric).partition("@")
    known = {known.lower(): known for known in (AT_K if k else _ERRORS)}
    if name.lower() not in known or (k and not (k.isdecimal() and len(k) < 9)):
        raise HeedfulError(
            f'cannot tune for "{metric}"; choose MAE, RMSE, or one of '
            f"{', '.join(AT_K)} with a list length, as in NDCG@10"
        )
    if not k:
        return known[name.lower()], Depth()
    return f"{known[name.lower()]}@{int(k)}", Depth(
        (checks.whole_number("k", int(k), 1, checks.MAX_K),)
    )


def _new_study(metric: str, seed: int) -> Any:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(
            direction="minimize" if metric in _ERRORS else "maximize",
            sampler=optuna.samplers.TPESampler(seed=seed),
        )
    finally:
        optuna.logging.set_verbosity(verbosity)


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """`model` did best on validation. `trials` is best first; `test` compares it with the start."""

    model: Model
    metric: str
    trials: pl.DataFrame
    test: Evaluation
    method: list[str]

    @property
    def settings(self) -> dict[str, Json]:
        return settings_of(self.model)

    @property
    def conclusion(self) -> list[str]:
        label, count = self.model.label, self.trials.height
        tuned, untuned = (f"{value:{self._spec}}" for value in self.test.summary[self.metric])
        if self.trials["trial"][0] == 1:
            return [
                f"None of {count} trials beat {label} as given; its test {self.metric} is {tuned}."
            ]
        chosen = ", ".join(f"{key}={_short(self.settings[key])}" for key in self.trials.columns[2:])
        outcome = f"On the test ratings, its {self.metric} is {tuned} against {untuned} untuned"
        if self.metric not in _ERRORS:
            gain = self.test.difference("tuned", "untuned", self.metric)
            verdict = (
                "a gain" if gain.above_zero else "a loss" if gain.below_zero else "no clear change"
            )
            outcome += f": {verdict}, at {points(gain)}"
        return [f"The best {label} of {count} trials has {chosen}.", f"{outcome}."]

    def figures(self) -> dict[str, Json]:
        return {
            "model": self.model.name,
            "settings": self.settings,
            "metric": self.metric,
            "test": self.test.summary.to_dicts(),
            "trials": self.trials.to_dicts(),
        }

    def tables(self) -> list[Table]:
        formats = dict.fromkeys(self.trials.columns[2:], ".4g") | {self.metric: self._spec}
        note = "Trial 1 is the model as given. A blank is a setting that the fit chooses itself."
        return [Table("Best trials, on validation", self.trials.head(_SHOWN_TRIALS), note, formats)]

    @property
    def _spec(self) -> str:
        return ".4f" if self.metric in _ERRORS else ".2%"


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
