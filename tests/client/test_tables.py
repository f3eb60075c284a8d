"""Sessions on a terminal."""

import sys

import pexpect
import pytest
from rich.cells import cell_len

from openharness_agents import AGENTS
from openharness_client.cli.commands.finding import projects
from tests.support.sandbox import BIN
from tests.support.transcripts import Claude, Codex


def on_terminal(sandbox, *args):
    env = sandbox.env | {"NO_COLOR": "1"}
    child = pexpect.spawn(str(BIN / "ohctl"), list(map(str, args)), env=env, dimensions=(40, 80))
    return child.read().decode()


@pytest.mark.slow
def test_a_search_shows_the_first_prompt_of_a_session_without_a_title(sandbox):
    Claude(sandbox.home, "/p").prompt("Mend the login").answer("A needle")

    assert "Mend the login" in on_terminal(sandbox, "search", "needle")


@pytest.mark.slow
def test_a_path_with_a_tab_is_quoted_for_the_shell(sandbox):
    sandbox.env["CODEX_HOME"] = str(sandbox.home / "a\tb")
    Codex(sandbox.home, "/p", id="one", root=sandbox.env["CODEX_HOME"]).turn().compress()

    for command in (["latest", "--project", "/p"], ["session", "one"]):
        assert f"$'{sandbox.home}/a\\tb/" in on_terminal(sandbox, *command)


def test_no_table_is_wider_than_80_columns(sandbox):
    for number in range(2):
        cwd = f"/a/{'very-long-name/' * 8}{number}"
        Codex(sandbox.home, cwd, id=f"{'0' * 35}{number}").prompt("猫 words " * 30).edit(f"{cwd}/f")
    Claude(sandbox.home, "/p").prompt("Mend the login").answer("Done")

    tables = {command: on_terminal(sandbox, command) for command in ("sessions", "projects")}

    assert max(map(cell_len, "".join(tables.values()).splitlines())) <= 80
    assert all(word in tables["sessions"] for word in ("interrupted", "finished", "0" * 35 + "1"))


def test_a_projects_path_has_room_beside_every_agent(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    path, counts = "/srv/customers/billing-api", dict.fromkeys(AGENTS, 1234)
    listed = [{"path": path, "sessions": counts, "updatedAt": "2026-03-17T10:00:00Z"}]

    projects._print_projects(listed)
    piped = capsys.readouterr().out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    projects._print_projects(listed)
    shown = capsys.readouterr().out

    assert piped.split("\n")[0].split() == ["PROJECT", *map(str.upper, sorted(AGENTS)), "UPDATED"]
    assert shown.splitlines()[1].split() == [path, *["1234"] * len(AGENTS)]
    assert max(map(cell_len, shown.splitlines())) <= 80


@pytest.mark.slow
def test_a_slash_command_keeps_its_beginning_and_a_path_its_end(sandbox):
    Claude(sandbox.home, f"/a/{'long/' * 20}app").prompt(f"/review {'the login ' * 9}").answer("Ok")

    table = on_terminal(sandbox, "sessions")

    assert "long/app  /review the" in table


def test_a_match_fits_the_terminal(sandbox):
    Claude(sandbox.home, "/p").prompt("Go").answer(f"{'before ' * 30}needle{' 猫 after' * 30}")

    output = on_terminal(sandbox, "search", "needle", "--in", "Answers")

    assert "before needle 猫 after" in output
    assert max(map(cell_len, output.splitlines())) <= 80
