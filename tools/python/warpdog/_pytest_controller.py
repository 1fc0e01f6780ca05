"""In pytest's own process: starts the workers under warpdog, and gives a test whose worker was ended its report."""

from __future__ import annotations

import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

import pytest

from warpdog import get_command
from warpdog._command import reports_in
from warpdog._pytest_worker import REPORT_PROPERTY, fail_with, mark_of_a_hang

# As pytest-xdist allows for each worker. Hangs do not count.
_CRASHES_PER_WORKER = 4


class Controller:
    def __init__(self, config: pytest.Config, run_options: list[str]) -> None:
        self._files = tempfile.TemporaryDirectory(prefix="warpdog-pytest-")
        config.add_cleanup(self._files.cleanup)
        self._hung: list[tuple[str, str]] = []
        self._outside_tests: list[str] = []
        self._have_collected: set[str] = set()
        workers = max(len(config.option.tx), 1)
        self._crashes_left = _CRASHES_PER_WORKER * workers
        config.option.tx = [self._worker(Path(self._files.name, str(slot)), run_options) for slot in range(workers)]
        if config.option.dist == "no":
            config.option.dist = "load"
        if config.option.maxworkerrestart is None:
            config.option.maxworkerrestart = sys.maxsize
        else:
            self._crashes_left = sys.maxsize

    @staticmethod
    def _worker(directory: Path, run_options: list[str]) -> str:
        """The command is in a script, since a worker's specification cannot quote."""
        directory.mkdir()
        command = [get_command(), "run", *run_options, "--hand-over-to", str(directory), "--", sys.executable]
        script = directory / "start"
        script.write_text(f'exec {shlex.join(command)} "$@"\n', errors="surrogateescape")
        return f"popen//python=sh {shlex.quote(str(script))}//warpdog_directory={directory}"

    @staticmethod
    def _directory_of(worker: Any) -> Path:
        return Path(worker.gateway.spec.warpdog_directory)

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["warpdog_directory"] = str(self._directory_of(node))

    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        self._have_collected.add(node.gateway.id)

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if not error:
            return
        failures = [report for report in reports_in(self._directory_of(node)) if report.is_error or report.cut_short]
        if failures and node.gateway.id not in self._have_collected:
            text = failures[0].text()
            failures[0].path.unlink()
            pytest.exit("a kernel hung during collection\n" + text, pytest.ExitCode.TESTS_FAILED)
        self._crashes_left -= 0 if failures else 1
        if self._crashes_left < 0:
            pytest.exit("too many workers have crashed; see --max-worker-restart", pytest.ExitCode.TESTS_FAILED)

    @pytest.hookimpl(tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any) -> None:
        directory = self._directory_of(report.node)
        if fail_with(reports_in(directory), report):
            # Otherwise JUnit calls it an error of the set-up, and the terminal heads it with its file.
            report.when = "call"
            report.location = (*report.location[:2], ".".join(crashitem.split("::")[1:]))
            mark_of_a_hang(directory, crashitem).touch()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._hung += [(report.nodeid, str(id)) for name, id in report.user_properties if name == REPORT_PROPERTY]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """The workers have ended by now, and may have hung in doing so."""
        left = [report for slot in Path(self._files.name).iterdir() for report in reports_in(slot) if report.is_error]
        self._outside_tests = [report.text() for report in left]
        if left and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for text in self._outside_tests:
            terminalreporter.section("warpdog: a hang outside any test")
            terminalreporter.write_line(text)
        if self._hung:
            terminalreporter.section("warpdog: tests that hung")
        for test, id in self._hung:
            printable = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in test)
            terminalreporter.write_line(f"{printable}  (warpdog report {id})" if id else printable)
