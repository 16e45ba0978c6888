"""The profiles of a format-1 model file, as format 2 has them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, nest
from heedful.profiles.clicks import ClickRates
from heedful.profiles.people.scale import Mix


def upgraded(
    meta: dict[str, Any], arrays: Mapping[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The profiles' new `meta`, and the arrays to add. Everyone keeps their whole state, and no
    showings were counted."""
    clicks, counts = ClickRates(0).export()
    added: dict[str, Array] = {
        **nest("clicks", counts),
        "sizes": np.zeros(len(arrays["profiles/states"]), np.int32),
        "packed": np.empty(0, np.uint8),
        "editions": np.zeros((1, 2), np.int64),
        "earlier": np.empty((0, len(meta["space"])), np.int64),
        "in_use": np.empty(0, np.int32),
    }
    return meta | {"merits": {}, "mix": list(Mix()), "clicks": clicks}, nest("profiles", added)
