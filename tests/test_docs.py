"""Each page's examples run, in order, in a folder that holds the example's tables."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import heedful as hf
from heedful.data.io.writing import write_tables

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def examples(page):
    blocks = BLOCK.findall(page.read_text())
    return [
        (kind, code) for skipped, kind, code in blocks if not skipped and kind in ("python", "sh")
    ]


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    write_tables(hf.example(), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for kind, code in examples(page):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True
            )
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
