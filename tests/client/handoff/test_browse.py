"""`ohctl browse`, through Textual's pilot and against a real daemon."""

import asyncio
import os
import sys
from pathlib import Path
from unittest import mock

import pexpect
import pytest
from textual.widgets import DataTable, Static, TextArea

from openharness_client.cli.commands.reading import browser as screen
from tests.support.transcripts import Claude, Codex

ROOT = Path(__file__).parents[3]


@pytest.fixture
def browser(sandbox):
    sandbox.start_daemon()
    with (
        mock.patch.dict(os.environ, sandbox.env, clear=True),
        mock.patch.object(screen, "REFRESH_SECONDS", 0.1),
    ):
        yield screen.Browser({})


def drive(browser, steps):
    async def run():
        async with browser.run_test(size=(80, 24)) as pilot:

            async def until(condition):
                async with asyncio.timeout(60):
                    while not condition():
                        await pilot.pause(0.02)

            await steps(pilot.press, until)

    asyncio.run(run())
    return browser.return_value


def rows(browser):
    table = browser.query_one(DataTable)
    return [" ".join(map(str, table.get_row_at(row))) for row in range(table.row_count)]


def preview(browser):
    return str(browser.query_one("VerticalScroll > Static", Static).content)


def test_it_filters_previews_follows_the_state_and_shows(sandbox, browser):
    parser = Claude(sandbox.home, "/work/app").prompt("Fix the [b]parser\x1b[2J")
    Codex(sandbox.home, "/work/site").prompt("Draw a logo").answer("A circle")

    async def steps(press, until):
        await until(lambda: "A circle" in preview(browser))
        assert [row.split()[0] for row in rows(browser)] == ["codex", "claude-code"]
        assert "\x1b" not in rows(browser)[1]
        await press("down")
        await until(lambda: "> Fix the [b]parser\n" in preview(browser))
        assert "interrupted" in rows(browser)[1]

        parser.answer("It parses now")
        await until(lambda: "It parses now" in preview(browser))
        assert "finished app Fix the [b]parser" in rows(browser)[0]

        await press(*"LOGO site")
        await until(lambda: len(rows(browser)) == 1 and "A circle" in preview(browser))
        picture = browser.export_screenshot().replace("&#160;", " ")
        assert all(text in picture for text in ("Draw a logo", "Resume", "Hand off", "Quit"))
        await press("enter")
        await until(lambda: browser.screen.query(TextArea))
        assert "## Codex CLI\n\nA circle" in browser.screen.query_one(TextArea).text
        # The earlier words are cleared, since recall would find their session a moment later.
        await press("escape", "ctrl+u", *"zzz")
        await until(lambda: "No session" in preview(browser))
        await press("enter", "ctrl+r", "ctrl+t", "escape")

    assert drive(browser, steps) is None


@pytest.mark.slow
def test_it_hands_off_to_the_agent_that_is_chosen(sandbox, browser):
    session = Claude(sandbox.home, "/work/app").turn()

    async def steps(press, until):
        await until(lambda: browser.chosen)
        await press("ctrl+t", "escape", "ctrl+t", "down", "enter")

    assert drive(browser, steps) == ["handoff", "--to", "codex", session.id, "--project=/work/app"]


@pytest.mark.slow
def test_on_a_terminal_it_becomes_the_agent_that_resumes(sandbox):
    app, programs = sandbox.folder("app"), sandbox.folder("bin")
    (programs / "claude").write_text('#!/bin/sh\necho "started with $*"\n')
    (programs / "claude").chmod(0o755)
    Claude(sandbox.home, app, id="one").turn()
    assert "needs a terminal" in sandbox.ohctl("browse", check=False).stderr
    env = sandbox.env | {"PATH": f"{programs}:{sandbox.env['PATH']}"}

    with pexpect.spawn("ohctl browse", env=env, cwd=app, timeout=120) as terminal:
        terminal.expect("A question")
        terminal.sendcontrol("r")
        terminal.expect("started with --resume one")


@pytest.mark.slow
def test_ctrl_c_leaves_it(sandbox):
    Claude(sandbox.home, "/p").turn()

    with pexpect.spawn("ohctl browse", env=sandbox.env, timeout=60) as terminal:
        terminal.expect("A question")
        terminal.sendcontrol("c")
        terminal.expect(pexpect.EOF)

    assert terminal.exitstatus == 0


@pytest.mark.slow
def test_the_picture_is_made_from_the_samples(sandbox):
    target = sandbox.home / "browse.svg"

    sandbox.run(sys.executable, "-m", "tools.browse_picture", target, cwd=ROOT)

    for picture in (target, ROOT / "docs/browse.svg"):
        assert "Fix the parser" in picture.read_text().replace("&#160;", " ")


def test_nothing_else_imports_textual():
    sources = (
        path
        for top in ("agents", "client", "daemon", "mcp_shim")
        for path in (ROOT / top).rglob("*.py")
    )

    assert [path.name for path in sources if "from textual" in path.read_text()] == ["browser.py"]


@pytest.mark.slow
def test_a_question_finds_a_session_by_what_was_said(sandbox, browser):
    Claude(sandbox.home, "/work/app").prompt("Tidy up").answer("I dropped the retry queue")
    Codex(sandbox.home, "/work/site").prompt("Draw a logo").answer("A circle")

    async def steps(press, until):
        await until(lambda: len(rows(browser)) == 2)
        await press(*"why drop queues?")
        await until(lambda: len(rows(browser)) == 1 and "retry queue" in preview(browser))

    drive(browser, steps)
