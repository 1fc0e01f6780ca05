"""`python -m warpdog`, and the commands that pip installs."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from warpdog import get_command


def _become(name: str) -> NoReturn:
    # Python ignores these, and the program that is watched would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    command = get_command(name)
    # As it was before Python added a locale to it.
    variables = (each.partition(b"=") for each in Path("/proc/self/environ").read_bytes().split(b"\0"))
    os.execve(command, [command, *sys.argv[1:]], {name: value for name, _, value in variables if name})


def main() -> NoReturn:
    _become("warpdog")


def compile_for_cpu() -> NoReturn:
    _become("warpdog-cpu-c++")


if __name__ == "__main__":
    main()
