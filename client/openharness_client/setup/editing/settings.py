"""Putting our entries into another program's settings file, and taking them out again."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from openharness_agents.contract.launching.registration import SERVER, Item, Keys, SettingsFile
from openharness_client.setup import files
from openharness_client.setup.editing.document import SettingsText
from openharness_client.setup.editing.json_document import (
    CommentedJsonDocument,
    JsonDocument,
    TrailingCommaJsonDocument,
)
from openharness_client.setup.editing.toml_document import TomlDocument
from openharness_client.setup.findings import Finding, SetupError
from openharness_client.setup.record import Edits, RegisteredServer, Scope, Setup, Value

SYNTAXES: dict[str, Callable[[str], SettingsText]] = {
    "json": JsonDocument,
    "jsonc": CommentedJsonDocument,
    "jsonc-trailing-commas": TrailingCommaJsonDocument,
    "toml": TomlDocument,
}
ATTEMPTS = 20


def parse(file: SettingsFile) -> SettingsText:
    return SYNTAXES[file.syntax](files.read(file.path) or "")


def registered_server(file: SettingsFile) -> dict[str, Any]:
    return parse(file).get(file.server_keys, dict) or {}


def add_entries(setup: Setup, scope: Scope, wanted: SettingsFile) -> list[Finding]:
    setup.make_folders(wanted.path.parent, 0o777 if scope.project else 0o700)
    return _update(setup, scope, wanted)


def remove_entries(setup: Setup, path: Path) -> list[Finding]:
    edits = setup.record.settings[str(path)]
    if not path.exists():
        del setup.record.settings[str(path)]
        return []
    nothing = SettingsFile(path, edits.syntax, "our entries removed", locked=edits.locked)
    findings = _update(setup, edits.scope, nothing)
    return [finding for finding in findings if finding.status != "ok"]


def restore(document: SettingsText, value: Value) -> None:
    """Put back what the user had before we wrote this value."""
    if value.was_null:
        document.set(value.keys, None)
    else:
        _assign(document, value.keys, value.before)


def command_line(entry: dict[str, Any]) -> list[str]:
    """Some agents have `command` and `args`, others one list in `command`."""
    parts = (entry.get("command"), entry.get("args") or [])
    return [str(word) for part in parts for word in (part if isinstance(part, list) else [part])]


def is_our_server(entry: dict[str, Any]) -> bool:
    """An unrelated project has a command of the same name. Ours serves only without arguments."""
    program, *args = command_line(entry) or [""]
    return "openharness_mcp_shim" in str(args) if args else os.path.basename(program) == SERVER


def refuse_another_server(entry: dict[str, Any] | None) -> None:
    if entry and not is_our_server(entry):
        fix = "rename or remove it, then run `openharness init`"
        raise SetupError(f"another server is registered as `{SERVER}`", fix)


def _update(setup: Setup, scope: Scope, wanted: SettingsFile) -> list[Finding]:
    path = wanted.path
    known = setup.record.settings.get(str(path))
    known = known or Edits(scope=scope, syntax=wanted.syntax, locked=wanted.locked)
    locking = wanted.locked and not setup.dry_run
    with files.lock_folder(Path(f"{path}.lock")) if locking else contextlib.nullcontext():
        for _ in range(ATTEMPTS):
            edits = known.model_copy(deep=True)
            old = files.read(path)
            new = _edited(old, edits, wanted)
            if new == old:
                _save_edits(setup, path, edits)
                return [Finding(scope.agent, "ok", f"already {wanted.purpose}", path)]
            message = "removed" if new is None else wanted.purpose
            if setup.dry_run:
                return [Finding(scope.agent, "planned", message, path)]
            backup = None if old is None else setup.back_up(path, old)
            if _replace(path, old, new, 0o644 if scope.project else 0o600, backup):
                _record_original(edits, known, old, new, backup)
                _save_edits(setup, path, edits)
                return [Finding(scope.agent, "changed", message, path, backup=backup)]
    raise SetupError("another program keeps changing it", fix="close it, then run this again")


def _replace(path: Path, old: str | None, new: str | None, mode: int, backup: str | None) -> bool:
    """Replace the file. If that fails, its backup is not needed and is deleted."""
    replaced = False
    try:
        replaced = files.replace(path, old, new, mode)
    finally:
        if backup and not replaced:
            os.unlink(backup)
    return replaced


def _record_original(
    edits: Edits, known: Edits, old: str | None, new: str | None, backup: str | None
) -> None:
    if old is None or not known.has_any():
        edits.created, edits.original = old is None, backup
    elif files.digest(old) != known.digest:
        edits.original = None
    edits.digest = files.digest(new or "")


def _save_edits(setup: Setup, path: Path, edits: Edits) -> None:
    if edits.has_any():
        setup.record.settings[str(path)] = edits
    else:
        setup.record.settings.pop(str(path), None)
    setup.save()


def _edited(old: str | None, edits: Edits, wanted: SettingsFile) -> str | None:
    """Return the file's new text, or None for no file, and update `edits` to match."""
    document = SYNTAXES[wanted.syntax](old or "")
    untouched = document.text
    if wanted.server is None:
        _remove_server(document, edits)
    else:
        _add_server(document, edits, wanted, wanted.server)
    if isinstance(document, JsonDocument):
        _update_items(document, edits, wanted.items)
    _update_values(document, edits, wanted.values)
    for keys in sorted(edits.containers, key=len, reverse=True):
        if isinstance(document.get(keys), dict | list) and document.is_empty(keys):
            document.delete(keys)
    if document.text == untouched:
        return old
    if edits.has_any():
        return document.text
    if edits.created and document.is_empty(()) and not wanted.path.is_symlink():
        return None
    if edits.original and edits.digest == files.digest(old or ""):
        original = files.read(Path(edits.original))
        if original is not None:
            return original
    return document.text


