"""Getting the same tables to many workers, while the client sends them only once.

Each worker is sent one stripe of the rows, and fetches the other stripes from its peers.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from heedful.cluster.actors import Actors, WorkerLostError
from heedful.cluster.connection import CHECK_SECONDS
from heedful.compute.arrays import Array

FEWEST_WORKERS = 3
"""For fewer, the extra hop costs more than it saves."""


@dataclass(frozen=True)
class Relay:
    """Where the stripes are: each one's worker, and the key of the member that shows it."""

    members: dict[str, Any]

    @classmethod
    def of(cls, actors: Actors, places: list[int], tables: list[Array]) -> Relay:
        stripes = zip(places, _stripes(tables, len(places)), strict=True)
        for call in [actors.start(place, "show", stripe) for place, stripe in stripes]:
            actors.finish(call)
        return cls({actors.workers[place]: actors.futures[place].key for place in places})

    def fetch(self, tables: list[Array]) -> Iterator[tuple[Array, Array]]:
        """On a worker: each stripe's rows of `tables`, and what belongs in them."""
        from distributed import get_worker

        worker = get_worker()
        pulling = asyncio.run_coroutine_threadsafe(self._pull(worker), worker.loop.asyncio_loop)
        for targets, answer in zip(
            _stripes(tables, len(self.members)), pulling.result(), strict=True
        ):
            if isinstance(answer, Exception) or answer["status"] != "OK":
                raise WorkerLostError
            yield from zip(targets, answer["result"].open(), strict=True)

    async def _pull(self, worker: Any) -> list[Any]:
        # An `Actor` would do this too, but waits for a dead peer until the connection times out.
        pulls = [
            worker.rpc(peer).actor_attribute(actor=key, attribute="shown")
            for peer, key in self.members.items()
        ]
        answers = asyncio.gather(*pulls, return_exceptions=True)
        while not (await asyncio.wait([answers], timeout=4 * CHECK_SECONDS))[0]:
            if not self.members.keys() <= (await worker.scheduler.ncores()).keys():
                answers.cancel()
                raise WorkerLostError
        return answers.result()


def _stripes(tables: list[Array], count: int) -> list[list[Array]]:
    cut = [np.array_split(table, count) for table in tables]
    return [[rows[stripe] for rows in cut] for stripe in range(count)]
