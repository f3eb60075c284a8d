import configparser
import os
import plistlib
import shutil
import subprocess
import tempfile

import pytest

from openharness_client.setup.service.systemd import Systemd
from tests.client.setup.support import findings, settings_of, use_service_manager, write
from tests.support.sandbox import BIN, is_gone

UNIT = ".config/systemd/user/openharnessd.service"
PLIST = "Library/LaunchAgents/local.openharness.daemon.plist"
needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed"
)


@pytest.fixture(params=["systemctl", "launchctl"])
def manager(request, sandbox, tmp_path):
    folder = tmp_path / request.param
    use_service_manager(sandbox, folder, request.param)
    sandbox.env["OPENHARNESS_HOME"] = str(sandbox.home / "my state 100%h")
    return folder


def service_file(sandbox, manager):
    return sandbox.home / (UNIT if manager.name == "systemctl" else PLIST)


def service_pid(manager):
    return int((manager / "pid").read_text())


def verify(unit):
    """What systemd makes of the unit; it fails on any line that it does not understand."""
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [shutil.which("systemd-analyze"), "--user", "verify", "--recursive-errors=no", unit],
            env={"HOME": scratch, "XDG_RUNTIME_DIR": scratch, "SYSTEMD_LOG_LEVEL": "debug"},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_service_takes_over_from_a_daemon_that_a_client_started(sandbox, manager):
    sandbox.start_daemon()
    first = sandbox.daemon_pid()

    sandbox.ohctl("init", "--yes")

    assert is_gone(first)
    assert sandbox.json("status")["pid"] == service_pid(manager)
    assert (manager / "notified").read_text().startswith("READY=1")
    assert (manager / "enabled").exists()


@pytest.mark.slow
def test_a_second_init_leaves_the_service_running_and_a_changed_one_restarts_it(sandbox, manager):
    sandbox.ohctl("init", "--yes")
    first = service_pid(manager)

    assert not findings(sandbox.ohctl("init", "--json"), "changed")
    assert sandbox.daemon_pid() == first

    sandbox.ohctl("init", env={"CODEX_HOME": sandbox.home / "moved"})
    assert sandbox.daemon_pid() == service_pid(manager) != first
    assert str(sandbox.home / "moved") in service_file(sandbox, manager).read_text()


@pytest.mark.slow
def test_a_client_starts_the_daemon_through_the_service_that_serves_it(sandbox, manager):
    sandbox.ohctl("init", "--yes")
    sandbox.ohctl("daemon", "stop")

    assert sandbox.json("status")["pid"] == service_pid(manager)

    sandbox.ohctl("daemon", "stop")
    sandbox.env["OPENHARNESS_HOME"] = str(sandbox.home / "another")
    assert sandbox.json("status")["pid"] != service_pid(manager)


def test_uninstall_stops_disables_and_removes_it(sandbox, manager):
    before = settings_of(sandbox)
    sandbox.ohctl("init", "--yes")

    sandbox.ohctl("uninstall")

    assert sandbox.daemon_pid() is None
    assert not (manager / "enabled").exists()
    assert settings_of(sandbox) == before


@pytest.mark.slow
def test_it_is_removed_even_after_the_state_directory_was_deleted(sandbox, manager):
    sandbox.ohctl("init", "--yes", env={"PATH": sandbox.env["PATH"] + ":/another/shell"})
    sandbox.ohctl("daemon", "stop")
    shutil.rmtree(sandbox.state_dir)

    sandbox.ohctl("uninstall")

    assert not service_file(sandbox, manager).exists()
    assert not (manager / "enabled").exists()


@pytest.mark.slow
def test_a_file_that_the_user_changed_is_kept(sandbox, manager):
    sandbox.ohctl("init", "--yes")
    path = service_file(sandbox, manager)
    changed = path.read_text() + "\n"
    path.write_text(changed)

    sandbox.ohctl("init", "--yes")
    sandbox.ohctl("uninstall")

    assert path.read_text() == changed
    assert not (manager / "enabled").exists()


@pytest.mark.slow
def test_a_refusal_is_reported_and_the_agents_are_still_set_up(sandbox, manager, home):
    (manager / "fail-enable").touch()

    done = sandbox.ohctl("init", "--json", check=False)

    assert done.returncode == 1
    assert "enable was refused" in findings(done, "error")[0]["message"]
    assert "codex" in {each["subject"] for each in findings(done, "changed")}


