"""Other people's settings are never damaged."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from openharness_client.setup import files
from tests.client.setup.support import (
    CLAUDE,
    CODEX,
    GEMINI,
    PERMISSIONS,
    SETTINGS,
    findings,
    init,
    servers,
    settings_of,
    snapshot,
    write,
)
from tests.support.sandbox import BIN

REGISTRIES = (CLAUDE, CODEX, GEMINI)
SPELLINGS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no-last-newline": str.rstrip,
}


def only_additions(old, new):
    rest = iter(new)
    return all(byte in rest for byte in old)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_init_only_adds_and_uninstall_gives_back_every_byte(sandbox, home, spelling):
    for name, text in SETTINGS.items():
        write(home / name, SPELLINGS[spelling](text))
    before = settings_of(sandbox)

    init(sandbox, "--allow-read", "--keep-history")

    for name in SETTINGS:
        new = (home / name).read_bytes()
        assert only_additions(before[name], new)
        assert new.count(b"\r") == (new.count(b"\n") if spelling == "crlf" else 0)
    for name in REGISTRIES:
        assert list(servers(home / name)) == ["docs", "openharness"]
    sandbox.ohctl("uninstall")
    assert settings_of(sandbox) == before


@pytest.mark.slow
@pytest.mark.parametrize("text", ["", "\n", "{}", "{\n}\n"])
def test_empty_settings_come_back_as_they_were(sandbox, home, text):
    write(home / GEMINI, text)
    init(sandbox)
    assert list(servers(home / GEMINI)) == ["openharness"]
    sandbox.ohctl("uninstall")
    assert (home / GEMINI).read_text() == text


def test_uninstall_keeps_what_the_user_changed_since(sandbox, home):
    def edit(text):
        return text.replace("docs-mcp", "new-mcp").replace("Bash(ls)", "Bash(pwd)")

    init(sandbox, "--allow-read")
    for name in SETTINGS:
        write(home / name, edit((home / name).read_text()))
    addition = '\n# mine\n[mcp_servers.late]\ncommand = "x"\n'
    write(home / CODEX, (home / CODEX).read_text() + addition)

    sandbox.ohctl("uninstall")

    for name, text in SETTINGS.items():
        assert (home / name).read_text() == edit(text) + (addition if name == CODEX else "")


def test_a_second_init_writes_nothing(sandbox, home):
    init(sandbox, "--allow-read")
    before, times = snapshot(home), [(home / name).stat().st_mtime_ns for name in SETTINGS]

    assert not findings(init(sandbox, "--json"), "changed")
    assert not findings(init(sandbox, "--json", "--allow-read"), "changed")

    assert snapshot(home) == before
    assert [(home / name).stat().st_mtime_ns for name in SETTINGS] == times


def test_symlinks_and_modes_survive_and_each_file_is_backed_up(sandbox, home):
    for number, name in enumerate(SETTINGS):
        target = write(home / "dotfiles" / str(number), SETTINGS[name])
        target.chmod(0o640)
        (home / name).unlink()
        (home / name).symlink_to(target)

    changed = {each["path"]: each for each in findings(init(sandbox, "--json"), "changed")}

    for name, text in SETTINGS.items():
        backup = Path(changed[str(home / name)]["backup"])
        assert (home / name).is_symlink()
        assert "openharness" in (home / name).read_text()
        assert (home / name).stat().st_mode & 0o777 == 0o640
        assert (backup.read_text(), backup.stat().st_mode & 0o777) == (text, 0o600)
    assert len(os.listdir(home / "dotfiles")) == len(SETTINGS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (CLAUDE, '{"mcpServers": {', "line 1"),
        (CLAUDE, "// note\n{}", "line 1: a comment"),
        (CLAUDE, '{"numStartups": NaN}', "NaN is no number"),
        (GEMINI, '{"a": [-Infinity]}', "-Infinity is no number"),
        (CLAUDE, '{"mcpServers": []}', "`mcpServers` is not"),
        (CODEX, "a = 1\n[broken\n", "line 2"),
        (CODEX, '[mcp_servers.openharness]\ncommand = "oh"\n', "another server"),
        (CLAUDE, '{"mcpServers":{"openharness":{"command":"openharness","args":["x"]}}}', "other"),
        (GEMINI, '// note\n{"a": 1,}', "line 2"),
        (GEMINI, "{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_named_and_left_while_the_others_are_set_up(
    sandbox, home, name, content, cause
):
    before = write(home / name, content).read_bytes()

    done = init(sandbox, "--json", check=False)

    [error] = findings(done, "error")
    assert (done.returncode, error["path"]) == (1, str(home / name))
    assert cause in error["message"]
    assert (home / name).read_bytes() == before
    assert all("openharness" in servers(home / other) for other in REGISTRIES if other != name)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_not_replaced(sandbox, home):
    (home / CODEX).chmod(0o444)
    [error] = findings(init(sandbox, "--json", check=False), "error")
    assert "read-only" in error["message"]
    assert (home / CODEX).read_text() == SETTINGS[CODEX]
    assert not list(sandbox.state_dir.glob("settings-backups/config.toml*"))


@pytest.mark.slow
def test_uninstall_can_be_finished_once_a_broken_file_is_mended(sandbox, home):
    init(sandbox)
    good = (home / CODEX).read_text()
    write(home / CODEX, good + "[broken")

    assert sandbox.ohctl("uninstall", "--purge", check=False).returncode == 1
    write(home / CODEX, good)
    sandbox.ohctl("uninstall")

    assert (home / CODEX).read_text() == SETTINGS[CODEX]


@pytest.mark.slow
def test_the_users_own_registration_and_rules_are_given_back(sandbox, home):
    own = '[mcp_servers.openharness]\ncommand = "openharness" # mine\ntool_timeout_sec = 9\n'
    rules = '{"permissions": {"allow": ["mcp__openharness__search_sessions"]}}'
    write(home / CODEX, own), write(home / PERMISSIONS, rules)

    init(sandbox)
    entry = servers(home / CODEX)["openharness"]
    assert (entry["command"], entry["tool_timeout_sec"]) == (str(BIN / "openharness"), 9)
    for name in (CODEX, PERMISSIONS):
        write(home / name, "\n" + (home / name).read_text())
    sandbox.ohctl("uninstall")

    assert (home / CODEX).read_text() == "\n" + own
    assert (home / PERMISSIONS).read_text() == "\n" + rules


@pytest.mark.slow
def test_what_the_user_added_to_our_entry_outlasts_an_update(sandbox, home):
    init(sandbox, env={"CLAUDE_CONFIG_DIR": home / "moved"})
    write(home / CODEX, (home / CODEX).read_text() + "tool_timeout_sec = 9\n")

    init(sandbox)

    entry = servers(home / CODEX)["openharness"]
    assert entry["tool_timeout_sec"] == 9
    assert "env" not in entry


@pytest.mark.slow
def test_a_server_that_took_our_name_since_is_neither_changed_nor_removed(sandbox, home):
    init(sandbox)
    theirs = write(home / CODEX, '[mcp_servers.openharness]\ncommand = "oh"\n').read_text()

    assert init(sandbox, check=False).returncode == 1
    done = sandbox.ohctl("uninstall", "--json")

    assert (home / CODEX).read_text() == theirs
    assert "codex" not in {each["subject"] for each in findings(done, "ok", "changed")}


@pytest.mark.slow
def test_the_variables_that_the_user_passes_to_the_server_stay(sandbox, home):
    own = '[mcp_servers.openharness]\ncommand = "openharness"\nenv_vars = ["MINE"]\n'
    write(home / CODEX, own)

    init(sandbox)
    assert servers(home / CODEX)["openharness"]["env_vars"][:2] == ["MINE", "OPENHARNESS_HOME"]
    write(home / CODEX, (home / CODEX).read_text().replace('"]', '", "LATER"]'))
    assert not findings(init(sandbox, "--json"), "changed")
    sandbox.ohctl("uninstall")

    assert (home / CODEX).read_text() == own.replace('"MINE"', '"MINE", "LATER"')


@pytest.mark.slow
@pytest.mark.parametrize("after_init", [False, True])
def test_limits_that_the_user_set_on_our_server_are_not_lifted(sandbox, home, after_init):
    limits = {"trust": False, "includeTools": ["get_agent_session"]}
    if after_init:
        init(sandbox)
    entry = {"command": "openharness", **limits}
    write(home / GEMINI, json.dumps({"mcpServers": {"openharness": entry}}))

    for _ in range(2):
        [warning] = findings(init(sandbox, "--json"), "warning")

    assert "`trust` is off" in warning["message"]
    assert servers(home / GEMINI)["openharness"].items() >= limits.items()


@pytest.mark.slow
def test_init_waits_for_claude_codes_lock_and_keeps_its_write(sandbox, home):
    lock = home / ".claude.json.lock"
    lock.mkdir()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(init, sandbox)
        time.sleep(2)
        assert (home / CLAUDE).read_text() == SETTINGS[CLAUDE]
        write(home / CLAUDE, '{"numStartups": 8}')
        lock.rmdir()
        running.result()

    settings = json.loads((home / CLAUDE).read_text())
    assert (settings["numStartups"], list(settings["mcpServers"])) == (8, ["openharness"])
    assert not lock.exists()


@pytest.mark.slow
def test_the_lock_of_a_dead_process_is_taken_over(sandbox, home):
    (home / ".claude.json.lock").mkdir()
    os.utime(home / ".claude.json.lock", (0, 0))
    init(sandbox)
    assert "openharness" in servers(home / CLAUDE)


def test_a_file_that_changed_since_it_was_read_is_not_replaced(tmp_path):
    path = write(tmp_path / "settings", "theirs")
    assert not files.replace(path, "what we read", "ours")
    assert snapshot(tmp_path) == {"settings": b"theirs"}


@pytest.mark.slow
def test_several_inits_at_once_leave_one_record(sandbox, home):
    before = settings_of(sandbox)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda agent: init(sandbox, "--agent", agent), ["claude", "codex", "gemini"]))
    sandbox.ohctl("uninstall")
    assert settings_of(sandbox) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers.docs]\ncommand = "docs"\nenv = { A = "1", }\n',
        '[mcp_servers.docs]\ncommand = "docs\\e"\nenv = {\n  A = "1", # one\n  B = "2",\n}\n',
        'mcp_servers = {\n  docs = { command = "docs", }, # ours\n}\n',
        'mcp_servers = { docs = { command = "docs" }, }\n',
    ],
)
def test_toml_1_1_is_edited_like_any_other(sandbox, text):
    path = write(sandbox.home / CODEX, text)
    init(sandbox)
    assert list(servers(path)) == ["docs", "openharness"]

    write(path, "# mine\n" + path.read_text())
    sandbox.ohctl("uninstall")
    assert list(servers(path)) == ["docs"]
    assert path.read_text().count("#") == text.count("#") + 1


@pytest.mark.slow
def test_uninstall_gives_back_every_byte_without_the_backups(sandbox, home):
    write(home / CODEX, SETTINGS[CODEX].rstrip())
    write(home / PERMISSIONS, '{"cleanupPeriodDays": null}')
    before = settings_of(sandbox)
    init(sandbox, "--keep-history")
    shutil.rmtree(sandbox.state_dir / "settings-backups")

    sandbox.ohctl("uninstall")

    assert settings_of(sandbox) == before
