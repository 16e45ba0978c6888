"""FILE.served: which log a model file belongs with, and how far that log has come.

It is how a command finds the database, and how a missing or older one is noticed.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from heedful.errors import HeedfulError
from heedful.files import replacing

_REACHED = b"%020d %020d\n"


class Binding(NamedTuple):
    """`db` has no password, and is None for the SQLite file beside the model.

    `lineage` is the last one seen in the model file, and `reached` the last event acknowledged.
    """

    log: str
    db: str | None
    restored: int
    lineage: str | None
    reached: tuple[int, int]

    @classmethod
    def read(cls, model: Path) -> Binding | None:
        try:
            reached, facts = Path(f"{model}.served").read_text().split("\n", 1)
            position, received = map(int, reached.split())
            return cls(**json.loads(facts), reached=(position, received))
        except FileNotFoundError:
            return None
        except ValueError, TypeError:
            raise HeedfulError(f"{model}.served is damaged; delete it, and give any --db") from None

    def write(self, model: Path) -> None:
        facts = {name: value for name, value in self._asdict().items() if name != "reached"}
        with replacing(f"{model}.served") as file:
            file.write(_REACHED % self.reached + json.dumps(facts).encode() + b"\n")


def note_reached(model: Path, position: int, received: int) -> None:
    """In place and unsynced, for it follows every commit. After a crash it may lag, never lead."""
    with suppress(OSError), open(f"{model}.served", "r+b", buffering=0) as file:
        file.write(_REACHED % (position, received))
