"""The result of an evaluation: its folds pooled into frames, tables and a conclusion."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from heedful.compute.arrays import Array
from heedful.data.ids import Json
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError
from heedful.studies.intervals import Estimate, mean_interval
from heedful.studies.lists import verdicts
from heedful.studies.lists.folds import FoldResult, Outcome
from heedful.studies.lists.scoring import HEAD, WHOLE_NDCG
from heedful.studies.results import Result
from heedful.studies.tables import Table

ACTIVITY = {"0": 0, "1 to 4": 1, "5 to 19": 5, "20 to 99": 20, "100 or more": 100}
"""Groups of users, by the least number of training rows that each takes."""

_SPREAD = {"coverage": ".1%", "bestseller share": ".1%", "mean popularity": ",.1f"}
_COSTS = {"fit seconds": ",.2f", "list seconds": ",.2f", "model MB": ",.1f", "peak MB": ",.0f"}
_ESTIMATE = dict.fromkeys(Estimate._fields, pl.Float64)


class Evaluation(Result):
    """Means are over every fold's users together. Intervals are 95%, and count a person once.

    `summary`, `differences`, `by_activity`, `by_fold`, `per_user` and `sweep` are Polars frames.
    """

    def __init__(
        self,
        folds: Sequence[FoldResult],
        users: Vocabulary,
        k: int,
        method: Sequence[str],
        history: str = "ratings",
        notices: Sequence[str] = (),
    ) -> None:
        self.folds, self.k, self.history = folds, k, history
        self.models = list(folds[0].outcomes)
        self.metric = next(name for name in (f"Pre@{k}", f"hit rate@{k}") if name in self.metrics)
        self._notices = notices
        self._vocabulary = users
        self._users = np.concatenate([fold.users for fold in folds])
        self._activity = np.concatenate([fold.activity for fold in folds])
        self.method = [
            *method,
            f"Means are over {len(self._users):,} lists for {len(np.unique(self._users)):,} users.",
            "Intervals are 95%, over users; they leave out the chance in a model's own fit.",
        ]

    def estimate(self, model: str, metric: str | None = None) -> Estimate:
        return self._interval(self._values(model, metric or self.metric))

    def difference(self, model: str, other: str, metric: str | None = None) -> Estimate:
        """`model` less `other`, paired by user."""
        metric = metric or self.metric
        return self._interval(self._values(model, metric) - self._values(other, metric))

    @cached_property
    def metrics(self) -> list[str]:
        return list({name: 0 for one in self.folds[0].outcomes.values() for name in one.values})

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each model. Times are the folds' median, so that compiling seldom counts."""
        rows = []
        for model in self.models:
            row: dict[str, Any] = {"model": model}
            row |= {metric: self.estimate(model, metric).mean for metric in self.metrics}
            for name in self._outcomes(model)[0].totals:
                values = [outcome.totals[name] for outcome in self._outcomes(model)]
                row[name] = float((np.median if name in _COSTS else np.mean)(values))
            rows.append(row)
        return _frame(rows)

    @cached_property
    def differences(self) -> pl.DataFrame:
        """`model` less `other`, for each metric and each pair in the order of `ranking`."""
        rows = [
            (model, other, metric, *self.difference(model, other, metric))
            for model, other in combinations(self.ranking, 2)
            for metric in self.metrics
        ]
        names = dict.fromkeys(("model", "other", "metric"), pl.String)
        return pl.DataFrame(rows, names | _ESTIMATE, orient="row").drop_nulls("mean")

    @cached_property
    def ranking(self) -> list[str]:
        """The models, best first."""
        return sorted(self.models, key=lambda model: -self._values(model, self.metric).mean())

    @cached_property
    def by_activity(self) -> pl.DataFrame:
        """Each model's metrics among users with few or many training rows."""
        groups = np.digitize(self._activity, list(ACTIVITY.values())) - 1
        return _frame(
            {"activity": label, "lists": int(among.sum()), "model": model}
            | {name: self._interval(self._values(model, name), among).mean for name in self.metrics}
            for group, label in enumerate(ACTIVITY)
            if (among := groups == group).any()
            for model in self.models
        )

    @cached_property
    def by_fold(self) -> pl.DataFrame:
        return _frame(
            {"fold": number, "model": model, "users": len(fold.users)}
            | {name: float(np.nanmean(values)) for name, values in outcome.values.items()}
            | outcome.totals
            | {fact: outcome.facts[fact] for fact in ("iterations", "w") if fact in outcome.facts}
            for number, fold in enumerate(self.folds, 1)
            for model, outcome in fold.outcomes.items()
        )

    @cached_property
    def per_user(self) -> pl.DataFrame:
        numbers = np.repeat(np.arange(len(self.folds)) + 1, [len(f.users) for f in self.folds])
        users = self._vocabulary.series("user", self._users)
        frame = pl.DataFrame({"fold": numbers, "user": users, "activity": self._activity})
        return pl.concat(
            frame.with_columns(
                pl.lit(model).alias("model"),
                *(pl.Series(m, self._values(model, m), nan_to_null=True) for m in self.metrics),
            )
            for model in self.models
        )

    @cached_property
    def sweep(self) -> pl.DataFrame:
        """`metric` at each w, if HTPF was swept."""
        rows = [
            (model, w, *self._interval(self._swept(model, w)))
            for model in self.models
            for w in self._outcomes(model)[0].sweep
        ]
        return pl.DataFrame(rows, {"model": pl.String, "w": pl.Float64} | _ESTIMATE, orient="row")

    def best_w(self, model: str) -> dict[str, float]:
        """The row of `sweep` at which a model peaks."""
        curve = self.sweep.filter(pl.col("model") == model)
        return curve.sort("mean", descending=True, maintain_order=True).row(0, named=True)

    def sweep_gain(self, model: str, w: float, other_w: float) -> Estimate:
        return self._interval(self._swept(model, w) - self._swept(model, other_w))

    def sweep_lead(self, model: str, w: float, other: str) -> Estimate:
        return self._interval(self._swept(model, w) - self._values(other, self.metric))

    @property
    def conclusion(self) -> list[str]:
        return [*verdicts.conclude(self), *self._notices]

    @property
    def headline(self) -> list[str]:
        """Two sentences with no terms of art, for the top of a report."""
        return verdicts.headline(self)

    def figures(self) -> dict[str, Json]:
        frames = ("summary", "differences", "by_activity", "by_fold", "sweep")
        intervals = {model: self.estimate(model)._asdict() for model in self.models}
        figures = {name: getattr(self, name).to_dicts() for name in frames}
        return {"metric": self.metric, "intervals": intervals, **figures, "likes": self._likes}

    def tables(self) -> list[Table]:
        tables = [
            self._accuracy(),
            self._leads(),
            self._activity_table(),
            self._sweep_table(),
            self._spread(),
            self._part("Time and memory", _COSTS, "For one fold. Peak is the whole process's."),
        ]
        return [table for table in tables if table.frame.height and table.frame.width > 1]

    def _accuracy(self) -> Table:
        lengths = [name.removeprefix("NDCG") for name in self.metrics if name.startswith("NDCG@")]
        shown = {"Pre": ".2%", "precision": ".2%", "recall": ".2%", "NDCG": ".4f"}
        if self.metric.startswith("hit"):
            shown = {"hit rate": ".2%", "NDCG": ".4f", "MRR": ".4f"}
        formats = {name + at: spec for at in lengths for name, spec in shown.items()}
        return self._part("Accuracy", formats | dict.fromkeys((WHOLE_NDCG, "MAE", "RMSE"), ".4f"))

    def _leads(self) -> Table:
        best, *others = self.ranking
        rows = [(other, *self.difference(best, other)) for other in others]
        schema = {"against": pl.String} | dict.fromkeys(("lead", "low", "high"), pl.Float64)
        frame = pl.DataFrame(rows, schema, orient="row").with_columns(pl.col(pl.Float64) * 100)
        note = "In points, paired by user. An interval that spans 0 shows no clear difference."
        title = f"{best}'s lead in {self.metric}"
        return Table(title, frame, note, dict.fromkeys(schema, "+.2f"))

    def _activity_table(self) -> Table:
        frame = self.by_activity.pivot("activity", index="model", values=self.metric)
        lists = self.by_activity.unique("activity", maintain_order=True)["lists"]
        note = f"Lists in each group: {', '.join(f'{count:,}' for count in lists)}."
        title = f"{self.metric} by the user's number of training {self.history}"
        return Table(title, frame, note, dict.fromkeys(ACTIVITY, ".2%"))

    def _sweep_table(self) -> Table:
        formats = dict.fromkeys((self.metric, "low", "high"), ".2%") | {"w": ".1f"}
        note = "From one fit a fold. At 0 only attention counts, and at 1 only preference."
        return Table(f"{self.metric} by w", self.sweep.rename({"mean": self.metric}), note, formats)

    def _spread(self) -> Table:
        note = (
            f"Coverage is the share of items in someone's top {self.k}. Bestsellers are the "
            f"most rated {HEAD:.0%} of items. Popularity is an item's number of training ratings."
        )
        table = self._part("Coverage and popularity bias", _SPREAD)
        likes = _frame([{"model": "(what users liked)"} | self._likes])
        return Table(table.title, pl.concat([table.frame, likes]), note, _SPREAD)

    def _part(self, title: str, formats: dict[str, str], note: str = "") -> Table:
        columns = [name for name in formats if name in self.summary.columns]
        frame = self.summary.select("model", *columns)
        if columns:
            frame = frame.drop_nulls(columns[0])
        return Table(title, frame, note, formats)

    @property
    def _likes(self) -> dict[str, float]:
        names = self.folds[0].likes
        return {name: float(np.mean([fold.likes[name] for fold in self.folds])) for name in names}

    def _outcomes(self, model: str) -> list[Outcome]:
        if model not in self.models:
            raise HeedfulError(f'"{model}" was not evaluated; choose from {", ".join(self.models)}')
        return [fold.outcomes[model] for fold in self.folds]

    def _values(self, model: str, metric: str) -> Array:
        """One value for each list, and NaN where it was not measured."""
        if metric not in self.metrics:
            raise HeedfulError(f'there is no "{metric}"; choose from {", ".join(self.metrics)}')
        outcomes = self._outcomes(model)
        if metric not in outcomes[0].values:
            return np.full(len(self._users), np.nan)
        return np.concatenate([outcome.values[metric] for outcome in outcomes])

    def _swept(self, model: str, w: float) -> Array:
        return np.concatenate([outcome.sweep[w] for outcome in self._outcomes(model)])

    def _interval(self, values: Array, among: Array | bool = True) -> Estimate:
        measured = ~np.isnan(values) & among
        return mean_interval(values[measured], self._users[measured])


def _frame(rows: Iterable[dict[str, Any]]) -> pl.DataFrame:
    return pl.from_dicts(list(rows), infer_schema_length=None)
