"""Recommendations from ratings, follows and choices.

Names load on first use, so that importing the package, and `heedful --help`, stay quick.
"""

from heedful.errors import HeedfulError, HeedfulNote
lazy from heedful.data.dataset import Dataset
lazy from heedful.data.example import example
lazy from heedful.data.generator import generate
lazy from heedful.data.io.public import public_data
lazy from heedful.data.io.reading import read
lazy from heedful.models.als import ALS
lazy from heedful.models.blend import Blend
lazy from heedful.models.poisson import HPF, HTPF, HTPFAttention
lazy from heedful.models.popular import Popular
lazy from heedful.models.spf import SPF
lazy from heedful.models.trending import Trending
lazy from heedful.models.trustsvd import TrustSVD
lazy from heedful.profiles.bayes import Bayes
lazy from heedful.profiles.forces import Forces
lazy from heedful.ranking.guest import Guest
lazy from heedful.recommender.fitting import fit
lazy from heedful.recommender.loading import load
lazy from heedful.recommender.profiles import Profiles
lazy from heedful.recommender.recommender import Recommender
lazy from heedful.studies.choices.replay import replay
lazy from heedful.studies.choices.simulation import simulate
lazy from heedful.studies.lists.evaluation import evaluate
lazy from heedful.studies.lists.reproduction import reproduce
lazy from heedful.studies.lists.tuning import tune
lazy from heedful.studies.social.influence import analyze
lazy from heedful.studies.social.suggestions import evaluate_follows

__version__ = "0.1.0"
__all__ = [
    "ALS",
    "HPF",
    "HTPF",
    "SPF",
    "Bayes",
    "Blend",
    "Dataset",
    "Forces",
    "Guest",
    "HTPFAttention",
    "HeedfulError",
    "HeedfulNote",
    "Popular",
    "Profiles",
    "Recommender",
    "Trending",
    "TrustSVD",
    "analyze",
    "evaluate",
    "evaluate_follows",
    "example",
    "fit",
    "generate",
    "load",
    "public_data",
    "read",
    "replay",
    "reproduce",
    "simulate",
    "tune",
]
