import json
import os
import re
import shutil
from datetime import UTC, datetime

import pexpect
import pytest

from tests.support.docs import CHECKOUT, example, needs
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

    printed = sandbox.run("python", "-c", example(RECIPES, "Print the last"), cwd=app).stdout

    assert json.loads(printed)["message"]["content"][0]["text"] == "The end"


def test_the_client_gives_a_type_checker_real_types(sandbox):
    script = sandbox.home / "script.py"
    mistake = 'Client().sessions.list(limit="5")[0]["pth"]\n'
    script.write_text(
        example(RECIPES, "Print the last") + mistake + example(RECIPES, "Start a job")
    )

    report = sandbox.run("mypy", "--strict", script, check=False).stdout

    assert re.findall(r"\[([a-z-]+)\]$", report, re.MULTILINE) == ["arg-type", "typeddict-item"]
