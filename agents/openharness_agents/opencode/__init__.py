"""OpenCode."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from openharness_agents import roots_of
from openharness_agents.contract.agent import Agent

if TYPE_CHECKING:
    import psutil

    from openharness_agents.contract.agent import InUse

# It loads these from the project and the folders above, and runs those that are code.
_SETTINGS = (
    *(f"{folder}opencode.{end}" for folder in ("", ".opencode/") for end in ("json", "jsonc")),
    *(f".opencode/{folder}/*.[jt]s" for folder in ("plugin", "plugins", "tool", "tools")),
    *(f".opencode/{folder}/*/*.[jt]s" for folder in ("plugin", "plugins")),
)
# With these subcommands it serves sessions of any directory. Version 2 starts `serve` by itself.
_SERVING = ("serve", "web", "acp")


class OpenCode(Agent):
    name = command = "opencode"
    label = "OpenCode"
    programs = ("*/opencode2", "*/opencode2.exe")
    colour = "green"
    resume_word = "--session"
    project_files = ("AGENTS.md", "opencode.json", "opencode.jsonc")
    reads_anywhere = True
    project_settings = ancestor_settings = _SETTINGS
    project_skills = (".opencode/skills", ".agents/skills")
    tested_version = "2.2.5"
    lacks = (
        "Version 1 works too, and is tested with 1.19.5. Sessions from before version 1.2 are "
        "listed once OpenCode has moved them into its database.",
        "`OPENCODE_DB` is followed if it is an absolute path or a name like `opencode-work.db`.",
        "It records no git branch.",
        "While it waits for a permission, its session shows as working. In version 1 that also "
        "holds while it waits for a limit to reset.",
        "It does not record which server works on a session. If you end an `opencode --standalone` "
        "in mid-turn while the background service runs, that session still shows as working.",
        "Version 1 does not tell a command or an MCP server which session is calling, so of two "
        "that work in one directory at once, the wrong one may be taken for the caller's.",
        "The tokens that make a session's title are not counted, since their model is not stored.",
        "Search covers a very long tool result only as far as the database holds it.",
        "A plan's verdict is recorded only in the experimental plan mode of version 1. Version 2 "
        "has a to-do list only with `experimental.todo`, and there a plugin's refusal looks like "
        "yours.",
        "Version 1 installs an npm package before it loads a plugin, such as that of `init "
        "--hooks`. Without a network that delays its start by over a minute, unless you set "
        "`npm_config_offline=true`.",
        "As a teammate it keeps your plugins and your `deny` rules. An `ask` for certain files "
        "or commands refuses them, and an `ask` for a whole tool counts as answered. It has no "
        "`execute` tool, and it stops if a limit lasts over a minute. Name its model as "
        "`PROVIDER/MODEL`.",
    )

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        """It has no flag for permissions, only variables that are merged into its settings."""
        from openharness_agents.opencode.handoff import grant

        variable, flags = grant(allowed, extra, scratch)
        return ["env", variable, self.command, *flags, *extra, f"--prompt={prompt}"]

    def own_session(self, env: Mapping[str, str], meta: Mapping[str, object]) -> str | None:
        """Version 1 names no session, but has stored the message that makes the call."""
        named = meta.get("ai.opencode/sessionID") or env.get("OPENCODE_SESSION_ID")
        if named or "OPENCODE_PID" not in env:
            return str(named) if named else None
        from openharness_agents.opencode.source import SOURCE

        roots = [root for agent, root in roots_of(env) if agent == self.name]
        try:
            return SOURCE.caller_in(roots, os.getcwd())
        except OSError:  # The directory was deleted.
            return None

    def sessions_in_use(self, process: "psutil.Process", root: str) -> "InUse | None":
        """A server has the sessions with an open turn. A client's private server names none."""
        from openharness_agents.running import argv_of

        words, parent = argv_of(process), process.parent()
        is_private = "--stdio" in words and parent and parent.name().startswith(self.command)
        if is_private or not any(word in _SERVING for word in words[1:3]):
            return None
        if (self.name, root) not in roots_of(process.environ()):
            return {}
        from openharness_agents.opencode.source import SOURCE

        return dict.fromkeys(SOURCE.sessions_at_work(root, process.create_time()))


AGENT = OpenCode()
