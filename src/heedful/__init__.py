"""Recommendations from ratings, follows and choices.

Names load on first use, so that importing the package, and `heedful --help`, stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from heedful.errors import HeedfulError as HeedfulError
from heedful.errors import HeedfulNote as HeedfulNote

__version__ = "0.1.0"

_HOMES = {
    "read": "data.io.reading",
    "Dataset": "data.dataset",
    "public_data": "data.io.public",
    "generate": "data.generator",
    "example": "data.example",
    "Popular": "models.popular",
    "Trending": "models.trending",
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
    "Guest": "ranking.guest",
    "Recommender": "recommender.recommender",
    "Profiles": "recommender.profiles",
    "evaluate": "studies.lists.evaluation",
    "analyze": "studies.social.influence",
    "tune": "studies.lists.tuning",
    "evaluate_follows": "studies.social.suggestions",
    "reproduce": "studies.lists.reproduction",
    "simulate": "studies.choices.simulation",
    "replay": "studies.choices.replay",
}

__all__ = ["HeedfulError", "HeedfulNote", *_HOMES]

if TYPE_CHECKING:
    from heedful.data.dataset import Dataset as Dataset
    from heedful.data.example import example as example
    from heedful.data.generator import generate as generate
    from heedful.data.io.public import public_data as public_data
    from heedful.data.io.reading import read as read
    from heedful.models.als import ALS as ALS
    from heedful.models.blend import Blend as Blend
    from heedful.models.poisson import HPF as HPF
    from heedful.models.poisson import HTPF as HTPF
    from heedful.models.poisson import HTPFAttention as HTPFAttention
    from heedful.models.popular import Popular as Popular
    from heedful.models.spf import SPF as SPF
    from heedful.models.trending import Trending as Trending
    from heedful.models.trustsvd import TrustSVD as TrustSVD
    from heedful.profiles.bayes import Bayes as Bayes
    from heedful.profiles.forces import Forces as Forces
    from heedful.ranking.guest import Guest as Guest
    from heedful.recommender.fitting import fit as fit
    from heedful.recommender.loading import load as load
    from heedful.recommender.profiles import Profiles as Profiles
    from heedful.recommender.recommender import Recommender as Recommender
    from heedful.studies.choices.replay import replay as replay
    from heedful.studies.choices.simulation import simulate as simulate
    from heedful.studies.lists.evaluation import evaluate as evaluate
    from heedful.studies.lists.reproduction import reproduce as reproduce
    from heedful.studies.lists.tuning import tune as tune
    from heedful.studies.social.influence import analyze as analyze
    from heedful.studies.social.suggestions import evaluate_follows as evaluate_follows


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'heedful' has no attribute {name!r}")
    value = getattr(import_module(f"heedful.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
