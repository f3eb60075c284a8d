"""A run of the tests fails if it leaves a process or a temporary file behind."""

import os
import sys

import pytest

from tests.support.leftovers import SYSTEM_TMP
from tests.support.sandbox import CHECKOUT, is_gone, wait_until

pytestmark = pytest.mark.slow

UNTIDY = """
import os, pathlib, subprocess, tempfile

def test_it(tmp_path):
    tempfile.mkdtemp()
    if name := os.environ.get("LEAVE_FILE"):
        pathlib.Path(name).touch()
    if name := os.environ.get("LEAVE_PROCESS"):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(["sleep", "300"], env={"HOME": tmp_path}, **quiet)
        pathlib.Path(name).write_text(str(process.pid))
"""


def run_tests(sandbox, **env):
    (sandbox.home / "test_untidy.py").write_text(UNTIDY)
    env |= {"PYTHONPATH": CHECKOUT, "TMPDIR": sandbox.folder("tmp")}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = 1
    argv = (sys.executable, "-m", "pytest", "-p", "tests.support.run_folder", "test_untidy.py")
    done = sandbox.run(*argv, env=env, check=False)
    assert "1 passed" in done.stdout
    assert not list(sandbox.folder("tmp").iterdir())
    return done


def test_what_a_test_puts_in_its_temporary_directory_is_removed(sandbox):
    assert run_tests(sandbox).returncode == 0


def test_a_process_that_is_left_fails_the_run_and_is_ended(sandbox):
    done = run_tests(sandbox, LEAVE_PROCESS=sandbox.home / "pid")

    assert (done.returncode, "LEFT BEHIND sleep 300" in done.stdout) == (1, True)
    wait_until(lambda: is_gone(int((sandbox.home / "pid").read_text())))


def test_a_file_that_is_left_in_tmp_fails_the_run_in_ci(sandbox):
    file = SYSTEM_TMP / f"openharness-left-by-{os.getpid()}"
    try:
        done = run_tests(sandbox, LEAVE_FILE=file, CI="true")
    finally:
        file.unlink(missing_ok=True)

    assert (done.returncode, f"LEFT BEHIND {file}" in done.stdout) == (1, True)
