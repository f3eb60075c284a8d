"""`projects/<folder>/chats/<id>.jsonl`, and `subagents/<id>/agent-*.jsonl` beside `chats`."""

from pathlib import Path

from openharness_agents.contract.source import Kind, Source
from openharness_agents.qwen_code.reader import QwenReader


class QwenSource(Source):
    reader = QwenReader
    top_names = ("projects",)

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        match parts[2:]:
            case () | ("chats",) | ("chats", "archive"):
                return Kind.FOLDER
            case ("subagents",) | ("subagents", _):
                return Kind.SUBAGENT_FOLDER
            case ("chats", name) | ("chats", "archive", name) | ("subagents", _, name):
                # Other logs of a session are named `<id>.<kind>.jsonl`.
                return Kind.SESSION_FILE if name.partition(".")[2] == "jsonl" else None
        return None

    def subagents(self, path: str, session_id: str) -> list[str]:
        project, is_main, _ = path.rpartition("/chats/")
        found = Path(project, "subagents", session_id).glob("agent-*.jsonl") if is_main else ()
        return sorted(map(str, found))


SOURCE = QwenSource()
