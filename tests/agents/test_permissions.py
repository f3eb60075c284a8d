import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_agents import AGENTS
from openharness_agents.contract.launching import hook
from openharness_agents.contract.launching.commands import prefix_pattern, spellings
from openharness_agents.contract.launching.launcher import Assignment
from openharness_agents.contract.launching.permissions import Permissions
from tests.support.working_tree import write


def prefixes(*allow):
    return Permissions("acceptEdits", None, allow).allowed_prefixes()


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("pytest", ["python -m pytest", ".venv/bin/pytest", "uv run pytest"]),
        ("uv run pytest -q", ["pytest -q", ".venv/bin/python -m pytest -q"]),
        (".venv/bin/python -m pytest", ["pytest", "poetry run pytest"]),
        ("ruff check .", ["ruff check", "uv run ruff check"]),
        ("python manage.py test", ["python3 manage.py test", "uv run python manage.py test"]),
        ("cd web && npm test", ["cd web", "npm run test"]),
        ("npx vitest run", ["node_modules/.bin/vitest run"]),
        ("go test ./...", ["go test"]),
        ("npm run *", ["npm run"]),
    ],
)
def test_allow_covers_the_ordinary_ways_to_run_a_tool(written, typed):
    assert set(typed) <= set(prefixes(written))


@pytest.mark.parametrize("command", ["make", "git add .", "rm -r .", "uv run", "npm run deploy"])
def test_no_other_command_is_widened(command):
    assert spellings(command) == [command]


def test_a_local_tool_is_not_widened_to_a_download_nor_a_script_to_any():
    assert not any(start.startswith("npx") for start in prefixes("pnpm exec vitest"))
    assert all(start.endswith(" .") for start in prefixes("python ."))


@pytest.mark.parametrize(
    ("command", "matches"),
    [
        ("git checkout a", True),
        ("git -C . --no-pager checkout", True),
        ("git  'checkout' -- a", True),
        ("git checkout-index", False),
        ("git log checkout", False),
    ],
)
def test_a_forbidden_command_is_known_behind_options(command, matches):
    assert bool(re.match(prefix_pattern("git checkout"), command)) == matches


def test_patterns_in_tools_narrow_commands_and_edits():
    tools = ["Bash(git diff:*)", "Edit(./docs/**)", "Write(*.md)", "Read(src/**)"]
    narrow = Permissions("acceptEdits", tools, [], disallowed=["Bash(git diff -O *)", "Edit(a/)"])
    assert (narrow.allowed_commands(), narrow.has_whole_shell) == (["git diff"], False)
    assert (narrow.editable(), narrow.protected()) == (["docs/**", "**/*.md"], ["**/a/**"])
    assert narrow.forbidden_prefixes() == ["git diff -O"]
    assert narrow.other_patterns() == ["Read(src/**)"]


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    permissions = Permissions("acceptEdits", None, ["make test"], only_edits=["docs/**"])
    folders = map(tmp_path_factory.mktemp, ("it's", "copy", "app"))
    return Assignment("", None, permissions, {}, *folders)


@pytest.fixture(scope="module")
def rules(assignment):
    assignment.hook_command("wait")
    return hook.Rules(
        **json.loads(next(assignment.scratch.glob(f"*/{hook.RULES_FILE}")).read_text())
    )


@pytest.mark.parametrize(
    "command",
    [
        "make test -k 'a b' 2>&1 | tail -20",
        'cd src && rg -n "a|b;c" . 2>/dev/null; sed -n 1,20p a.py',
        "find . -name '*.py' | sort",
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: HERE/docs/a\n+x\n*** End Patch\nEOF",
    ],
)
def test_the_hook_lets_allowed_and_reading_commands_run(rules, command):
    assert rules.refusal("Bash", {"command": command.replace("HERE", rules.directory)}) is None


