"""Who is calling: which agent, from which directory, in which session."""

from __future__ import annotations

import json
import os

from openharness_agents import home_of
from openharness_client.wire.paths import absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

AGENT_BY_CLIENT_NAME = {"claude": "claude-code", "codex": "codex", "gemini": "gemini-cli"}


class Host:
    def __init__(
        self, client_info: object, meta: Mapping[str, object], env: Mapping[str, str]
    ) -> None:
        name = str(client_info.get("name")).lower() if isinstance(client_info, dict) else ""
        self.agent = next((v for word, v in AGENT_BY_CLIENT_NAME.items() if word in name), None)
        self._thread = meta.get("threadId")
        # Another agent that was started from Claude Code's shell inherits its variables.
        self._claude_env = env if self.agent in (None, "claude-code") else {}

    @property
    def directory(self) -> str:
        return absolute(self._claude_env.get("CLAUDE_PROJECT_DIR") or ".")

    @property
    def session_id(self) -> str | None:
        if isinstance(self._thread, str):
            return self._thread
        at_start = self._claude_env.get("CLAUDE_CODE_SESSION_ID")
        return at_start and (self._present_claude_session() or at_start)

    def _present_claude_session(self) -> str | None:
        """After `/clear` or `/resume`, the variable still names the earlier session."""
        root = home_of("claude-code", self._claude_env)
        try:
            with open(os.path.join(root, "sessions", f"{os.getppid()}.json"), "rb") as entry:
                return str(json.load(entry)["sessionId"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
