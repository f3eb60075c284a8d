"""Finds the checks in a shell command, and how much of each one's outcome can be seen."""

import functools
import re
from typing import NamedTuple

from openharness_client.handoff.checks import tools
from openharness_client.handoff.checks.programs import checks_in
from openharness_client.handoff.checks.shell import PIPES, Simple, split
from openharness_client.handoff.checks.tools import Kind, Tool

LONGEST_COMMAND = 20_000
MOST_STEPS = 50

_STATUS = r"\$\?|\$\{PIPESTATUS\[0\]\}"


class Echo(NamedTuple):
    """A line that the command prints about a step, as with `; echo $?` or `&& echo OK`."""

    pattern: str
    """Its group is the exit status. Without one, the line means success."""
    place: int
    total: int
    """The command prints so many such lines, and `place` says which of them this is."""
    is_next: bool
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
    """Output with fewer lines than this has its end. It is 0 behind a filter."""
    hides_runs: bool
    """It runs several times and goes on after a failure, and not all its output is seen."""
    is_stashed: bool
    """It runs while git's stash holds the work, and so on other code."""
    echo: Echo | None


def steps_of(command: str) -> tuple[Step, ...]:
    steps = _steps_of(command[:LONGEST_COMMAND])
    # The part that is not read may hide their outcome.
    if len(command) > LONGEST_COMMAND or len(steps) == MOST_STEPS:
        return tuple(step._replace(sets_status=False, hides_runs=True) for step in steps)
    return steps


@functools.lru_cache(maxsize=64)
def _steps_of(command: str) -> tuple[Step, ...]:
    simples = split(command)
    found = [(at, check) for at, one in enumerate(simples) for check in checks_in(one.words)]
    return tuple(_step(*check, simples, at) for at, check in found[:MOST_STEPS])


def _step(kind: Kind, tool: Tool | None, program: str, simples: list[Simple], index: int) -> Step:
    own, before = simples[index], simples[:index]
    # The step's output and status go through its own pipeline, and that of each group around it.
    starts = [at for at in range(index, len(simples)) if at - simples[at].group_size <= index]
    pipelines = [_pipeline(simples, start) for start in starts]
    loses_status = any(
        pipeline[1:] and not _has_pipefail(simples[: start + 1])
        for start, pipeline in zip(starts, pipelines, strict=True)
    )
    is_detached = own.words[0] == "docker" and not {"-d", "--detach"}.isdisjoint(own.words)
    keeps_status = not (
        own.words[0] == "!" or is_detached or (before and before[-1].operator == "||")
    )
    # Its failure is the status of all up to here.
    reach = next(
        (at for at in range(index, len(simples)) if simples[at].operator not in ("&&", *PIPES)),
        len(simples) - 1,
    )
    keeps_status &= simples[reach].operator != "&"
    end = index + len(pipelines[0])
    filters = [one for pipeline in pipelines for one in pipeline[1:]]
    seen = min(map(_lines_passed_on, filters), default=float("inf"))
    words = [word for pipeline in pipelines for word in pipeline[0].words]
    is_diverted = any(re.match(r"[\d&]?>(?!&)|-o$|--output-file", word) for word in words)
    if is_diverted or is_detached or "timeout" in words or simples[reach].operator == "&":
        seen = 0
    loops = [pipeline for pipeline in pipelines if pipeline[0].words[0] == "done"]
    goes_on = bool(filters) and not tools.KEEP_GOING_FLAGS.isdisjoint(own.words)
    echo = _echo(simples, end, reach, loses_status)
    return Step(
        kind,
        tool,
        program,
        sets_status=keeps_status and not loses_status and reach == len(simples) - 1,
        is_last=all(one.group_size for one in simples[end:]),
        lines_seen=seen,
        hides_runs=goes_on or any(loop[1:] for loop in loops),
        is_stashed=_is_stashed(before),
        echo=echo if keeps_status and not loops else None,
    )


def _pipeline(simples: list[Simple], start: int) -> list[Simple]:
    end = start
    while end + 1 < len(simples) and simples[end].operator in PIPES:
        end += 1
    return simples[start : end + 1]


def _is_stashed(before: list[Simple]) -> bool:
    uses = [" ".join(one.words[2:3]) for one in before if one.words[:2] == ["git", "stash"]]
    return bool(uses and re.fullmatch(r"|push|save|[-\d>&].*", uses[-1]))


def _has_pipefail(simples: list[Simple]) -> bool:
    """For the last of these. What was set inside a group may have ended with it."""
    at = len(simples) - 1
    while at >= 0 and not re.match(r"set .*-\w*o pipefail", " ".join(simples[at].words)):
        at -= simples[at].group_size + 1
    return at >= 0


def _echo(simples: list[Simple], end: int, reach: int, loses_status: bool) -> Echo | None:
    """`end` is the place after the step's pipeline."""
    for at, simple in enumerate(simples[end : reach + 2], end):
        said, text = simple.words, " ".join(simple.words[1:])
        if said[0] != "echo" or not text or simple.operator in PIPES:
            continue
        parts = re.split(_STATUS, text)
        is_next = all(one.group_size for one in simples[end:at])
        if "PIPESTATUS" in text:
            tells = at == end
        else:  # after `;` only the status tells, and after `&&` any line does
            tells = not loses_status and (at <= reach or len(parts) == 2)
        if tells and len(parts) <= 2 and not re.search(r"[$>`]", "".join(parts)):
            # With `&& echo OK || echo OK` fewer lines come than this counts, so none tells.
            same = [n for n, one in enumerate(simples) if one.words[-len(said) :] == said]
            return Echo(r"(\d+)".join(map(re.escape, parts)), same.index(at), len(same), is_next)
    return None


def _lines_passed_on(simple: Simple) -> float:
    program, *arguments = simple.words
    count = re.fullmatch(r"(?:-n? ?(\d{1,9}))?", " ".join(arguments))
    lines = int(count[1] or 10) if count else 0
    if program == "head":
        return lines
    # The last line or two may be blank.
    has_the_end = lines > 2 if program == "tail" else program in ("cat", "tee")
    return float("inf") if has_the_end and not any(">" in word for word in arguments) else 0
