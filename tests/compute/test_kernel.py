import os
import subprocess
import sys

import pytest

HELPER = """
from heedful.compute.kernel import inline
@inline
def amount():
    return {}
"""
CALLER = """
from heedful.compute.kernel import kernel
from helper import amount
@kernel
def answer():
    return amount()
"""
REPORT = "from caller import answer; print(answer(), sum(answer.stats.cache_hits.values()))"


def run(folder, code=REPORT):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": str(folder)}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).split()


def test_a_kernel_is_cached_until_a_file_it_depends_on_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    assert run(tmp_path) == ["1", "0"]
    assert run(tmp_path) == ["1", "1"]
    (tmp_path / "helper.py").write_text(HELPER.format(22))
    assert run(tmp_path) == ["22", "0"]


def test_a_kernel_runs_when_its_cache_cannot_be_written(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    no_room = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (64, 64)); "
    assert run(tmp_path, no_room + REPORT) == ["1", "0"]


def test_a_cached_kernel_loads_without_numbas_compiler(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    report = REPORT + "; import sys; print('numba.np.linalg' in sys.modules)"
    assert run(tmp_path, report) == ["1", "0", "True"]
    assert run(tmp_path, report) == ["1", "1", "False"]


def test_a_changed_constant_reaches_a_kernel_through_files_without_kernels(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER.replace("amount()", "amount"))
    (tmp_path / "helper.py").write_text("\nfrom settings import (\n    amount,\n)\n")
    for amount in ("1", "2"):
        (tmp_path / "settings.py").write_text(f"amount = {amount}\n")
        assert run(tmp_path) == [amount, "0"]


@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbi", 40), ("nbc", 0), ("nbc", 200)])
def test_a_damaged_cache_is_rebuilt(tmp_path, suffix, kept):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    run(tmp_path)
    [path] = tmp_path.rglob(f"*.{suffix}")
    os.truncate(path, kept)
    assert run(tmp_path) == ["1", "0"]
    assert run(tmp_path) == ["1", "1"]
