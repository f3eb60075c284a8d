"""Claude Code."""

import os

from openharness_agents.contract.agent import Agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    import psutil

# Process start times are coarse.
CLOCK_SLACK_SECONDS = 2


class ClaudeCode(Agent):
    name = "claude-code"
    aliases = ("claude",)
    label = "Claude Code"
    command = "claude"
    matched_by = "directory-name"
    project_settings = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
    ancestor_settings = (".mcp.json",)
    repository_settings = (".claude/settings.local.json",)
    project_skills = (".claude/skills",)
    model_aliases = ("sonnet", "opus", "haiku")
    routine_model = "sonnet"

    def sessions_in_use(self, process: "psutil.Process", root: str) -> list[str] | None:
        from openharness_agents.sources.records import BUFFER_BYTES, open_regular, parse_object

        try:
            with open_regular(os.path.join(root, "sessions", f"{process.pid}.json")) as file:
                written = os.fstat(file.fileno()).st_mtime
                entry = parse_object(file.read(BUFFER_BYTES)) or {}
        except OSError:
            return None
        if written < process.create_time() - CLOCK_SLACK_SECONDS or "sessionId" not in entry:
            return None  # left by an earlier process with this pid
        return [str(entry["sessionId"])]


AGENT = ClaudeCode()
