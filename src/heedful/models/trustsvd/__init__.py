"""TrustSVD, which predicts ratings."""

from heedful.models.trustsvd.model import TrustSVD

__all__ = ["TrustSVD"]
