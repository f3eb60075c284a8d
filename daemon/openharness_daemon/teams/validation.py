"""Reads a manifest, reporting every problem at once, each with its place."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from openharness_agents import find_agent
from openharness_daemon.teams.files import plain_key
from openharness_daemon.teams.manifest import (
    ALIAS_OWNERS,
    DEFAULT_AGENT,
    MAX_TEAMMATES,
    MODEL_WORDS,
    PATTERN_RULES,
    PHASE_ORDER,
    TEAMMATE_NAME,
    Manifest,
    ManifestPart,
    Phase,
    Teammate,
)

Json = dict[str, Any]

# A manifest nests six deep; the rest is room for unknown keys.
MAX_NESTING = 32
# The length of an error's location tells to which model its field belongs.
_AT_DEPTH: dict[int, type[ManifestPart]] = {1: Manifest, 3: Phase, 5: Teammate}
_INSIDE: dict[object, type[ManifestPart]] = {
    (Manifest, "phases"): Phase,
    (Phase, "teammates"): Teammate,
}
_TYPES = {
    "string_type": "text in double quotes",
    "int_type": "a whole number",
    "list_type": "a list in [ ]",
    "model_type": "an object in { }",
    "dict_type": "an object in { }",
}


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning about one place in a manifest."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


@dataclass
class ParsedManifest:
    manifest: Manifest | None = None
    """None exactly when there are errors."""
    data: Json = field(default_factory=dict)
    """The file's JSON, with keys and fixed words in their usual spelling."""
    errors: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)


def check_text(text: str) -> ParsedManifest:
    if not text.strip():
        return ParsedManifest(
            errors=[Diagnostic("", "the file is empty; write a team in it, or remove it")]
        )
    repeated: list[Diagnostic] = []

    def build_object(pairs: list[tuple[str, Any]]) -> Json:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                repeated.append(
                    Diagnostic("", f"the key {_quote(key)} is repeated; the last counts")
                )
        return dict(pairs)

    try:
        data = json.loads(text, object_pairs_hook=build_object)
    except json.JSONDecodeError as error:
        return ParsedManifest(errors=[_syntax_problem(error)])
    except RecursionError:
        return ParsedManifest(errors=[Diagnostic("", f"nested more than {MAX_NESTING} deep")])
    except ValueError:
        return ParsedManifest(errors=[Diagnostic("", "holds a number with too many digits")])
    parsed = check_data(data)
    parsed.warnings += repeated
    return parsed


def check_data(data: object) -> ParsedManifest:
    if not isinstance(data, dict):
        return ParsedManifest(
            errors=[Diagnostic("", f"expected an object in {{ }}, found {_quote(data)}")]
        )
    if unusable := next(_unusable_values(data, ()), None):
        return ParsedManifest(errors=[unusable])
    parsed = ParsedManifest()
    parsed.data = data = _respelled(data, Manifest, "", parsed)
    try:
        parsed.manifest = Manifest.model_validate(data)
    except ValidationError as error:
        parsed.errors += map(_field_problem, error.errors())
    # These checks read the raw data, so that a bad field elsewhere does not hide them.
    parsed.errors += _problems_between_fields(data)
    if parsed.manifest and not any(parsed.manifest.teammates()):
        parsed.errors.append(Diagnostic("phases", "a team needs at least one teammate"))
    if parsed.errors:
        parsed.manifest = None
    return parsed


def teammate_names(data: Json) -> set[str]:
    phases = (phase for _, phase in _objects(data, "phases"))
    names = (
        teammate.get("name") for phase in phases for _, teammate in _objects(phase, "teammates")
    )
    return {name for name in names if isinstance(name, str) and re.fullmatch(TEAMMATE_NAME, name)}


def _syntax_problem(error: json.JSONDecodeError) -> Diagnostic:
    message = f"not valid JSON: {error.msg.removesuffix(' at')}"
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        message += " (JSON has no comments)"
    elif before.endswith(",") and after.startswith(("]", "}")):
        message += " (remove the comma before this)"
    return Diagnostic(f"line {error.lineno}, column {error.colno}", message)


