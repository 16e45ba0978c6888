"""The peers that the benchmarks share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

from heedful.compute.executor import Executor, serial_blas
from heedful.compute.sparse import Csr
from heedful.compute.vectors import pad_rows
from heedful.data.dataset import Dataset
from heedful.models.base import Fitted, Model
from heedful.models.community import Community
from heedful.models.factors.scorer import FactorScorer, fitted_factors


def hpfrec_frame(data: Dataset) -> pd.DataFrame:
    ratings = data.ratings
    return pd.DataFrame(
        {"UserId": ratings.entry_rows(), "ItemId": ratings.indices, "Count": ratings.values}
    )


def pattern(matrix: Csr) -> csr_matrix:
    ones = np.ones(matrix.nnz, np.float32)
    return csr_matrix((ones, matrix.indices, matrix.indptr.astype(np.int32)), matrix.shape)


@dataclass(frozen=True)
class ImplicitALS(Model):
    """implicit's ALS on the binary ratings, as a model that `hf.evaluate` takes."""

    factors: int = 64
    regularization: float = 200
    alpha: float = 40
    iterations: int = 12

    name = "implicit"
    label = "implicit's ALS"

    def trained(self, seen: csr_matrix, threads: int) -> AlternatingLeastSquares:
        with serial_blas():  # implicit asks for this, as it runs threads of its own.
            peer = AlternatingLeastSquares(**vars(self), num_threads=threads, random_state=0)
            peer.fit(seen, show_progress=False)
        return peer

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        peer = self.trained(pattern(data.ratings), executor.threads)
        arrays = {"people": pad_rows(peer.user_factors), "traits": pad_rows(peer.item_factors)}
        return fitted_factors(arrays, data.ratings)

    def scorer(self, fitted: Fitted, community: Community) -> FactorScorer:
        return _ReadOnlyFactors(fitted, community, self.factors)


class _ReadOnlyFactors(FactorScorer):
    people = ("people", "people")
    user_arrays = ("people",)

    def adopt(self, *_: Any) -> None:
        """implicit knows nothing of an item that has no ratings."""

    def _unsupported(self, *_: Any) -> Any:
        raise NotImplementedError("the peer is only asked for known users' lists")

    fold_in = solve_users = solve_items = explain = _unsupported
