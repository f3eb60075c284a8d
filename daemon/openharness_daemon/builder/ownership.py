"""Tells the files that the Builder wrote from those that a person wrote or changed.

The proof is a checksum inside each file, so that it still holds in another clone.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from openharness_daemon.teams.files import read_text

_STAMP = re.compile(r"\A---\n(# Written by OpenHarness for (.+), checksum (\w+)\n)")


class Stamp(NamedTuple):
    """What the comment in a generated file says: its team, and whether its checksum still fits."""

    manifest_path: str
    intact: bool


def stamped(text: str, manifest_path: str) -> str:
    """Adds the stamp to a Markdown file's front matter, where it is no part of the prompt."""
    comment = f"# Written by OpenHarness for {manifest_path}, checksum {_checksum(text)}\n"
    return text.replace("---\n", f"---\n{comment}", 1)


def stamp_of(text: str) -> Stamp | None:
    match = _STAMP.match(text)
    return Stamp(match[2], _checksum(text.replace(match[1], "", 1)) == match[3]) if match else None


def stamp_at(path: Path) -> Stamp | None:
    try:
        return None if path.is_symlink() else stamp_of(read_text(path))
    except OSError:
        return None


def with_checksum(manifest: dict[str, Any]) -> dict[str, Any]:
    notes = {key: value for key, value in manifest["builder"].items() if key != "checksum"}
    checksum = _checksum(json.dumps(manifest | {"builder": notes}, sort_keys=True))
    return manifest | {"builder": notes | {"checksum": checksum}}


def has_valid_checksum(manifest: dict[str, Any]) -> bool:
    return isinstance(manifest.get("builder"), dict) and with_checksum(manifest) == manifest


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
