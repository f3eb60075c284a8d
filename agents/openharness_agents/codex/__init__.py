"""Codex CLI: `sessions/Y/M/D/rollout-*.jsonl`, perhaps archived or compressed."""

import re
from typing import TYPE_CHECKING

from openharness_agents.codex.reader import CodexReader
from openharness_agents.contract.agent import Agent, Kind, SideFacts
from openharness_agents.contract.reader import LONGEST_NAME, LONGEST_TITLE
from openharness_agents.sources import scan
from openharness_agents.sources.records import clean, open_session

if TYPE_CHECKING:
    import psutil

TITLE_INDEX = "session_index.jsonl"
DEEPEST_FOLDER = 4

_ROLLOUT_ID = re.compile(r"/rollout-[^/]*([0-9a-f-]{36})\.jsonl$")


class Codex(Agent):
    name = "codex"
    aliases = ("codex-cli",)
    label = "Codex CLI"
    command = "codex"
    top_names = ("sessions", "archived_sessions", TITLE_INDEX)
    matched_by = "workspace-field"
    reader = CodexReader
    project_settings = (".codex/config.toml", ".codex/hooks.json")
    project_skills = (".agents/skills", ".codex/skills")

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        if parts == (TITLE_INDEX,):
            return Kind.SIDE_FILE
        if parts[-1].endswith((".jsonl", ".jsonl.zst")):
            return Kind.SESSION_FILE
        return Kind.FOLDER if len(parts) <= DEEPEST_FOLDER else None

    def read_side_file(self, path: str) -> SideFacts:
        titles = {}
        with open_session(path) as stream:
            for entry, _, _ in scan.records(path, stream):
                if session_id := clean(entry.get("id"), LONGEST_NAME):
                    titles[session_id] = clean(entry.get("thread_name"), LONGEST_TITLE) or ""
        return SideFacts(titles=titles)

    def resume_command(self, session_id: str) -> list[str]:
        return [self.command, "resume", session_id]

    def sessions_in_use(self, process: "psutil.Process", root: str) -> list[str] | None:
        """Codex keeps a rollout open for as long as it works on it."""
        return [
            found[1] for file in process.open_files() if (found := _ROLLOUT_ID.search(file.path))
        ]


AGENT = Codex()
