"""`make run` needs no compiler: on each platform, all that the lock file installs comes as a wheel."""

import re
import tomllib
from pathlib import Path

import pytest
from packaging.markers import Marker
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

PACKAGES = tomllib.loads((Path(__file__).parents[1] / "uv.lock").read_text(encoding="utf-8"))["package"]
PLATFORMS = {
    ("linux", "x86_64"): "manylinux.*_x86_64",
    ("linux", "aarch64"): "manylinux.*_aarch64",
    ("darwin", "x86_64"): "macosx_.*_(x86_64|universal2)",
    ("darwin", "arm64"): "macosx_.*_(arm64|universal2)",
    ("win32", "AMD64"): "win_amd64",
}


def installed(environment):
    """The packages that pnacq, its extras and its development group bring in."""
    (project,) = (package for package in PACKAGES if package["name"] == "pnacq")
    groups = *project["optional-dependencies"].values(), *project["dev-dependencies"].values()
    wanted, found = [need for group in (project["dependencies"], *groups) for need in group], {}
    while wanted:
        need = wanted.pop()
        if need["name"] in found or ("marker" in need and not Marker(need["marker"]).evaluate(environment)):
            continue
        (package,) = (
            each
            for each in PACKAGES
            if each["name"] == need["name"] and need.get("version") in (None, each["version"])
        )
        found[need["name"]] = package
        wanted += package.get("dependencies", [])
    return found


def has_wheel(package, minor, platform_pattern):
    offered = {
        tag
        for wheel in package.get("wheels", [])
        for tag in parse_wheel_filename(wheel["url"].rpartition("/")[2])[3]
    }
    platforms = ["any", *(tag.platform for tag in offered if re.fullmatch(platform_pattern, tag.platform))]
    usable = {
        *cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *compatible_tags((3, minor), f"cp3{minor}", platforms),
    }
    return bool(offered & usable)


@pytest.mark.parametrize("minor", [11, 12, 13, 14])
@pytest.mark.parametrize(("system", "machine"), PLATFORMS)
def test_every_locked_package_has_a_wheel(system, machine, minor):
    if (system, machine) == ("darwin", "x86_64") and minor > 13:
        pytest.skip("numba's last release for Intel Macs is for Python 3.13 and earlier")
    packages = installed(
        {
            "sys_platform": system,
            "platform_machine": machine,
            "os_name": "nt" if system == "win32" else "posix",
            "python_version": f"3.{minor}",
            "python_full_version": f"3.{minor}.0",
        }
    )
    assert {"numba", "llvmlite", "scipy", "pytest"} <= packages.keys()
    pattern = PLATFORMS[system, machine]
    assert [name for name, each in packages.items() if not has_wheel(each, minor, pattern)] == []
