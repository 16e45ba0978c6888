import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_folder():
    folder = os.environ.get("HEEDFUL_DATA")
    if not folder or not Path(folder, "epinions").is_dir():
        pytest.skip("HEEDFUL_DATA does not name a folder with the public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def released(public_folder, tmp_path_factory):
    """The model files and the database that the first release wrote. Copy what you change."""
    packed = public_folder.parent / "releases" / "61b8dd7.tar.xz"
    if not packed.is_file():
        pytest.skip("the released files are not in a folder `releases` beside HEEDFUL_DATA")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(packed) as archive:
        archive.extractall(folder, filter="data")
    return folder
