"""Reads a manifest, reporting every problem at once, each with its place."""

import contextlib
import copy
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from openharness_agents import AGENTS, find_agent
from openharness_daemon.teams.files import plain_key
from openharness_daemon.teams.manifest import (
    DEFAULT_AGENT,
    INHERIT,
    MAX_TEAMMATES,
    PATTERN_RULES,
    PHASE_ORDER,
    TEAMMATE_NAME,
    Entry,
    Manifest,
    Phase,
    Teammate,
)

Json = dict[str, Any]

# A manifest nests six deep; the rest is room for unknown keys.
MAX_NESTING = 32
_AT_DEPTH: dict[int, type[Entry]] = {1: Manifest, 3: Phase, 5: Teammate}
_INSIDE: dict[type[Entry], tuple[str, type[Entry]]] = {
    Manifest: ("phases", Phase),
    Phase: ("teammates", Teammate),
}
_ALIAS_OWNERS = {alias: name for name, agent in AGENTS.items() for alias in agent.model_aliases}
_TYPES = {
    "string_type": "text in double quotes",
    "int_type": "a whole number",
    "list_type": "a list in [ ]",
    "model_type": "an object in { }",
    "dict_type": "an object in { }",
}


@dataclass(frozen=True)
class Problem:
    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


@dataclass
class Checked:
    """`manifest` is None exactly when there are errors. `data` is the JSON, with keys respelled."""

    manifest: Manifest | None = None
    data: Json = field(default_factory=dict)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def check_text(text: str) -> Checked:
    if not text.strip():
        return Checked(errors=[Problem("", "the file is empty; write a team in it, or remove it")])
    repeated: list[Problem] = []

    def build_object(pairs: list[tuple[str, Any]]) -> Json:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                repeated.append(Problem("", f"the key {_quote(key)} is repeated; the last counts"))
        return dict(pairs)

    try:
        data = json.loads(text, object_pairs_hook=build_object)
    except json.JSONDecodeError as error:
        return Checked(errors=[_syntax_problem(error)])
    except RecursionError:
        return Checked(errors=[Problem("", f"nested more than {MAX_NESTING} deep")])
    except ValueError:
        return Checked(errors=[Problem("", "holds a number with too many digits")])
    checked = check_data(data)
    checked.warnings += repeated
    return checked


def check_data(data: object) -> Checked:
    if not isinstance(data, dict):
        return Checked(errors=[Problem("", f"expected an object in {{ }}, found {_quote(data)}")])
    if unusable := next(_unusable_values(data, ()), None):
        return Checked(errors=[unusable])
    checked = Checked(data=copy.deepcopy(data))
    data = checked.data
    for place, entry, model in _entries(data, "", Manifest):
        _respell(place, entry, model, checked)
    try:
        checked.manifest = Manifest.model_validate(data)
    except ValidationError as error:
        checked.errors += map(_field_problem, error.errors())
    # These read the raw data, so that a bad field elsewhere does not hide them.
    checked.errors += [*_phase_problems(data), *_teammate_problems(data)]
    if checked.manifest and not any(checked.manifest.teammates()):
        checked.errors.append(Problem("phases", "a team needs at least one teammate"))
    if checked.errors:
        checked.manifest = None
    return checked


def teammate_names(data: Json) -> set[str]:
    phases = (phase for _, phase in _objects(data, "phases"))
    names = (mate.get("name") for phase in phases for _, mate in _objects(phase, "teammates"))
    return {name for name in names if isinstance(name, str) and re.fullmatch(TEAMMATE_NAME, name)}


def _syntax_problem(error: json.JSONDecodeError) -> Problem:
    message = f"not valid JSON: {error.msg.removesuffix(' at')}"
    if error.doc.startswith(("//", "/*", "#"), error.pos):
        message += " (JSON has no comments)"
    elif error.doc[: error.pos].rstrip().endswith(",") and error.doc.startswith(
        ("]", "}"), error.pos
    ):
        message += " (remove the comma before this)"
    return Problem(f"line {error.lineno}, column {error.colno}", message)


