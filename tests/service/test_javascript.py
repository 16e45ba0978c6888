"""The JavaScript in the manual, run by Node against a real service."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.service.running import KEY

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.skipif(shutil.which("node") is None, reason="there is no node on PATH")
def test_the_manuals_javascript_runs(serve, stays, tmp_path):
    service = serve(stays)
    expected = service.read("recommendations", user="ann", n=5, where="price<=200")["items"]
    pages = "".join((DOCS / name).read_text() for name in ("service.md", "outcomes.md"))
    script = tmp_path / "site.mjs"
    script.write_text("".join(re.findall(r"^```js\n(.*?)^```", pages, re.DOTALL | re.MULTILINE)))
    settings = os.environ | {"HEEDFUL_URL": str(service.base_url), "HEEDFUL_API_KEY": KEY}
    done = subprocess.run(["node", script], env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert expected[0]["title"] in done.stdout
    assert "There is nothing to compare with" in done.stdout
    [arm] = service.read("outcomes")["arms"]
    assert (arm["people"], arm["lists"], arm["clicks"], arm["purchases"]) == (3, 4, 1, 1)
