"""What the pytest plug-in asks of the command."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from warpdog import get_command


class Refusal(Exception):
    """The command has failed, and this is its line."""


def run(*arguments: str) -> str:
    done = subprocess.run([get_command(), *arguments], stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    if done.returncode != 0:
        raise Refusal(done.stderr.strip().replace(" (see warpdog --help)", ""))
    return done.stdout


@dataclass(frozen=True)
class Report:
    path: Path
    id: str
    is_error: bool
    cut_short: frozenset[str]
    """The tests in which somebody else has ended a stall; the id is empty if it is not known."""
    ended: frozenset[int]
    """The processes whose GPU context it has ended."""

    def text(self) -> str:
        return run("report", str(self.path)).rstrip()


def reports_in(directory: Path) -> list[Report]:
    """Those that `warpdog run` has handed over there, the oldest first."""
    return [_read(path) for path in sorted(directory.glob("*.json"))]


def _read(path: Path) -> Report:
    report = json.loads(path.read_bytes())
    findings = report["findings"]
    is_error = any(finding["severity"] == "error" for finding in findings)
    cut_short = frozenset(finding.get("test", "") for finding in findings if finding["action"] == "interrupted")
    ended = frozenset(finding["process"] for finding in findings if finding["action"] in ("aborted", "killed"))
    return Report(path, report["id"], is_error, cut_short, ended)
