"""Tells from a command's exit status and output how a check ended. In doubt it is unknown."""

import itertools
import re
from collections.abc import Iterable
from typing import Literal

from openharness_agents.contract.entry import Entry
from openharness_client.handoff.checks import tools
from openharness_client.handoff.checks.commands import Step, steps_of
from openharness_client.handoff.checks.tools import Kind
from openharness_client.handoff.text import printable

Outcome = Literal["passed", "failed", "unknown"]

# Only this much of each end of an output is read, and of each line.
END_CHARACTERS = 100_000
LINE_CHARACTERS = 300
# An agent trims the blank lines around an output, and `head` may have counted this many.
BLANK_LINES = 4
# A time limit or a signal ended the command.
KILLED = (124, 130, 137, 143)

# Task runners and containers put a name in front of each line, and some agents of the first.
_PREFIX = r"(?:\[[^\]\n]{1,60}\] |Output: |[\w@/.-]{1,60}:[\w:-]{1,40}: |[\w.-]{1,60} +\| )?[ \t]*"
# An agent that shortens a long output says so at one of its ends.
_SHORTENED = r"(?i)too large|truncated|omitted"
_NO_OUTPUT = r"(?i)\s*(?:\(.{0,40}(?:no output|empty)\)\s*)?"


def outcome_of(result: Entry, kind: Kind) -> Outcome | None:
    """None if the command failed before it came to this kind of check."""
    if result.outcome in ("running", "stopped"):
        return "unknown"
    steps, output = steps_of(result.command), _readable(result.text)
    own = [step for step in steps if step.kind == kind]
    if failed := _failed_kinds(output, steps):
        if kind in failed:
            return "failed"
        first = next(index for index, step in enumerate(steps) if step.kind in failed)
        return None if steps[first].sets_status and steps.index(own[0]) > first else "unknown"
    if result.failed:
        has_ended = result.exit_code is not None and result.exit_code not in KILLED
        is_its_status = own[-1].sets_status and steps[-1].sets_status and steps[-1].is_last
        return "failed" if has_ended and is_its_status else "unknown"
    if all(step.sets_status for step in own):
        return "passed"
    unproven = [step for step in steps if not step.sets_status]
    if all(_shows_success(step, output, unproven) for step in own if not step.sets_status):
        return "passed"
    return "unknown"


def failure_in(output: str, most: int) -> list[str]:
    """The lines that say what failed, and the last ones. Passing packages may stand between."""
    lines = [line for line in _readable(output).split("\n") if line.strip()]
    passing = _line(tool.passed for tool in tools.TOOLS)
    lines = [line for line in lines if not passing.match(line)]
    failing = _line([tools.DOUBT, *(tool.failed for tool in tools.TOOLS)])
    first = next((index for index, line in enumerate(lines) if failing.match(line)), len(lines))
    if first >= len(lines) - most:
        return lines[-most:]
    return [*lines[first : first + most // 2], "…", *lines[-(most // 2) :]]


def _failed_kinds(output: str, steps: tuple[Step, ...]) -> set[Kind]:
    """A compiler's error fails the tests too, so an unexpected kind counts against all."""
    ran = {step.kind for step in steps}
    shown = {
        kind
        for kind in {tool.kind for tool in tools.TOOLS}
        if _line(tool.failed for tool in tools.TOOLS if tool.kind == kind).search(output)
    }
    if "tests" in shown & ran:  # so what had to pass before them did
        before = itertools.takewhile(lambda step: step.kind != "tests", steps)
        shown -= {step.kind for step in before if step.sets_status}
    if shown & ran:
        return shown & ran
    return ran if shown or _line([tools.TASK_FAILED]).search(output) else set()


def _shows_success(step: Step, output: str, unproven: list[Step]) -> bool:
    is_whole = output.count("\n") + BLANK_LINES < step.lines_seen and not re.search(
        _SHORTENED, output[:200] + output[-200:]
    )
    if step.tool and step.tool.is_silent:
        return is_whole and bool(re.fullmatch(_NO_OUTPUT, output))
    if _line([tools.DOUBT]).search(output):
        return False
    # One closing line cannot speak for two runs.
    runs = sum(one.kind == step.kind and step.tool in (None, one.tool) for one in unproven)
    if step.tool and step.tool.sums_up:
        return len(_line([step.tool.passed]).findall(output)) >= runs
    candidates = [step.tool] if step.tool else [t for t in tools.TOOLS if t.kind == step.kind]
    return is_whole and runs == 1 and bool(_line(t.passed for t in candidates).search(output))


def _line(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile(f"(?m)^{_PREFIX}(?:{'|'.join(filter(None, patterns)) or '(?!)'})")


def _readable(output: str) -> str:
    if len(output) > 2 * END_CHARACTERS:
        output = f"{output[:END_CHARACTERS]}\n{output[-END_CHARACTERS:]}"
    return "\n".join(line[:LINE_CHARACTERS].rstrip() for line in printable(output).split("\n"))
