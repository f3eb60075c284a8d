import os
import re
import signal
import sys

import pytest

from openharness_agents import AGENTS
from openharness_client.setup.doctor import daemon, probe, roots
from tests.client.setup.support import CODEX, GEMINI, SETTINGS, findings, init, snapshot, write
from tests.support.conditions import patched_python
from tests.support.sandbox import BIN
from tests.support.transcripts import Claude

DENIES_DOCUMENTS = """
import os, sys

def deny(event, args):
    if event == "os.scandir" and "/Documents/" in str(args[0]):
        raise PermissionError(1, "Operation not permitted", os.fspath(args[0]))

sys.addaudithook(deny)
"""


def doctor(sandbox):
    done = sandbox.ohctl("doctor", "--json", check=False)
    assert all(each["fix"] for each in findings(done, "warning", "error"))
    assert done.returncode == bool(findings(done, "error"))
    return done


def test_a_sound_set_up_passes_and_nothing_is_started_or_changed(sandbox, home):
    init(sandbox, "--allow-read")
    before = snapshot(home)

    done = doctor(sandbox)

    assert not findings(done, "warning", "error")
    assert sum("lists 4 tools" in each["message"] for each in findings(done, "ok")) == 3
    assert snapshot(home) == before


def test_before_init_the_fix_is_init(sandbox, home):
    [error] = findings(doctor(sandbox), "error")
    assert "openharness init" in error["fix"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "words"),
    [
        (None, "cannot be started"),
        ("echo 'No module named x' >&2", "No module named x"),
        ("echo hello; sleep 60", "does not answer as an MCP server"),
        (
            """echo '{"id":1,"result":{}}'; echo '{"id":2,"result":{"tools":[]}}'; sleep 60""",
            "does not list get_agent_sessions",
        ),
    ],
)
def test_a_broken_command_is_found_by_starting_it_and_init_mends_it(sandbox, home, script, words):
    init(sandbox)
    if script:
        write(home / "old/openharness", f"#!/bin/sh\n{script}\n").chmod(0o755)
    text = (home / CODEX).read_text()
    write(home / CODEX, text.replace(str(BIN / "openharness"), str(home / "old/openharness")))

    [error] = findings(doctor(sandbox), "error")

    assert error["path"] == str(home / CODEX)
    assert words in error["message"]
    init(sandbox)
    assert doctor(sandbox).returncode == 0


def test_a_silent_command_is_given_up_on(monkeypatch, tmp_path):
    monkeypatch.setattr(probe, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(probe.ProbeError, match="did not answer"):
        probe.list_tools(["/bin/sleep", "600"], {}, tmp_path)


def test_a_lost_registration_and_a_broken_file_are_errors(sandbox, home):
    init(sandbox)
    write(home / CODEX, SETTINGS[CODEX]), write(home / GEMINI, "{")

    errors = findings(doctor(sandbox), "error")

    assert [each["path"] for each in errors] == [str(home / CODEX), str(home / GEMINI)]


@pytest.mark.slow
@pytest.mark.parametrize("running", [True, False])
def test_unreadable_and_unknown_files_and_a_dead_root_are_named(sandbox, home, running):
    init(sandbox, "--agent", "codex")
    day = home / ".codex/sessions/2026/01/02"
    unreadable = write(day / "rollout-a.jsonl.zst", "not zstd")
    unknown = write(day / "rollout-b.jsonl", '{"format": 2}\n' * 3)
    sandbox.env["CLAUDE_CONFIG_DIR"] = str(home / "dead")
    (home / "dead").symlink_to(home / "nowhere")
    if running:
        sandbox.start_daemon()

    found = {each["path"]: each for each in findings(doctor(sandbox), "warning", "error")}

    assert found[str(unreadable)]["status"] == found[str(home / "dead")]["status"] == "error"
    assert "format not understood" in found[str(unknown)]["message"]
    assert bool(sandbox.daemon_pid()) == running


@pytest.mark.slow
def test_a_damaged_database_is_named_before_and_after_it_is_set_aside(sandbox, home):
    def warning():
        [found] = findings(doctor(sandbox), "warning")
        return found["message"]

    init(sandbox)
    write(sandbox.state_dir / "state.db", "no database" * 100)
    before = snapshot(home)
    assert "state.db is damaged" in warning()
    assert snapshot(home) == before

    sandbox.ohctl("jobs", "list")
    assert "kept as" in warning()
    sandbox.ohctl("daemon", "stop")
    assert "kept as" in warning()


@pytest.mark.slow
def test_another_server_of_our_name_is_not_started(sandbox, home):
    init(sandbox)
    write(home / CODEX, '[mcp_servers.openharness]\ncommand = "touch"\nargs = ["started"]\n')

    [error] = findings(doctor(sandbox), "error")

    assert "rename" in error["fix"]
    assert not (home / "started").exists()


def test_a_reached_watch_limit_comes_with_the_command_that_raises_it():
    problem = "the limit on watchers is reached (fs.inotify.max_user_instances)"
    [finding] = roots.check_watches([{"path": "/h/.codex", "watchProblem": problem}])
    assert "sysctl fs.inotify.max_user_instances=" in finding.fix


@pytest.mark.slow
def test_a_frozen_daemon_is_reported(sandbox, monkeypatch):
    monkeypatch.setenv("HOME", str(sandbox.home))
    monkeypatch.setattr(daemon, "STATUS_TIMEOUT_SECONDS", 0)
    sandbox.start_daemon()
    pid = sandbox.daemon_pid()
    os.kill(pid, signal.SIGSTOP)
    try:
        finding = daemon.check_daemon(str(sandbox.state_dir))[0]
    finally:
        os.kill(pid, signal.SIGCONT)

    assert finding.status == "error"
    assert str(pid) in finding.fix


@pytest.mark.slow
@pytest.mark.parametrize("command", ["doctor", "init --yes --no-service"])
def test_a_full_state_disk_is_named_and_no_settings_are_blamed(sandbox, home, command):
    if sys.platform != "linux" or sandbox.run("unshare", "-Urm", "true", check=False).returncode:
        pytest.skip("needs user namespaces")
    sandbox.env["OPENHARNESS_HOME"] = str(sandbox.folder("disk") / "state")
    before = snapshot(home)
    fill = "mount -t tmpfs -o size=64k none work/disk && cat /dev/zero >work/disk/all"

    done = sandbox.run(
        "unshare", "-Urm", "sh", "-c", f"{fill}; ohctl {command} --json", check=False
    )

    error = findings(done, "error")[0]
    assert done.returncode == 1
    assert f"{sandbox.state_dir}: No space left" in error["message"]
    assert snapshot(home) == before


@pytest.mark.slow
def test_a_project_that_macos_keeps_from_the_daemon_is_named(sandbox, home):
    project = home / "Documents/app"
    project.mkdir(parents=True)
    Claude(home, project).turn()
    init(sandbox, "--agent", "codex")
    sandbox.ohctl("daemon", "start", env=patched_python(sandbox, "denying", DENIES_DOCUMENTS))

    [error] = findings(doctor(sandbox), "error")

    assert error["path"] == str(project.parent)
    assert "Full Disk Access" in error["message"]


@pytest.mark.slow
def test_an_agent_that_is_not_installed_is_not_mentioned(sandbox):
    (sandbox.home / ".codex").mkdir()

    said = "".join(sandbox.ohctl(command, check=False).stdout for command in ("status", "doctor"))

    assert [agent for agent in AGENTS if re.search(rf"\b{agent}\b", said)] == ["codex"]
    roots = sandbox.json("status")["roots"]
    assert [root["agent"] for root in roots] == list(AGENTS)
