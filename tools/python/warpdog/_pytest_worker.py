"""In a worker: gives each test its timeouts, and fails it with any report that has come while it ran."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import Any, Generator

import pytest

from warpdog import _command
from warpdog._command import Report

REPORT_PROPERTY = "warpdog_report"


def mark_of_a_hang(directory: Path, test: str) -> Path:
    """A file that all workers see."""
    return directory.parent / hashlib.sha256(test.encode(errors="replace")).hexdigest()


def fail_with(reports: list[Report], result: Any) -> bool:
    """Takes the reports, and returns whether any has failed the test. Warnings become a section of its output."""
    failures = [
        report for report in reports if report.is_error or (result.failed and report.cut_short & {result.nodeid, ""})
    ]
    result.sections += [("warpdog", report.text()) for report in reports if report not in failures]
    if failures:
        result.outcome = "failed"
        result.longrepr = "\n\n".join(report.text() for report in failures)
        result.user_properties = [*result.user_properties, *((REPORT_PROPERTY, report.id) for report in failures)]
        vars(result).pop("wasxfail", None)
    for report in reports:
        report.path.unlink()
    return bool(failures)


def _timeouts_of(item: pytest.Item) -> list[str]:
    given: dict[str, object] = {}
    for marker in reversed(list(item.iter_markers("warpdog"))):
        if marker.args or not marker.kwargs.keys() <= {"stall_timeout", "kernel_timeout"}:
            raise _command.Refusal("warpdog: the marker takes only stall_timeout=T and kernel_timeout=T")
        given.update(marker.kwargs)
    return [f"--{name.replace('_', '-')}={'off' if time is None else time}" for name, time in given.items()]


class Worker:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._timeouts: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        # Some of pytest-xdist's schedulers hand out a test again after its worker has ended.
        if mark_of_a_hang(self._directory, item.nodeid).exists():
            pytest.skip("it has hung in this run")
        try:
            timeouts = _timeouts_of(item)
            if timeouts != self._timeouts:
                _command.run("timeouts", *timeouts)
        except _command.Refusal as refusal:
            raise pytest.fail.Exception(str(refusal), pytrace=False) from None
        self._timeouts = timeouts

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        reports = _command.reports_in(self._directory)
        # No later test could use the GPU. The controller finds the report, and starts another worker.
        if any(os.getpid() in report.ended for report in reports):
            os._exit(1)
        fail_with(reports, outcome.get_result())
