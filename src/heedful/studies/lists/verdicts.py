"""An evaluation's conclusion, in sentences that claim no more than its intervals show."""

from __future__ import annotations

from typing import TYPE_CHECKING

from heedful.studies.intervals import Estimate
from heedful.studies.lists.folds import control_name

if TYPE_CHECKING:
    from heedful.studies.lists.comparison import Evaluation


def conclude(result: Evaluation) -> list[str]:
    controlled = [name for name in result.ranking if control_name(name, "removed") in result.models]
    controls = {
        control_name(name, graph) for name in controlled for graph in ("removed", "shuffled")
    }
    ranking = [name for name in result.ranking if name not in controls]
    outside = [name for name in ranking if "users listed" in result.folds[0].outcomes[name].totals]
    ours = [name for name in ranking if name not in outside]
    return [
        _winner(result, ranking),
        *filter(None, (_against(result, name, ours, ranking[:2]) for name in outside)),
        *(_graph(result, name) for name in controlled),
        *(_sweep(result, name) for name in result.sweep["model"].unique(maintain_order=True)),
    ]


def points(difference: Estimate) -> str:
    """As in "+0.52 points (95% interval +0.31 to +0.73)"."""
    return difference.text("+.2f", 100, " points")


def _winner(result: Evaluation, ranking: list[str]) -> str:
    best = ranking[0]
    if len(ranking) == 1:
        return f"{best} has a {result.metric} of {result.estimate(best).text('.2%')}."
    second, lead = ranking[1], result.difference(best, ranking[1])
    scores = f"{result.estimate(best).mean:.2%} against {result.estimate(second).mean:.2%}"
    if lead.above_zero:
        return (
            f"{best} does best: its {result.metric} is {scores} for {second}, "
            f"a lead of {points(lead)}."
        )
    return (
        f"{best} and {second} lead, with no clear difference between them: "
        f"{result.metric} is {scores}, or {points(lead)}."
    )


def _against(result: Evaluation, name: str, ours: list[str], compared: list[str]) -> str:
    sentences = []
    if ours and {ours[0], name} != set(compared):
        lead = result.difference(ours[0], name)
        verdict = "beats" if lead.above_zero else "trails" if lead.below_zero else "is level with"
        sentences.append(f"{ours[0]} {verdict} {name}: {points(lead)}.")
    if (listed := result.folds[0].outcomes[name].totals["users listed"]) < 1:
        sentences.append(f"{name} has a list for {listed:.1%} of the users; the rest score 0.")
    return " ".join(sentences)


def _graph(result: Evaluation, name: str) -> str:
    over_none = result.difference(name, control_name(name, "removed"))
    over_random = result.difference(name, control_name(name, "shuffled"))
    if over_none.below_zero:
        verdict = f"The follow graph harms {name}"
    elif over_none.above_zero and over_random.above_zero:
        verdict = f"The follow graph helps {name}"
    elif over_none.above_zero:
        verdict = f"The follow graph helps {name}, but not clearly more than random follows do"
    else:
        verdict = f"The follow graph makes no clear difference to {name}"
    return (
        f"{verdict}: {points(over_none)} against no graph, "
        f"and {points(over_random)} against a shuffled one."
    )


def _sweep(result: Evaluation, name: str) -> str:
    peak = result.best_w(name)
    chosen = sorted(fold.outcomes[name].facts["w"] for fold in result.folds)
    own = f"{chosen[0]:g}" if chosen[0] == chosen[-1] else f"{chosen[0]:g} to {chosen[-1]:g}"
    return (
        f"Read from the test ratings, {name}'s best w is {peak['w']:g}, at {peak['mean']:.2%}. "
        f"Its other figures use the w that its fits had without them: {own}."
    )
