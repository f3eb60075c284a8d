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
    """The result is not validated yet."""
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
    return [mate for phase in _phases(data) for mate in _objects(phase.get("teammates"))]


def _named(data: Json, name: str) -> list[Json]:
    found = [mate for mate in _teammates(data) if mate.get("name") == name]
    if not found:
        names = ", ".join(str(mate.get("name")) for mate in _teammates(data))
        raise NotFound(f"the team has no teammate {name!r}; it has {names}")
    return found


def _drop(data: Json, name: str) -> None:
    dropped = _named(data, name)
    for phase in _phases(data):
        if any(mate in dropped for mate in _objects(phase.get("teammates"))):
            phase["teammates"] = [mate for mate in phase["teammates"] if mate not in dropped]
    _replace_mentions(data, name, None)


def _replace_mentions(data: Json, old: str, new: str | None) -> None:
    for mate in _teammates(data):
        if isinstance(needs := mate.get("depends_on"), list):
            mate["depends_on"] = [new if n == old else n for n in needs if n != old or new]
    specialties = _specialties(data)
    if old in specialties:
        specialty = specialties.pop(old)
        specialties.update({new: specialty} if new else {})


def _specialties(data: Json) -> Json:
    notes = data.get("builder")
    specialties = notes.get("specialties") if isinstance(notes, dict) else None
    return specialties if isinstance(specialties, dict) else {}


def _add(data: Json, name: str, role: str, phase_name: PhaseName) -> None:
    teammate: Json = {"name": name, "role": role}
    if agent := next((mate["agent"] for mate in _teammates(data) if "agent" in mate), None):
        teammate["agent"] = agent
    # Its prompt tells it to run the checks, so it may run what all the others may.
    allowed = [mate["allow"] for mate in _teammates(data) if isinstance(mate.get("allow"), list)]
    if len(allowed) > 1 and (shared := [c for c in allowed[0] if all(c in a for a in allowed)]):
        teammate["allow"] = shared
    phase = next((phase for phase in _phases(data) if phase.get("name") == phase_name), None)
    if phase is None and isinstance(data.get("phases"), list):
        earlier = PHASE_ORDER[: PHASE_ORDER.index(phase_name)]
        position = sum(known.get("name") in earlier for known in _phases(data))
        data["phases"].insert(position, phase := {"name": phase_name})
    if phase is not None:
        members = phase["teammates"] = _objects(phase.get("teammates"))
        # A closing reviewer should see the newcomer's work too.
        reviews = len(members) > 1 and members[-1].get("writes") == []
        members.insert(len(members) - reviews, teammate)


def _resolve(data: Json, target: str) -> tuple[list[Json], str]:
    name, _, key = target.strip().rpartition(".")
    allowed = list(Teammate.model_fields) if name else _TEAM_FIELDS
    if key not in allowed:
        hint = "" if name else "; a teammate's field is NAME.FIELD"
        raise InvalidParams(f"unknown field {key[:80]!r}; allowed: {', '.join(allowed)}{hint}")
    return _named(data, name) if name else [data], key


def _typed(key: str, text: str) -> object:
    if key == "fix_rounds" and re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    if key not in _LISTS:
        return text
    if re.match(r"\s*\[(?! [^\s\"\]])", text):  # `[ -f a ]` is a command
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise InvalidParams(f'{key}: expected a JSON list, such as ["a", "b"]') from None
    items = [text] if key in ("allow", "checks") else text.split(",")  # a command may hold a comma
    return [item.strip() for item in items if item.strip()]
