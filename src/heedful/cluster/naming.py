"""The ways in which a caller can name a cluster."""

from typing import Protocol


class DaskClient(Protocol):
    def scheduler_info(self) -> object: ...


class DaskCluster(Protocol):
    @property
    def scheduler_address(self) -> str: ...


ClusterLike = str | DaskClient | DaskCluster
"""A Dask client or cluster, a scheduler's address, or "local"."""
