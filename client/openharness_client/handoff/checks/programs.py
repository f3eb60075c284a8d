"""Tells which checks a simple command runs, also behind wrappers such as `uv run`."""

import functools
import itertools
import os
import re

from openharness_client.handoff.checks import tools
from openharness_client.handoff.checks.tools import Kind, Tool

# An assignment to a variable before a command counts as a wrapper too.
_WRAPPER = rf"(?:{tools.WRAPPERS}|\w+=\S*) "


def checks_in(typed: list[str]) -> list[tuple[Kind, Tool | None, str]]:
    """Each check's kind, tool and program. A task or a script of the project has no tool."""
    words = _unwrapped(typed)
    if not words:
        return []
    line = _line(words)
    program = line.partition(" ")[0]
    if tool := _tool(line):
        kinds = [tool.kind]
    elif re.fullmatch(tools.TASK_RUNNERS, program):
        kinds = _kinds_of_tasks(program, words)
    else:
        kinds = [kind] if (kind := _kind_of_script(words[0])) else []
    if kinds and re.match(tools.CHECKS_NOTHING, line):
        return []
    return [(kind, tool, program) for kind in kinds]


def is_wrapper(words: list[str]) -> bool:
    return bool(re.match(_WRAPPER, _line(words)))


def _line(words: list[str]) -> str:
    """The command as patterns see it: no folder or version, and one space after each word."""
    first = words[0] if words else ""
    program = first if "=" in first else os.path.basename(first).partition("@")[0]
    return "".join(f"{word.replace(' ', '_')} " for word in (program, *words[1:]))


def _unwrapped(words: list[str]) -> list[str]:
    while words:
        line = _line(words)
        if not (wrapper := re.match(_WRAPPER, line)) or _tool(line):
            break
        inner = _after_options(words[wrapper[0].count(" ") :])
        if re.match(tools.WRAPPERS_WITH_A_TARGET, line) and not _is_known(inner):
            inner = inner[1:]
        if re.match(rf"(?:{tools.TASK_RUNNERS}) ", line) and not _is_known(inner):
            break
        words = inner
    return words


def _after_options(words: list[str]) -> list[str]:
    """An unknown word after an option is taken for its value."""
    while words and re.match(r"-|[\d.]+[smh]?$", words[0]):
        option, *words = words
        may_have_value = re.fullmatch(r"--?[A-Za-z][\w-]*", option) and option != "-m"
        is_word = words and not re.match(r"-|.*\.(?:py|sh|m?js)$", words[0])
        if may_have_value and is_word and (option in tools.NAMING_OPTIONS or not _is_known(words)):
            words = words[1:]
    return words


def _is_known(words: list[str]) -> bool:
    line = _line(words)
    is_runner = re.match(rf"(?:{tools.TASK_RUNNERS}) ", line)
    return bool(
        words and (is_runner or is_wrapper(words) or _tool(line) or _kind_of_script(words[0]))
    )


def _tool(line: str) -> Tool | None:
    found = _any_tool().match(line)
    return tools.TOOLS[(found.lastindex or 1) - 1] if found else None


@functools.cache
def _any_tool() -> re.Pattern[str]:
    return re.compile("|".join(f"({tool.command}) " for tool in tools.TOOLS))


def _kinds_of_tasks(program: str, words: list[str]) -> list[Kind]:
    words = words[: words.index("--")] if "--" in words else words
    names = [
        name
        for before, word in itertools.pairwise(words)
        if re.fullmatch(r":?[A-Za-z][^=]*", word)
        and not (re.fullmatch(tools.TASK_OPTIONS, before) or (program, before) == ("npm", "-w"))
        for name in word.split(",")
    ]
    own = next(
        (own for runners, own in tools.TASKS_BY_RUNNER if re.fullmatch(runners, program)), {}
    )
    if re.fullmatch(tools.PACKAGE_MANAGERS, program):
        if names[:1] == ["ci"]:  # `npm ci` installs, unlike `npm run ci`.
            return []
        names = [name for name in names if name not in ("run", "run-script", "workspace")][:1]
    kinds = [kind for name in names or [""] for kind in own.get(name) or _kinds_named(name, own)]
    skips_tests = re.search(tools.SKIPS_TESTS, _line(words))
    return [kind for kind in dict.fromkeys(kinds) if not (kind == "tests" and skips_tests)]


def _kinds_named(name: str, own: tools.Tasks) -> tuple[Kind, ...]:
    """The kinds of check that a task's name suggests, such as `test:unit` or `integrationTest`."""
    parts = _parts(name)
    if {"fmt", "format"} & set(parts):
        return ("lint",) if "check" in parts else ()
    if not tools.PREPARATION_WORDS.isdisjoint(parts):
        return ()
    # In `check-types` the other word says what is checked.
    known = sorted((part for part in parts if part in tools.TASKS), key=lambda one: one == "check")
    return (own.get(known[0]) or (tools.TASKS[known[0]],))[:1] if known else ()


def _kind_of_script(path: str) -> Kind | None:
    """The kind of check that a script's name suggests, such as `run_tests.sh`."""
    if "." not in path and "/" not in path:
        return None
    name = os.path.basename(path)
    is_a_task = {"run", "all", "sh", "py"}.issuperset(set(_parts(name)) - tools.TASKS.keys())
    kinds = _kinds_named(name, {}) if is_a_task else ()
    return kinds[0] if kinds else None


def _parts(name: str) -> list[str]:
    name = re.sub(r"type-check|check[-:]types", "typecheck", name)
    return [
        part.lower()
        for part in re.findall(r"[A-Z]?[a-z][a-z\d]*", re.sub(r"^py\d.*", "test", name))
    ]
