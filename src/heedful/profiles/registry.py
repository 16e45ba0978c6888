"""Learners by name."""

from dataclasses import asdict
from typing import Any

import numpy as np

from heedful.errors import HeedfulError
from heedful.profiles.bayes import Bayes
from heedful.profiles.forces import Forces
from heedful.profiles.learner import Learner

LEARNERS: dict[str, Any] = {"bayes": Bayes, "forces": Forces}


def as_learner(learner: Any) -> Learner:
    """A learner from a configuration, its class or its name. None is the default."""
    if learner is None or (isinstance(learner, str) and learner.lower() in LEARNERS):
        return LEARNERS[(learner or "bayes").lower()]()
    if learner is Bayes or learner is Forces:
        return learner()
    if not isinstance(learner, Learner):
        raise HeedfulError(f"learner must be hf.Bayes() or hf.Forces(), not {learner!r}")
    return learner


def settings_of(learner: Any) -> dict[str, Any]:
    """A learner's settings, as values that JSON can hold."""
    return {key: np.asarray(value).item() for key, value in asdict(learner).items()}
