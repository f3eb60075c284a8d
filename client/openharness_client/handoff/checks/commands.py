"""Finds the checks in a shell command, and how much of each one's outcome can be seen."""

import functools
import re
from typing import NamedTuple

from openharness_client.handoff.checks import tools
from openharness_client.handoff.checks.programs import checks_in
from openharness_client.handoff.checks.shell import PIPES, SimpleCommand, split
from openharness_client.handoff.checks.tools import Kind, Tool

LONGEST_COMMAND = 20_000
MOST_STEPS = 50

_STATUS = r"\$\?|\$\{PIPESTATUS\[0\]\}"


class Echo(NamedTuple):
    """A line that the command prints about a step, as with `; echo $?` or `&& echo OK`."""

    pattern: str
    """The pattern's group is the exit status. If it has no group, the line means success."""
    position: int
    total: int
    """The command prints this many lines of that pattern, and `position` says which one this is."""
    follows_directly: bool
    """No other command runs between the step and this line."""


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
    """Output with fewer lines than this is complete. It is 0 behind a filter such as `grep`."""
    hides_runs: bool
    """It runs several times and goes on after a failure, and not all its output is seen."""
    is_stashed: bool
    """It runs while the work is in git's stash, so it checks other code."""
    echo: Echo | None


def steps_of(command: str) -> tuple[Step, ...]:
    steps = _steps_of(command[:LONGEST_COMMAND])
    # The rest of the command, which is not analysed, may hide the steps' outcome.
    if len(command) > LONGEST_COMMAND or len(steps) == MOST_STEPS:
        return tuple(step._replace(sets_status=False, hides_runs=True) for step in steps)
    return steps


@functools.lru_cache(maxsize=64)
def _steps_of(command: str) -> tuple[Step, ...]:
    commands = split(command)
    found = [(at, check) for at, one in enumerate(commands) for check in checks_in(one.words)]
    return tuple(_step(*check, commands, at) for at, check in found[:MOST_STEPS])


def _step(
    kind: Kind, tool: Tool | None, program: str, commands: list[SimpleCommand], index: int
) -> Step:
    own, before = commands[index], commands[:index]
    # The step's output and status go through its own pipeline, and that of each group around it.
    starts = [at for at in range(index, len(commands)) if at - commands[at].group_size <= index]
    pipelines = [_pipeline(commands, start) for start in starts]
    loses_status = any(
        pipeline[1:] and not _has_pipefail(commands[: start + 1])
        for start, pipeline in zip(starts, pipelines, strict=True)
    )
    is_detached = own.words[0] == "docker" and not {"-d", "--detach"}.isdisjoint(own.words)
    keeps_status = not (
        own.words[0] == "!" or is_detached or (before and before[-1].operator == "||")
    )
    # If the step fails, so does the chain of `&&` and pipes that it belongs to.
    chain_end = next(
        (at for at in range(index, len(commands)) if commands[at].operator not in ("&&", *PIPES)),
        len(commands) - 1,
    )
    keeps_status &= commands[chain_end].operator != "&"
    end = index + len(pipelines[0])
    filters = [one for pipeline in pipelines for one in pipeline[1:]]
    seen = min(map(_lines_passed_on, filters), default=float("inf"))
    words = [word for pipeline in pipelines for word in pipeline[0].words]
    is_diverted = any(re.match(r"[\d&]?>(?!&)|-o$|--output-file", word) for word in words)
    if is_diverted or is_detached or "timeout" in words or commands[chain_end].operator == "&":
        seen = 0
    loops = [pipeline for pipeline in pipelines if pipeline[0].words[0] == "done"]
    goes_on = bool(filters) and not tools.KEEP_GOING_FLAGS.isdisjoint(own.words)
    echo = _echo(commands, end, chain_end, loses_status)
    return Step(
        kind,
        tool,
        program,
        sets_status=keeps_status and not loses_status and chain_end == len(commands) - 1,
        is_last=all(one.group_size for one in commands[end:]),
        lines_seen=seen,
        hides_runs=goes_on or any(loop[1:] for loop in loops),
        is_stashed=_is_stashed(before),
        echo=echo if keeps_status and not loops else None,
    )


def _pipeline(commands: list[SimpleCommand], start: int) -> list[SimpleCommand]:
    end = start
    while end + 1 < len(commands) and commands[end].operator in PIPES:
        end += 1
    return commands[start : end + 1]


def _is_stashed(before: list[SimpleCommand]) -> bool:
    uses = [" ".join(one.words[2:3]) for one in before if one.words[:2] == ["git", "stash"]]
    return bool(uses and re.fullmatch(r"|push|save|[-\d>&].*", uses[-1]))


def _has_pipefail(commands: list[SimpleCommand]) -> bool:
    """Whether it is set for the last command. A `set` inside a closed group does not count."""
    at = len(commands) - 1
    while at >= 0 and not re.match(r"set .*-\w*o pipefail", " ".join(commands[at].words)):
        at -= commands[at].group_size + 1
    return at >= 0


def _echo(
    commands: list[SimpleCommand], end: int, chain_end: int, loses_status: bool
) -> Echo | None:
    """The `echo` that shows a step's status. `end` is the index after the step's pipeline."""
    for at, command in enumerate(commands[end : chain_end + 2], end):
        said, text = command.words, " ".join(command.words[1:])
        if said[0] != "echo" or not text or command.operator in PIPES:
            continue
        parts = re.split(_STATUS, text)
        follows_directly = all(one.group_size for one in commands[end:at])
        if "PIPESTATUS" in text:
            shows_status = at == end
        else:  # After `&&` any line shows success, but after `;` the line must hold the status.
            shows_status = not loses_status and (at <= chain_end or len(parts) == 2)
        if shows_status and len(parts) <= 2 and not re.search(r"[$>`]", "".join(parts)):
            # `&& echo OK || echo OK` prints fewer lines than are counted, and so proves nothing.
            same = [n for n, one in enumerate(commands) if one.words[-len(said) :] == said]
            return Echo(
                r"(\d+)".join(map(re.escape, parts)), same.index(at), len(same), follows_directly
            )
    return None


def _lines_passed_on(command: SimpleCommand) -> float:
    """How long an output may be for this filter to let its end through."""
    program, *arguments = command.words
    count = re.fullmatch(r"(?:-n? ?(\d{1,9}))?", " ".join(arguments))
    lines = int(count[1] or 10) if count else 0
    if program == "head":
        return lines
    # An output's last line or two may be blank, so `tail` must keep more.
    has_the_end = lines > 2 if program == "tail" else program in ("cat", "tee")
    return float("inf") if has_the_end and not any(">" in word for word in arguments) else 0
