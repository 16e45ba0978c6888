"""Implicit-feedback matrix factorization by alternating least squares."""

from heedful.models.als.model import ALS

__all__ = ["ALS"]
