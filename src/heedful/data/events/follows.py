"""Who follows whom, as columns of ids."""

from dataclasses import dataclass

import numpy as np

from heedful.compute.sparse import Csr
from heedful.data.events.fold import Axis, fold
from heedful.data.feedback import Feedback
from heedful.data.vocabulary import Ids, Vocabulary


@dataclass(frozen=True, eq=False, slots=True)
class Follows:
    """Each user follows the target in the same row. A pair may repeat.

    `users` and `targets` share their texts, which also hold the ids of the rows left out.
    """

    users: Ids
    targets: Ids
    rows: int
    self_follows: int
    distrusts: int
    label: str = "follows"
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.users)

    def matrix(self, users: Vocabulary) -> Csr:
        translation = users.translation(self.users)
        axes = (Axis(ids.codes, translation, len(users)) for ids in (self.users, self.targets))
        return fold(next(axes), next(axes), np.ones(len(self), np.float32), Feedback()).ratings
