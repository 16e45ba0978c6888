"""The pages of an evaluation and of the paper's reproduction."""

from functools import partial
from textwrap import fill

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from heedful.reports.page import COLOURS, GREY, Page, Plot
from heedful.studies.lists.comparison import Evaluation
from heedful.studies.lists.reproduction import PAPER_SCORES, Reproduction
from heedful.studies.tables import Table
from heedful.terminal import printable

_LABEL_WIDTH, _FEW_LISTS = 34, 30
_SINGLE_VIEWS = ("HPF", "HTPF-a")


def evaluation_page(result: Evaluation) -> Page:
    plots = [
        _scores_plot(f"{result.metric} of each model", result, {}),
        Plot(
            f"{result.metric} by user activity",
            partial(_draw_activity, result),
            f"A hollow mark rests on fewer than {_FEW_LISTS} lists, and may well be chance.",
        ),
    ]
    if result.sweep.height:
        plots.append(_sweep_plot("Attention against preference", result))
    title = (
        "Which model suggests the best follows?"
        if result.history == "follows"
        else "Which model makes the best lists?"
    )
    return Page(
        title, [*result.headline, *result.conclusion], [*plots, *result.tables()], result.method
    )


def reproduction_page(result: Reproduction) -> Page:
    plots = []
    for title, evaluation in result.evaluations.items():
        paper = {name: scores[0] for name, scores in PAPER_SCORES.get(title, {}).items()}
        plots.append(_scores_plot(f"{title}: {evaluation.metric} of each model", evaluation, paper))
        if evaluation.sweep.height:
            plots.append(
                _sweep_plot(f"Figure 3, {title}: attention against preference", evaluation)
            )
    title = "“Social recommendation based on users' attention and preference”, measured again"
    sections: list[Plot | Table] = [*plots, *result.tables()]
    return Page(title, result.conclusion, sections, result.method, ", ".join(result.evaluations))


def _scores_plot(title: str, result: Evaluation, paper: dict[str, float]) -> Plot:
    note = "Whiskers are 95% intervals. Two that overlap can still differ: see the paired figures."
    lines = max(_label(name).count("\n") + 1 for name in result.models)
    size = (8.0, (1.2 if paper else 0.9) + len(result.models) * max(0.36, 0.17 * lines))
    return Plot(title, partial(_draw_scores, result, paper), note, size)


def _sweep_plot(title: str, result: Evaluation) -> Plot:
    note = "Every w is judged from the same fit. The band is the 95% interval."
    return Plot(title, partial(_draw_sweep, result), note)


def _draw_scores(result: Evaluation, paper: dict[str, float], figure: Figure) -> None:
    axes = figure.subplots()
    for place, model in enumerate(result.ranking):
        mean, low, high = (100 * (value or 0) for value in result.estimate(model))
        axes.barh(place, mean, 0.62, color=COLOURS[5] if place else COLOURS[0])
        axes.plot([low, high], [place, place], color="#1d2329", linewidth=1.2)
    if marked := [model for model in result.ranking if model in paper]:
        scores, places = (
            [100 * paper[name] for name in marked],
            list(map(result.ranking.index, marked)),
        )
        axes.plot(scores, places, "D", color=COLOURS[1], label="the paper's figure")
        figure.legend(loc="outside upper right")
    axes.set_yticks(range(len(result.models)), list(map(_label, result.ranking)))
    axes.invert_yaxis()
    means = [f"{result.estimate(model).mean:.2%}" for model in result.ranking]
    values = axes.secondary_yaxis("right")
    values.set_yticks(range(len(means)), means)
    values.tick_params(length=0)
    values.spines["right"].set_visible(False)
    axes.set_xlim(left=0)
    axes.grid(False, axis="y")
    axes.set_xlabel(f"{result.metric}, %")


def _draw_activity(result: Evaluation, figure: Figure) -> None:
    axes = figure.subplots()
    for place, model in enumerate(result.ranking):
        rows = result.by_activity.filter(pl.col("model") == model)
        groups = [f"{name}\n{lists:,} lists" for name, lists in rows["activity", "lists"].rows()]
        scores, few = 100 * rows[result.metric].to_numpy(), rows["lists"].to_numpy() < _FEW_LISTS
        colour, marker = COLOURS[place % len(COLOURS)], "o" if place < len(COLOURS) else "s"
        axes.plot(groups, np.where(few, np.nan, scores), color=colour, marker=marker)
        axes.scatter(np.flatnonzero(few), scores[few], c="white", marker=marker, edgecolors=colour)
    axes.set(xlabel=f"The user's training {result.history}", ylabel=f"{result.metric}, %")
    axes.set_ylim(bottom=0)
    _legend(axes, result.ranking)


def _draw_sweep(result: Evaluation, figure: Figure) -> None:
    axes, names = figure.subplots(), []
    for (model,), curve in result.sweep.group_by("model", maintain_order=True):
        axes.plot(curve["w"], 100 * curve["mean"], "o-")
        axes.fill_between(curve["w"], 100 * curve["low"], 100 * curve["high"], alpha=0.15)
        names.append(model)
    for model, style in zip(_SINGLE_VIEWS, ("--", ":"), strict=True):
        if model in result.models:
            axes.axhline(100 * (result.estimate(model).mean or 0), color=GREY, linestyle=style)
            names.append(model)
    axes.set(xlabel="w, from attention alone to preference alone", ylabel=f"{result.metric}, %")
    _legend(axes, names)


def _legend(axes: Axes, names: list[str]) -> None:
    axes.legend(axes.lines, list(map(_label, names)), loc="upper left", bbox_to_anchor=(1, 1))


def _label(name: str) -> str:
    """Wrapped and never cut, since two names may differ only at their ends."""
    return fill(printable(name), _LABEL_WIDTH)