def _unusable_values(value: object, location: tuple[int | str, ...]) -> Iterator[Diagnostic]:
    """Finds the values that `json` accepts, but that could not be stored or sent on."""
    if len(location) > MAX_NESTING:
        yield Diagnostic(_place(location[:1]), f"nested more than {MAX_NESTING} deep")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _unusable_values(key, location)
            yield from _unusable_values(item, (*location, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unusable_values(item, (*location, index))
    elif isinstance(value, str) and value != value.encode(errors="replace").decode():
        yield Diagnostic(_place(location), "holds half of a \\u surrogate pair")


def _place(location: Sequence[int | str]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".")


def _quote(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    return text if len(text) <= 60 else text[:59] + "…"


def _field_problem(error: ErrorDetails) -> Diagnostic:
    place, kind, context = _place(error["loc"]), error["type"], error.get("ctx", {})
    values = _choices(_AT_DEPTH.get(len(error["loc"])), error["loc"][-1])
    choices = "one of " + ", ".join(values) if values else None
    if kind == "missing":
        return Diagnostic(place, "is required" + (f"; expected {choices}" if choices else ""))
    if choices:
        expected = choices
    elif kind == "string_pattern_mismatch":
        expected = PATTERN_RULES[context["pattern"]]
    elif kind == "value_error":
        expected = str(context["error"])
    elif kind in _TYPES:
        expected = _TYPES[kind]
    else:
        return Diagnostic(place, error["msg"])
    return Diagnostic(place, f"expected {expected}; found {_quote(error['input'])}")


def _choices(model: type[ManifestPart] | None, key: int | str) -> list[str]:
    """The allowed values of a field, where it has a fixed set."""
    info = model.model_fields.get(str(key)) if model else None
    options = get_args(info.annotation) if info else ()
    return [v for option in options for v in get_args(option) or [option] if type(v) is str]


def _objects(parent: Json, key: str, prefix: str = "") -> Iterator[tuple[str, Json]]:
    items = parent.get(key)
    for index, item in enumerate(items[:MAX_TEAMMATES] if isinstance(items, list) else []):
        if isinstance(item, dict):
            yield f"{prefix}{key}[{index}].", item


def _respelled(
    written: Json, model: type[ManifestPart], place: str, parsed: ParsedManifest
) -> Json:
    """Reads `"Mode": "Default"` as it is meant, since ignoring it would grant too much."""
    known, entry = {plain_key(key): key for key in model.model_fields}, {}
    for key, value in written.items():
        name = known.get(plain_key(key), key)
        if name in entry:
            parsed.errors.append(Diagnostic(place + key, f'"{name}" is given twice; keep one'))
        if name not in model.model_fields and key != "$schema":
            [nearest] = get_close_matches(key[:40].lower(), model.model_fields, 1, 0)
            message = f'unknown key, kept; the nearest is "{nearest}"'
            parsed.warnings.append(Diagnostic(place + key, message))
        if (inner := _INSIDE.get((model, name))) and isinstance(value, list):
            value = list(value)
            for index, item in enumerate(value[:MAX_TEAMMATES]):
                if isinstance(item, dict):
                    value[index] = _respelled(item, inner, f"{place}{name}[{index}].", parsed)
        words = MODEL_WORDS if name == "model" else _choices(model, name)
        entry[name] = next((w for w in words if plain_key(w) == plain_key(str(value))), value)
    return entry


def _repeats(entries: Iterable[tuple[str, Json]], rule: str) -> Iterator[Diagnostic]:
    seen: set[str] = set()
    for place, entry in entries:
        if isinstance(name := entry.get("name"), str):
            if name in seen:
                yield Diagnostic(f"{place}name", f"duplicate name {_quote(name)}; {rule}")
            seen.add(name)


def _problems_between_fields(data: Json) -> Iterator[Diagnostic]:
    def rank(entry: tuple[str, Json]) -> int:
        name = entry[1].get("name")
        return PHASE_ORDER.index(name) if name in PHASE_ORDER else 0

    yield from _repeats(_objects(data, "phases"), "each of plan, run and sync appears once at most")
    earlier: set[str] = set()
    for place, phase in sorted(_objects(data, "phases"), key=rank):
        teammates = list(_objects(phase, "teammates", place))
        yield from _repeats(teammates, "a name is unique in its phase")
        yield from _dependency_problems(teammates, earlier)
        for at, teammate in teammates:
            yield from _model_problems(at, teammate)
        earlier |= {str(teammate.get("name")) for _, teammate in teammates}


def _dependency_problems(
    teammates: list[tuple[str, Json]], earlier: set[str]
) -> Iterator[Diagnostic]:
    places = {str(teammate.get("name")): place for place, teammate in teammates}
    graph: dict[str, list[str]] = {}
    for place, teammate in teammates:
        name, needs = str(teammate.get("name")), teammate.get("depends_on")
        for index, needed in enumerate(needs if isinstance(needs, list) else []):
            if not isinstance(needed, str) or (needed == name and name in earlier):
                continue
            if needed in places:
                graph.setdefault(name, []).append(needed)
            elif needed not in earlier:
                known = ", ".join(sorted((earlier | places.keys()) - {name})[:20]) or "none"
                yield Diagnostic(
                    f"{place}depends_on[{index}]",
                    f"expected a teammate of this or an earlier phase ({known}); "
                    f"found {_quote(needed)}",
                )
    while cycle := _find_cycle(graph):
        yield Diagnostic(f"{places[cycle[0]]}depends_on", "forms a cycle: " + " -> ".join(cycle))
        del graph[cycle[0]]


def _find_cycle(graph: dict[str, list[str]]) -> list[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _model_problems(place: str, teammate: Json) -> Iterator[Diagnostic]:
    model = teammate.get("model")
    # The model may be no alias, and an unknown agent has been reported already.
    with contextlib.suppress(KeyError, ValueError):
        agent = find_agent(str(teammate.get("agent", DEFAULT_AGENT))).name
        if (owner := ALIAS_OWNERS[str(model)]) != agent:
            expected = f"expected inherit or a model name that {agent} takes"
            yield Diagnostic(f"{place}model", f"{expected}; {_quote(model)} is for {owner} only")
