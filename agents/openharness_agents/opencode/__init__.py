"""OpenCode."""

import os

from openharness_agents import roots_of
from openharness_agents.contract.agent import Agent, Unsupported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# It loads these from the project and the folders above, and runs the code in the last four.
_SETTINGS = (
    *(f"{folder}opencode.{end}" for folder in ("", ".opencode/") for end in ("json", "jsonc")),
    *(f".opencode/{folder}/*.[jt]s" for folder in ("plugin", "plugins", "tool", "tools")),
)


class OpenCode(Agent):
    name = command = "opencode"
    label = "OpenCode"
    colour = "green"
    resume_word = "--session"
    reads_anywhere = True
    project_settings = ancestor_settings = _SETTINGS
    project_skills = (".opencode/skills", ".agents/skills")
    tested_version = "1.19.5"
    lacks = (
        "Sessions from before version 1.2 are listed once OpenCode has moved them into its "
        "database.",
        "`OPENCODE_DB` is followed if it is an absolute path or a name like `opencode-work.db`.",
        "While it waits for a permission, or for a limit to reset, its session shows as working.",
        "It does not tell a command or an MCP server which session is calling, so of two that "
        "work in one directory at once, the wrong one may be taken for the caller's.",
        "Search covers a very long tool result only as far as the database holds it.",
    )

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        """It has no flag for permissions, only a variable that is merged into its settings."""
        import json

        from openharness_agents.opencode.registration import SHELL_KEY, shell_rules

        try:
            own = json.loads(os.environ.get("OPENCODE_PERMISSION") or "{}")
            rules = json.dumps(own | {SHELL_KEY: shell_rules(allowed)})
        except (ValueError, TypeError):
            raise Unsupported("OPENCODE_PERMISSION does not hold a JSON object") from None
        return ["env", f"OPENCODE_PERMISSION={rules}", self.command, *extra, f"--prompt={prompt}"]

    def own_session(self, env: "Mapping[str, str]", meta: "Mapping[str, object]") -> str | None:
        """It names no session, but has stored the message that makes the call."""
        if "OPENCODE_PID" not in env:
            return None
        from openharness_agents.opencode.source import SOURCE

        roots = [root for agent, root in roots_of(env) if agent == self.name]
        try:
            return SOURCE.session_at_work(roots, os.getcwd())
        except OSError:  # the directory was deleted
            return None


AGENT = OpenCode()
