"""`projects/<folder>/chats/<id>.jsonl`, and `subagents/<id>/agent-*.jsonl` beside `chats`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from openharness_agents.contract.reading.source import Kind, Source
from openharness_agents.parsing.records import Unreadable, parse_object
from openharness_agents.qwen_code.reader import QwenReader

LARGEST_REGISTRATION = 1 << 16
# Process start times are coarse.
CLOCK_SLACK_SECONDS = 2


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


def sessions_of_process(root: str, pid: int, began: float) -> Iterator[str]:
    """A terminal or a server registers each session. An older file is an earlier process's."""
    for path in Path(root, "sessions").glob(f"{pid}[-.]*json"):
        with contextlib.suppress(OSError, Unreadable, KeyError):
            if path.stat().st_mtime >= began - CLOCK_SLACK_SECONDS:
                fields = parse_object(SOURCE.fetch(str(path), 0, LARGEST_REGISTRATION)) or {}
                yield str(fields["sessionId"])


SOURCE = QwenSource()
