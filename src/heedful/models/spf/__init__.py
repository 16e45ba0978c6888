"""Social Poisson factorization."""

from heedful.models.spf.model import SPF

__all__ = ["SPF"]
