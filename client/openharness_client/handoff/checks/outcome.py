"""Tells from a command's exit status and output how a check ended.

A tool's words for a failure count whatever the exit status is. Otherwise the status decides, if it
is the check's own or the command echoes it. Where a pipe, `;` or `|| true` hides the status, the
tool's closing line shows success, unless a filter or a time limit may have hidden a failure.
Anything else is unknown.
"""

import itertools
import re
from collections.abc import Iterable
from typing import Literal

from openharness_agents.contract.reading.entry import Entry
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
# These exit statuses mean that a time limit or a signal ended the command.
KILLED = (124, 130, 137, 143)

# Task runners and containers put a name in front of each line.
_PREFIX = (
    r"(?:\[[^\]\n]{1,60}\] |[\w@/.-]{1,60}(?::[\w:-]{1,40}| (?:test|lint|build)): "
    r"|[\w.-]{1,60} +\| )?[ \t]*"
)
# An agent that shortens a long output says so at one of its ends.
_SHORTENED = r"(?i)too large|truncated|omitted"
# A package manager prints the script that it runs.
_ONLY_THE_SCRIPT = r"\s*(?:> .+\n)?[>$] (.+)\s*"
_NO_OUTPUT = r"(?i)\s*(?:\(.{0,40}(?:no output|empty)\)\s*)?"


def outcome_of(result: Entry, kind: Kind) -> Outcome | None:
    """None if the command failed before it came to this kind of check."""
    if result.outcome in ("running", "stopped"):
        return "unknown"
    steps, output = steps_of(result.command), _readable(result.text)
    own = [step for step in steps if step.kind == kind]
    if any(step.is_stashed for step in own):
        return "unknown"
    statuses = [_status(step, result, output) for step in own]
    if all(status == 0 for status in statuses) and all(
        _has_passing_summary(one, output) for one in own
    ):
        return "passed"  # Any error in the output is one that the tests have logged.
    if failed := _failed_kinds(output, steps):
        if kind in failed:
            return "failed"
        first = next(index for index, step in enumerate(steps) if step.kind in failed)
        return None if steps[first].sets_status and steps.index(own[0]) > first else "unknown"
    if any(status and status not in KILLED for status in statuses):
        return "failed"
    if any(statuses) or (result.failed and None in statuses):
        is_its_status = own[-1].sets_status and steps[-1].sets_status and steps[-1].is_last
        return "failed" if is_its_status and result.exit_code not in (None, *KILLED) else "unknown"
    unproven = [step for step in steps if _status(step, result, output) is None]
    if all(_shows_success(step, output, unproven) for step in unproven if step.kind == kind):
        return "passed"
    return "unknown"


