import json
import os
import re
import shutil
import time
from datetime import UTC, datetime

import pexpect
import pytest

from tests.support.conditions import needs
from tests.support.docs import example
from tests.support.edits import write_file
from tests.support.live import Recent
from tests.support.sandbox import BIN, CHECKOUT, wait_until
from tests.support.stand_in import ScriptedProject
from tests.support.transcripts import Claude, Codex
from tools.generate import generated

RECIPES = "docs/recipes.md"
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
# Job and commit ids, dates, and numbers such as times differ from run to run.
VARYING = re.compile(r"\b[0-9a-f]{8,10}\b|\b[A-Z][a-z]{2} \d{1,2}\b|[\d.]*\d(m\d+)?")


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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


@pytest.fixture
def shop(sandbox):
    """The project that the manual's examples with output were run in."""
    project = ScriptedProject(sandbox, sandbox.repo("shop"))
    project.commit({"src/login.py": "x = 1\n", "tests/test_login.py": "def test_it(): pass\n"})
    project.commit({"pyproject.toml": "[tool.pytest.ini_options]\n"})
    result = json.dumps({"type": "result", "is_error": False, "result": "VERDICT: done"})
    project.program("claude", f"cat >/dev/null; echo 'LIMIT = 5' >>src/login.py; echo '{result}'")
    project.program("codex", "true")

    def session(short_id, age):
        whole_id = f"{short_id}-0000-4000-8000-000000000000"
        return Recent(sandbox.home, project.root, id=whole_id).aged(age)

    mailer = session("4f1c09ab", 6 * 86400)
    mailer.prompt("Tidy the mailer. Is the retry queue still needed?")
    mailer.answer("I dropped the retry queue, because it delivered messages twice.")
    login = session("77d0e412", 3600).prompt("Fix the login redirect")
    write_file(login, project.root / "src/login.py", "x = 1\n")
    login.answer("The redirect keeps its query now. Want me to commit this?")
    parser = session("73ffe438", 12 * 60).prompt("Make the parser accept trailing commas")
    failure = "FAILED test_parser.py::test_comma - IndexError\n1 failed, 11 passed in 0.31s"
    parser.tool("pytest -q | tail -2", failure).edit(project.root / "parser.py")
    parser.limit(resets_at=int(time.time()) + 9000)
    return project.root


@pytest.mark.parametrize(
    "page", ["README.md", "docs/inbox.md", "docs/recall.md", "docs/sessions.md"]
)
def test_examples_print_what_the_page_shows(sandbox, shop, page):
    text = (CHECKOUT / page).read_text()
    examples = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text, re.MULTILINE)

    assert examples
    for command, shown in examples:
        script = command.replace("ohctl run", "ohctl run --yes")
        printed = sandbox.run("sh", "-c", script, cwd=shop).stdout
        parts = VARYING.sub("0", shown).split("…\n")
        pattern = "(.*\n)*?".join(map(re.escape, parts))
        assert re.fullmatch(pattern, VARYING.sub("0", printed)), f"{command}\n{printed}"


@needs("jq")
def test_the_prompt_segment(sandbox, app):
    script = example(RECIPES, "A shell prompt") + "last_agent"
    assert sandbox.run("sh", "-c", script, cwd=app).stdout == ""
    transcript = Claude(sandbox.home, app)
    transcript.add(transcript.record("user", "x", timestamp=datetime.now(UTC).isoformat()))

    assert sandbox.run("sh", "-c", script, cwd=app).stdout == "[claude-code] \n"


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("page", ["sessions", "usage", "protocol"])
def test_the_command_that_a_guide_starts_with(sandbox, app, page):
    rollout = Codex(sandbox.home, app, id="the-only").turn()
    usage = {"response_id": "one", "usage": {"output_tokens": 4321}}
    now = datetime.now(UTC).isoformat()
    rollout.add({"type": "token_usage_record", "timestamp": now, "payload": usage})
    command = re.search(r"```sh\n(.*?)```", (CHECKOUT / f"docs/{page}.md").read_text(), re.DOTALL)

    printed = sandbox.run("sh", "-c", command[1], cwd=app).stdout

    assert ("4321" if page == "usage" else rollout.id) in printed


@pytest.mark.slow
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
def test_socat(sandbox, app):
    rollout = Codex(sandbox.home, app).turn()

    printed = sandbox.run("sh", "-c", example(RECIPES, "Ask the socket"), cwd=app).stdout

    assert str(rollout.path) in printed


def test_the_last_answer(sandbox, app):
    Claude(sandbox.home, app).turn().answer("The end")

    (app / "script.py").write_text(example(RECIPES, "Print the last"))
    (sandbox.folder("links") / "ohctl").symlink_to(BIN / "ohctl")  # as an install leaves it
    env = {"PATH": f"{sandbox.folder('links')}:/usr/bin:/bin"}

    printed = sandbox.run("sh", "-c", example(RECIPES, "Run a Python"), cwd=app, env=env).stdout

    assert json.loads(printed)["message"]["content"][0]["text"] == "The end"


@pytest.mark.slow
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
        ("README.md", "Other everyday", "Add a rate limit"),
        ("docs/recall.md", "Search", "Add a rate limit"),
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


def test_the_manual_is_short():
    written = [page for page in PAGES if page.stem not in ("agents", "commands", "methods")]

    assert sum(len(page.read_text().split()) for page in written) <= 20_000
