"""The present, as a log tells it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np

from heedful.compute.arrays import Array

DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LEAST_LEAP = 2 * DAY
_QUORUM_SHARE, _LEAST_QUORUM, _MOST_QUORUM = 0.02, 3, 2000


@dataclass
class Clock:
    """`now` is the time of the latest event, but for a few that are dated far ahead of the rest.

    An event within `leap` of the present moves it. Later ones wait in `ahead` until `quorum` of
    them have come in a row. Whoever ages events takes one that is later than `now` as at `now`.
    """

    now: int = 0
    leap: int = _LEAST_LEAP
    quorum: int = 1
    ahead: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, times: Array) -> Clock:
        if not len(times):
            return cls()
        early, late = np.quantile(times[:: len(times) // 10_000 + 1], (0.05, 0.95))
        quorum = int(np.clip(_QUORUM_SHARE * len(times), _LEAST_QUORUM, _MOST_QUORUM))
        last = np.sort(np.partition(times, max(len(times) - quorum, 0))[-quorum:])
        leap = max(int(late - early) // 100, _LEAST_LEAP)
        clock = cls(int(last[0 if len(times) > 2 * quorum else len(last) // 2]), leap, quorum)
        clock.advance(last)
        return clock

    def advance(self, times: Array) -> None:
        """Take in events' times, in order of arrival."""
        for time in times.tolist():
            if time > self.now + self.leap:
                self.ahead.append(time)
                if len(self.ahead) >= self.quorum:
                    # The median, so that one stray among them does not set the new present.
                    waiting = np.sort(self.ahead)
                    self.now, self.ahead = int(waiting[(len(waiting) - 1) // 2]), []
                    self.quorum = max(self.quorum, _LEAST_QUORUM)
                    self.advance(waiting)
            elif time >= self.now:
                self.now, self.ahead = time, []


def microseconds(time: datetime) -> int:
    """Since 1970. A time with no zone is in UTC."""
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
