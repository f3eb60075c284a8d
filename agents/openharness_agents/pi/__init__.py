"""Pi."""

import os
from collections.abc import Mapping

from openharness_agents import home_of
from openharness_agents.contract.agent import Agent


class Pi(Agent):
    name = command = "pi"
    aliases = ("pi-coding-agent",)
    programs = ("*/pi-coding-agent/dist/*cli.js",)
    label = "Pi"
    colour = "bright_red"
    resume_word = "--session"
    session_variable = "PI_SESSION_ID"
    tested_version = "1.11.0"
    lacks = (
        "It has no plans, questions or permissions of its own. Those that an extension adds are "
        "shown as plain tool calls, and a call that an extension blocks as failed.",
        "Subagents are those of the `pi-subagents` extension. One that works in the background "
        "does not keep its parent `working`.",
        "What you type during a turn is recorded like a new prompt.",
        "A limit has a reset time only on a ChatGPT subscription.",
        "Sessions are not found if `--session-dir`, a project's `sessionDir` or a relative "
        "`sessionDir` put them elsewhere.",
        "Its files do not name the git branch, nor the file of a very large edit that a `codemode` "
        "script made.",
        "A session whose directory is gone is resumed as a fork, with a new id.",
        "It records a failed model call before it retries, so a session can be `failed` or "
        "`limited` for a moment and then go on.",
        "It does not tell an MCP server which session is calling, so the one that was just written "
        "in its directory is taken for its own. If you chose the sessions' folder, none is.",
        "It reads a project's MCP servers only if you trust the project.",
        "As a teammate it loads your extensions but not their tools, `codemode` or the project's "
        "`.pi` folder. It has no tools for the web.",
    )
    project_files = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md")
    reads_anywhere = True

    def is_home(self, root: str) -> bool:
        return any(os.path.exists(f"{root}/{name}") for name in ("sessions", "settings.json"))

    def resume_elsewhere_command(self, session_id: str, path: str) -> list[str]:
        return [self.command, "--fork", path]  # A session never changes its directory.

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        return [self.command, *extra, "--", prompt]  # Pi never asks before a command.

    def own_session(self, env: Mapping[str, str], meta: Mapping[str, object]) -> str | None:
        if self.session_variable in env or "PI_CODING_AGENT" not in env:
            return super().own_session(env, meta)
        from openharness_agents.pi.source import session_just_written

        # An MCP server is told no id, but Pi records each call just before it makes it.
        return session_just_written(home_of(self.name, env))


AGENT = Pi()
