"""A real agent CLI, interactive, on a pseudo-terminal."""

import contextlib
import json
import time

import pexpect
import psutil

from tests.support.sandbox import wait_until

# A program sends these questions to its terminal, and a plain terminal answers so.
ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def skip_first_run_questions(sandbox, project):
    """Write the settings of a user who has worked in this project with each agent before."""
    claude = sandbox.home / ".claude.json"
    known = json.loads(claude.read_text()) if claude.exists() else {}
    known |= {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["mock"], "rejected": []},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    claude.write_text(json.dumps(known))
    codex = sandbox.home / ".codex/config.toml"
    if str(project) not in codex.read_text():
        codex.write_text(f'{codex.read_text()}\n[projects."{project}"]\ntrust_level = "trusted"\n')


class Terminal:
    def __init__(self, sandbox, cwd, *argv):
        self.output = b""
        words = [str(word) for word in argv]
        self._child = pexpect.spawn(
            words[0], words[1:], cwd=cwd, env=sandbox.env, dimensions=(40, 120)
        )

    def until(self, condition):
        """Wait for the condition, and read meanwhile so that the program never blocks on output."""
        try:
            return wait_until(lambda: self._read() or condition())
        except AssertionError:
            raise AssertionError(self.output[-3000:].decode(errors="replace")) from None

    def press_until(self, key, condition):
        """A program that is still drawing its screen may lose a key, so it is sent every 15 s."""
        due = 0

        def is_done():
            nonlocal due
            if time.monotonic() > due:
                self._child.send(key)
                due = time.monotonic() + 15
            return condition()

        return self.until(is_done)

    def kill(self):
        with contextlib.suppress(psutil.Error):
            first = psutil.Process(self._child.pid)
            family = [first, *first.children(recursive=True)]
            for process in family:
                with contextlib.suppress(psutil.Error):
                    process.kill()
        self._child.close(force=True)

    def _read(self):
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            while True:
                self.output += (data := self._child.read_nonblocking(1 << 16, 0))
                for question, answer in ANSWERS.items():
                    if question in data:
                        self._child.send(answer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
