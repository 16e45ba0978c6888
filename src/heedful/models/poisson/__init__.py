"""Hierarchical Poisson factorization, with and without attention and follows."""

from heedful.models.poisson.models import HPF, HTPF, HTPFAttention

__all__ = ["HPF", "HTPF", "HTPFAttention"]
