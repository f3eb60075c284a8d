"""`sessions/<folder>/<time>_<id>.jsonl`, or all in the one folder that the user chose.

The subagents extension adds `<time>_<id>/<run>/run-0/session.jsonl` and `<time>_<id>/forks/`.
"""

import contextlib
import json
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from openharness_agents.contract.reading.source import Kind, Source
from openharness_agents.parsing.records import Unreadable, open_regular
from openharness_agents.pi import AGENT
from openharness_agents.pi.reader import BELOW_A_SESSION, PiReader

LARGEST_SETTINGS = 1 << 20
JUST_NOW_SECONDS = 60
# Each subagent of a subagent lies three folders further down.
DEEPEST_SUBAGENT = 12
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
            case ("chosen", name, *below) | ("sessions", _, name, *below) if _is_own_folder(name):
                return _kind_below_session(below)
            case ("chosen", name):
                return Kind.SESSION_FILE if _SESSION_NAME.fullmatch(name) else None
            case (_,) | ("sessions", _):
                return Kind.FOLDER
            case ("sessions", _, name) if name.endswith(".jsonl"):
                return Kind.SESSION_FILE
        return None

    def subagents(self, path: str, session_id: str) -> list[str]:
        folder = Path(path.removesuffix(".jsonl"))
        files = folder.rglob("*.jsonl") if _is_own_folder(folder.name) else ()
        return sorted(
            str(one) for one in files if _kind_below_session(one.relative_to(folder).parts)
        )


def _is_own_folder(name: str) -> bool:
    return not name.endswith(".jsonl") and bool(BELOW_A_SESSION.fullmatch(f"/{name}/"))


def _kind_below_session(parts: Sequence[str]) -> Kind | None:
    """`subagent-artifacts` holds copies of the subagents' sessions."""
    if len(parts) > DEEPEST_SUBAGENT or "subagent-artifacts" in parts:
        return None
    match parts:
        case (*_, "session.jsonl"):
            return Kind.SESSION_FILE
        case (*_, "forks", name) if name.endswith(".jsonl"):
            return Kind.SESSION_FILE
        case (*_, name) if "." in name:
            return None
    return Kind.SUBAGENT_FOLDER


def session_just_written(home: str) -> str | None:
    """The id of the current directory's session that was written a moment ago."""
    with contextlib.suppress(OSError, ValueError):
        folder = re.sub(r"[/\\:]", "-", os.getcwd()[1:])
        files = Path(home, "sessions", f"--{folder}--").glob("*_*.jsonl")
        changed, name = max((file.stat().st_mtime, file.stem) for file in files)
        if changed > time.time() - JUST_NOW_SECONDS:
            return name.partition("_")[2]
    return None


def _chosen_folder(settings: str) -> str | None:
    """The `sessionDir` setting. A relative one is left out, since it lies in each project."""
    with contextlib.suppress(
        OSError, Unreadable, ValueError, LookupError, TypeError, RecursionError
    ):
        with open_regular(settings) as file:
            folder: str = os.path.expanduser(json.loads(file.read(LARGEST_SETTINGS))["sessionDir"])
        if os.path.isabs(folder) and os.path.isdir(folder):
            return os.path.normpath(folder)
    return None


SOURCE = PiSource()
