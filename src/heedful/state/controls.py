"""What a site has said outright: which items are hidden, who blocks whom, what was retracted."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.vocabulary import pack_texts, unpack_texts


class Controls:
    """It goes by ids, so a refit takes it as it is, and it can name what has not arrived yet.

    `blocks[a][b]` says whether a blocked b, and is there if either blocked the other.
    `retracted[user][item]` is the time up to which that pair's events were taken back.
    """

    def __init__(self) -> None:
        self.hidden: set[str] = set()
        self.blocks: dict[str, dict[str, bool]] = {}
        self.retracted: dict[str, dict[str, int]] = {}

    def block(self, user: str, target: str, blocked: bool) -> None:
        """Only the one who blocked can lift a block."""
        own, other = self.blocks.setdefault(user, {}), self.blocks.setdefault(target, {})
        own[target] = blocked
        if not (other.setdefault(user, False) or blocked):
            self._part(user, target)

    def apart(self, user: str, other: str) -> bool:
        return other in self.blocks.get(user, ())

    def __contains__(self, user: str) -> bool:
        return user in self.blocks or user in self.retracted

    def forget(self, user: str) -> None:
        for other in list(self.blocks.get(user, ())):
            self._part(user, other)
        self.retracted.pop(user, None)

    def forget_item(self, item: str) -> None:
        self.hidden.discard(item)
        for user in [
            user for user, own in self.retracted.items() if own.pop(item, None) and not own
        ]:
            del self.retracted[user]

    def arrays(self) -> dict[str, Array]:
        blocks = sorted((a, b) for a, own in self.blocks.items() for b in own if own[b])
        retracted = sorted((u, i, t) for u, own in self.retracted.items() for i, t in own.items())
        texts: dict[str, Iterable[str]] = {
            "hidden": sorted(self.hidden),
            "blocks": chain.from_iterable(blocks),
            "retracted": chain.from_iterable(entry[:2] for entry in retracted),
        }
        arrays = {"retracted_times": np.array([entry[2] for entry in retracted], np.int64)}
        for name, column in texts.items():
            arrays[name], arrays[f"{name}_ends"] = pack_texts(column)
        return arrays

    @classmethod
    def restore(cls, arrays: Mapping[str, Array]) -> Controls:
        controls = cls()
        hidden, blocks, retracted = (
            unpack_texts(arrays[name], arrays[f"{name}_ends"])
            for name in ("hidden", "blocks", "retracted")
        )
        controls.hidden = set(hidden)
        for user, target in zip(blocks[::2], blocks[1::2], strict=True):
            controls.block(user, target, True)
        times = arrays["retracted_times"].tolist()
        for user, item, time in zip(retracted[::2], retracted[1::2], times, strict=True):
            controls.retracted.setdefault(user, {})[item] = time
        return controls

    def _part(self, user: str, other: str) -> None:
        for one, two in (user, other), (other, user):
            del self.blocks[one][two]
            if not self.blocks[one]:
                del self.blocks[one]
