"""Builds the wheel: the Python package, with what `cmake --install` gives and the libraries that it needs inside.

WARPDOG_BUILD names a tree that has been built, to take in place of a new one.
"""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

SOURCE = Path(__file__).resolve().parent

# The first glibc whose distributions all have this version of the C++ library, as manylinux counts them.
GLIBC_WITH_GLIBCXX = {29: 34, 30: 35, 31: 39, 32: 39, 33: 39}
GLIBC_WITH_A_LATER_GLIBCXX = 41


def cmake(*arguments: object) -> None:
    subprocess.run(["cmake", *map(str, arguments)], check=True)


def platform_tag(tree: Path) -> str:
    """From the versions of the symbols that its programs and libraries ask for."""
    binaries = [path for path in tree.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    asked = subprocess.run(["objdump", "-p", *binaries], check=True, capture_output=True, text=True).stdout
    glibc = max(map(int, re.findall(r"GLIBC_2\.(\d+)", asked)))
    glibcxx = max(min(GLIBC_WITH_GLIBCXX), *map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", asked)))
    needed = max(glibc, GLIBC_WITH_GLIBCXX.get(glibcxx, GLIBC_WITH_A_LATER_GLIBCXX))
    return f"manylinux_2_{needed}_{platform.machine()}"


class BuildWithCMake(build_py):  # type: ignore[misc]
    def run(self) -> None:
        package = Path(self.build_lib, "warpdog")
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        tree = os.environ.get("WARPDOG_BUILD")
        if tree is None:
            tree = self.get_finalized_command("build").build_temp
            cmake("-S", SOURCE, "-B", tree, "-DWARPDOG_TESTS=OFF")
            cmake("--build", tree, "--parallel", min(os.cpu_count() or 1, 8))
        for component in ("Unspecified", "bundled"):
            cmake("--install", tree, "--strip", "--component", component, "--prefix", package)
        shutil.rmtree(package / "lib/systemd")
        # The interpreter loads none of it, so one wheel serves all versions of Python.
        wheel = self.distribution.get_command_obj("bdist_wheel")
        wheel.plat_name, wheel.plat_name_supplied = platform_tag(package), True


setup(
    version=re.findall(r"project\(warpdog VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[0],
    cmdclass={"build_py": BuildWithCMake},
    options={"build": {"build_base": "build/python"}},
)
