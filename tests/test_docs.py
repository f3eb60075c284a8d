import json
import os
import re
import shutil
from datetime import UTC, datetime

import pexpect
import pytest

from tests.support.docs import CHECKOUT, example, needs
from tests.support.edits import write_file
from tests.support.sandbox import BIN, wait_until
from tests.support.transcripts import Claude, Codex
from tools.generate import generated

RECIPES = "docs/recipes.md"


@pytest.fixture
def app(sandbox):
    tools = {
        os.path.dirname(path) for name in ("jq", "socat", "fzf") if (path := shutil.which(name))
    }
    sandbox.env["PATH"] = os.pathsep.join([sandbox.env["PATH"], *tools])
    return sandbox.repo("my app")


def test_generated_files_are_up_to_date():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]

    assert not stale, "run `python -m tools.generate`"


def test_links_between_pages_lead_somewhere():
    for page in (CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@needs("jq")
def test_the_prompt_segment(sandbox, app):
    script = example(RECIPES, "A shell prompt") + "last_agent"
    assert sandbox.run("sh", "-c", script, cwd=app).stdout == ""
    transcript = Claude(sandbox.home, app)
    transcript.add(transcript.record("user", "x", timestamp=datetime.now(UTC).isoformat()))

    assert sandbox.run("sh", "-c", script, cwd=app).stdout == "[claude-code] \n"


@needs("jq")
def test_a_review_starts_when_claude_finishes(sandbox, app):
    asked, codex = sandbox.home / "asked", sandbox.folder("bin") / "codex"
    codex.write_text(f'#!/bin/sh\necho "$*" >>{asked}\n')
    codex.chmod(0o755)
    env = sandbox.env | {"PATH": f"{codex.parent}:{sandbox.env['PATH']}"}
    script = example(RECIPES, "When Claude finishes")
    with pexpect.spawn("/bin/sh", ["-c", script], cwd=app, env=env, timeout=60) as shell:
        shell.expect("Watching")
        Codex(sandbox.home, app).turn()
        Claude(sandbox.home, app).prompt("Not finished")
        finished = Claude(sandbox.home, app).turn()

        command = wait_until(lambda: asked.exists() and asked.read_text())

    assert command == f"exec Run: ohctl brief '{finished.path}'. Review that work.\n"
    assert len(script.splitlines()) == 3


@pytest.mark.parametrize("page", ["sessions", "usage", "protocol"])
def test_the_command_that_a_guide_starts_with(sandbox, app, page):
    rollout = Codex(sandbox.home, app, id="the-only").turn()
    usage = {"response_id": "one", "usage": {"output_tokens": 4321}}
    now = datetime.now(UTC).isoformat()
    rollout.add({"type": "token_usage_record", "timestamp": now, "payload": usage})
    command = re.search(r"```sh\n(.*?)```", (CHECKOUT / f"docs/{page}.md").read_text(), re.DOTALL)

    printed = sandbox.run("sh", "-c", command[1], cwd=app).stdout

    assert ("4321" if page == "usage" else rollout.id) in printed


@needs("fzf")
def test_the_picker(sandbox, app):
    older = Codex(sandbox.home, app).turn()
    Claude(sandbox.home, app).turn()
    script = example(RECIPES, "Pick a session") + "pick_session --print"
    shell = pexpect.spawn("/bin/sh", ["-c", script], cwd=app, env=sandbox.env, timeout=60)

    shell.expect("2/2")
    shell.send("codex")
    shell.expect(older.id[:13])  # in the preview
    shell.send("\r")

    assert f"codex resume {older.id}" in shell.read().decode()


@needs("jq", "socat")
@pytest.mark.parametrize(
    ("page", "heading"), [(RECIPES, "Ask the socket"), ("README.md", "From a script")]
)
def test_socat(sandbox, app, page, heading):
    rollout = Codex(sandbox.home, app).turn()

    assert str(rollout.path) in sandbox.run("sh", "-c", example(page, heading), cwd=app).stdout


def test_the_last_answer(sandbox, app):
    Claude(sandbox.home, app).turn().answer("The end")

    (app / "script.py").write_text(example(RECIPES, "Print the last"))
    (sandbox.folder("links") / "ohctl").symlink_to(BIN / "ohctl")  # as an install leaves it
    env = {"PATH": f"{sandbox.folder('links')}:/usr/bin:/bin"}

    printed = sandbox.run("sh", "-c", example(RECIPES, "Run a Python"), cwd=app, env=env).stdout

    assert json.loads(printed)["message"]["content"][0]["text"] == "The end"


def test_the_client_gives_a_type_checker_real_types(sandbox):
    script = sandbox.home / "script.py"
    mistake = 'Client().sessions.list(limit="5")[0]["pth"]\n'
    script.write_text(
        example(RECIPES, "Print the last") + mistake + example(RECIPES, "Start a job")
    )

    report = sandbox.run("mypy", "--strict", script, check=False).stdout

    assert re.findall(r"\[([a-z-]+)\]$", report, re.MULTILINE) == ["arg-type", "typeddict-item"]


@needs("jq")
@pytest.mark.parametrize(
    ("page", "heading", "expected"),
    [
        ("README.md", "Find and read", "Add a rate limit"),
        ("README.md", "See what it cost", "claude-code"),
        ("docs/troubleshooting.md", "It does not find", "claude-code"),
        ("docs/troubleshooting.md", "If nothing helps", "start"),
    ],
)
def test_the_first_examples(sandbox, app, page, heading, expected):
    (app / "src").mkdir()
    (app / "src/login.py").write_text("x\n")
    transcript = Claude(sandbox.home, app).turn()
    write_file(transcript, "src/login.py", "x\n")
    transcript.prompt("Add a rate limit").answer("Done")

    printed = sandbox.run("sh", "-ec", example(page, heading), cwd=app).stdout

    assert expected in printed


def test_the_readme_is_short():
    assert len((CHECKOUT / "README.md").read_text().splitlines()) < 150
