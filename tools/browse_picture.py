"""Makes docs/browse.svg from the samples: `python -m tools.browse_picture [FILE]`."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests/samples/states/home"
# The recordings hold directives for the mock models and a mock title, which are removed.
MOCK_TEXT = re.compile(r'\\n(?:\\\\)?@\w+ [^\\"]*|^.*"Mock title".*\n', re.MULTILINE)


async def picture() -> str:
    from textual.widgets import Static

    from openharness_client.cli.commands.reading.browser import Browser

    browser = Browser({})
    async with browser.run_test(size=(80, 24)) as pilot:
        while not browser.chosen:
            await pilot.pause(0.1)
        while browser.chosen["state"] != "limited":
            await pilot.press("down")
        preview = browser.query_one("VerticalScroll > Static", Static)
        while "limited" not in str(preview.content):
            await pilot.pause(0.1)
        await pilot.pause()
        return browser.export_screenshot()


def main() -> None:
    target = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "docs/browse.svg")
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(SAMPLES, home, dirs_exist_ok=True)
        for session in Path(home).rglob("*.jsonl"):
            session.write_text(MOCK_TEXT.sub("", session.read_text("utf-8")), "utf-8")
        os.environ.clear()
        os.environ.update(HOME=home, PATH=os.defpath, LANG="C.UTF-8")
        from openharness_client import Client
        from openharness_client.wire import launch, paths

        try:
            with Client() as client:
                client.sessions.list()
            drawn = asyncio.run(picture())
        finally:
            launch.stop(paths.state_dir(), force=True)
    # Without the web fonts, showing the picture fetches nothing.
    target.write_text(re.sub(r"\s*@font-face \{.*?\}", "", drawn, flags=re.DOTALL))


if __name__ == "__main__":
    main()
