"""The daemon, the roots that it reads, its watches, and the files that it cannot use."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from openharness_agents import AGENTS, home_of, roots_of
from openharness_client import Client, OpenHarnessError
from openharness_client.results import FileProblem, RootStatus, Status
from openharness_client.setup import history
from openharness_client.setup.findings import Finding, attempt
from openharness_client.setup.record import check_writable
from openharness_client.version import VERSION
from openharness_client.wire import launch, paths

STATUS_PATIENCE_SECONDS = 15
MOST_FILES_NAMED = 20
_LIMITS = {"max_user_watches": 524288, "max_user_instances": 1024}


def check_daemon(state_dir: str) -> list[Finding]:
    if trouble := attempt("daemon", None, lambda: check_writable(state_dir)):
        return trouble + _check_roots([])
    if not launch.is_running(state_dir):
        return [
            Finding("daemon", "note", "not running; any query starts it"),
            *_check_roots([]),
            *_check_watch_limit(),
            *_check_without_daemon(state_dir),
        ]
    if version := paths.other_version(state_dir):
        message = f"running as version {version}, from another installation than this {VERSION}"
        fix = "run `ohctl daemon restart`, once no job is running"
        return [Finding("daemon", "warning", message, state_dir, fix), *_check_roots([])]
    try:
        with Client(state_dir, start=False, on_wait=_deadline(STATUS_PATIENCE_SECONDS)) as client:
            status = client.daemon.status()
        with Client(state_dir, start=False) as client:
            problems = client.daemon.diagnose()
            warnings = client.daemon.warnings(search_path=os.environ.get("PATH"), wait=True)
            others = [*_check_access(client), *history.check(client.sessions.list(limit=0))]
    except OpenHarnessError as error:
        pid = (paths.recorded_daemon(state_dir) or ("its pid",))[0]
        fix = f"run `ohctl daemon restart`; if that fails, end the process {pid}"
        failure = Finding("daemon", "error", f"running, but failing: {error}", fix=fix)
        return [failure, *_check_roots([])]
    roots = status["roots"]
    findings = _check_status(status) + _check_roots(roots) + _check_watches(roots)
    return findings + _formats(warnings) + _files(problems) + others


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
    argv = [sys.executable, "-P", "-m", "openharness_daemon.process.checkup", state_dir]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        fix = "run `ohctl daemon start`, then this again"
        return [Finding("files", "error", f"could not be checked: {cause}", fix=fix)]
    report = json.loads(done.stdout)
    findings = _problems(state_dir, report["problems"]) + _formats(report["warnings"])
    return [*findings, *_files(report["files"]), *history.check(report["sessions"])]


def _check_status(status: Status) -> list[Finding]:
    message = f"running: version {status['version']}, pid {status['pid']}"
    findings = [Finding("daemon", "ok", message, status["stateDir"])]
    return findings + _problems(status["stateDir"], status["problems"])


def _problems(state_dir: str, problems: list[str]) -> list[Finding]:
    fix = f"see {os.path.join(state_dir, paths.LOG_NAME)}"
    return [Finding("daemon", "warning", text, fix=fix) for text in problems]


def _check_roots(served: list[RootStatus]) -> list[Finding]:
    roots = {path: agent for agent, path in roots_of()}
    roots |= {root["path"]: root["agent"] for root in served}
    return [
        _check_root(agent, path)
        for path, agent in roots.items()
        if agent in AGENTS and (os.path.lexists(path) or _awaits_its_home(agent, path))
    ]


def _awaits_its_home(agent: str, path: str) -> bool:
    return path == home_of(agent) and bool(shutil.which(AGENTS[agent].command))


def _check_root(agent: str, path: str) -> Finding:
    if not os.path.lexists(path):
        return Finding("root", "note", f"not there yet; {agent} is picked up when it is", path)
    is_database = os.path.isfile(path) and path in AGENTS[agent].source.tops(path).values()
    if not (is_database or os.path.isdir(path)):
        return Finding(
            "root",
            "error",
            "does not lead to a folder",
            path,
            "check the path, and where its link leads",
        )
    if not os.access(path, os.R_OK if is_database else os.R_OK | os.X_OK):
        return Finding("root", "error", "cannot be read", path, f"chmod u+rx {shlex.quote(path)}")
    return Finding("root", "ok", f"holds the files of {agent}", path)


def _check_watches(roots: list[RootStatus]) -> list[Finding]:
    findings = []
    for root in roots:
        if problem := root["watchProblem"]:
            limit = next((name for name in _LIMITS if name in problem), None)
            fix = _raise(limit) if limit else "run `ohctl daemon restart`"
            message = f"{problem} (answers stay current)"
            findings.append(Finding("watches", "warning", message, root["path"], fix))
    return findings or [Finding("watches", "ok", "no limit is reached")]


def _check_watch_limit() -> list[Finding]:
    """Without a daemon to ask: Linux takes one watch for each folder."""
    try:
        limit = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text())
    except OSError:
        return []
    tops = [top for name, root in roots_of() for top in AGENTS[name].source.tops(root).values()]
    needed = sum(1 for top in tops for _ in os.walk(top))
    message = f"up to {needed:,} are needed, and the limit is {limit:,}"
    if needed > limit:
        return [Finding("watches", "warning", message, fix=_raise("max_user_watches"))]
    return [Finding("watches", "ok", message)]


def _raise(limit: str) -> str:
    return f"sudo sysctl fs.inotify.{limit}={_LIMITS[limit]}, then `ohctl daemon restart`"


def _formats(warnings: list[str]) -> list[Finding]:
    fix = "until a release knows this change, look for missing sessions in the agent itself"
    return [Finding("formats", "warning", line, fix=fix) for line in warnings]


def _files(problems: list[FileProblem]) -> list[Finding]:
    problems = sorted(problems, key=lambda problem: problem["kind"] != "unreadable")
    findings = [_file(problem) for problem in problems[:MOST_FILES_NAMED]]
    if more := len(problems) - len(findings):
        fix = "list them all with `ohctl call daemon.diagnose`"
        findings.append(Finding("files", "warning", f"and {more:,} more", fix=fix))
    return findings or [Finding("files", "ok", "every session file is readable and understood")]


def _file(problem: FileProblem) -> Finding:
    path, reason = problem["path"], problem["reason"]
    if problem["kind"] == "unreadable":
        fix = "check its permissions; if the agent itself can read it, upgrade OpenHarness"
        return Finding("files", "error", f"cannot be read: {reason}", path, fix)
    fix = "upgrade OpenHarness; a file that is no session does no harm"
    return Finding("files", "warning", f"format not understood: {reason}", path, fix)
