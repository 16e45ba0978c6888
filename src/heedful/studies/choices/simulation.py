"""The hotel simulation of Zhang, Liu, Xu and Luo, for the four Forces methods and Bayes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from heedful.compute.executor import Progress, serial_blas
from heedful.data.ids import Json
from heedful.profiles.bayes import Bayes
from heedful.profiles.forces import METHODS, Forces
from heedful.profiles.learner import Floats, Learner
from heedful.studies.checks import whole_number
from heedful.studies.choices.choosers import (
    ATTRIBUTES,
    CHOOSERS,
    CONTENT,
    EXACT,
    HOTELS,
    PERSONAS,
    SHOWN,
    THRIFTY,
    Chooser,
    World,
    persona_world,
)
from heedful.studies.choices.simulation_runs import Run, run
from heedful.studies.intervals import mean_interval
from heedful.studies.results import Result
from heedful.studies.tables import Table

BEST_FORCES, BAYES = METHODS[-1], "Bayes"
LEARNERS: dict[str, Learner] = {**{name: Forces(name) for name in METHODS}, BAYES: Bayes()}
WINDOWS = (0, 3, 5, 8)
PAPER = {"baseline": (0.68, 0.70, 0.59), BEST_FORCES: (0.85, 0.87, 0.78)}
"""The late nDCG that the paper's text gives for each persona."""

_READINGS = (
    "overlap of the reported range with the true one (intersection over union)",
    "the same for the range from the lowest pick to the highest",
    'share of those who want the least whose summary is "as low as possible"',
)
_TESTS = (5, 10, 30)
_CHOOSER_ROUNDS = 30
_BAYES_TRACES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 75, 100, 150)


