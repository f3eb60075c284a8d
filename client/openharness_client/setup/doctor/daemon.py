"""Checks the daemon, and names the session files that it cannot use."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from openharness_client import Client, OpenHarnessError
from openharness_client.results import FileProblem, Status
from openharness_client.setup import history, offline
from openharness_client.setup.doctor.roots import check_roots, check_watch_limit, check_watches
from openharness_client.setup.findings import Finding, attempt
from openharness_client.setup.record import check_writable
from openharness_client.version import VERSION
from openharness_client.wire import launch, paths

STATUS_TIMEOUT_SECONDS = 15
MOST_FILES_NAMED = 20


def check_daemon(state_dir: str) -> list[Finding]:
    if failure := attempt("daemon", None, lambda: check_writable(state_dir)):
        return failure + check_roots([])
    if not launch.is_running(state_dir):
        return [
            Finding("daemon", "note", "not running; any query starts it"),
            *check_roots([]),
            *check_watch_limit(),
            *attempt("files", None, lambda: _check_without_daemon(state_dir)),
        ]
    if version := paths.other_version(state_dir):
        message = f"running as version {version}, from another installation than this {VERSION}"
        fix = "run `ohctl daemon restart`, once no job is running"
        return [Finding("daemon", "warning", message, state_dir, fix), *check_roots([])]
    try:
        with Client(state_dir, start=False, on_wait=_deadline(STATUS_TIMEOUT_SECONDS)) as client:
            status = client.daemon.status()
        with Client(state_dir, start=False) as client:
            problems = client.daemon.diagnose()
            warnings = client.daemon.warnings(search_path=os.environ.get("PATH"), wait=True)
            others = [*_check_access(client), *history.check(client.sessions.list(limit=0))]
    except OpenHarnessError as error:
        pid = (paths.recorded_daemon(state_dir) or ("its pid",))[0]
        fix = f"run `ohctl daemon restart`; if that fails, end the process {pid}"
        finding = Finding("daemon", "error", f"running, but failing: {error}", fix=fix)
        return [finding, *check_roots([])]
    roots = status["roots"]
    files = _file_findings(problems, status.get("skippedRecords", 0))
    findings = _check_status(status) + check_roots(roots) + check_watches(roots)
    return findings + _format_findings(warnings) + files + others


def _check_access(client: Client) -> list[Finding]:
    """Ask for one project in each of the folders that macOS guards."""
    projects = [Path(project["path"]) for project in client.projects.list(limit=0)]
    findings = []
    for folder in (Path.home() / name for name in ("Desktop", "Documents", "Downloads")):
        try:
            if project := next((path for path in projects if path.is_relative_to(folder)), None):
                client.sessions.latest(project=project)
        except OpenHarnessError as error:
            fix = "give the daemon access, then run `ohctl daemon restart`"
            findings.append(Finding("projects", "error", str(error), folder, fix))
    return findings


def _deadline(seconds: float) -> Callable[[], None]:
    end = time.monotonic() + seconds

    def give_up_when_late() -> None:
        if time.monotonic() > end:
            raise OpenHarnessError(f"no answer within {seconds} seconds")

    return give_up_when_late


def _check_without_daemon(state_dir: str) -> list[Finding]:
    report = offline.report(state_dir)
    findings = _problem_findings(state_dir, report["problems"]) + _format_findings(
        report["warnings"]
    )
    files = _file_findings(report["files"], report.get("skippedRecords", 0))
    return [*findings, *files, *history.check(report["sessions"])]


def _check_status(status: Status) -> list[Finding]:
    message = f"running: version {status['version']}, pid {status['pid']}"
    findings = [Finding("daemon", "ok", message, status["stateDir"])]
    return findings + _problem_findings(status["stateDir"], status["problems"])


def _problem_findings(state_dir: str, problems: list[str]) -> list[Finding]:
    fix = f"see {os.path.join(state_dir, paths.LOG_NAME)}"
    return [Finding("daemon", "warning", text, fix=fix) for text in problems]


def _format_findings(warnings: list[str]) -> list[Finding]:
    fix = "until a release knows this change, look for missing sessions in the agent itself"
    return [Finding("formats", "warning", line, fix=fix) for line in warnings]


def _file_findings(problems: list[FileProblem], skipped_records: int) -> list[Finding]:
    problems = sorted(problems, key=lambda problem: problem["kind"] != "unreadable")
    findings = [_file_finding(problem) for problem in problems[:MOST_FILES_NAMED]]
    if more := len(problems) - len(findings):
        fix = "list them all with `ohctl call daemon.diagnose`"
        findings.append(Finding("files", "warning", f"and {more:,} more", fix=fix))
    if skipped_records:
        # A torn line is normal, and a changed format has a warning of its own.
        count = "1 record" if skipped_records == 1 else f"{skipped_records:,} records"
        message = f"{count} skipped as damaged, too large or not understood"
        findings.append(Finding("files", "ok", message))
    return findings or [Finding("files", "ok", "every session file is readable and understood")]


def _file_finding(problem: FileProblem) -> Finding:
    path, reason = problem["path"], problem["reason"]
    if problem["kind"] == "unreadable":
        fix = "check its permissions; if the agent itself can read it, upgrade OpenHarness"
        return Finding("files", "error", f"cannot be read: {reason}", path, fix)
    fix = "upgrade OpenHarness; a file that is no session does no harm"
    return Finding("files", "warning", f"format not understood: {reason}", path, fix)
