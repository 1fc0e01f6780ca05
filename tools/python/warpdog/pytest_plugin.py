"""`pytest --warpdog`: the options. Tests run in pytest-xdist's workers, each under a `warpdog run` of its own."""

from __future__ import annotations

from pathlib import Path

import pytest

from warpdog import _command
from warpdog._pytest_controller import Controller
from warpdog._pytest_worker import Worker

_TIMEOUTS = {
    "stall": ("30s", "end a wait that shows no progress for this long, or `off` (30s)"),
    "kernel": ("", "end a kernel that runs this long (never)"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpdog", "GPU hangs")
    purpose = "fail a test whose kernel hangs, with the diagnosis, and go on in a fresh process"
    group.addoption("--warpdog", action="store_true", help=purpose)
    parser.addini("warpdog", purpose, type="bool", default=False)
    for kind, (default, meaning) in _TIMEOUTS.items():
        group.addoption(f"--warpdog-{kind}-timeout", metavar="T", help=meaning)
        parser.addini(f"warpdog_{kind}_timeout", meaning, default=default)
    parser.addini("warpdog_options", "further options of `warpdog run`", type="args", default=[])


def _is_wanted(config: pytest.Config) -> bool:
    try:
        return bool(config.getoption("warpdog") or config.getini("warpdog"))
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(f"warpdog: the ini key must be true or false: {error}") from None


def _run_options(config: pytest.Config) -> list[str]:
    options = []
    for kind in _TIMEOUTS:
        given = config.getoption(f"warpdog_{kind}_timeout")
        time = str(config.getini(f"warpdog_{kind}_timeout")) if given is None else given
        options += [f"--{kind}-timeout={time}"] if time else []
    options += config.getini("warpdog_options")
    try:
        _command.run("run", *options, "--", "true")
    except _command.Refusal as refusal:
        raise pytest.UsageError(str(refusal)) from None
    return options


def pytest_cmdline_main(config: pytest.Config) -> None:
    """It comes after pytest-xdist's, which has turned `-n` into workers."""
    runs_no_test = any(
        config.getoption(name, False)
        for name in ("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test")
    )
    if hasattr(config, "workerinput") or runs_no_test or not _is_wanted(config):
        return
    if not hasattr(config.option, "tx"):
        raise pytest.UsageError("warpdog: it needs pytest-xdist, to go on after a hang: pip install pytest-xdist")
    if config.getoption("usepdb") or config.getoption("trace"):
        raise pytest.UsageError("warpdog: tests run in other processes, where no debugger can stop; -o warpdog=false")
    if any(worker != "popen" for worker in config.option.tx):
        raise pytest.UsageError("warpdog: it starts the workers itself, so give -n in place of --tx")
    config.pluginmanager.register(Controller(config, _run_options(config)), "warpdog-controller")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "warpdog(stall_timeout=T, kernel_timeout=T): the timeouts of this test")
    directory = getattr(config, "workerinput", {}).get("warpdog_directory")
    if directory is not None:
        config.pluginmanager.register(Worker(Path(directory)), "warpdog-worker")