@pytest.mark.slow
def test_doctor_tells_a_stopped_service_from_a_disabled_one(sandbox, manager, home):
    def state():
        done = sandbox.ohctl("doctor", "--json", check=False)
        found = findings(done, "ok", "warning", "error")
        return next(each["status"] for each in found if each["subject"] == "service")

    sandbox.ohctl("init", "--yes")
    assert state() == "ok"
    sandbox.ohctl("daemon", "stop")
    assert state() == "warning"
    (manager / "enabled").unlink()
    assert state() == "error"
    sandbox.ohctl("init", "--yes")
    assert state() == "ok"


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--no-service", "--dry-run"])
def test_these_flags_install_no_service(sandbox, manager, flag):
    sandbox.ohctl("init", flag)

    assert not service_file(sandbox, manager).exists()
    assert not (manager / "enabled").exists()


@pytest.mark.slow
def test_without_a_manager_init_says_so_and_succeeds(sandbox, home):
    assert "clients start the daemon on demand" in sandbox.ohctl("init", "--yes").stdout
    assert not (home / UNIT).exists()
    assert sandbox.json("status")["pid"]


@pytest.mark.slow
def test_the_plist_restarts_after_a_crash_only(sandbox, tmp_path):
    use_service_manager(sandbox, tmp_path / "manager", "launchctl")
    sandbox.ohctl("init", "--yes")

    agent = plistlib.loads((sandbox.home / PLIST).read_bytes())

    assert agent["ProgramArguments"] == [str(BIN / "openharnessd"), "--replace"]
    assert agent["RunAtLoad"] is True
    assert agent["KeepAlive"] == {"SuccessfulExit": False}


@pytest.mark.slow
@needs_systemd
def test_systemd_accepts_the_installed_unit(sandbox, tmp_path):
    use_service_manager(sandbox, tmp_path / "manager", "systemctl")
    sandbox.ohctl("init", "--yes")

    understood = verify(sandbox.home / UNIT)

    assert "Type: notify" in understood
    assert "Restart: on-failure" in understood


@needs_systemd
@pytest.mark.parametrize("name", ["my tools", "100%h", "it's", 'a"b\\c', "猫 $HOME"])
def test_systemd_reads_any_path_as_it_is(tmp_path, name):
    daemon = write(tmp_path / name / "openharnessd", "#!/bin/sh\n")
    os.chmod(daemon, 0o755)
    text = Systemd().render(str(daemon), {"OPENHARNESS_HOME": str(tmp_path / name)})

    understood = verify(write(tmp_path / "openharnessd.service", text))

    assert f"Environment: OPENHARNESS_HOME={tmp_path / name}\n" in understood
    command = next(line for line in understood.splitlines() if "Command Line:" in line)
    assert str(daemon).replace("\\", "") in command.replace("\\", "").replace("$$", "$")


@pytest.mark.slow
def test_what_the_service_cannot_do_is_said_with_the_way_out(sandbox, manager):
    def fixes(*command):
        notes = findings(sandbox.ohctl(*command, "--json", check=False), "note")
        return " ".join(each["fix"] for each in notes if each["subject"] == "service")

    way_out = "loginctl enable-linger" if manager.name == "systemctl" else "Full Disk Access"
    write(manager / "user", "Linger=no\n")
    assert way_out in fixes("init")
    assert way_out in fixes("doctor")

    write(manager / "user", "Linger=yes\n")
    assert "linger" not in fixes("doctor")


@needs_systemd
def test_a_program_that_fails_at_once_reaches_the_start_limit(tmp_path):
    text = Systemd().render(str(BIN / "openharnessd"), {})
    verify(write(tmp_path / "openharnessd.service", text))
    unit = configparser.ConfigParser()
    unit.read_string(text)

    # systemd's timers may fire late, and Python takes a moment to fail.
    one_round = unit.getint("Service", "RestartSec") + 2
    starts = unit.getint("Unit", "StartLimitBurst") + 1
    assert starts * one_round < unit.getint("Unit", "StartLimitIntervalSec")
