"""The cache of compiled code is never a reason to fail."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import caching

import pnacq
from pnacq.experiments.engine.cache import keep_on_disk


def triple(number):
    return 3 * number


def came_from_disk():
    """Compile and call it, as a new process would."""
    function = numba.njit(triple)
    keep_on_disk(function)
    assert function(14) == 42
    return bool(function.stats.cache_hits)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: bytes(range(256)),
    "a hole": lambda data: data[:100] + bytes(100) + data[200:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_replaced(tmp_path, suffix, damage):
    assert not came_from_disk()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [came_from_disk(), came_from_disk()] == [False, True]


def test_a_full_disk_only_costs_time(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    came_from_disk()
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    monkeypatch.setattr(os, "replace", full)
    assert [came_from_disk(), came_from_disk()] == [False, False]


def test_no_folder_for_the_cache_only_costs_time(monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(caching.tempfile, "TemporaryFile", read_only)
    assert [came_from_disk(), came_from_disk()] == [False, False]


def test_an_edit_of_a_kernel_is_compiled_wherever_it_lives(tmp_path):
    """In a copy of the package, with a kernel and a constant of its own in a new folder."""
    package = tmp_path / "pnacq"
    shutil.copytree(Path(pnacq.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "elsewhere").mkdir()
    (package / "elsewhere/outer.py").write_text(
        "from pnacq.elsewhere.inner import inner\ndef outer(parts):\n    return inner()\n"
    )
    script = (
        "from pnacq.elsewhere.outer import outer\n"
        "from pnacq.experiments.engine.compiler import compiled\n"
        "function = compiled(outer, ())\n"
        "print(function(()), len(function.stats.cache_hits))"
    )

    def run(value):
        source = f"from pnacq.kernel import kernel\n@kernel\ndef inner():\n    return {value}\n"
        (package / "elsewhere/inner.py").write_text(source)
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        words = [sys.executable, "-c", script]
        return subprocess.run(
            words, cwd=tmp_path, env=environment, capture_output=True, text=True
        ).stdout.split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