@dataclass(frozen=True, eq=False)
class Curves:
    """One learner with one persona. `late` and `fresh` have a row for each repeat, `counts` is how
    often each place was chosen, and the rest are means by round, or by `traced` round."""

    ndcg: Floats
    position: Floats
    counts: Floats
    traced: list[int]
    distance: Floats
    weights: Floats
    late: Floats
    fresh: Floats

    @classmethod
    def of(cls, runs: Sequence[Run], traced: Sequence[int]) -> Curves:
        ndcg, places = np.array([r.ndcg for r in runs]), np.array([r.places for r in runs])
        return cls(
            ndcg.mean(axis=0),
            places.mean(axis=0) + 1,
            np.bincount(places.ravel(), minlength=SHOWN) / len(runs),
            list(traced),
            np.mean([r.distance for r in runs], axis=0),
            np.mean([r.weights for r in runs], axis=0),
            ndcg[:, _late_start(ndcg.shape[1]) :].mean(axis=1),
            np.array([r.fresh for r in runs]),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """`curves` is by learner and persona, `windows` by window and persona, and `choosers` by
    chooser and learner. `readings` says how well Bayes describes two of the choosers."""

    rounds: int
    repeats: int
    tested: list[int]
    curves: dict[str, dict[str, Curves]]
    windows: dict[int, dict[str, Floats]]
    choosers: dict[str, dict[str, float]]
    readings: dict[str, float]
    method: Sequence[str]

    def late(self, learner: str) -> dict[str, float]:
        """The mean nDCG of the last quarter of the rounds, for each persona."""
        return {name: float(curves.late.mean()) for name, curves in self.curves[learner].items()}

    def fresh(self, learner: str) -> dict[int, float]:
        """The nDCG on fresh lists after each number of choices, over all personas."""
        means = np.mean([curves.fresh for curves in self.curves[learner].values()], axis=(0, 1))
        return dict(zip(self.tested, means.tolist(), strict=True))

    @property
    def conclusion(self) -> list[str]:
        late = {name: np.mean([*self.late(name).values()]) for name in self.curves}
        lead = [self.curves[BAYES][p].late - self.curves[BEST_FORCES][p].late for p in PERSONAS]
        gap = mean_interval(np.concatenate(lead)).text("+.3f")
        ours = " / ".join(f"{value:.2f}" for value in self.late(BEST_FORCES).values())
        theirs = " / ".join(f"{value:.2f}" for value in PAPER[BEST_FORCES])
        early = max(count for count in self.tested if count <= _TESTS[1])
        sentences = [
            f"After {early} choices, heedful's default learner orders a simulated person's next "
            f"list {self.fresh(BAYES)[early]:.0%} as well as if it knew their taste, against "
            f"{self.fresh(BEST_FORCES)[early]:.0%} for the best method of the paper.",
            "These people are generated, and simpler than real ones: to learn what a site would "
            "gain, run heedful replay on its own log.",
            f"The default learner, Bayes, ends at an nDCG of {late[BAYES]:.3f}, against "
            f"{late[BEST_FORCES]:.3f} for the paper's dynamic weighted method and "
            f"{late['baseline']:.3f} for its baseline.",
            f"The difference between Bayes and dynamic weighted is {gap}.",
            f"Dynamic weighted gives {ours} for the {' / '.join(PERSONAS)}, where the paper "
            f"reports {theirs} after 200 rounds.",
        ]
        if self.choosers:
            hardest = min(self.choosers, key=lambda name: self.choosers[name][BAYES])
            score = self.choosers[hardest][BAYES]
            sentences.append(f'The hardest other chooser for Bayes is "{hardest}", at {score:.3f}.')
        return sentences

    def tables(self) -> list[Table]:
        late = [(name, *self.late(name).values()) for name in self.curves]
        paper = [(f"{name}, in the paper", *values) for name, values in PAPER.items()]
        fresh = [(name, *self.fresh(name).values()) for name in self.curves]
        others = [(name, *scores.values()) for name, scores in self.choosers.items()]
        span = f"rounds {_late_start(self.rounds) + 1} to {self.rounds}"
        tables = [
            _table(f"nDCG in {span}", ["learner", *PERSONAS], late + paper),
            _table(
                "nDCG on fresh lists, by choices made",
                ["learner", *(f"after {count}" for count in self.tested)],
                fresh,
            ),
        ]
        if others:
            title = f"Other choosers: nDCG on fresh lists after {_CHOOSER_ROUNDS} choices"
            tables.append(_table(title, ["chooser", BEST_FORCES, BAYES], others))
            title = f"What Bayes says of a person after {_CHOOSER_ROUNDS} choices"
            tables.append(_table(title, ["measure", "mean"], [*self.readings.items()]))
        return tables

    def figures(self) -> dict[str, Json]:
        plotted = ("ndcg", "position", "counts", "traced", "distance")
        return {
            "rounds": self.rounds,
            "repeats": self.repeats,
            "late_ndcg": {name: self.late(name) for name in self.curves},
            "paper_ndcg": {n: dict(zip(PERSONAS, v, strict=True)) for n, v in PAPER.items()},
            "fresh_ndcg": {
                name: {str(n): value for n, value in self.fresh(name).items()}
                for name in self.curves
            },
            "choosers": self.choosers,
            "readings": self.readings,
            "curves": {
                name: {
                    persona: {key: np.asarray(getattr(curves, key)).tolist() for key in plotted}
                    for persona, curves in by_persona.items()
                }
                for name, by_persona in self.curves.items()
            },
            "weights_by_window": {
                str(window): {
                    persona: dict(zip(ATTRIBUTES, weights.T.tolist(), strict=True))
                    for persona, weights in by_persona.items()
                }
                for window, by_persona in self.windows.items()
            },
        }


def simulate(
    rounds: int = 200,
    repeats: int = 50,
    seed: int = 0,
    choosers: bool = True,
    progress: Progress | None = None,
) -> Simulation:
    """Run the paper's experiment, and with `choosers`, people who break its assumptions."""
    rounds, repeats = (
        whole_number("rounds", rounds, 1, 2000),
        whole_number("repeats", repeats, 1, 1000),
    )
    seed = whole_number("seed", seed, 0)
    tested = sorted({rounds, *(count for count in _TESTS if count < rounds)})
    others = CHOOSERS if choosers else ()
    steps, done = len(LEARNERS) + len(WINDOWS) + len(others), 0

    def advance() -> None:
        nonlocal done
        done += 1
        if progress is not None:
            progress("Simulating", done, steps)

    def personas(learner: Learner) -> dict[str, Curves]:
        sparse = [*(count for count in _BAYES_TRACES if count < rounds), rounds]
        traced = range(1, rounds + 1) if isinstance(learner, Forces) else sparse
        curves = {}
        for number, name in enumerate(PERSONAS):
            runs = []
            for repeat in range(repeats):
                world = persona_world(name, np.random.default_rng([seed, number, repeat, 0]))
                key = [seed, number, repeat, 1]
                runs.append(run(learner, world, EXACT, rounds, key, tested, traced, True))
            curves[name] = Curves.of(runs, traced)
        return curves

    curves, windows, scores = {}, {}, {}
    readings: dict[str, float] = {}
    with serial_blas():
        for name, learner in LEARNERS.items():
            curves[name] = personas(learner)
            advance()
        for window in WINDOWS:
            same = window == Forces().window
            own = curves[BEST_FORCES] if same else personas(Forces(window=window))
            windows[window] = {name: each.weights for name, each in own.items()}
            advance()
        for chooser in others:
            runs = {n: _runs(LEARNERS[n], chooser, repeats, seed) for n in (BEST_FORCES, BAYES)}
            scores[chooser.name] = {
                name: float(np.mean([each.fresh for each, _ in made]))
                for name, made in runs.items()
            }
            if chooser in (CONTENT, THRIFTY):
                means = np.mean([each.reading(world) for each, world in runs[BAYES]], axis=0)
                found = [*zip(_READINGS, means.tolist(), strict=True)]
                readings |= dict(found[:2] if chooser is CONTENT else found[2:])
            advance()
    method = [
        f"Generated data: {HOTELS:,} hotels with uniform attributes, in lists of {SHOWN}, for "
        f"{rounds} rounds. Each of {repeats} repeats has a new catalogue; the seed is {seed}.",
        "A list is shown in the learner's order, and the persona picks the nearest to its ideal.",
        "nDCG gives the true top five the gains 31, 15, 7, 3 and 1.",
        "Forces starts from a random point with the personas, and from the median with the others.",
    ]
    return Simulation(rounds, repeats, tested, curves, windows, scores, readings, method)


def _runs(learner: Learner, chooser: Chooser, repeats: int, seed: int) -> list[tuple[Run, World]]:
    found = []
    for repeat in range(repeats):
        world = chooser.world(np.random.default_rng([seed, len(PERSONAS), repeat, 0]))
        key = [seed, len(PERSONAS), repeat, 1]
        found.append((run(learner, world, chooser, _CHOOSER_ROUNDS, key, [_CHOOSER_ROUNDS]), world))
    return found


def _late_start(rounds: int) -> int:
    return rounds * 3 // 4


def _table(title: str, header: list[str], rows: Sequence[tuple[object, ...]]) -> Table:
    frame = pl.DataFrame(rows, schema=header, orient="row")
    return Table(title, frame, formats=dict.fromkeys(header[1:], ".3f"))
