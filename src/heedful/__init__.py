"""Recommendations from ratings, follows and choices.

Names load on first use, so that importing the package, and `heedful --help`, stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from heedful.errors import HeedfulError as HeedfulError

__version__ = "0.1.0"

_HOMES = {
    "read": "data.reading",
    "Dataset": "data.dataset",
    "public_data": "data.public",
    "generate": "data.generator",
    "example": "data.example",
    "Popular": "models.popular",
    "HPF": "models.poisson",
    "HTPF": "models.poisson",
    "HTPFAttention": "models.poisson",
    "SPF": "models.spf",
    "TrustSVD": "models.trustsvd",
    "ALS": "models.als",
    "Blend": "models.blend",
    "Bayes": "profiles.bayes",
    "Forces": "profiles.forces",
    "fit": "recommender.fitting",
    "load": "recommender.loading",
    "Guest": "recommender.guest",
    "Recommender": "recommender.recommender",
    "Profiles": "recommender.profiles",
    "evaluate": "studies.evaluation",
    "analyze": "studies.influence",
    "tune": "studies.tuning",
    "evaluate_follows": "studies.suggestions",
    "reproduce": "studies.reproduction",
    "simulate": "studies.simulation",
    "replay": "studies.replay",
}

__all__ = ["HeedfulError", *_HOMES]  # noqa: PLE0604

if TYPE_CHECKING:
    pass


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'heedful' has no attribute {name!r}")
    value = getattr(import_module(f"heedful.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
