import pytest

from heedful.models.registry import MODELS
from tests.recommender.town import fresh


@pytest.fixture(params=MODELS)
def each(request):
    """A recommender of its own for the test, with each model in turn."""
    return fresh(request.param)


@pytest.fixture
def rec():
    return fresh("htpf")
