"""The first paper's tables and figures, measured again and set beside its own numbers.

The paper is Chen, Wang, Shi, Feng and Chen, "Social recommendation based on users' attention and
preference", Neurocomputing, 2019.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from heedful.compute.executor import Executor, Progress
from heedful.data.ids import Json
from heedful.data.io.public import public_data
from heedful.models.poisson import HTPF
from heedful.studies.lists.comparison import Evaluation
from heedful.studies.lists.evaluation import Models, contenders_for, evaluate
from heedful.studies.lists.folds import staged
from heedful.studies.lists.verdicts import points
from heedful.studies.results import Result
from heedful.studies.social.influence import Analysis, analyze, statistic_text
from heedful.studies.tables import Table

SETS = ("ciao", "epinions")
MODELS = ("popular", "trustsvd", "hpf", "spf", "htpf-a", "htpf", "als", "blend")

_TITLES = {"ciao": "Ciao", "epinions": "Epinions", "filmtrust": "FilmTrust", "lastfm": "Last.fm"}
_SIZES = ("users", "items", "ratings", "density of ratings", "follows", "density of follows")
PAPER_SIZES = {
    "Ciao": (7_375, 106_797, 280_391, 0.000356, 111_781, 0.002055),
    "Epinions": (49_289, 139_738, 664_824, 0.000097, 487_183, 0.000201),
}
PAPER_SCORES = {
    "Ciao": {
        "Popular": (0.0383, 0.1551),
        "TrustSVD": (0.0237, 0.1336),
        "HPF": (0.0468, 0.1600),
        "SPF": (0.0469, 0.1629),
        "HTPF-a": (0.0486, 0.1650),
        "HTPF": (0.0529, 0.1692),
    },
    "Epinions": {
        "Popular": (0.0306, 0.1335),
        "TrustSVD": (0.0223, 0.1194),
        "HPF": (0.0418, 0.1446),
        "SPF": (0.0427, 0.1449),
        "HTPF-a": (0.0431, 0.1480),
        "HTPF": (0.0486, 0.1520),
    },
}
"""Pre@20 and NDCG."""
PAPER_W = {"Ciao": 0.2, "Epinions": 0.6}


def reproduce(
    sets: Sequence[str] = SETS,
    models: Models = MODELS,
    folds: int = 5,
    *,
    ndcg_users: int | None = None,
    controls: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Run the paper's protocol on public data sets. The arguments are as for `evaluate`."""
    executor = Executor(threads, progress)
    chosen = {contender.name: contender.model for contender in contenders_for(models)}
    sets = [sets] if isinstance(sets, str) else sets
    loaded = {_TITLES.get(name.lower(), name): public_data(name) for name in sets}
    evaluations = {
        title: evaluate(
            data,
            chosen,
            folds,
            k=(20, 10),
            ndcg_users=ndcg_users,
            controls=controls,
            sweep_w=any(isinstance(model, HTPF) for model in chosen.values()),
            seed=seed,
            threads=threads,
            progress=staged(executor, title).progress,
        )
        for title, data in loaded.items()
    }
    analyses = {title: analyze(data, seed=seed, threads=threads) for title, data in loaded.items()}
    uses = Counter(sentence for result in evaluations.values() for sentence in result.method)
    method = [sentence for sentence, count in uses.items() if count == len(evaluations)]
    for title, result in evaluations.items():
        method += [f"{title}: {own}" for own in result.method if uses[own] < len(evaluations)]
    return Reproduction(evaluations, analyses, method)


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Result):
    """Each data set's evaluation and analysis, by the set's title."""

    evaluations: dict[str, Evaluation]
    analyses: dict[str, Analysis]
    method: list[str]

    def scores(self, title: str) -> pl.DataFrame:
        """The paper's table 2 for one data set. `low` and `high` bound our Pre@20."""
        result, rows = self.evaluations[title], []
        for row in result.summary.iter_rows(named=True):
            paper = PAPER_SCORES.get(title, {}).get(row["model"], (None, None))
            ours = result.estimate(row["model"])
            rest = row.get("NDCG"), paper[1], row["NDCG@10"], row.get("RMSE")
            rows.append((row["model"], *ours, paper[0], *rest))
        columns = (
            "Pre@20",
            "low",
            "high",
            "paper's Pre@20",
            "NDCG",
            "paper's NDCG",
            "NDCG@10",
            "RMSE",
        )
        frame = pl.DataFrame(
            rows, {"model": pl.String} | dict.fromkeys(columns, pl.Float64), orient="row"
        )
        return frame.select(column.name for column in frame if column.is_not_null().any())

    @property
    def claims(self) -> pl.DataFrame:
        """What the paper says of HTPF, each as a paired difference in Pre@20."""
        rows = []
        for title, result in self._swept().items():
            rivals = [
                name for name in PAPER_SCORES["Ciao"] if name in result.models and name != "HTPF"
            ]
            leads = {f"HTPF beats {name}": result.difference("HTPF", name) for name in rivals}
            if inner := PAPER_W.get(title):
                leads |= {
                    f"w = {inner} beats w = {end}": result.sweep_gain("HTPF", inner, end)
                    for end in (0, 1)
                }
            for w, name in ((0, "HTPF-a"), (1, "HPF")):
                if name in result.models:
                    leads[f"HTPF at w = {w} beats {name}"] = result.sweep_lead("HTPF", w, name)
            for claim, lead in leads.items():
                holds = "yes" if lead.above_zero else "no" if lead.below_zero else "unclear"
                rows.append((title, claim, holds, points(lead)))
        columns = dict.fromkeys(("data", "claim", "holds", "difference"), pl.String)
        return pl.DataFrame(rows, columns, orient="row")

    @property
    def best_w(self) -> pl.DataFrame:
        """The paper's table 3."""
        rows = []
        for title, result in self._swept().items():
            peak = result.best_w("HTPF")
            chosen = result.by_fold.filter(pl.col("model") == "HTPF")["w"].mean()
            density = self.analyses[title].statistics["density of follows"]
            rows.append((title, density, PAPER_W.get(title), peak["w"], peak["mean"], chosen))
        columns = "density of follows", "paper's best w", "best w", "Pre@20 there", "fit's own w"
        return pl.DataFrame(
            rows, {"data": pl.String} | dict.fromkeys(columns, pl.Float64), orient="row"
        )

    @property
    def conclusion(self) -> list[str]:
        rerun = [
            (title, name, result.estimate(name), paper)
            for title, result in self.evaluations.items()
            for name, (paper, _) in PAPER_SCORES.get(title, {}).items()
            if name in result.models
        ]
        short = [
            f"{name} on {title} ({ours.mean:.2%} against {paper:.2%})"
            for title, name, ours, paper in rerun
            if (ours.high or 0) < paper
        ]
        reached = (
            f"{len(rerun) - len(short)} of the {len(rerun)} Pre@20 figures that were rerun match "
            "the paper's within noise, or exceed it."
        )
        return [
            *([reached] if rerun else []),
            *([f"Clearly below the paper: {', '.join(short)}."] if short else []),
            *(f"{title}: {result.conclusion[0]}" for title, result in self.evaluations.items()),
            "The paper's Flixster and Douban sets are not available.",
        ]

    def figures(self) -> dict[str, Json]:
        sets: dict[str, Json] = {
            title: {
                "scores": self.scores(title).to_dicts(),
                "evaluation": result.to_dict(),
                "analysis": self.analyses[title].to_dict(),
            }
            for title, result in self.evaluations.items()
        }
        return {"sets": sets, "best_w": self.best_w.to_dicts(), "claims": self.claims.to_dicts()}

    def tables(self) -> list[Table]:
        shares = dict.fromkeys(("Pre@20", "low", "high", "paper's Pre@20", "Pre@20 there"), ".2%")
        formats = shares | dict.fromkeys(("paper's best w", "best w"), ".1f")
        formats |= {"fit's own w": ".2f", "density of follows": ".4%"}
        formats |= {"Pearson, linked": ".2f", "Pearson, random": ".2f"}
        note = "The best w is read from the test ratings. The fit's own, a mean over folds, is not."
        tables = [
            Table("Table 1: the data", self._sizes()),
            Table("Figure 1: likeness of linked and random pairs", self._likeness(), "", formats),
            *(
                Table(f"Table 2: {title}", self.scores(title), "", formats)
                for title in self.evaluations
            ),
            Table("Table 3: the best w", self.best_w, note, formats),
            Table("The paper's claims", self.claims),
        ]
        return [table for table in tables if table.frame.height]

    def _swept(self) -> dict[str, Evaluation]:
        return {
            title: one for title, one in self.evaluations.items() if "HTPF" in one.sweep["model"]
        }

    def _sizes(self) -> pl.DataFrame:
        columns: dict[str, Sequence[str]] = {"measure": _SIZES}
        for title, analysis in self.analyses.items():
            columns[title] = [statistic_text(analysis.statistics[name]) for name in _SIZES]
            if title in PAPER_SIZES:
                columns[f"paper's {title}"] = list(map(statistic_text, PAPER_SIZES[title]))
        return pl.DataFrame(columns)

    def _likeness(self) -> pl.DataFrame:
        return pl.DataFrame(
            {"data": title}
            | {
                f"{measure}, {group}": getattr(analysis.links[group], measure.lower()).mean
                for measure in ("Jaccard", "Pearson")
                for group in ("linked", "random")
            }
            for title, analysis in self.analyses.items()
        )
