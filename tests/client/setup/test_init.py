import json
import os
import tomllib

import pytest

from openharness_agents.contract.launching.registration import TOOLS
from openharness_client.cli.commands.system import init_flow
from openharness_client.setup import grants
from openharness_mcp_shim import definitions
from tests.client.setup.support import (
    CLAUDE,
    CODEX,
    GEMINI,
    PERMISSIONS,
    SETTINGS,
    converse,
    findings,
    init,
    servers,
    settings_of,
    snapshot,
    write,
)
from tests.support.sandbox import BIN


@pytest.fixture
def may_read(sandbox, monkeypatch):
    monkeypatch.setenv("OPENHARNESS_HOME", str(sandbox.state_dir))
    return lambda agent, project="/p/app": grants.read_allowed(agent, str(project))


def rules(home):
    return json.loads((home / PERMISSIONS).read_text())["permissions"]["allow"]


def test_the_tools_that_we_allow_are_the_shims_and_all_read_only():
    assert sorted(TOOLS) == sorted(tool["name"] for tool in definitions.TOOLS)
    assert all(tool["annotations"]["readOnlyHint"] for tool in definitions.TOOLS)


@pytest.mark.slow
def test_yes_allows_our_tools_and_nothing_else(sandbox, home, may_read):
    said = init(sandbox).stdout

    assert rules(home) == ["Bash(ls)", *(f"mcp__openharness__{tool}" for tool in TOOLS)]
    assert "sessionRetention" not in (home / GEMINI).read_text()
    assert not may_read(None)
    assert "~/.codex/config.toml" in said
    assert "Review what Claude Code just did" in said


def test_the_grant_is_the_reading_commands_and_can_be_taken_back(sandbox, home, may_read):
    init(sandbox)
    without = {name: (home / name).read_text() for name in SETTINGS}
    policy = home / ".gemini/policies/openharness-read.toml"

    init(sandbox, "--allow-read")
    names = ("brief", "show", "recall", "recap")
    commands = [f"{program} {name}" for program in ("ohctl", BIN / "ohctl") for name in names]
    assert rules(home)[5:] == [f"Bash({command} *)" for command in commands]
    assert [rule["commandPrefix"] for rule in tomllib.loads(policy.read_text())["rule"]] == [
        commands
    ]
    assert may_read("codex")

    init(sandbox, "--no-allow-read")
    assert {name: (home / name).read_text() for name in SETTINGS} == without
    assert not policy.exists()
    assert not may_read(None)


def test_a_project_is_spelled_as_on_a_disk_that_ignores_case(sandbox, monkeypatch):
    project, exists = sandbox.folder("MyApp"), os.path.lexists
    found = str(project).lower()
    monkeypatch.setattr(os.path, "lexists", lambda path: path.lower() == found or exists(path))

    assert init_flow._project(str(project.with_name("myapp"))) == project


@pytest.mark.slow
@pytest.mark.parametrize(("read", "keep"), [("", "y"), ("Y", "")])
def test_a_person_is_asked_about_the_grant_and_the_history(sandbox, home, may_read, read, keep):
    code, shown = converse(sandbox, ["init"], read, keep, "")

    assert code == 0
    assert "Gemini CLI deletes a session after 30 days" in shown
    assert "openharness" in servers(home / CLAUDE)
    assert may_read("claude-code") == bool(read)
    assert ("cleanupPeriodDays" in (home / PERMISSIONS).read_text()) == bool(keep)


def test_a_no_and_a_dry_run_change_nothing(sandbox, home):
    before = snapshot(home)

    assert converse(sandbox, ["init"], "y", "y", "n")[0] == 1
    planned = findings(init(sandbox, "--dry-run", "--allow-read", "--json"), "planned")

    assert snapshot(home) == before
    changed = findings(init(sandbox, "--allow-read", "--json"), "changed")
    assert [each["path"] for each in planned] == [each["path"] for each in changed]


def test_only_installed_or_named_agents_are_set_up(sandbox, may_read):
    assert "is installed" in init(sandbox).stdout
    assert settings_of(sandbox) == {}

    init(sandbox, "--agent", "Codex-CLI", "--allow-read")

    assert list(settings_of(sandbox)) == [".codex", CODEX]
    assert may_read("codex")
    assert not may_read("claude-code")


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        ["--agent", "vim"],
        ["--project", "gone"],
        ["--project", "~"],
        ["--project", "..", "--keep-history"],
    ],
)
def test_misuse_changes_nothing(sandbox, home, flags):
    before = snapshot(home)
    done = init(sandbox, *flags, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert snapshot(home) == before


def test_a_project_gets_no_path_of_this_machine_and_the_user_no_change(sandbox, home, may_read):
    project, outside = sandbox.folder("app"), home.parent / "outside"
    outside.mkdir()

    done = init(sandbox, "--project", ".", "--allow-read", cwd=project, env={"CODEX_HOME": outside})

    assert "Gemini CLI reads no rules from a project" in done.stdout
    written = b"".join(filter(None, snapshot(project).values())).decode()
    assert all(path not in written for path in (str(home), str(BIN), str(outside)))
    assert servers(project / ".mcp.json")["openharness"]["command"] == "openharness"
    assert {name: (home / name).read_text() for name in SETTINGS} == SETTINGS
    assert may_read("codex", project / "src")
    assert not may_read("codex", f"{project}-2")

    sandbox.ohctl("uninstall", "--project", project)
    assert snapshot(project) == {}
    assert not may_read("codex", project)


@pytest.mark.slow
def test_a_harness_command_of_the_users_own_is_never_touched(sandbox, home):
    path = write(home / ".claude/commands/harness.md", "mine")
    init(sandbox), sandbox.ohctl("uninstall")
    assert path.read_text() == "mine"

    path.unlink()
    init(sandbox)
    changed = write(path, path.read_text() + "and mine").read_text()
    init(sandbox), sandbox.ohctl("uninstall")
    assert path.read_text() == changed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (PERMISSIONS, "{// note\n}", "comments"),
        (GEMINI, "\ufeff{}", "byte order mark"),
        (GEMINI, '{"mcp": {"allowed": ["docs"]}}', "shuts the server out"),
        (CODEX, '[mcp_servers.openharness]\ncommand = "openharness"\nenabled = false', "off"),
    ],
)
def test_what_keeps_the_agent_from_using_our_entry_is_said(sandbox, home, name, text, words):
    write(home / name, text)
    [warning] = findings(init(sandbox, "--json"), "warning")
    assert words in warning["message"]
