"""An evaluation's conclusion, in sentences that claim no more than its intervals show."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from heedful.models.popular import Popular
from heedful.models.trending import Trending
from heedful.studies.intervals import Estimate
from heedful.studies.lists.folds import FoldResult, control_name


class Figures(Protocol):
    """What a verdict reads of an evaluation."""

    folds: Sequence[FoldResult]
    models: list[str]
    metric: str
    history: str
    k: int

    @cached_property
    def ranking(self) -> list[str]: ...

    def estimate(self, model: str) -> Estimate: ...

    def difference(self, model: str, other: str) -> Estimate: ...

    def best_w(self, model: str) -> dict[str, float]: ...


def headline(result: Figures) -> list[str]:
    best, *others = (name for name in result.ranking if name not in _controls(result))
    found = "people went on to follow" if result.history == "follows" else "people went on to like"

    def share(name: str) -> str:
        return f"{100 * (result.estimate(name).mean or 0):.2g}"

    reach = f"Of every 100 {'whom' if result.history == 'follows' else 'items that'} {found}"
    reach += f", {best} had about {share(best)} in their top {result.k}"
    if not others:
        return [f"{best} was judged alone.", f"{reach}."]
    clear = result.difference(best, others[0]).above_zero
    first = (
        f"{best} makes the best lists."
        if clear
        else f"{best} and {others[0]} do about equally well."
    )
    plain = next((name for name in others if name in (Trending.label, Popular.label)), others[0])
    return [first, f"{reach}; {plain} had {share(plain)}."]


def _controls(result: Figures) -> set[str]:
    return {
        control_name(name, graph) for name in result.models for graph in ("removed", "shuffled")
    }


def _beside_trending(result: Figures, name: str) -> str:
    lead = result.difference(name, Trending.label)
    verdict = (
        "beats" if lead.above_zero else "loses to" if lead.below_zero else "does no better than"
    )
    return f"{name} {verdict} a plain count of what is recently popular: {points(lead)}."


def conclude(result: Figures) -> list[str]:
    controlled = [name for name in result.ranking if control_name(name, "removed") in result.models]
    ranking = [name for name in result.ranking if name not in _controls(result)]
    outside = [name for name in ranking if "users listed" in result.folds[0].outcomes[name].totals]
    ours = [name for name in ranking if name not in outside]
    personal = [name for name in ours if name not in (Trending.label, Popular.label)]
    swept = [name for name, outcome in result.folds[0].outcomes.items() if outcome.sweep]
    return [
        _winner(result, ranking),
        *(_beside_trending(result, name) for name in personal if Trending.label in result.models),
        *filter(None, (_against(result, name, ours, ranking[:2]) for name in outside)),
        *(_graph(result, name) for name in controlled),
        *(_sweep(result, name) for name in swept),
    ]


def points(difference: Estimate) -> str:
    """As in "+0.52 points (95% interval +0.31 to +0.73)"."""
    return difference.text("+.2f", 100, " points")


def _winner(result: Figures, ranking: list[str]) -> str:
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


def _against(result: Figures, name: str, ours: list[str], compared: list[str]) -> str:
    sentences = []
    if ours and {ours[0], name} != set(compared):
        lead = result.difference(ours[0], name)
        verdict = "beats" if lead.above_zero else "trails" if lead.below_zero else "is level with"
        sentences.append(f"{ours[0]} {verdict} {name}: {points(lead)}.")
    if (listed := result.folds[0].outcomes[name].totals["users listed"]) < 1:
        sentences.append(f"{name} has a list for {listed:.1%} of the users; the rest score 0.")
    return " ".join(sentences)


def _graph(result: Figures, name: str) -> str:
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


def _sweep(result: Figures, name: str) -> str:
    peak = result.best_w(name)
    chosen = sorted(fold.outcomes[name].facts["w"] for fold in result.folds)
    own = f"{chosen[0]:g}" if chosen[0] == chosen[-1] else f"{chosen[0]:g} to {chosen[-1]:g}"
    return (
        f"Read from the test ratings, {name}'s best w is {peak['w']:g}, at {peak['mean']:.2%}. "
        f"Its other figures use the w that its fits had without them: {own}."
    )