@pytest.mark.parametrize(
    "command",
    [
        *("make tests", "make test & rm a", "cat a > b", "cat `rm a`", 'cat "$(rm a)"', "(rm a)"),
        *("sed -n 1p -i a", "sed -n '1p;w b' a", "sort -o a b", "find . -delete", "X=1 make test"),
        *("rg --pre rm a", "git diff --output=a", "ls\nrm a", "'cat a' b", "find . -{delete,}"),
        "apply_patch <<'EOF'\n*** Add File: HERE/app.py\n+x\nEOF",
        "apply_patch <<'EOF'\n*** Add File: docs/a\n+x\nEOF",  # it may run in any folder
        "apply_patch <<'EOF'\n*** Update File: HERE/docs/a\n*** Move to: HERE/app.py\nEOF",
        "apply_patch <<'EOF'\nEOF\nrm a\nEOF",
    ],
)
def test_the_hook_refuses_any_other(rules, command):
    assert rules.refusal("Bash", {"command": command.replace("HERE", rules.directory)})


@given(st.lists(st.sampled_from([*"'\"\\ ;&|$`(){}<>#\n", "echo ", "RUN", "2>&1"]), max_size=9))
def test_a_line_that_the_hook_passes_runs_nothing_else_in_a_real_shell(rules, assignment, pieces):
    line = "echo " + "".join(pieces)
    if rules.may_run(line):
        argv = ["bash", "-c", f"RUN() {{ echo ran >&9; }}; exec 9>&1 >/dev/null 2>&1\n{line}"]
        done = subprocess.run(argv, cwd=assignment.directory, env={}, capture_output=True)
        assert (done.stdout, list(assignment.directory.iterdir())) == (b"", [])


def test_the_hook_records_a_refusal_and_refuses_what_it_cannot_read(assignment):
    def code(text):
        argv = ["sh", "-c", assignment.hook_command("wait")]
        return subprocess.run(argv, input=text.encode(), env={}, capture_output=True).returncode

    calls = [json.dumps({"tool_name": name, "tool_input": {}}) for name in ("wait", "mcp__a__b")]
    assert [code(text) for text in (*calls, "{")] == [0, 2, 2]
    assert assignment.refusals() == ["mcp__a__b"]


@pytest.mark.parametrize(
    ("tool", "given", "is_refused"),
    [
        ("read", {"file_path": "src/../.ENV"}, True),
        ("read", {"path": "vault/a"}, True),
        ("read", {"path": "link"}, True),
        ("Bash", {"command": "ls && head -1 'src/.env' | wc"}, True),
        ("read", {"file_path": ".env.example"}, False),
        ("Bash", {"command": "make test ENV=.env && cat README.md"}, False),
    ],
)
def test_the_hook_refuses_a_read_that_names_a_disallowed_file(tmp_path, tool, given, is_refused):
    copy, project = tmp_path / "copy", tmp_path / "app"
    copy.mkdir()
    (copy / "link").symlink_to(".env")
    disallowed = ["Read(.env)", f"Read(/{project}/vault/**)"]
    permissions = Permissions("acceptEdits", None, ["make test"], disallowed=disallowed)
    command = Assignment("", None, permissions, {}, tmp_path, copy, project).hook_command("read")
    call = json.dumps({"tool_name": tool, "tool_input": given}).encode()
    done = subprocess.run(["sh", "-c", command], input=call, env={}, capture_output=True)
    assert (done.returncode, b"not approved" in done.stderr) == (2 * is_refused, is_refused)


@pytest.mark.parametrize(
    ("agent", "path", "text", "expected"),
    [
        (
            "qwen-code",
            ".qwen/settings.json",
            '// Mine\n{"permissions": {"deny": ["Read(/PROJECT/mine/**)"]}}',
            "Read(./mine/",
        ),
        (
            "gemini-cli",
            ".gemini/policies/a.toml",
            "[[rule]]\ntoolName = 'read_file'\ndecision = 'deny'\nargsPattern = 'PROJECT/mine/'",
            "/copy/mine/",
        ),
    ],
)
def test_a_users_rule_that_names_the_project_is_given_for_the_copy_too(
    tmp_path, agent, path, text, expected
):
    scratch, copy, project = tmp_path / "scratch", tmp_path / "copy", tmp_path / "app"
    write(tmp_path, {path: text.replace("PROJECT", str(project)), "scratch/a": ""})
    permissions, env = Permissions("acceptEdits", None, []), {"HOME": str(tmp_path)}
    AGENTS[agent].launcher.command(Assignment("", None, permissions, env, scratch, copy, project))
    assert any(expected in file.read_text() for file in scratch.iterdir() if file.is_file())
