"""Finds the checks in a shell command, and how much of each one's outcome can be seen."""

import functools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from openharness_client.handoff.checks import tools
from openharness_client.handoff.checks.tools import Kind, Tool

LONGEST_COMMAND = 20_000
MOST_WORDS = 60

_HERE_DOCUMENT = r"""(?s)<<-? ?["']?(\w+)["']?([^\n]*).*?(?:\n\s*\1(?=\n)|\Z)"""
_TOKEN = (
    r"""#[^\n]*|\d?>&\d|&>|&&|\|[|&]?|[&;()\n]"""
    r"""|(?>[^\s"'\\|&;()]+|\\.|'[^']*'|"(?>[^"\\]+|\\.)*+")++"""
)
_OPERATORS = frozenset(("&&", "||", "|", "|&", "&", ";", "\n"))
_PIPES = ("|", "|&")


class Step(NamedTuple):
    """One check in a command."""

    kind: Kind
    tool: Tool | None
    """None for a task of the project."""
    program: str
    sets_status: bool
    """The whole command cannot exit with 0 unless this step does."""
    is_last: bool
    lines_seen: float
    """Output with fewer lines than this has its end. It is 0 behind a filter."""


class _Simple(NamedTuple):
    words: list[str]
    operator: str
    """The one that follows it."""


def steps_of(command: str) -> tuple[Step, ...]:
    steps = _steps_of(command[:LONGEST_COMMAND])
    if len(command) > LONGEST_COMMAND:  # the part that is not read may hide their outcome
        return tuple(step._replace(sets_status=False, lines_seen=0) for step in steps)
    return steps


@functools.lru_cache(maxsize=64)
def _steps_of(command: str) -> tuple[Step, ...]:
    simples = _split(command)
    return tuple(
        _step(kind, tool, simples, index)
        for index, simple in enumerate(simples)
        for kind, tool in _checks_in(simple.words)
    )


def _split(command: str) -> list[_Simple]:
    if "<<" in command:
        command = re.sub(_HERE_DOCUMENT, r"\2", command)
    simples: list[_Simple] = []
    words: list[str] = []
    for token in (*re.findall(_TOKEN, command.replace("\\\n", " ")), ";"):
        if token not in _OPERATORS:
            if token[0] not in "#()" and len(words) < MOST_WORDS:
                words.append(token[1:-1] if token[0] in "'\"" and token[0] == token[-1] else token)
        elif words:
            simples += _of_inner_shell(words, token) or [_Simple(words, token)]
            words = []
    return simples


def _of_inner_shell(words: list[str], operator: str) -> list[_Simple]:
    """The commands of `bash -c '…'`."""
    is_shell = len(words) > 2 and words[0].endswith("sh") and words[1] in ("-c", "-lc", "-ec")
    inner = _split(words[2]) if is_shell else []
    return [*inner[:-1], inner[-1]._replace(operator=operator)] if inner else []


def _unwrapped(words: list[str]) -> list[str]:
    """Without variables and wrappers in front, and without the program's folder."""
    while words:
        words = [os.path.basename(words[0]) if "=" not in words[0] else "", *words[1:]]
        wrapper = re.match(rf"(?:{tools.WRAPPERS}|) ", " ".join(words[:2]) + " ")
        if not wrapper:
            break
        words = words[wrapper[0].count(" ") :]
        while words and re.match(r"-|\d+[smh]?$", words[0]):
            words = words[2 if words[0] in ("--with", "--extra", "--group", "--project") else 1 :]
    return words


def _checks_in(typed: list[str]) -> Iterator[tuple[Kind, Tool | None]]:
    words = _unwrapped(typed)
    if not words or not tools.IDLE_FLAGS.isdisjoint(words):
        return
    program = words[0]
    if found := _any_tool().match(" ".join(words)):
        tool = tools.TOOLS[(found.lastindex or 1) - 1]
        yield tool.kind, tool
    elif re.fullmatch(tools.TASK_RUNNERS, program):
        yield from ((kind, None) for kind in _kinds_of_tasks(words))
    elif re.search("[./]", typed[-len(words)]) and (kind := _kind_named(program, whole=True)):
        yield kind, None


@functools.cache
def _any_tool() -> re.Pattern[str]:
    return re.compile("|".join(f"({tool.command})(?: |$)" for tool in tools.TOOLS))


def _kinds_of_tasks(words: list[str]) -> list[Kind]:
    program, *rest = words[: words.index("--")] if "--" in words else words
    names = [
        word
        for before, word in zip(words, rest, strict=False)
        if word[:1].isalpha() and "=" not in word and before not in ("-C", "-f", "-x", "--filter")
    ]
    if program.endswith("make") and names in ([], ["all"]):
        return ["build"]
    if names[:1] in (["install"], ["add"], ["i"], ["remove"]) or words[:2] == ["npm", "ci"]:
        return []
    if program in ("pnpm", "yarn", "bun") and (tool := next(_checks_in(names[:1]), None)):
        return [tool[0]]
    return list(dict.fromkeys(filter(None, map(_kind_named, names))))


def _kind_named(name: str, whole: bool = False) -> Kind | None:
    """Of a task such as `test:unit`, or with `whole` of a script such as `run_tests.sh`."""
    parts = re.split(r"[-_:.]", name.replace("type-check", "typecheck"))
    if whole and not {"run", "all", "sh", "py"}.issuperset(set(parts) - tools.TASKS.keys()):
        return None
    if {"fmt", "format"} & set(parts):
        return "lint" if "check" in parts else None
    return next((tools.TASKS[part] for part in parts if part in tools.TASKS), None)


def _step(kind: Kind, tool: Tool | None, simples: list[_Simple], index: int) -> Step:
    end = index
    while end + 1 < len(simples) and simples[end].operator in _PIPES:
        end += 1
    own, before = simples[index], simples[:index]
    has_pipefail = any(one.words[0] == "set" and "pipefail" in one.words for one in before)
    sets_status = (
        (end == index or has_pipefail)
        and own.words[0] != "!"
        and not (before and before[-1].operator == "||")
        and all(one.operator in ("&&", *_PIPES) for one in simples[end:-1])
        and simples[-1].operator != "&"
    )
    seen = min(map(_lines_passed_on, simples[index + 1 : end + 1]), default=float("inf"))
    is_diverted = any(re.match(r"[\d&]?>(?!&)", word) for word in own.words)
    if is_diverted or "timeout" in own.words or simples[end].operator == "&":
        seen = 0
    return Step(kind, tool, _unwrapped(own.words)[0], sets_status, end == len(simples) - 1, seen)


def _lines_passed_on(simple: _Simple) -> float:
    program, *arguments = simple.words
    count = re.fullmatch(r"(?:-n? ?(\d{1,9}))?", " ".join(arguments))
    lines = int(count[1] or 10) if count else 0
    if program == "head":
        return lines
    # The last line or two may be blank.
    has_the_end = lines > 2 if program == "tail" else program in ("cat", "tee")
    return float("inf") if has_the_end and not any(">" in word for word in arguments) else 0