def failure_in(output: str, most: int) -> list[str]:
    """The lines of a failed run that say what failed, and its last lines."""
    lines = [line for line in _readable(output).split("\n") if line.strip()]
    passing = _line_pattern(tool.passed for tool in tools.TOOLS)
    lines = [line for line in lines if not passing.match(line)]
    failing = _line_pattern([tools.POSSIBLE_ERROR, *(tool.failed for tool in tools.TOOLS)])
    first = next((index for index, line in enumerate(lines) if failing.match(line)), len(lines))
    if first >= len(lines) - most:
        return lines[-most:]
    return [*lines[first : first + most // 2], "…", *lines[-(most // 2) :]]


def _status(step: Step, result: Entry, output: str) -> int | None:
    """The step's exit status, if that is known and proves how the check ended."""
    status = _exit_status(step, result, output)
    return None if status == 0 and step.tool and step.tool.may_run_nothing else status


def _exit_status(step: Step, result: Entry, output: str) -> int | None:
    """It is known from the whole command's status, or from a line that the command echoes."""
    if step.sets_status and not result.failed:
        return 0
    if not (echo := step.echo) or step.hides_runs:
        return None
    lines = list(re.finditer(f"(?m)^{echo.pattern}$", output))
    if len(lines) != echo.total:
        return None
    status = int(lines[echo.position][1]) if lines[0].lastindex else 0
    return status if echo.follows_directly or not status else None


def _has_passing_summary(step: Step, output: str) -> bool:
    tool = step.tool
    return bool(
        tool
        and _line_pattern([tool.passed]).search(output)
        and not _line_pattern([tool.failed]).search(output)
    )


def _failed_kinds(output: str, steps: tuple[Step, ...]) -> set[Kind]:
    """A failure of a kind that was not run, such as a compiler's error, fails all that were."""
    ran = {step.kind for step in steps}
    shown = {
        kind
        for kind in {tool.kind for tool in tools.TOOLS}
        if _line_pattern(tool.failed for tool in tools.TOOLS if tool.kind == kind).search(output)
    }
    if "tests" in shown & ran:  # The tests ran, so the steps that they depend on have passed.
        before = itertools.takewhile(lambda step: step.kind != "tests", steps)
        shown -= {step.kind for step in before if step.sets_status}
    if shown & ran:
        return shown & ran
    # Of make's nested targets, the one that was asked for comes last.
    targets = re.findall(tools.FAILED_TARGET, output)
    if targets and (named := {step.kind for step in steps_of(f"make {targets[-1]}")} & ran):
        return named
    return ran if shown or _line_pattern([tools.TASK_FAILED]).search(output) else set()


def _shows_success(step: Step, output: str, unproven: list[Step]) -> bool:
    if step.hides_runs:
        return False
    is_whole = output.count("\n") + BLANK_LINES < step.lines_seen and not re.search(
        _SHORTENED, output[:200] + output[-200:]
    )
    if _is_silent(step):
        return is_whole and bool(re.fullmatch(_NO_OUTPUT, output))
    if not step.tool:
        is_alone = sum(one.kind == step.kind for one in unproven) == 1
        return is_whole and is_alone and _task_shows_success(step, output)
    # Each run of the tool needs a closing line of its own.
    runs = sum(one.tool is not None and one.tool.passed == step.tool.passed for one in unproven)
    closings = list(_line_pattern([step.tool.passed]).finditer(output))
    if len(closings) < runs:
        return False
    if step.tool.passed_covers_all:
        # An error before the closing line is one that a test has logged.
        return not _line_pattern([tools.POSSIBLE_ERROR]).search(
            output, closings[0].end() if runs == 1 else 0
        )
    return is_whole and runs == 1 and not _line_pattern([tools.POSSIBLE_ERROR]).search(output)


def _task_shows_success(step: Step, output: str) -> bool:
    for runners, passed in tools.TASKS_PASSED.items():
        if re.fullmatch(runners, step.program):
            return bool(_line_pattern([passed]).search(output))
    if script := re.fullmatch(_ONLY_THE_SCRIPT, output):
        inner = steps_of(script[1])
        return bool(inner) and all(
            one.sets_status and one.lines_seen and _is_silent(one) for one in inner
        )
    closings = list(
        _line_pattern(t.passed for t in tools.TOOLS if t.kind == step.kind).finditer(output)
    )
    if not closings or _line_pattern([tools.POSSIBLE_ERROR]).search(output):
        return False
    after = output[closings[-1].end() :].split("\n")[1:]
    reports_failure = re.fullmatch(tools.RUNNERS_THAT_REPORT_FAILURE, step.program)
    return bool(reports_failure) or all(map(_line_pattern([tools.TRAILER]).match, after))


def _is_silent(step: Step) -> bool:
    return bool(step.tool and step.tool.is_silent)


def _line_pattern(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile(f"(?m)^{_PREFIX}(?:{'|'.join(filter(None, patterns)) or '(?!)'})")


def _readable(output: str) -> str:
    if len(output) > 2 * END_CHARACTERS:
        output = f"{output[:END_CHARACTERS]}\n{output[-END_CHARACTERS:]}"
    return "\n".join(line[:LINE_CHARACTERS].rstrip() for line in printable(output).split("\n"))
