"""The contents of a format-1 model file, as format 2 has them."""

from dataclasses import asdict, replace
from typing import Any

from heedful.compute.arrays import Array, nest, section
from heedful.compute.executor import SERIAL
from heedful.data.catalogue import Catalogue
from heedful.data.events.clock import Clock
from heedful.data.feedback import Feedback
from heedful.data.vocabulary import Vocabulary
from heedful.models.registry import DEFAULT
from heedful.models.trending import Trending
from heedful.state.controls import Controls
from heedful.state.showings import Showings
from heedful.state.training import first_times, no_ratings
from heedful.storage import format1_blend, format1_factors, format1_profiles
from heedful.storage.layout import Contents, export_data, restore_data


def upgraded(kind: str, meta: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """Format 1 kept one time for each pair, which becomes one action of its history."""
    if kind == "profiles":
        data = replace(
            no_ratings(Vocabulary.from_arrays(meta["items"], arrays, "items"), Feedback()),
            catalogue=Catalogue.from_arrays(meta["catalogue"], arrays),
        )
        meta |= {
            "model": DEFAULT,
            "settings": {},
            "facts": None,
            "reads_follows": False,
            "marks": {},
        }
    else:
        data = replace(
            restore_data(meta | {"order": None}, arrays), times=arrays.get("ratings/times")
        )
        data = replace(data, history=data.actions)
        model, facts = section(arrays, "model"), meta["facts"]
        model, meta["facts"] = format1_factors.upgraded(meta["model"], model, facts)
        if meta["model"] == "blend":
            model, meta["facts"] = format1_blend.upgraded(model, meta["facts"])
        arrays = {name: a for name, a in arrays.items() if not name.startswith("model/")}
        arrays |= nest("model", model)
    if "profiles" in meta:
        meta["profiles"], added = format1_profiles.upgraded(meta["profiles"], arrays)
        arrays = arrays | added
    own, stored = export_data(data)
    trends = Trending().fit(data, SERIAL)
    clock = Clock() if data.times is None else Clock.of(data.times)
    meta |= own | {
        "scale_open": kind == "profiles",
        "clock": asdict(clock),
        "trending": trends.facts,
    }
    arrays |= stored | nest("trending", trends.arrays) | {"arrivals": first_times(data)}
    arrays |= nest("controls", Controls().arrays()) | nest("showings", Showings().arrays())
    return meta, arrays
