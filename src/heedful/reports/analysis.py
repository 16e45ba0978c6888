"""The page of the influence analysis."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from heedful.reports.page import COLOURS, Page, Plot
from heedful.studies.social.influence import Analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = {"Jaccard": "What they rate (Jaccard)", "Pearson": "How they rate it (Pearson)"}


def analysis_page(result: Analysis) -> Page:
    plots = []
    if result.links:
        note = "Matched pairs are just as active as linked ones. Whiskers are 95% intervals."
        plots = [
            Plot("Are linked users alike?", partial(_draw, result.by_link, ""), note, (8, 3.2)),
            Plot(
                "Are users who follow the same people alike?",
                partial(_draw, result.by_common_followees, "Followees in common"),
                size=(8, 3.2),
            ),
        ]
    return Page(
        "What do follows predict?", result.conclusion, [*plots, *result.tables()], result.method
    )


def _draw(groups: pl.DataFrame, label: str, figure: Figure) -> None:
    names = groups.to_series().str.replace(" or more", "+").to_list()
    for axes, (measure, title), colour in zip(
        figure.subplots(1, 2), _MEASURES.items(), COLOURS, strict=False
    ):
        mean, low, high = (groups[measure + end].to_numpy() for end in ("", " low", " high"))
        axes.bar(names, mean, 0.62, color=colour, yerr=(mean - low, high - mean), ecolor="#1d2329")
        axes.set(title=title, xlabel=label)
        axes.grid(False, axis="x")
