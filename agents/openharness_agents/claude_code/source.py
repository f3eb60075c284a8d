"""`projects/<folder>/<id>.jsonl`, with subagents beside or below it."""

import re
from pathlib import Path

from openharness_agents.claude_code.reader import ClaudeReader, is_folder_of
from openharness_agents.claude_code.user_text import CONTEXT_TAGS
from openharness_agents.contract.reading.source import Kind, Source

# projects/<folder>/<id>/subagents/workflows/<run>/agent-*.jsonl
DEEPEST_FOLDER = 6


class ClaudeSource(Source):
    reader = ClaudeReader
    top_names = ("projects",)
    boilerplate = re.compile(rf"<({CONTEXT_TAGS})>(?>[^<]++|<(?!/?(?:{CONTEXT_TAGS})>))*+</\1>")

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        depth, name = len(parts), parts[-1]
        if depth > 2 and name.endswith(".jsonl"):
            is_session = depth == 3 or (depth > 4 and name.startswith("agent-"))
            return Kind.SESSION_FILE if is_session else None
        if depth <= 2:
            return Kind.FOLDER
        if depth == 3 or (parts[3] == "subagents" and depth <= DEEPEST_FOLDER):
            return Kind.SUBAGENT_FOLDER
        return None

    def subagents(self, path: str, session_id: str) -> list[str]:
        folder = Path(path).parent
        below = map(str, Path(path.removesuffix(".jsonl"), "subagents").rglob("agent-*.jsonl"))
        beside = map(str, folder.glob("agent-*.jsonl"))  # Older versions kept them here.
        own = (one for one in beside if self.first_record(one).get("sessionId") == session_id)
        return sorted({*below, *own} - {path})

    def long_results(self, path: str, session_id: str) -> str:
        """A subagent uses its parent's folder."""
        return f"{path.partition('/subagents/')[0].removesuffix('.jsonl')}/tool-results"

    def folder_stands_for(self, folder: str, directory: str) -> bool:
        return is_folder_of(folder, directory)


SOURCE = ClaudeSource()
