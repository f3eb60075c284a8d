"""Changes to a manifest that need no editor. Whatever else it holds is kept."""

import copy
import json
import re
from typing import Any

from pydantic import BaseModel

from openharness_daemon.errors import InvalidParams, NotFound
from openharness_daemon.teams.manifest import PHASE_ORDER, Manifest, PhaseName, Teammate

Json = dict[str, Any]
_LISTS = ("skills", "writes", "depends_on", "allow", "fallback", "checks", "protected")
_TEAM_FIELDS = [name for name in Manifest.model_fields if name not in ("phases", "builder")]


class ManifestEdits(BaseModel, use_attribute_docstrings=True):
    add: str | None = None
    """The name of a teammate to add."""
    role: str | None = None
    """The new teammate's role."""
    phase: PhaseName = "run"
    """The new teammate's phase."""
    drop: list[str] = []
    """Teammates to drop."""
    set: dict[str, Any] = {}
    unset: list[str] = []
    """Fields to put back to their defaults."""


def edited(manifest: Json, edits: ManifestEdits) -> Json:
    """A copy of the manifest with the edits applied. The caller must validate it."""
    data = copy.deepcopy(manifest)
    for name in edits.drop:
        _drop(data, name)
    if edits.add is not None:
        _add(data, edits.add, edits.role or edits.add.replace("-", " "), edits.phase)
    elif edits.role is not None:
        raise InvalidParams("role goes with add; change a role with --set NAME.role=TEXT")
    for target in edits.unset:
        entries, key = _resolve(data, target)
        for entry in entries:
            entry.pop(key, None)
    for target, value in edits.set.items():
        entries, key = _resolve(data, target)
        if entries[0] is not data and key == "name" and isinstance(value, str):
            _replace_mentions(data, entries[0]["name"], value)
        for entry in entries:
            entry[key] = _typed(key, value) if isinstance(value, str) else value
    return data


def _phases(data: Json) -> list[Json]:
    return _objects(data.get("phases"))


def _objects(items: object) -> list[Json]:
    """A broken manifest can be edited too, so nothing about its shape is taken for granted."""
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _teammates(data: Json) -> list[Json]:
    return [teammate for phase in _phases(data) for teammate in _objects(phase.get("teammates"))]


def _named(data: Json, name: str) -> list[Json]:
    found = [teammate for teammate in _teammates(data) if teammate.get("name") == name]
    if not found:
        names = ", ".join(str(teammate.get("name")) for teammate in _teammates(data))
        raise NotFound(f"the team has no teammate {name!r}; it has {names}")
    return found


def _drop(data: Json, name: str) -> None:
    dropped = _named(data, name)
    for phase in _phases(data):
        if any(teammate in dropped for teammate in _objects(phase.get("teammates"))):
            phase["teammates"] = [
                teammate for teammate in phase["teammates"] if teammate not in dropped
            ]
    _replace_mentions(data, name, None)


def _replace_mentions(data: Json, old: str, new: str | None) -> None:
    """Renames a teammate wherever the manifest refers to it. None removes the references."""
    for teammate in _teammates(data):
        if isinstance(needs := teammate.get("depends_on"), list):
            if not new:
                needs = [name for name in needs if name != old]
            teammate["depends_on"] = [new if name == old else name for name in needs]
    specialties = _specialties(data)
    if old in specialties:
        specialty = specialties.pop(old)
        if new:
            specialties[new] = specialty


def _specialties(data: Json) -> Json:
    notes = data.get("builder")
    specialties = notes.get("specialties") if isinstance(notes, dict) else None
    return specialties if isinstance(specialties, dict) else {}


def _add(data: Json, name: str, role: str, phase_name: PhaseName) -> None:
    teammate: Json = {"name": name, "role": role}
    others = _teammates(data)
    if agent := next((other["agent"] for other in others if "agent" in other), None):
        teammate["agent"] = agent
    # The new teammate's prompt tells it to run the checks, so it may run what all the others may.
    allowed = [other["allow"] for other in others if isinstance(other.get("allow"), list)]
    if len(allowed) > 1 and (shared := [c for c in allowed[0] if all(c in a for a in allowed)]):
        teammate["allow"] = shared
    phase = next((phase for phase in _phases(data) if phase.get("name") == phase_name), None)
    if phase is None and isinstance(data.get("phases"), list):
        earlier = PHASE_ORDER[: PHASE_ORDER.index(phase_name)]
        position = sum(known.get("name") in earlier for known in _phases(data))
        data["phases"].insert(position, phase := {"name": phase_name})
    if phase is not None:
        teammates = phase["teammates"] = _objects(phase.get("teammates"))
        # A reviewer at the end should see the new teammate's work too.
        ends_with_review = len(teammates) > 1 and teammates[-1].get("writes") == []
        teammates.insert(-1 if ends_with_review else len(teammates), teammate)


def _resolve(data: Json, target: str) -> tuple[list[Json], str]:
    """The objects that `[NAME.]FIELD` refers to, and the field's key."""
    name, _, key = target.strip().rpartition(".")
    allowed = list(Teammate.model_fields) if name else _TEAM_FIELDS
    if key not in allowed:
        hint = "" if name else "; a teammate's field is NAME.FIELD"
        raise InvalidParams(f"unknown field {key[:80]!r}; allowed: {', '.join(allowed)}{hint}")
    return _named(data, name) if name else [data], key


def _typed(key: str, text: str) -> object:
    """Turns the text of `--set` into a value of the field's type."""
    if key == "fix_rounds" and re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    if key not in _LISTS:
        return text
    if re.match(r"\s*\[(?! [^\s\"\]])", text):  # `[ -f a ]` is a command, and no list.
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise InvalidParams(f'{key}: expected a JSON list, such as ["a", "b"]') from None
    # A command may hold a comma.
    items = [text] if key in ("allow", "checks") else text.split(",")
    return [item.strip() for item in items if item.strip()]
