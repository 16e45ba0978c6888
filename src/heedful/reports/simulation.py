"""The simulation's report, with the paper's figures 7 to 11."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from heedful.reports.page import Page, Plot
from heedful.studies.choices.choosers import ATTRIBUTES, PERSONAS, SHOWN
from heedful.studies.choices.simulation import Curves, Simulation
from heedful.studies.tables import Table


def simulation_page(result: Simulation) -> Page:
    rounds = np.arange(1, result.rounds + 1)

    def lines(title: str, label: str, points: Callable[[Curves], Any], note: str) -> Plot:
        return Plot(title, partial(_by_round, result, label, points), note, (8, 3.2))

    late, *others = result.tables()
    sections: list[Plot | Table] = [
        lines(
            "nDCG by round (the paper's figure 10)",
            "nDCG@15",
            lambda curves: (rounds, curves.ndcg),
            "1 means that the list shows the persona's true top five first, in their order.",
        ),
        late,
        *others,
        lines(
            "Distance from the true ideal (figure 7)",
            "share of the range",
            lambda curves: (curves.traced, curves.distance),
            "The mean over the attributes of the gap between the learned and the true ideal.",
        ),
        lines(
            "Position of the chosen hotel (figure 8)",
            "position",
            lambda curves: (rounds, curves.position),
            f"The mean over {result.repeats} repeats. 1 is the top of the list.",
        ),
        Plot(
            "How often each position was chosen (figure 9)",
            partial(_counts, result),
            f"Rounds out of {result.rounds}.",
            (8, 6),
        ),
        Plot(
            "Dynamic weighted's weights, by window (figure 11)",
            partial(_weights, result),
            "A longer window gives smoother weights. None can exceed 0.25 with five attributes.",
            (8, 8),
        ),
    ]
    about = "generated hotels and simulated people"
    return Page("Profile simulation", result.conclusion, sections, result.method, about)


def _by_round(
    result: Simulation, label: str, points: Callable[[Curves], Any], figure: Figure
) -> None:
    panels = figure.subplots(1, len(PERSONAS), sharey=True)
    for panel, persona in zip(panels, PERSONAS, strict=True):
        for name, curves in result.curves.items():
            panel.plot(*points(curves[persona]), label=name, linewidth=1)
        panel.set(title=persona, xlabel="round")
    panels[0].set_ylabel(label)
    _legend(figure, panels[0])


def _counts(result: Simulation, figure: Figure) -> None:
    panels = figure.subplots(len(PERSONAS), sharex=True, sharey=True)
    positions, width = np.arange(1, SHOWN + 1), 0.85 / len(result.curves)
    for panel, persona in zip(panels, PERSONAS, strict=True):
        for number, (name, curves) in enumerate(result.curves.items()):
            shift = (number - (len(result.curves) - 1) / 2) * width
            panel.bar(positions + shift, curves[persona].counts, width, label=name)
        panel.set(title=persona, ylabel="rounds", xticks=positions)
        panel.grid(axis="x", visible=False)
    panels[-1].set_xlabel("position chosen")
    _legend(figure, panels[0])


def _weights(result: Simulation, figure: Figure) -> None:
    panels = figure.subplots(len(result.windows), len(PERSONAS), sharex=True, sharey=True)
    for row, (window, by_persona) in zip(panels, result.windows.items(), strict=True):
        for panel, (persona, weights) in zip(row, by_persona.items(), strict=True):
            panel.plot(np.arange(1, result.rounds + 1), weights, label=ATTRIBUTES, linewidth=1)
            panel.set_title(f"{persona}, window {window}")
        row[0].set_ylabel("weight")
    for panel in panels[-1]:
        panel.set_xlabel("round")
    _legend(figure, panels[0][0])


def _legend(figure: Figure, panel: Any) -> None:
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=5)
