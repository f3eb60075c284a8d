"""`sessions/<folder>/<time>_<id>.jsonl`, or all in the one folder that the user chose."""

import contextlib
import json
import os
import re
import time
from pathlib import Path

from openharness_agents.contract.source import Kind, Source
from openharness_agents.pi import AGENT
from openharness_agents.pi.reader import PiReader
from openharness_agents.sources.records import Unreadable, open_regular

LARGEST_SETTINGS = 1 << 20
JUST_NOW_SECONDS = 60
# A chosen folder may hold anything else too.
_SESSION_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_.+\.jsonl")


class PiSource(Source):
    reader = PiReader
    top_names = ("sessions",)

    def tops(self, root: str) -> dict[str, str]:
        if not AGENT.is_home(root):
            return {"chosen": root}
        chosen = _chosen_folder(f"{root}/settings.json")
        return super().tops(root) | ({"chosen": chosen} if chosen else {})

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        match parts:
            case ("chosen", name):
                return Kind.SESSION_FILE if _SESSION_NAME.fullmatch(name) else None
            case (_,) | ("sessions", _):
                return Kind.FOLDER
            case ("sessions", _, name) if name.endswith(".jsonl"):
                return Kind.SESSION_FILE
        return None


def session_just_written(home: str) -> str | None:
    """Its id, among the sessions of the current directory."""
    with contextlib.suppress(OSError, ValueError):
        folder = re.sub(r"[/\\:]", "-", os.getcwd()[1:])
        files = Path(home, "sessions", f"--{folder}--").glob("*_*.jsonl")
        changed, name = max((file.stat().st_mtime, file.stem) for file in files)
        if changed > time.time() - JUST_NOW_SECONDS:
            return name.partition("_")[2]
    return None


def _chosen_folder(settings: str) -> str | None:
    """A relative one lies in each project, where nothing leads us to it."""
    with contextlib.suppress(
        OSError, Unreadable, ValueError, LookupError, TypeError, RecursionError
    ):
        with open_regular(settings) as file:
            folder: str = os.path.expanduser(json.loads(file.read(LARGEST_SETTINGS))["sessionDir"])
        if os.path.isabs(folder) and os.path.isdir(folder):
            return os.path.normpath(folder)
    return None


SOURCE = PiSource()
