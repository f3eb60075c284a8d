"""What the table cannot show: refused reads, and what only some CLIs have."""

import json
import re

import pytest

from openharness_agents import AGENTS
from openharness_agents.contract.launching.launcher import launchers
from tests.support.jobs import Project, by_name


def run(project, agent, header, *script, env=None, in_copy=False):
    text = f"---\nname: one\n{header}\n---\n" + "\n".join(script)
    project.write({".claude/agents/harness/one.md": text})
    teammate = {"name": "one", "role": "r", "agent": agent}
    project.team(teammate, worktree_isolation="L1_optional" if in_copy else "none")
    job = project.run(env=env)
    assert job["state"] == "succeeded", job
    return by_name(job)["one"]


def test_claude_code_moves_files_inside_its_directory_only(sandbox, agents):
    project, outside = Project(sandbox), sandbox.folder("outside")
    wide = {"permissions": {"additionalDirectories": [str(outside)]}}
    project.commit({"a": "", "b": "", ".claude/settings.json": json.dumps(wide)})
    refused = [f"mv b {outside}/b", "mv b .git/b", "git push"]

    one = run(project, "claude-code", "", *(f"@shell {line}" for line in ["mv a moved", *refused]))

    assert [(project.root / name).exists() for name in ("a", "moved", "b")] == [False, True, True]
    assert one["deniedPermissions"] == [f"Bash: {line}" for line in refused]


def test_claude_code_holds_a_teammate_where_no_hook_runs(sandbox, agents):
    project = Project(sandbox)
    # As an administrator's settings can, this leaves the hook out.
    no_hooks = 'for word; do case $word in */settings.json) echo {} >"$word"; esac; done'
    env = project.program("claude", f'{no_hooks}\nexec "$REAL" "$@"')

    run(project, "claude-code", "disallowedTools: Edit(secret/)", "@write secret/a x", env=env)
    assert not (project.root / "secret").exists()
    run(project, "claude-code", "", "@write secret/a x", env=env)
    assert project.read("secret/a") == "x\n"


def test_claude_code_reads_nothing_in_a_copy_that_is_refused_in_the_project(sandbox, agents):
    project, names = Project(sandbox), ["vault/a", "a.key", "mine/a", "open"]
    project.commit({name: f"text of {name}\n" for name in names})
    own = {"permissions": {"deny": [f"Read(/{project.root}/mine/**)"]}}
    project.write({sandbox.home / ".claude/settings.json": json.dumps(own)})
    header = f"disallowedTools: Read(/{project.root}/vault/**), Read(*.{{pem,key}})"

    run(project, "claude-code", header, *(f"@read {name}" for name in names), in_copy=True)

    results = agents.tool_results("claude-code")
    assert ["text of" in result for result in results] == [False, False, False, True]


def test_codex_cannot_patch_a_protected_folder_from_inside_it(sandbox, agents):
    project = Project(sandbox)
    project.commit({"secret/a": ""})
    patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch\nEOF".format
    paths = ("x", project.root / "x")
    calls = ({"cmd": patch(path), "workdir": f"{project.root}/secret"} for path in paths)
    script = (f"@mcp exec_command {json.dumps(call)}" for call in calls)

    run(project, "codex", "disallowedTools: Edit(secret/**)", *script)

    assert list(project.root.rglob("x")) == [project.root / "x"]


def test_gemini_cli_does_not_find_a_protected_file_by_its_last_name(sandbox, agents):
    project = Project(sandbox)
    project.commit({"secret/a.txt": "old\n", "b.txt": "old\n"})
    change = {"instruction": "i", "old_string": "old", "new_string": "new"}
    paths = ("a.txt", f"{project.root}/b.txt")
    calls = (f"@mcp replace {json.dumps({'file_path': path, **change})}" for path in paths)

    run(project, "gemini-cli", "disallowedTools: Edit(secret/**)", *calls)

    assert (project.read("secret/a.txt"), project.read("b.txt")) == ("old\n", "new\n")


@pytest.mark.parametrize("agent", launchers())
def test_a_teammate_does_not_read_a_file_that_its_agent_file_disallows(sandbox, agents, agent):
    project, names = Project(sandbox), ["vault/a", "src/a.key", "open"]
    project.commit({name: f"text of {name}\n" for name in names})
    header = f"disallowedTools: Read(/{project.root}/vault/**), Read(*.{{pem,key}})"
    script = ["@shell head -1 src/a.key", *(f"@read {name}" for name in names)]

    run(project, agent, header, *script, in_copy=True)

    results = agents.tool_results(agent)
    assert ["text of" in result for result in results] == [False, False, False, True]


@pytest.mark.parametrize("agent", ["gemini-cli", "qwen-code"])
def test_a_users_rule_that_names_the_project_holds_in_a_copy(sandbox, agents, agent):
    project = Project(sandbox, sandbox.repo("my-app"))
    project.commit({name: f"text of {name}\n" for name in ("mine/a", "open")})
    if agent == "qwen-code":
        path = sandbox.home / ".qwen/settings.json"
        rules = {"permissions": {"deny": [f"Read(/{project.root}/mine/**)"]}}
        project.write({path: json.dumps(json.loads(path.read_text()) | rules)})
    else:
        rule = 'toolName = "read_file"\ndecision = "deny"\npriority = 5\n'
        pattern = f"argsPattern = '{re.escape(str(project.root))}/mine/'"
        project.write({sandbox.home / ".gemini/policies/a.toml": f"[[rule]]\n{rule}{pattern}\n"})
    # The mock cannot know the copy's path, so this wrapper fills it in.
    env = project.program(AGENTS[agent].command, 'sed "s|HERE|$PWD|g" | "$REAL" "$@"')

    run(project, agent, "", "@read HERE/mine/a", "@read HERE/open", env=env, in_copy=True)

    assert ["text of" in result for result in agents.tool_results(agent)] == [False, True]
