import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write text or bytes to a file in the working folder, and return its name."""
    monkeypatch.chdir(tmp_path)

    def written(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return written
