"""A pytest plugin that keeps a run in one temporary folder, and fails a run that leaves anything.

With `--basetemp DIR`, the files of the tests that failed stay in DIR.
"""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.leftovers import SYSTEM_TMP, kill_processes, running_commands, temporary_files


class RunFolder:
    """The main process of pytest has one of these. Its workers use subfolders."""

    def __init__(self, config):
        self.older_pids, self.older_files = set(psutil.pids()), temporary_files()
        self.path = Path(tempfile.mkdtemp(prefix="oh-tests-")).resolve()
        self.tests = Path(config.option.basetemp or self.path / "t").resolve()
        config.option.basetemp = str(self.tests)
        os.environ["TMPDIR"] = tempfile.tempdir = str(self.path)
        config.add_cleanup(lambda: remove_tree(self.path))
        self.left = []

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session):
        self.left = running_commands(self.tests, self.older_pids)
        kill_processes(self.tests, self.older_pids)
        remove_tree(self.path)
        with contextlib.suppress(OSError):  # All Codex servers share this folder.
            (SYSTEM_TMP / f"codex-daemon-{os.getuid()}").rmdir()
        # Outside CI, a new file may belong to the developer's own agents or to another run.
        if os.environ.get("CI") == "true":
            self.left += sorted(temporary_files() - self.older_files)
        if self.left:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        for leftover in self.left:
            terminalreporter.line(f"LEFT BEHIND {leftover}", red=True)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(RunFolder(config))


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    """Unlike pytest's own, this path is short enough for sockets, and a passed test's files go."""
    path, failures = tmp_path_factory.mktemp("t"), request.session.testsfailed
    yield path
    if request.session.testsfailed == failures:
        remove_tree(path)
        path.mkdir(exist_ok=True)  # No later test gets this path, so no cache can confuse them.


def remove_tree(folder):
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Some tests, and Go, make folders read-only.
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)
