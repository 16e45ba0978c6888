import pytest

import heedful as hf
from tests.cluster.sites import local_cluster, write_site


@pytest.fixture(scope="package")
def client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture(scope="package")
def tables(tmp_path_factory):
    """`hf.read`'s arguments for a generated site, whose ratings are shuffled over five parts."""
    return write_site(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="package")
def data(tables):
    return hf.read(**tables)
