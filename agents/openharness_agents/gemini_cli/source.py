"""`tmp/<slug or hash>/chats/session-*.jsonl`, and formerly `.json`."""

import contextlib
import os
import re
from pathlib import Path

from openharness_agents.contract.reading.fields import absolute_or_none
from openharness_agents.contract.reading.source import Kind, SideFacts, Source
from openharness_agents.contract.reading.summary import Summary
from openharness_agents.gemini_cli.reader import GeminiReader
from openharness_agents.parsing.records import LONGEST_RECORD, Unreadable, parse_object

REGISTRY = "projects.json"
MARKER = ".project_root"
MOST_EDITS_TRIED = 20


class GeminiSource(Source):
    reader = GeminiReader
    top_names = (REGISTRY, "tmp")
    boilerplate = re.compile(r"<hook_context>[^<]*+</hook_context>")  # Any `<` within is escaped.

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        match parts:
            case ("projects.json",) | ("tmp", _, ".project_root"):
                return Kind.SIDE_FILE
            case ("tmp", _, "chats", *_, name) if name.endswith((".json", ".jsonl")):
                return Kind.SESSION_FILE
            case ("tmp",) | ("tmp", _) | ("tmp", _, "chats"):
                return Kind.FOLDER
            case ("tmp", _, "chats", _):
                return Kind.SUBAGENT_FOLDER
        return None

    def read_side_file(self, path: str) -> SideFacts:
        content = self.fetch(path, 0, LONGEST_RECORD)
        folder, name = os.path.split(path)
        if name == MARKER:
            slugs = {content.decode("utf-8-sig", "replace").strip(): os.path.basename(folder)}
        else:
            slugs = (parse_object(content) or {}).get("projects") or {}
        directories = {slug: absolute_or_none(named) for named, slug in slugs.items()}
        return SideFacts(directories={slug: path for slug, path in directories.items() if path})

    def directory_of(self, path: str, facts: Summary) -> str | None:
        """The directory with the recorded hash: the marker's, or one above an edited file."""
        import hashlib

        edited = list(facts.files_written)[:MOST_EDITS_TRIED]
        candidates = [str(folder) for file in edited for folder in Path(file).parents]
        with contextlib.suppress(OSError, Unreadable):
            marker = f"{path.rpartition('/chats/')[0]}/{MARKER}"
            candidates += self.read_side_file(marker).directories.values()
        digests = {hashlib.sha256(os.fsencode(one)).hexdigest(): one for one in candidates}
        return digests.get(facts.origin.digest or "")

    def long_results(self, path: str, session_id: str) -> str:
        name = re.sub(r"[^\w-]", "_", session_id)
        return f"{path.rpartition('/chats/')[0]}/tool-outputs/session-{name}"

    def subagents(self, path: str, session_id: str) -> list[str]:
        chats = Path(path).parent
        files = chats.glob("*/*.json*")
        return sorted(str(file) for file in files if file.parent.name == session_id)


SOURCE = GeminiSource()
