"""Generated visitors, for the demo and for trying the comparison."""

from collections.abc import Iterator, Mapping

import numpy as np

from heedful.data.events.records import Record
from heedful.service.outcomes.table import DAY


def visits(
    arms: Mapping[str, tuple[int, float]], days: int, until: int, seed: int = 0
) -> Iterator[Record]:
    """Choices and purchases over the `days` before `until`, which is in microseconds.

    Each arm has its number of people and its mean click rate. People differ widely in how often
    they come and in how readily they click, and one click in six leads to a purchase.
    """
    random = np.random.default_rng(seed)
    for arm, (people, rate) in arms.items():
        lists = np.ceil(random.lognormal(0.7, 1, people)).astype(int)
        who = np.arange(people).repeat(lists)
        clicked = random.random(len(who)) < random.beta(3 * rate, 3 * (1 - rate), people)[who]
        bought = clicked & (random.random(len(who)) < 1 / 6)
        times = until - random.integers(2, days * DAY, len(who))
        for number, (person, time) in enumerate(zip(who.tolist(), times.tolist(), strict=True)):
            common = {"id": f"{arm} {number}", "user": f"{arm} visitor {person}", "time": time}
            yield common | {"type": "choice", "arm": arm, "chosen": ["x"] * int(clicked[number])}
            if bought[number]:
                purchase = {"id": f"{arm} {number} bought", "event": "purchase", "time": time + 1}
                yield common | purchase | {"type": "action"}
