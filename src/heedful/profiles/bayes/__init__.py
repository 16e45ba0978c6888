"""Bayes: a Gaussian posterior over a utility that adds one curve for each attribute."""

from heedful.profiles.bayes.learner import Bayes

__all__ = ["Bayes"]
