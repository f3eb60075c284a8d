"""What an agent file and the built-in manager-docs limit, from the text to the gate."""

import shutil
import sys
from pathlib import Path

import pytest

from openharness_agents.contract.launching import globs
from openharness_daemon.teams.agent_file import MalformedAgentFileError, parse_agent_file
from openharness_daemon.teams.discovery import choose_team
from openharness_daemon.teams.team import load_team
from tests.support.jobs import Project, mate

TOOLS = ("Edit(app/(shop)/**)", "Edit(*.{pem,key})", 'Bash(python -c "f(1, 2)")', r"Edit(a\))")


@pytest.mark.parametrize(
    "written",
    [
        ", ".join(TOOLS),
        " ".join(TOOLS).replace(" ", "\xa0"),
        ",\n  ".join(TOOLS),
        "\n\xa0\xa0-\xa0".join(["", *TOOLS]),
    ],
)
def test_a_tool_pattern_is_read_whole(written):
    file = parse_agent_file(f"---\ndescription: Use when: x\ntools: {written}\n---\n")
    assert file.tools == TOOLS


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("Edit(docs/**, Read", "never closed"),
        ("Edit(a #b)", "never closed"),
        ("Edit(a))", "follows its closing"),
        ("Read, docs/**)", "has no `\\(`"),
        ("Edit(a)(b)", "follows its closing"),
        ("Edit (docs/**)", "no space before"),
        ("Edit[docs/**]", "expected a tool"),
        ("Edit:docs/**", "expected a tool"),
        ("Ｅｄｉｔ(a)", "expected a tool"),
        ("Edit( )", "is empty"),
        ("Edit(*.{pem,key)", "do not pair up"),
        ("Write(db/[0-9*)", "do not pair up"),
        ("Edit(!docs/**)", "exception"),
        ("Edit([[:digit:]]*)", "write a range"),
        (f"Edit({'{a,b}' * 30})", "more than 256 choices"),
    ],
)
@pytest.mark.parametrize("key", ["tools", "disallowedTools"])
def test_any_other_is_an_error_with_its_place(key, written, cause):
    with pytest.raises(MalformedAgentFileError, match=f"line 4: `{key}` has .*{cause}"):
        parse_agent_file(f"\n---\nname: a\n{key}: {written}\n---\n")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("disallowedTools: Bash\ndisallowed-tools: Edit", "line 3: .* given twice"),
        ("description: d\n  disallowedTools: Edit", "not valid YAML .line 3"),
    ],
)
def test_no_limit_is_silently_lost(header, cause):
    with pytest.raises(MalformedAgentFileError, match=cause):
        parse_agent_file(f"---\n{header}\n---\n")


def test_front_matter_in_a_code_fence_is_not_taken_for_the_prompt():
    with pytest.raises(MalformedAgentFileError, match="code fence"):
        parse_agent_file("```md\n---\ntools: Read\n---\nReview\n```\n")


def test_validate_and_run_both_name_a_broken_pattern(sandbox):
    project = Project(sandbox)
    project.team(mate("one"))
    project.write({".claude/agents/harness/one.md": "---\nname: one\ntools: Edit(app/(a)\n---\n"})
    for command in (["harness", "validate"], ["run", "--yes", "--task", "t"]):
        done = project.ohctl(*command, check=False)
        said = " ".join((done.stdout + done.stderr).split())
        assert done.returncode == 1
        assert ".claude/agents/harness/one.md" in said
        assert "line 3: `tools` has 'Edit(app/(a)': a `(` is never closed" in said


def test_manager_docs_edits_nothing_that_instructs_an_agent(sandbox):
    project = Project(sandbox)
    project.team(mate("one"), sync=None)
    project.write(
        {
            "CLAUDE.md": "See @README.md and @docs/rules.md. Write to me@docs/guide.md",
            "docs/rules.md": "@style.md @../CLAUDE.md",
            "docs/style.md": "",
            "docs/linked.md": "",
            "docs/guide.md": "",
            ".gemini/settings.json": '{"context": {"fileName": ["RULES.md"]}}',
            "opencode.json": '{"instructions": ["docs/ai/*.md"]}',
        }
    )
    (project.root / "AGENTS.md").symlink_to("docs/linked.md")
    team = load_team(choose_team(project.root), sandbox.env)
    permissions = team.permissions(team.phases()[-1].teammates[0])
    instructing = [
        *("AGENTS.md", "docs/AGENTS.override.md", "CLAUDE.local.md", "a/GEMINI.md", "QWEN.md"),
        *(".github/copilot-instructions.md", ".github/instructions/a.instructions.md"),
        *(".claude/agents/harness/one.md", "web/.claude/rules/a.md", ".pi/SYSTEM.md"),
        *("skills/a/SKILL.md", "docs/rules.md", "docs/style.md", "docs/linked.md", "a/RULES.md"),
        "docs/ai/a.md",
    ]
    documents = ["README.md", "CHANGELOG.md", "docs/guide.md", "src/NOTES.md"]
    paths = instructing + documents
    assert [path for path in paths if globs.covers(permissions.protected(), path)] == instructing


@pytest.mark.slow
def test_a_project_may_be_named_in_another_case_on_a_disk_that_ignores_it(sandbox):
    if sys.platform == "linux":
        if not shutil.which("cc"):
            pytest.skip("needs a C compiler")
        [source] = Path(__file__).parents[2].glob("daemon/**/ignore_case.c")
        sandbox.run("cc", "-shared", "-fPIC", "-o", sandbox.home / "case.so", source)
        sandbox.env["LD_PRELOAD"] = str(sandbox.home / "case.so")
        sandbox.run("openharnessd", "--detach")  # `ohctl` would start it without that variable
    project = Project(sandbox)
    project.team(mate("one"))
    typed = project.root.parent.with_name(project.root.parent.name.upper()) / "App"

    found = sandbox.call("harness.activate", project=typed, dryRun=True, env=sandbox.env)

    assert found == sandbox.call(
        "harness.activate", project=project.root, dryRun=True, env=sandbox.env
    )
    env = project.program("claude", "exit 1")
    flags = ("--project", typed, "--yes", "--wait", "--task", "t")
    assert project.json("run", *flags, env=env)["project"] == str(project.root)
