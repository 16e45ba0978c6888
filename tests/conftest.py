import os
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
