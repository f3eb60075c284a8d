"""`session-state/<id>/events.jsonl`, with the session's name in `workspace.yaml` beside it."""

import os
import re

from openharness_agents.contract.reading.fields import LONGEST_TITLE
from openharness_agents.contract.reading.source import Kind, SideFacts, Source
from openharness_agents.copilot_cli.reader import CopilotReader
from openharness_agents.parsing.records import clean

LONGEST_WORKSPACE = 1 << 16
# Without this mark the name is the first prompt, which must not pass for a title.
_USER_NAMED = re.compile(rb"^user_named: +true\b", re.MULTILINE | re.IGNORECASE)


class CopilotSource(Source):
    reader = CopilotReader
    top_names = ("session-state",)

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        match parts:
            case (_, _, "events.jsonl"):
                return Kind.SESSION_FILE
            case (_, _, "workspace.yaml"):
                return Kind.SIDE_FILE
            case (_,) | (_, _) if not parts[-1].startswith("."):
                return Kind.FOLDER
        return None

    def read_side_file(self, path: str) -> SideFacts:
        content = self.fetch(path, 0, LONGEST_WORKSPACE)
        if not _USER_NAMED.search(content):
            return SideFacts()
        import yaml

        try:
            fields = yaml.load(content, yaml.BaseLoader)  # Every value stays text.
        except (yaml.YAMLError, RecursionError):
            return SideFacts()
        title = fields["user_named"].lower() == "true" and clean(fields["name"], LONGEST_TITLE)
        return SideFacts({os.path.basename(os.path.dirname(path)): title} if title else {})


SOURCE = CopilotSource()
