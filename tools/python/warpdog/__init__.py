"""A deadlock detector for CUDA kernels: the command, its headers and a pytest plug-in."""

from pathlib import Path

__all__ = ["get_command", "get_include"]

_ROOT = Path(__file__).resolve().parent


def get_include() -> str:
    """The directory for `#include <warpdog/warpdog.hpp>`."""
    return str(_ROOT / "include")


def get_command(name: str = "warpdog") -> str:
    """The path of one of its programs."""
    return str(_ROOT / "bin" / name)
