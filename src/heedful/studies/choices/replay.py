"""Replaying a log of real choices: each is predicted before it is learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, Progress, serial_blas
from heedful.data.catalogue import Catalogue
from heedful.data.events.choices import Choices
from heedful.data.ids import Json
from heedful.data.io.choices import read_choices
from heedful.data.io.items import read_items
from heedful.data.io.picking import check_found
from heedful.data.tables.options import ReadOptions, TableLike, Wanted
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError
from heedful.profiles.bayes import Bayes
from heedful.profiles.clicks import ClickRates
from heedful.profiles.forces import Forces
from heedful.profiles.learner import Engine, Floats, Log, Rows
from heedful.profiles.people.layout import Evidence, item_rows, lay_out, log_of
from heedful.profiles.people.scale import Mix
from heedful.studies.checks import MAX_FOLDS, whole_number
from heedful.studies.choices.pooled_logit import design, fit_logit, log_chances
from heedful.studies.intervals import Estimate, mean_interval
from heedful.studies.results import Result
from heedful.studies.tables import Table

SHOWN_ORDER, LAST_PICK, POOLED = "shown order", "repeat the last pick", "pooled logit"
FORCES, BAYES = "Forces", "Bayes"
MEASURES = {"hit_rate": "hit rate", "log_loss": "log-loss", "ndcg": "nDCG"}

_RIVALS = {
    SHOWN_ORDER: "leaving the lists as they were",
    LAST_PICK: "putting each person's last pick first",
    POOLED: "one formula for everybody",
    FORCES: "the paper's learner, Forces",
}
_STAGES = (0, 1, 2, 3, 5, 10, 20, 50, 100)
_LEAST_LISTS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Replay(Result):
    """`scores[method][measure]` has a value for each list; so have `people` and `earlier`, the
    number of lists that its person had chosen from before. `about` names the log."""

    scores: dict[str, dict[str, Floats]]
    people: Rows
    earlier: Rows
    priors: list[str]
    attributes: list[str]
    method: Sequence[str]
    about: str

    def estimate(self, method: str, measure: str) -> Estimate:
        return mean_interval(self.scores[method].get(measure, np.empty(0)), self.people)

    def lead(self, rival: str, measure: str) -> Estimate:
        """Bayes's figure less a rival's, paired by list."""
        if measure not in self.scores[rival]:
            return Estimate(None)
        return mean_interval(self.scores[BAYES][measure] - self.scores[rival][measure], self.people)

    def by_history(self) -> list[dict[str, Json]]:
        """Each method's nDCG, by the number of choices that the person had made before."""
        stages = np.searchsorted(_STAGES, self.earlier, "right") - 1
        rows: list[dict[str, Json]] = []
        for stage in np.unique(stages).tolist():
            own = stages == stage
            if own.sum() >= _LEAST_LISTS or not rows:
                low, high = int(self.earlier[own].min()), int(self.earlier[own].max())
                means = {name: float(s["ndcg"][own].mean()) for name, s in self.scores.items()}
                label = f"{low} to {high}" if high > low else str(low)
                rows.append({"earlier choices": label, "lists": int(own.sum()), **means})
        return rows

    @property
    def conclusion(self) -> list[str]:
        rivals = [name for name in self.scores if name != BAYES]
        best = max(rivals, key=lambda name: self.scores[name]["ndcg"].mean())
        lead, used = self.lead(best, "ndcg"), self.priors.count("population")
        verdict = "clearly better" if lead.above_zero else "no clearly better"
        hits = {name: scores["hit_rate"].mean() for name, scores in self.scores.items()}
        return [
            f"Ordered by people's profiles, {hits[BAYES]:.0%} of these {len(self.people):,} lists "
            f"would have had a chosen item first, against {hits[SHOWN_ORDER]:.0%} as shown.",
            f"Over whole lists, that is {'clearly worse' if lead.below_zero else verdict} than the "
            f"best simpler method, which is {_RIVALS[best]} ({hits[best]:.0%} first).",
            f"The profiles are Bayes's, and their lead in nDCG is {lead.text('+.3f')}.",
            f"Bayes used a population prior in {used} of {len(self.priors)} folds.",
        ]

    def tables(self) -> list[Table]:
        summary = [
            {"method": name} | {MEASURES[m]: self.estimate(name, m).mean for m in MEASURES}
            for name in self.scores
        ]
        leads = [
            {"against": name}
            | {
                label: self.lead(name, m).text("+.3f").replace("95% interval ", "")
                for m, label in MEASURES.items()
            }
            for name in self.scores
            if name != BAYES
        ]
        formats = dict.fromkeys([*MEASURES.values(), *self.scores], ".3f")
        note = "Lower log-loss is better. A method with none gives only an order."
        return [
            Table("Each choice, predicted before it is seen", pl.DataFrame(summary), note, formats),
            Table("Bayes less each other method, with 95% intervals", pl.DataFrame(leads)),
            Table("nDCG by length of history", pl.DataFrame(self.by_history()), formats=formats),
        ]

    def figures(self) -> dict[str, Json]:
        return {
            "lists": len(self.people),
            "people": int(self.people[-1]) + 1,
            "attributes": self.attributes,
            "priors": self.priors,
            "methods": {
                name: {m: self.estimate(name, m).mean for m in MEASURES} for name in self.scores
            },
            "bayes_less": {
                name: {m: self.lead(name, m)._asdict() for m in MEASURES}
                for name in self.scores
                if name != BAYES
            },
            "ndcg_by_history": self.by_history(),
        }


