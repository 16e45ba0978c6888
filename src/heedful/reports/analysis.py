"""The page of the influence analysis."""

from functools import partial

import polars as pl
lazy from matplotlib.figure import Figure

from heedful.reports.page import COLOURS, Page, Plot
from heedful.studies.social.influence import Analysis

_MEASURES = {"Jaccard": "What they rate (Jaccard)", "Pearson": "How they rate it (Pearson)"}
_PAIRS = {"Jaccard": "pairs", "Pearson": "with Pearson"}
_FEW_PAIRS = 30


def analysis_page(result: Analysis) -> Page:
    plots = []
    if result.links:
        note = "Matched pairs are just as active as linked ones. Whiskers are 95% intervals."
        note += f" A hollow bar rests on fewer than {_FEW_PAIRS} pairs."
        plots = [
            Plot("Are linked users alike?", partial(_draw, result.by_link, ""), note, (8, 3.2)),
            Plot(
                "Are users who follow the same people alike?",
                partial(_draw, result.by_common_followees, "Followees in common"),
                size=(8, 3.2),
            ),
        ]
    return Page(
        "What do follows predict?",
        [*result.headline, *result.conclusion],
        [*plots, *result.tables()],
        result.method,
    )


def _draw(groups: pl.DataFrame, label: str, figure: Figure) -> None:
    """Clicks and visits have no stars to correlate, so they get no panel for that."""
    names = groups.to_series().str.replace(" or more", "+").to_list()
    drawn = [measure for measure in _MEASURES if groups[measure].null_count() < groups.height]
    panels = figure.subplots(1, len(drawn), squeeze=False)[0]
    for axes, measure, colour in zip(panels, drawn, COLOURS, strict=False):
        mean, low, high = (groups[measure + end].to_numpy() for end in ("", " low", " high"))
        bars = axes.bar(
            names, mean, 0.62, color=colour, yerr=(mean - low, high - mean), ecolor="#1d2329"
        )
        for bar, pairs in zip(bars, groups[_PAIRS[measure]], strict=True):
            if pairs < _FEW_PAIRS:
                bar.set(facecolor="white", edgecolor=colour)
        axes.set(title=_MEASURES[measure], xlabel=label)
        axes.grid(False, axis="x")
