"""A daemon of 0.1.0, run from the git history, is still there after the upgrade."""

import shutil
import subprocess
from pathlib import Path

import pytest

from openharness_client import OpenHarnessError
from tests.support.sandbox import is_gone, wait_until
from tests.support.transcripts import Claude, Codex

CHECKOUT = Path(__file__).parents[3]
RELEASE = "a8bebee"
PACKAGES = ("client/openharness_client", "daemon/openharness_daemon")


@pytest.fixture
def site(sandbox, tmp_path):
    """The folder in which the running daemon is installed."""
    archive = subprocess.run(
        ["git", "archive", RELEASE, *PACKAGES], cwd=CHECKOUT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the git history")
    site = tmp_path / "site"
    site.mkdir()
    subprocess.run(
        ["tar", "-x", "--strip-components=1"], input=archive.stdout, cwd=site, check=True
    )
    # It read JSON with comments through a package that is no longer installed.
    (site / "json5.py").write_text("from json import loads\n")
    Claude(sandbox.home, "/p/app", id="one").turn()
    sandbox.run("python", "-m", "openharness_daemon.main", "--detach", env={"PYTHONPATH": site})
    assert sandbox.call("sessions.list")
    return site


def upgrade(site):
    for package in PACKAGES:
        shutil.rmtree(site / Path(package).name)
        shutil.copytree(CHECKOUT / package, site / Path(package).name)


@pytest.mark.parametrize("files", ["kept", "replaced", "removed"])
def test_it_is_replaced_by_the_first_query(sandbox, site, files):
    earlier = sandbox.daemon_pid()
    if files == "replaced":
        upgrade(site)
    elif files == "removed":
        shutil.rmtree(site)
        with pytest.raises(OpenHarnessError):
            sandbox.call("daemon.status")
    Codex(sandbox.home, "/p/app", id="two").turn()

    listed = sandbox.json("sessions")

    assert {session["sessionId"] for session in listed} == {"one", "two"}
    assert is_gone(earlier)
    assert sandbox.json("status")["version"] != "0.1.0"
    assert "INFO stopped" in (sandbox.state_dir / "daemon.log").read_text()


def test_it_stays_while_its_job_runs_even_with_its_files_replaced(sandbox, site):
    earlier, project = sandbox.daemon_pid(), sandbox.repo("app")
    agent = sandbox.folder("bin") / "claude"
    agent.write_text("#!/bin/sh\ntouch ~/started\nwhile [ ! -e ~/go ]; do sleep 0.1; done\n")
    agent.chmod(0o755)
    env = sandbox.env | {"PATH": f"{agent.parent}:{sandbox.env['PATH']}"}
    plan = sandbox.call("harness.plan", project=project, goal="Fix it", env=env)
    sandbox.call("harness.generate", planId=plan["id"], yes=True, activate=True, env=env)
    job = sandbox.call("jobs.start", project=project, task="Wait", env=env)
    wait_until((sandbox.home / "started").exists)
    upgrade(site)
    (site / "openharness_daemon/rpc/methods/daemon.py").unlink()

    assert sandbox.json("sessions")[0]["sessionId"] == "one"
    refusal = sandbox.ohctl("call", "sessions.list", '{"novelty": 1}', check=False).stderr
    assert "still version 0.1.0" in refusal
    assert job["id"] in sandbox.ohctl("daemon", "stop", check=False).stderr
    assert sandbox.daemon_pid() == earlier

    (sandbox.home / "go").touch()
    sandbox.call("jobs.wait", jobId=job["id"])
    wait_until(lambda: sandbox.json("sessions") and is_gone(earlier))
    assert sandbox.json("jobs", "show", job["id"])["task"] == "Wait"
