import pytest

import heedful as hf
from heedful.cluster import mailbox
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


@pytest.fixture
def apart(monkeypatch, tmp_path):
    """The workers share no memory with the client, as when they run on other machines."""
    monkeypatch.setattr(mailbox, "FOLDER", tmp_path / "nowhere")
