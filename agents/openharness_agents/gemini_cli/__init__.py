"""Gemini CLI: `tmp/<slug or hash>/chats/session-*.jsonl`, and formerly `.json`."""

import os

from openharness_agents.contract.agent import Agent, Kind, SideFacts
from openharness_agents.contract.reader import absolute_or_none
from openharness_agents.gemini_cli.reader import GeminiReader
from openharness_agents.sources.records import LONGEST_RECORD, open_session, parse_object

REGISTRY = "projects.json"
MARKER = ".project_root"


class GeminiCli(Agent):
    name = "gemini-cli"
    aliases = ("gemini",)
    label = "Gemini CLI"
    command = "gemini"
    top_names = (REGISTRY, "tmp")
    matched_by = "project-hash"
    reader = GeminiReader
    project_settings = (".gemini/settings.json",)
    project_skills = (".gemini/skills", ".agents/skills")

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        match parts:
            case ("projects.json",) | ("tmp", _, ".project_root"):
                return Kind.SIDE_FILE
            case ("tmp", _, "chats", *_, name) if name.endswith((".json", ".jsonl")):
                return Kind.SESSION_FILE
            case ("tmp",) | ("tmp", _) | ("tmp", _, "chats") | ("tmp", _, "chats", _):
                return Kind.FOLDER
        return None

    def read_side_file(self, path: str) -> SideFacts:
        with open_session(path) as stream:
            content = stream.read(LONGEST_RECORD)
        folder, name = os.path.split(path)
        if name == MARKER:
            slugs = {content.decode("utf-8-sig", "replace").strip(): os.path.basename(folder)}
        else:
            slugs = (parse_object(content) or {}).get("projects") or {}
        directories = {slug: absolute_or_none(named) for named, slug in slugs.items()}
        return SideFacts(directories={slug: path for slug, path in directories.items() if path})


AGENT = GeminiCli()
