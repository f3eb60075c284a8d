"""Claude Code sessions of the last few minutes, and processes that have them open."""

import contextlib
import json
import subprocess
import time
from datetime import UTC, datetime

from tests.support.conditions import background
from tests.support.transcripts import Claude


class Recent(Claude):
    """A session whose new records are `age` seconds old."""

    age, branch = 0, "main"

    def now(self):
        self.updated = datetime.fromtimestamp(time.time() - self.age, UTC).isoformat()
        return self.updated

    def aged(self, seconds):
        self.age = seconds
        return self

    def on(self, branch):
        self.branch = branch
        return self

    def record(self, kind, content, **more):
        return super().record(kind, content, gitBranch=self.branch, **more)

    def spend(self, tokens):
        """Record a call whose tokens cost a dollar a million."""
        record = self.record("assistant", [])
        call = {"id": self.updated, "model": "claude-haiku-4-5", "usage": {"input_tokens": tokens}}
        record["message"] |= call
        return self.add(record)

    def limit(self, resets_at):
        marks = {"isApiErrorMessage": True, "error": "rate_limit"}
        marks["quotaLimits"] = {"resetsAt": resets_at}
        return self.add(self.record("assistant", [{"type": "text", "text": "Limit"}], **marks))


@contextlib.contextmanager
def running(sandbox, session, status="busy"):
    options = {"executable": "/bin/sh", "stdin": subprocess.PIPE}
    with background(sandbox, "claude", "-s", **options) as process:
        path = sandbox.home / f".claude/sessions/{process.pid}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"sessionId": session.id, "status": status}))
        yield process
