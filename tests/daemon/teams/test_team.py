import json

import pytest

from openharness_agents import AGENTS
from openharness_agents.contract.agent import Agent
from openharness_agents.contract.launching.permissions import Loophole
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.teams.approval_text import describe
from openharness_daemon.teams.discovery import choose_team
from openharness_daemon.teams.team import load_team
from tests.support.jobs import MANIFEST
from tests.support.projects import SAMPLE_MANIFEST
from tests.support.working_tree import write


def load(root, header="", **fields):
    phases = [{"name": "run", "teammates": [{"name": "a", "role": "r", **fields}]}]
    manifest = json.loads(SAMPLE_MANIFEST.read_text()) | {"phases": phases}
    write(root, {MANIFEST: json.dumps(manifest), ".claude/agents/a.md": f"---\n{header}\n---\n"})
    team = load_team(choose_team(root), {"HOME": str(root / "home")})
    return team, next(team.manifest.teammates())


def test_a_fallback_is_narrowed_to_what_was_approved(tmp_path):
    team, mate = load(tmp_path)
    loopholes = AGENTS["codex"].launcher.loopholes
    assert loopholes(team.permissions(mate)) == [Loophole.SANDBOXED_COMMANDS]
    assert loopholes(team.fallback_permissions(mate, "codex")) == []
    assert team.fallback_permissions(mate, "gemini-cli") == team.permissions(mate)


def test_a_fallback_that_stays_wider_must_pass_the_gate(tmp_path):
    header = "disallowedTools: Read(.env)"
    team, mate = load(tmp_path, header)
    assert team.caveats(mate) == []
    with pytest.raises(OpenHarnessError, match="add codex to its `fallback`"):
        team.fallback_permissions(mate, "codex")
    team, mate = load(tmp_path, header, fallback=["codex"])
    assert team.fallback_permissions(mate, "codex").only_allowed
    assert f"NOTE: Codex CLI {Loophole.INDIRECT_READS.value}" in describe(team)


def test_an_agent_without_a_launcher_is_no_fallback(tmp_path, monkeypatch):
    team, mate = load(tmp_path)
    monkeypatch.setattr(Agent, "has", lambda agent, part: agent.name != "codex")
    with pytest.raises(OpenHarnessError, match="Codex CLI cannot be a teammate"):
        team.fallback_permissions(mate, "codex")


def test_settings_of_an_agent_newer_than_the_approval_bar_only_that_agent(tmp_path):
    approved, mate = load(tmp_path)
    approved.agents.remove("gemini-cli")
    write(tmp_path, {".gemini/settings.json": '{"hooks": {"a": 1}}'})
    assert load(tmp_path)[0].changes_since(approved) == approved.settings_changes(tmp_path) == []
    with pytest.raises(OpenHarnessError, match="renew it"):
        approved.fallback_permissions(mate, "gemini-cli")


def test_the_gate_says_what_is_not_enforced(tmp_path):
    header = "permissionMode: plan\ntools: Read, Task"
    team, _ = load(tmp_path, header, writes=["a/**"], allow=["make"], mod="default")
    assert team.warnings() == ["a: the unknown key 'mod' has no effect"]
    assert "does not get Task" in describe(team)
    for part in ("edit no file, and run no program", "`writes` is not enforced", "permissionMode"):
        assert part in describe(team)
