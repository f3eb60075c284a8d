"""Claude Code also loads hooks and MCP servers from outside the project's own folder."""

import json

import pytest

from tests.support.jobs import Project, mate
from tests.support.working_tree import write

pytestmark = pytest.mark.slow

SERVERS = {"mcpServers": {"x": {"command": "true"}}}
HOOKS = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "true"}]}]}}


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("../.mcp.json", SERVERS),
        ("../../.mcp.json", SERVERS),
        ("../.claude/settings.local.json", HOOKS),
        ("../../main/.claude/settings.local.json", HOOKS),
    ],
)
def test_the_approval_covers_settings_above_the_project(sandbox, path, content):
    main = sandbox.repo("main")
    sandbox.git(main, "worktree", "add", "../linked")
    project = Project(sandbox, main.parent / "linked" / "api")
    project.team(mate("one"))
    env = project.program("claude", "true")
    project.ohctl("harness", "activate", "--yes", env=env)
    write(project.root, {path: json.dumps(content)})
    said = project.refusal("run", "--task", "Go", env=env)
    assert f"{path} ({next(iter(content))}) was added" in said
