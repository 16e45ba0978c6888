"""`hf.analyze`: the data's shape, and whether follows go with attention or with ratings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.data.dataset import Dataset
from heedful.data.ids import Json
from heedful.data.tables.options import TableLike
from heedful.studies import checks
from heedful.studies.graphs import is_mutual
from heedful.studies.intervals import Estimate, pair_interval, unpaired_difference
from heedful.studies.results import Result
from heedful.studies.social import pairs as sampling
from heedful.studies.tables import Table

MAX_PAIRS = 20_000_000
MANY_FOLLOWEES = 7

_SLIGHT = 0.1  # A gain in correlation that is real, and yet too small to build on.
_VERDICTS = {
    (True, True): "both attention and ratings",
    (True, False): "attention, but not clearly ratings",
    (False, True): "ratings, but not clearly attention",
    (False, False): "neither attention nor ratings clearly",
}


@dataclass(frozen=True)
class Likeness:
    """A group of pairs: the Jaccard index of what they rated, and the Pearson of how."""

    pairs: int
    jaccard: Estimate
    correlated_pairs: int
    pearson: Estimate


def analyze(
    data: Dataset | TableLike, *, pairs: int = 500_000, seed: int = 0, threads: int | None = None
) -> Analysis:
    """Describe `data`, and compare linked users with others, on samples of up to `pairs` pairs."""
    data = checks.dataset(data)
    count = checks.whole_number("pairs", pairs, 1, MAX_PAIRS)
    random = np.random.default_rng(checks.whole_number("seed", seed, 0))
    executor = Executor(threads)
    rated = data.ratings.degrees
    follows = data.follows
    follows = follows.select((rated[follows.entry_rows()] > 0) & (rated[follows.indices] > 0))
    if not follows.nnz:
        return Analysis(statistics(data), {}, {}, [])

    values = data.ratings.values
    ratings = data.ratings.with_values(np.where(values < 0, -1, data.feedback.strengths(values)))

    def likeness(sample: Array) -> Likeness:
        common, pearson = sampling.overlaps(ratings, sample, executor)
        jaccard = common / (rated[sample].sum(0) - common)
        defined = ~np.isnan(pearson)
        return Likeness(
            len(common),
            pair_interval(jaccard, *sample),
            int(defined.sum()),
            pair_interval(pearson[defined], *sample[:, defined]),
        )

    linked = sampling.linked(follows, count, random)
    arbitrary = sampling.arbitrary(np.flatnonzero(rated), count, random)
    links = {"linked": linked, "random": arbitrary, "matched": sampling.matched(linked, random)}
    circles = _by_common_followees(data, arbitrary, count, random, executor)
    method = [
        f"Pairs are of users who both have ratings, sampled with seed {seed}. Attention similarity "
        "is the Jaccard index of the items that the two rated. Rating similarity is the Pearson "
        "correlation on their common items, where it is defined.",
        "Intervals are 95%, and allow for pairs that share a person. Likeness does not prove "
        "influence: people also follow those who already resemble them.",
    ]
    groups = (
        {name: likeness(sample) for name, sample in part.items()} for part in (links, circles)
    )
    return Analysis(statistics(data), next(groups), next(groups), method)


def statistics(data: Dataset) -> dict[str, Any]:
    ratings, follows = data.ratings, data.follows
    users, items = ratings.shape
    direction = "mutual" if is_mutual(follows) else "directed" if follows.nnz else "none"
    return {
        "users": users,
        "items": items,
        "ratings": ratings.nnz,
        "density of ratings": ratings.nnz / (users * items),
        "follows": follows.nnz,
        "density of follows": follows.nnz / users**2,
        "connection type": direction,
        "users with ratings": int(np.count_nonzero(ratings.degrees)),
        "users who follow someone": int(np.count_nonzero(follows.degrees)),
        "median ratings of a rater": int(np.median(ratings.degrees[ratings.degrees > 0])),
        "items rated only once": int(np.count_nonzero(ratings.column_counts() == 1)),
        "ratings that count as liked": int(data.feedback.liked(ratings.values).sum()),
    }


def statistic_text(value: Any) -> str:
    return (
        f"{value:.4%}"
        if isinstance(value, float)
        else f"{value:,}"
        if isinstance(value, int)
        else value
    )


def _by_common_followees(
    data: Dataset, arbitrary: Array, count: int, random: np.random.Generator, executor: Executor
) -> dict[str, Array]:
    """A uniform sample of the pairs with each number of common followees, if there are any."""
    follows = data.follows.select(data.ratings.degrees[data.follows.entry_rows()] > 0)
    sample = sampling.co_followers(follows.transposed(), count, random)
    shared = sampling.overlaps(follows, sample, executor)[0]
    groups = {"0": arbitrary[:, sampling.overlaps(follows, arbitrary, executor)[0] == 0]}
    groups |= {str(number): sample[:, shared == number] for number in range(1, MANY_FOLLOWEES)}
    # Thinning undoes the sample's lean towards pairs who share many.
    thinned = random.random(len(shared)) * shared < MANY_FOLLOWEES
    groups[f"{MANY_FOLLOWEES} or more"] = sample[:, (shared >= MANY_FOLLOWEES) & thinned]
    return {name: group for name, group in groups.items() if group.size}


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """`links` has linked, random and matched pairs; `circles` has pairs by common followees."""

    statistics: dict[str, int | float | str]
    links: dict[str, Likeness]
    circles: dict[str, Likeness]
    method: list[str]

    @property
    def by_link(self) -> pl.DataFrame:
        return _frame("group", self.links)

    @property
    def by_common_followees(self) -> pl.DataFrame:
        return _frame("common followees", self.circles)

    @property
    def attention_ratio(self) -> float | None:
        """Linked pairs' Jaccard index over random pairs'."""
        if not self.links or not self.links["random"].jaccard.mean:
            return None
        return (self.links["linked"].jaccard.mean or 0) / self.links["random"].jaccard.mean

    @property
    def conclusion(self) -> list[str]:
        if not self.links:
            return ["No follow joins two users with ratings, so there is no influence to measure."]
        attention, ratings = (
            all(self._gain(measure, other).above_zero for other in ("random", "matched"))
            for measure in ("jaccard", "pearson")
        )
        agreement = self._gain("pearson", "random").mean
        verdict = _VERDICTS[attention, ratings]
        if attention and agreement is None:
            verdict = "attention"
        elif attention and ratings and (agreement or 0) < _SLIGHT:
            verdict = "attention, and ratings only slightly"
        return [
            f"In this data, follows predict {verdict}.",
            f"Linked users' items overlap by {self._means('jaccard', '.2%')}.",
            "Too few pairs give varied values to common items for their ratings to be compared."
            if agreement is None
            else f"Their ratings correlate at {self._means('pearson', '.2f')}.",
        ]

    @property
    def headline(self) -> list[str]:
        """Two sentences with no terms of art, for the top of a report."""
        if not self.links or self.attention_ratio is None:
            return []
        useful = all(self._gain("jaccard", other).above_zero for other in ("random", "matched"))
        return [
            "Whom a person follows says something about what they will pick."
            if useful
            else "Whom a person follows says little about what they will pick.",
            f"People who follow one another have {self.attention_ratio:.1f} times as many items in "
            "common as two strangers do.",
        ]

    def __repr__(self) -> str:
        verdict, *evidence = self.conclusion
        return self._text([*evidence, verdict])

    def _gain(self, measure: str, over: str) -> Estimate:
        return unpaired_difference(*(getattr(self.links[n], measure) for n in ("linked", over)))

    def _means(self, measure: str, spec: str) -> str:
        linked, random, matched = (
            Estimate(getattr(group, measure).mean).text(spec) for group in self.links.values()
        )
        return f"{linked}, against {random} for random pairs and {matched} for equally active ones"

    def figures(self) -> dict[str, Json]:
        return {
            "statistics": self.statistics,
            "attention_ratio": self.attention_ratio,
            "by_link": self.by_link.to_dicts(),
            "by_common_followees": self.by_common_followees.to_dicts(),
        }

    def tables(self) -> list[Table]:
        values = list(map(statistic_text, self.statistics.values()))
        tables = [
            Table("The data", pl.DataFrame({"measure": list(self.statistics), "value": values}))
        ]
        if self.links:
            note = "Matched pairs are the linked users with partners dealt anew, so just as active."
            tables += [
                _table("Likeness of linked users", self.by_link, note),
                _table("Likeness by common followees", self.by_common_followees),
            ]
        return tables


def _table(title: str, frame: pl.DataFrame, note: str = "") -> Table:
    reaches = (
        (pl.col(f"{name} high") - pl.col(name)).alias(f"{name} high")
        for name in ("Jaccard", "Pearson")
    )
    frame = frame.with_columns(reaches).drop("Jaccard low", "Pearson low")
    frame = frame.rename(lambda name: name.replace("high", "±"))
    return Table(title, frame, note, {"Pearson": ".3f", "Pearson ±": ".3f"})


def _frame(key: str, groups: dict[str, Likeness]) -> pl.DataFrame:
    schema: dict[str, Any] = {key: pl.String}
    for count, measure in (("pairs", "Jaccard"), ("with Pearson", "Pearson")):
        schema[count] = pl.Int64
        schema |= dict.fromkeys((measure, f"{measure} low", f"{measure} high"), pl.Float64)
    rows = [
        (name, group.pairs, *group.jaccard, group.correlated_pairs, *group.pearson)
        for name, group in groups.items()
    ]
    return pl.DataFrame(rows, schema, orient="row")
