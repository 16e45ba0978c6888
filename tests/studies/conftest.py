import pytest

import heedful as hf


@pytest.fixture(scope="session")
def social():
    """Generated data in which people follow, and copy, those who share their tastes."""
    return hf.generate(400, 300, 5_000, 3_000, times=True)
