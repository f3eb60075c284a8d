"""`sessions/Y/M/D/rollout-<time>-<thread>[_<segment>].jsonl`, perhaps archived or compressed."""

import contextlib
import glob
import re

from openharness_agents.codex.reader import CodexReader, root_of
from openharness_agents.contract.reading.fields import LONGEST_NAME, LONGEST_TITLE, WRONG_SHAPE
from openharness_agents.contract.reading.source import Kind, SessionFile, SideFacts, Source
from openharness_agents.parsing.records import clean

TITLE_INDEX = "session_index.jsonl"
DEEPEST_FOLDER = 4

# A segment's id begins with its time, so ids sort as the segments were made.
_ROLLOUT = re.compile(r"/rollout-[^/_]*([0-9a-f-]{36})(?:_([0-9a-f-]{36}))?\.jsonl(?:\.zst)?$")


class CodexSource(Source):
    reader = CodexReader
    top_names = ("sessions", "archived_sessions", TITLE_INDEX)

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        if parts == (TITLE_INDEX,):
            return Kind.SIDE_FILE
        if parts[-1].endswith((".jsonl", ".jsonl.zst")):
            return Kind.SESSION_FILE
        return Kind.FOLDER if len(parts) <= DEEPEST_FOLDER else None

    def read_side_file(self, path: str) -> SideFacts:
        titles = {}
        for entry, _, _ in self.records(path):
            if session_id := clean(entry.get("id"), LONGEST_NAME):
                titles[session_id] = clean(entry.get("thread_name"), LONGEST_TITLE) or ""
        return SideFacts(titles=titles)

    def segment_of(self, path: str) -> tuple[str, str]:
        found = _ROLLOUT.search(path)
        return (found[1], found[2] or "") if found else ("", "")

    def files(self, path: str, inherited: bool = True) -> list[SessionFile]:
        """A revert or a fork starts a file whose header says how much of another file it keeps."""
        thread, segment = self.segment_of(path)
        if not (segment or (inherited and self._base_of(path))):
            return [SessionFile(path)]
        rollouts = self._rollouts_around(path)
        kept_bytes: dict[str, int] = {}
        file = path
        while (base := self._base_of(file)) and (file := rollouts.get(base[0], "")):
            if file in kept_bytes:
                break
            kept_bytes[file] = base[1]
        threads = {file: self.segment_of(file) for file in rollouts.values()}
        own = [file for file, (one, its) in threads.items() if one == thread and its < segment]
        others = [file for file in kept_bytes if inherited and threads[file][0] != thread]
        return [
            *(SessionFile(file, kept_bytes[file], own=False) for file in reversed(others)),
            *(
                SessionFile(file, kept_bytes.get(file, 0))
                for file in sorted(own, key=threads.__getitem__)
            ),
            SessionFile(path),
        ]

    def subagents(self, path: str, session_id: str) -> list[str]:
        """Ids begin with the time, so only a session with a greater id can be a subagent."""
        later = (file for one, file in self._rollouts_around(path).items() if one > session_id)
        return sorted(file for file in later if self._parent_of(file) == session_id)

    def _parent_of(self, path: str) -> str | None:
        reader = self.reader(path)
        reader.entries_of(self.first_record(path), (1, 0, 0))
        return reader.parent_id

    def _base_of(self, path: str) -> tuple[str, int] | None:
        with contextlib.suppress(*WRONG_SHAPE):
            base = self.first_record(path)["payload"]["history_base"]
            return str(base["thread_id"]), int(base["end_byte_offset"])
        return None

    def _rollouts_around(self, path: str) -> dict[str, str]:
        """The files of this one's root, by the id under which a header would name them."""
        root = root_of(path)
        rollouts = {}
        for top in ("archived_sessions", "sessions"):  # A live copy replaces an archived one.
            for pattern in ("*", "*/*/*/*"):
                for file in sorted(glob.glob(f"{glob.escape(root)}/{top}/{pattern}"), reverse=True):
                    thread, segment = self.segment_of(file)
                    rollouts[segment or thread] = file
        return rollouts


SOURCE = CodexSource()
