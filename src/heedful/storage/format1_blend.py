"""Blend's arrays in a format-1 file, under the names that its signals give them now.

Such a file has 32 unnamed weights for each of three contexts: three curves of eight signals, then
eight figures of the item. The signals that came later stay out of use until a refit, but for
dislikes and repeats, which start from their priors.
"""

from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.models.blend.signals import Dislikes, Repeats
from heedful.models.blend.table import SEEN, UNSEEN

_CONTEXTS = ["always", "activity", "follows"]
_SIGNALS = (
    "neighbours/votes",
    "related/votes",
    "followees/votes",
    "followers/votes",
    "taste/fine",
    "taste/broad",
    "poisson/attention",
    "poisson/preference",
)
_FIGURES = ("raters", "likes", "strength", "activity", "fame", "goals", "damper", "raters_squared")
_TREND = _FIGURES.index("goals")
"""Where the file has ln(1 + recent ratings) / 3, halved for each tenth of the log since."""

_NEAREST_TREND = "trend/count_3/log"
_MOVED = {
    "head": "taste/head",
    "related_indptr": "related/indptr",
    "related_items": "related/items",
    "related_weights": "related/weights",
    "settled_raters": "related/settled",
}


def upgraded(
    arrays: dict[str, Array], facts: dict[str, Any]
) -> tuple[dict[str, Array], dict[str, Any]]:
    names = [f"{name}/{curve}" for curve in ("share", "root", "fourth_root") for name in _SIGNALS]
    names += [f"popularity/{figure}/plain" for figure in _FIGURES]
    weights = np.zeros((2, len(_CONTEXTS), len(names)), np.float32)
    weights[UNSEEN] = arrays["weights"]
    trend = len(names) - len(_FIGURES) + _TREND
    weights[UNSEEN, :, trend] *= np.log(2) / 3 * facts["timed"]
    names[trend] = _NEAREST_TREND if facts["timed"] else names[trend]
    for signal in Dislikes, Repeats:
        for column in signal.columns:
            for curve in {**column.priors, **column.seen}:
                prior = np.zeros((2, len(_CONTEXTS), 1), np.float32)
                prior[[UNSEEN, SEEN], 0, 0] = column.priors.get(curve, 0), column.seen.get(curve, 0)
                weights = np.concatenate((weights, prior), axis=2)
                names.append(f"{signal.name}/{column.name}/{curve}")

    if not facts["als"]["weighting"]["social"]:
        used = [at for at, name in enumerate(names) if not name.startswith("follow")]
        weights, names = weights[:, :, used], [names[at] for at in used]

    stats = arrays["standing"].copy()
    stats[:, _TREND] = 0
    own = {new: arrays[old] for old, new in _MOVED.items()} | {
        "weights": weights,
        "popularity/stats": stats,
        "popularity/settled": arrays["settled_raters"].copy(),
        "popularity/usual": np.array(facts["usual_rating"], np.float64),
    }
    parts = {name: array for name, array in arrays.items() if name.startswith(("als/", "htpf/"))}
    kept = {name: facts[name] for name in ("als", "htpf")}
    return own | parts, kept | {"features": names, "contexts": _CONTEXTS}
