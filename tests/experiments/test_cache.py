"""The cache of compiled code is never a reason to fail."""

import errno
import os

import numba
import pytest
from numba.core import caching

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