def replay(
    choices: TableLike | Choices,
    items: TableLike | None = None,
    learner: Bayes | None = None,
    folds: int = 3,
    seed: int = 0,
    attributes: Wanted = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[ReadOptions],
) -> Replay:
    """Compare Bayes with the shown order, the last pick, a pooled logit and Forces, on a log.

    People are cut into `folds`. Whatever is pooled, for one fold, is fitted on the other folds.
    """
    folds, seed = whole_number("folds", folds, 2, MAX_FOLDS), whole_number("seed", seed, 0)
    learner, executor = Bayes() if learner is None else learner, Executor(threads)
    if not isinstance(learner, Bayes):
        raise HeedfulError(
            f"learner must be an hf.Bayes(), not {learner!r}; Forces always runs too"
        )
    known = catalogue = None
    if items is not None:
        described = read_items(items, None, attributes, **options)
        known = Vocabulary.of(described.ids)
        catalogue = Catalogue.of(len(known), known.lookup(described.ids), described)
    read = read_choices(choices, catalogue, attributes, known_items=known, **options)
    catalogue = catalogue or read.catalogue or Catalogue(len(read.items))
    check_found(attributes, [*catalogue.attributes, *read.attributes], read.label)
    known = known or read.items
    table, values = lay_out(known, catalogue, Evidence.of(read, known, catalogue))
    (log, _, showings), space = log_of(read, table), table.space
    if not len(log):
        raise HeedfulError(f"{read.label}: nothing was chosen in any list")
    if not space:
        raise HeedfulError(f"{read.label}: no attribute varies; give an items table with --items")

    rows = item_rows(read, known)
    lifts = ClickRates.of(read, rows, len(known)).lifts_by_others(read, rows)[showings]
    log = replace(log, batch=Mix().of(log.batch, lifts))
    people = np.repeat(np.arange(len(log)), np.diff(log.people))
    folds = min(folds, len(log))
    fold_of = np.random.default_rng(seed).permutation(len(log)) % folds
    places, sizes = log.places, np.diff(log.lists)
    features = design(space, log, places if learner.position and log.items_move else None)
    orders = {name: np.zeros(len(places)) for name in (*_RIVALS, BAYES)}
    orders[LAST_PICK] = _picked_last(log, people)
    logs = {name: np.zeros(len(places)) for name in (SHOWN_ORDER, POOLED, BAYES)}
    forces, priors = Forces().engine(space, values), []
    for fold in range(folds):
        held = fold_of[people] == fold
        shown = np.repeat(held, sizes)
        with serial_blas():
            weights = fit_logit(features, log, ~held)
            orders[POOLED][shown] = features[shown, :-1] @ weights[:-1]
            logs[POOLED][shown] = log_chances(features @ weights, log.lists)[shown]
        counts = np.bincount(places[log.chosen & ~shown], minlength=sizes.max()) + 1.0
        seen = np.bincount(places[~shown], minlength=sizes.max()) + 2.0
        logs[SHOWN_ORDER][shown] = log_chances(np.log(counts / seen)[places], log.lists)[shown]
        bayes = learner.fit(space, values, log, executor, np.flatnonzero(fold_of != fold))
        priors.append(str(bayes.facts["prior"]))
        members = np.flatnonzero(fold_of == fold).tolist()
        _follow(forces, log, members, executor, orders[FORCES])
        _follow(bayes, log, members, executor, orders[BAYES], logs[BAYES])
        if progress is not None:
            progress("Replaying", fold + 1, folds)

    scores = {name: _measured(log, order, logs.get(name)) for name, order in orders.items()}
    names = [axis.name for axis in space]
    method = [
        f"{len(people):,} lists with a choice, from {len(log):,} people; "
        f"{len(read) - len(people):,} with none are left out. Attributes: {', '.join(names)}.",
        f"People are cut into {folds} folds, and whatever is pooled is fitted on the other folds.",
        "Hit rate is how often the first item in a method's order was chosen, and that order never "
        "uses the shown position. Log-loss does use it, and is the mean over a list's clicks.",
        "Bayes also has each item's click rate, from the nine tenths of the people that leave the "
        "chooser out.",
        "Forces learns from each list in its own order, as in its paper.",
    ]
    earlier = np.arange(len(people)) - log.people[people]
    return Replay(scores, people, earlier, priors, names, method, Path(read.label).name)


