"""Claude Code: `projects/<folder>/<id>.jsonl`, with subagents beside or below it."""

import os
import re
from typing import TYPE_CHECKING

from openharness_agents.claude_code.reader import ClaudeReader, is_folder_of
from openharness_agents.contract.agent import Agent, Kind
from openharness_agents.sources.records import BUFFER_BYTES, open_regular, parse_object

if TYPE_CHECKING:
    import psutil

# projects/<folder>/<id>/subagents/workflows/<run>/agent-*.jsonl
DEEPEST_FOLDER = 6
# Process start times are coarse.
CLOCK_SLACK_SECONDS = 2


class ClaudeCode(Agent):
    name = "claude-code"
    aliases = ("claude",)
    label = "Claude Code"
    command = "claude"
    top_names = ("projects",)
    matched_by = "directory-name"
    reader = ClaudeReader
    boilerplate = re.compile(
        r"<system-reminder>(?:[^<]++|<(?!/?system-reminder>))*+</system-reminder>"
    )
    project_settings = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
    ancestor_settings = (".mcp.json",)
    repository_settings = (".claude/settings.local.json",)
    project_skills = (".claude/skills",)
    model_aliases = ("sonnet", "opus", "haiku")
    routine_model = "sonnet"

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        depth, name = len(parts), parts[-1]
        if depth > 2 and name.endswith(".jsonl"):
            is_session = depth == 3 or (depth > 4 and name.startswith("agent-"))
            return Kind.SESSION_FILE if is_session else None
        if depth <= 3 or (parts[3] == "subagents" and depth <= DEEPEST_FOLDER):
            return Kind.FOLDER
        return None

    def folder_stands_for(self, folder: str, directory: str) -> bool:
        return is_folder_of(folder, directory)

    def sessions_in_use(self, process: "psutil.Process", root: str) -> list[str] | None:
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