def _add_server(
    document: SettingsText, edits: Edits, wanted: SettingsFile, server: dict[str, Any]
) -> None:
    keys, known = wanted.server_keys, edits.server
    current = document.get(keys, dict)
    refuse_another_server(current)
    entry, written = current or {}, known.written if known else {}
    # A limit that the user has set on the server, such as a list of tools, stays theirs.
    users_limits = {
        name for name in wanted.limits if name in entry and entry[name] != written.get(name)
    }
    server = {name: value for name, value in server.items() if name not in users_limits}
    written = {name: value for name, value in written.items() if name not in users_limits}
    target = _merged(_without(entry, _without(written, server)), server)
    if known or target != current:
        _note_missing_containers(document, edits, keys[:-1])
        _assign(document, keys, target)
        edits.server = RegisteredServer(
            keys=keys, written=server, before=known.before if known else current
        )


def _remove_server(document: SettingsText, edits: Edits) -> None:
    """Give back the user's own registration, with whatever they have changed in it since."""
    known, edits.server = edits.server, None
    current = document.get(known.keys, dict) if known else None
    if known and current and is_our_server(current):
        target = known.before and _merged(known.before, _without(current, known.written))
        _assign(document, known.keys, target or None)


def _update_items(document: JsonDocument, edits: Edits, wanted: Sequence[Item]) -> None:
    for keys, item in reversed(edits.items):
        if (keys, item) not in wanted and item in (document.get(keys, list) or ()):
            document.remove(keys, item)
    edits.items = [item for item in edits.items if item in wanted]
    for keys, item in wanted:
        if item not in (document.get(keys, list) or ()):
            _note_missing_containers(document, edits, keys)
            document.append(keys, item)
            if (keys, item) not in edits.items:
                edits.items.append((keys, item))


def _update_values(document: SettingsText, edits: Edits, wanted: Mapping[Keys, object]) -> None:
    """Write the wanted values and undo our others. One that the user has changed since stays."""
    ours = [value for value in edits.values if document.get(value.keys) == value.written]
    edits.values = [value for value in ours if wanted.get(value.keys) == value.written]
    for value in ours:
        if value not in edits.values:
            restore(document, value)
    for keys, written in wanted.items():
        if (before := document.get(keys)) != written:
            was_null = before is None and keys[-1] in (document.get(keys[:-1]) or {})
            _note_missing_containers(document, edits, keys[:-1])
            _assign(document, keys, written)
            edits.values.append(Value(keys=keys, written=written, before=before, was_null=was_null))


def _note_missing_containers(document: SettingsText, edits: Edits, keys: Keys) -> None:
    for depth in range(1, len(keys) + 1):
        if document.get(keys[:depth]) is None and keys[:depth] not in edits.containers:
            edits.containers.append(keys[:depth])


def _assign(document: SettingsText, keys: Keys, target: object) -> None:
    """Change only the values that differ, so that the comments among the others stay."""
    current = document.get(keys)
    if current == target:
        return
    if target is None:
        document.delete(keys)
    elif isinstance(current, dict) and isinstance(target, dict):
        for name in target | current:
            _assign(document, (*keys, name), target.get(name))
    else:
        document.set(keys, target)


def _merged(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    """Merge two entries. Tables and lists are joined, but a command line is replaced whole."""
    merged = base | top
    for name in (base.keys() & top.keys()) - {"command", "args"}:
        if isinstance(base[name], dict) and isinstance(top[name], dict):
            merged[name] = base[name] | top[name]
        elif isinstance(base[name], list) and isinstance(top[name], list):
            merged[name] = base[name] + [item for item in top[name] if item not in base[name]]
    return merged


def _without(entry: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
    """Return the entry without the values that are still as we wrote them."""
    left = {name: value for name, value in entry.items() if value != written.get(name)}
    for name in left.keys() & written.keys():
        if isinstance(left[name], dict) and isinstance(written[name], dict):
            left[name] = _without(left[name], written[name])
        elif isinstance(left[name], list) and isinstance(written[name], list):
            left[name] = [item for item in left[name] if item not in written[name]]
    return left