def _picked_last(log: Log, people: Array) -> Array:
    """1 for each showing of an item that its person chose from their list before."""
    lists = np.repeat(np.arange(len(people)), np.diff(log.lists))
    pairs = lists << 32 | log.rows
    continued = np.diff(people, prepend=-1)[lists] == 0
    return (np.isin(pairs - (1 << 32), pairs[log.chosen]) & continued).astype(np.float64)


def _follow(
    engine: Engine,
    log: Log,
    people: list[int],
    executor: Executor,
    order: Array,
    logs: Array | None = None,
) -> None:
    """Fill in the scores, and the log-chances, that these people's showings had beforehand."""

    def follow(person: int) -> None:
        state = engine.start
        for number in log.lists_of(person):
            values, rows, batch, chosen = log.shown(number)
            part = slice(log.lists[number], log.lists[number + 1])
            order[part] = engine.utilities(state, values, rows)
            if logs is not None:
                order[part] += engine.batch_weight(state) * batch
                logs[part] = np.log(engine.probabilities(state, values, rows, batch))
            else:
                # Forces learns from the items that it ranked too high, so it needs its own order.
                own = np.argsort(-order[part], kind="stable")
                values, chosen = values[own], chosen[own]
            state = engine.learn(state, values, rows, batch, chosen)

    executor.map(follow, people)


def _measured(log: Log, order: Array, logs: Array | None) -> dict[str, Array]:
    """Each list's measures. Equal scores keep the order shown."""
    starts, lists = log.lists[:-1], np.repeat(np.arange(len(log.lists) - 1), np.diff(log.lists))
    ranked = log.chosen[np.lexsort((-order, lists))].astype(np.float64)
    clicks = np.add.reduceat(ranked, starts)
    discounts = 1 / np.log2(np.arange(np.diff(log.lists).max()) + 2)
    gained = np.add.reduceat(ranked * discounts[log.places], starts)
    measures = {
        "hit_rate": ranked[starts],
        "ndcg": gained / np.cumsum(discounts)[clicks.astype(np.int64) - 1],
    }
    if logs is not None:
        measures["log_loss"] = -np.add.reduceat(logs * log.chosen, starts) / clicks
    return measures
