"""The report on a replayed log."""

from functools import partial

import numpy as np
lazy from matplotlib.figure import Figure

from heedful.reports.page import Page, Plot
from heedful.studies.choices.replay import Replay
from heedful.studies.tables import Table


def replay_page(result: Replay) -> Page:
    summary, *others = result.tables()
    learning = Plot(
        "What a person's own choices add",
        partial(_by_history, result),
        "A method that learns about each person rises from left to right. The people also differ "
        "from point to point, since only some have a long history.",
    )
    sections: list[Plot | Table] = [summary, learning, *others]
    return Page("Choice replay", result.conclusion, sections, result.method, result.about)


def _by_history(result: Replay, figure: Figure) -> None:
    rows, panel = result.by_history(), figure.subplots()
    stages = [str(row["earlier choices"]).replace(" to ", "–") for row in rows]
    for name in result.scores:
        panel.plot(stages, np.array([row[name] for row in rows]), marker="o", label=name)
    panel.set(xlabel="choices made before", ylabel="nDCG")
    figure.legend(loc="outside right center", reverse=True)
