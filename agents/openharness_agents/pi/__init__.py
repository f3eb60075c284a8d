"""Pi."""

from openharness_agents.contract.agent import Agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class Pi(Agent):
    name = command = "pi"
    aliases = ("pi-coding-agent",)
    label = "Pi"
    matched_by = "workspace-field"
    colour = "bright_red"
    tested_version = "1.10.0"
    lacks = (
        "It has no subagents, plans or questions of its own, and those that an extension adds "
        "are shown as plain tool calls.",
        "A limit has a reset time only on a ChatGPT subscription.",
        "Sessions are not found if `--session-dir`, a project's `sessionDir` or a relative "
        "`sessionDir` put them elsewhere.",
        "Its files do not name the git branch, nor a file to which a `codemode` script wrote "
        "more than 8 KB.",
    )
    reads_anywhere = True

    def resume_command(self, session_id: str) -> list[str]:
        return [self.command, "--session", session_id]

    def resume_elsewhere_command(self, session_id: str, path: str) -> list[str]:
        return [self.command, "--fork", path]  # a session never changes its directory

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        return [self.command, *extra, "--", prompt]  # it never asks before a command

    def own_session(self, env: "Mapping[str, str]", meta: "Mapping[str, object]") -> str | None:
        return env.get("PI_SESSION_ID")


AGENT = Pi()
