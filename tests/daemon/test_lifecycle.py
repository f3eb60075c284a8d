import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from openharness_daemon.service import LOG_BYTES
from tests.support.conditions import background, patched_python, paused
from tests.support.jobs import Project, mate
from tests.support.sandbox import is_gone, wait_until
from tests.support.transcripts import Claude, ids

PRETEND_VERSION = """
import sys, types
sys.modules["openharness_client.version"] = types.SimpleNamespace(VERSION="{}", __file__="")
"""


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.slow
def test_detaching_returns_with_the_daemon_on_record(sandbox):
    slow_child = """import os, time
os.register_at_fork(after_in_child=lambda: (os.close(1), os.close(2), time.sleep(1)))"""

    sandbox.run("openharnessd", "--detach", env=patched_python(sandbox, "slow", slow_child))

    assert not is_gone(sandbox.daemon_pid())


def test_a_client_starts_a_private_detached_daemon(sandbox):
    status = sandbox.json("status", env={"API_KEY": "secret"})

    daemon = psutil.Process(status["pid"])
    assert (daemon.cwd(), os.getsid(daemon.pid)) == ("/", daemon.pid)
    assert "API_KEY" not in daemon.environ()
    assert (mode(status["stateDir"]), mode(status["socket"])) == (0o700, 0o600)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="macOS has another default")
@pytest.mark.parametrize(
    ("variable", "base"),
    [("", ".local/state"), ("{}/state", "state"), ("relative", ".local/state")],
)
def test_the_state_directory_follows_the_xdg_rules(sandbox, variable, base):
    env = {"XDG_STATE_HOME": variable.format(sandbox.home)}
    code = "from openharness_client.wire import paths; print(paths.state_dir())"

    printed = sandbox.run("python", "-c", code, env=env).stdout.strip()

    assert printed == str(sandbox.home / base / "openharness")


@pytest.mark.parametrize(
    ("args", "code"),
    [("daemon stop", 0), ("--help", 0), ("--version", 0), ("status --no-start", 1)],
)
def test_some_commands_never_start_it(sandbox, args, code):
    assert sandbox.ohctl(*args.split(), check=False).returncode == code
    assert not sandbox.state_dir.exists()


def test_sigterm_ends_it_cleanly_and_a_second_one_gives_way(sandbox):
    with background(sandbox, "openharnessd") as daemon:
        wait_until(lambda: sandbox.daemon_pid() == daemon.pid)
        assert "already running" in sandbox.run("openharnessd").stderr
        assert sandbox.json("status")["pid"] == daemon.pid

        daemon.terminate()

        assert daemon.wait(30) == 0
    assert not (sandbox.state_dir / "daemon.sock").exists()


def test_stop_returns_once_the_process_is_gone(sandbox):
    pid = sandbox.json("status")["pid"]

    sandbox.ohctl("daemon", "stop")

    assert is_gone(pid)


@pytest.mark.slow
def test_fifty_clients_after_a_crash_start_one_daemon(sandbox):
    sandbox.start_daemon()
    sandbox.kill_daemon()
    assert (sandbox.state_dir / "daemon.sock").exists()

    clients = [
        subprocess.Popen(["ohctl", "status", "--json"], env=sandbox.env, stdout=subprocess.PIPE)
        for _ in range(50)
    ]
    pids = {json.loads(client.communicate()[0])["pid"] for client in clients}

    assert pids == {sandbox.daemon_pid()}


@pytest.mark.slow
def test_a_state_directory_too_deep_for_a_socket(sandbox):
    sandbox.env["OPENHARNESS_HOME"] = str(sandbox.home / ("deep" * 40))
    crashed = Path(sandbox.json("status")["socket"])
    sandbox.kill_daemon()

    address = Path(sandbox.json("status")["socket"])

    assert len(str(address)) < 100
    assert (mode(address.parent), crashed.parent.exists()) == (0o700, False)
    sandbox.ohctl("daemon", "stop")
    assert not address.parent.exists()


@pytest.mark.slow
def test_a_deleted_socket_comes_back_and_a_deleted_lock_ends_the_daemon(sandbox):
    pid = sandbox.json("status")["pid"]
    (sandbox.state_dir / "daemon.sock").unlink()
    assert sandbox.json("status")["pid"] == pid

    sandbox.run("rm", "-r", sandbox.state_dir)

    assert sandbox.json("status")["pid"] != pid
    wait_until(lambda: is_gone(pid))


def test_an_unusable_state_directory_is_named(sandbox):
    (sandbox.home / "file").touch()

    done = sandbox.ohctl("status", env={"OPENHARNESS_HOME": sandbox.home / "file"}, check=False)

    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert str(sandbox.home / "file") in done.stderr


@pytest.mark.slow
def test_the_log_is_rotated(sandbox):
    sandbox.state_dir.mkdir(parents=True)
    (sandbox.state_dir / "daemon.log").write_text("x" * LOG_BYTES)

    sandbox.start_daemon()

    assert (sandbox.state_dir / "daemon.log").stat().st_size < 1000
    assert (sandbox.state_dir / "daemon.log.1").stat().st_size == LOG_BYTES


def test_a_newer_client_replaces_the_daemon_and_an_older_one_uses_it(sandbox):
    older = patched_python(sandbox, "older", PRETEND_VERSION.format("0.0.9"))
    Claude(sandbox.home, "/p/old", id="one").turn()
    sandbox.ohctl("projects", "link", "/p/old", "/p/new", env=older)
    before = sandbox.json("status", env=older)

    after = sandbox.json("status")

    assert before["version"] == "0.0.9" != after["version"]
    assert is_gone(before["pid"])
    assert ids(sandbox.json("sessions", "--project", "/p/new", env=older)) == ["one"]
    assert sandbox.daemon_pid() == after["pid"]


@pytest.mark.slow
@pytest.mark.parametrize("args", ["sessions", "daemon stop"])
def test_a_frozen_daemon_is_named(sandbox, args):
    sandbox.start_daemon()

    with paused(sandbox):
        done = sandbox.ohctl(*args.split(), env={"OPENHARNESS_DAEMON_TIMEOUT": 1}, check=False)

    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"(pid {sandbox.daemon_pid()}) has not answered" in done.stderr


@pytest.mark.slow
def test_a_slow_answer_is_waited_for_while_the_daemon_lives(sandbox):
    slow = """import time
from openharness_daemon.catalog.catalog import Catalog
Catalog.sessions = lambda *_, **__: time.sleep(8) or []"""
    sandbox.ohctl("status", env=patched_python(sandbox, "slow", slow))

    assert sandbox.json("sessions", env={"OPENHARNESS_DAEMON_TIMEOUT": 3}) == []


ON_A_MAC = """import types
from openharness_daemon.process import keychain
keychain.sys = types.SimpleNamespace(platform="darwin")"""


@pytest.mark.slow
def test_a_daemon_that_was_started_over_ssh_on_a_mac_explains_a_failed_login(sandbox):
    project = Project(sandbox)
    project.team(mate("a", agent="copilot-cli"))
    sandbox.env |= project.program("copilot", "echo No authentication information found >&2; false")

    def blames_the_keychain(env):
        sandbox.ohctl("daemon", "restart", env=env)
        teammate = project.run()["teammates"][0]
        assert teammate["failure"] == "login"
        return "Keychain" in teammate["error"]

    mac = patched_python(sandbox, "mac", ON_A_MAC)
    over_ssh = {"SSH_CONNECTION": "127.0.0.1 50000 127.0.0.1 22"}
    assert blames_the_keychain(mac | over_ssh)
    assert not blames_the_keychain(mac)