def _unusable_values(value: object, location: tuple[int | str, ...]) -> Iterator[Problem]:
    """What `json` accepts but could not be stored or sent on."""
    if len(location) > MAX_NESTING:
        yield Problem(_place(location[:1]), f"nested more than {MAX_NESTING} deep")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _unusable_values(key, location)
            yield from _unusable_values(item, (*location, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unusable_values(item, (*location, index))
    elif isinstance(value, str) and value != value.encode(errors="replace").decode():
        yield Problem(_place(location), "holds half of a \\u surrogate pair")


def _place(location: Sequence[int | str]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".")


def _quote(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    return text if len(text) <= 60 else text[:59] + "…"


def _field_problem(error: ErrorDetails) -> Problem:
    place, kind, context = _place(error["loc"]), error["type"], error.get("ctx", {})
    values = _choices(_AT_DEPTH.get(len(error["loc"])), error["loc"][-1])
    choices = "one of " + ", ".join(values) if values else None
    if kind == "missing":
        return Problem(place, "is required" + (f"; expected {choices}" if choices else ""))
    if choices:
        expected = choices
    elif kind == "string_pattern_mismatch":
        expected = PATTERN_RULES[context["pattern"]]
    elif kind == "value_error":
        expected = str(context["error"])
    elif kind in _TYPES:
        expected = _TYPES[kind]
    else:
        return Problem(place, error["msg"])
    return Problem(place, f"expected {expected}; found {_quote(error['input'])}")


def _choices(model: type[Entry] | None, key: int | str) -> list[str]:
    """The allowed values of a field, where it has a fixed set."""
    info = model.model_fields.get(str(key)) if model else None
    options = get_args(info.annotation) if info else ()
    return [v for option in options for v in get_args(option) or [option] if type(v) is str]


def _objects(parent: Json, key: str, prefix: str = "") -> Iterator[tuple[str, Json]]:
    items = parent.get(key)
    for index, item in enumerate(items[:MAX_TEAMMATES] if isinstance(items, list) else []):
        if isinstance(item, dict):
            yield f"{prefix}{key}[{index}].", item


def _entries(
    entry: Json, place: str, model: type[Entry]
) -> Iterator[tuple[str, Json, type[Entry]]]:
    """An entry, then those inside it, which are looked for only after it was handed out."""
    yield place, entry, model
    if model in _INSIDE:
        key, inner = _INSIDE[model]
        for at, item in _objects(entry, key, place):
            yield from _entries(item, at, inner)


def _respell(place: str, entry: Json, model: type[Entry], checked: Checked) -> None:
    """Read `"Mode": "Default"` as it is meant. To ignore it would grant more than was written."""
    known = {plain_key(key): key for key in model.model_fields}
    written = dict(entry)
    entry.clear()
    for key, value in written.items():
        name = known.get(plain_key(key), key)
        if name in entry:
            checked.errors.append(Problem(place + key, f'"{name}" is given twice; keep one'))
        if name not in model.model_fields and key != "$schema":
            [nearest] = get_close_matches(key[:40].lower(), model.model_fields, 1, 0)
            message = f'unknown key, kept; the nearest is "{nearest}"'
            checked.warnings.append(Problem(place + key, message))
        words = [INHERIT, *_ALIAS_OWNERS] if name == "model" else _choices(model, name)
        entry[name] = next((w for w in words if plain_key(w) == plain_key(str(value))), value)


def _repeats(entries: Iterator[tuple[str, Json]], rule: str) -> Iterator[Problem]:
    seen: set[str] = set()
    for place, entry in entries:
        if isinstance(name := entry.get("name"), str):
            if name in seen:
                yield Problem(f"{place}name", f"duplicate name {_quote(name)}; {rule}")
            seen.add(name)


def _phase_problems(data: Json) -> Iterator[Problem]:
    yield from _repeats(_objects(data, "phases"), "each of plan, run and sync appears once at most")


def _teammate_problems(data: Json) -> Iterator[Problem]:
    def rank(entry: tuple[str, Json]) -> int:
        name = entry[1].get("name")
        return PHASE_ORDER.index(name) if name in PHASE_ORDER else 0

    earlier: set[str] = set()
    for place, phase in sorted(_objects(data, "phases"), key=rank):
        teammates = list(_objects(phase, "teammates", place))
        yield from _repeats(iter(teammates), "a name is unique in its phase")
        yield from _dependency_problems(teammates, earlier)
        for at, teammate in teammates:
            yield from _model_problems(at, teammate)
        earlier |= {str(teammate.get("name")) for _, teammate in teammates}


def _dependency_problems(teammates: list[tuple[str, Json]], earlier: set[str]) -> Iterator[Problem]:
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
                yield Problem(
                    f"{place}depends_on[{index}]",
                    f"expected a teammate of this or an earlier phase ({known}); "
                    f"found {_quote(needed)}",
                )
    while cycle := _find_cycle(graph):
        yield Problem(f"{places[cycle[0]]}depends_on", "forms a cycle: " + " -> ".join(cycle))
        del graph[cycle[0]]


def _find_cycle(graph: dict[str, list[str]]) -> list[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _model_problems(place: str, teammate: Json) -> Iterator[Problem]:
    model = teammate.get("model")
    with contextlib.suppress(KeyError, ValueError):  # no alias, or an agent that is named already
        agent = find_agent(str(teammate.get("agent", DEFAULT_AGENT))).name
        if (owner := _ALIAS_OWNERS[str(model)]) != agent:
            expected = f"expected inherit or a model name that {agent} takes"
            yield Problem(f"{place}model", f"{expected}; {_quote(model)} is for {owner} only")
