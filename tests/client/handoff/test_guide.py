"""The commands in docs/handoff.md can be pasted."""

import re

from tests.support.sandbox import CHECKOUT
from tests.support.transcripts import Claude


def test_each_example_runs(sandbox):
    app, programs = sandbox.repo("app"), sandbox.folder("bin")
    (programs / "codex").write_text("#!/bin/sh\necho started\n")
    (programs / "codex").chmod(0o755)
    sandbox.env["PATH"] += f":{programs}"
    Claude(sandbox.home, app).turn()
    examples = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/handoff.md").read_text(), re.DOTALL)
    examples.remove("ohctl browse\n")  # it needs a terminal

    assert len(examples) == 4
    for script in examples:
        assert sandbox.run("sh", "-ec", script, cwd=app).stdout
