"""One launch of an agent's CLI: what it is started with, what it does, and how it ends."""

import contextlib
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from openharness_agents import AGENTS
from openharness_agents.contract.launcher import Assignment
from openharness_agents.contract.permissions import FORBIDDEN_COMMANDS, FORBIDDEN_IN_PLACE
from openharness_agents.contract.progress import Activity, ToolUse
from openharness_daemon.process.keychain import login_note
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.records import Attempt, iso_time
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning.plan import TeammatePlan, find_cli
from openharness_daemon.runner.running import commands, transcripts

LONGEST_REPORT = 100_000  # characters; the transcript has all of it
MOST_CALLS_LOGGED = 4000
MOST_DENIALS = 100


class CliRun:
    def __init__(
        self, context: JobContext, plan: TeammatePlan, attempt: Attempt, cwd: Path
    ) -> None:
        self._context, self._plan, self._attempt, self._cwd = context, plan, attempt, cwd
        self._teammate = plan.record
        self._agent = AGENTS[plan.spec.agent]
        self._progress = self._agent.launcher.progress()
        self._tokens_before = self._teammate.tokens or 0
        self._calls = self._edits = 0

    def run(self, prompt: str, env: Mapping[str, str]) -> None:
        """Raises Halt unless the CLI reports success. Either way, what it did is recorded."""
        context, attempt = self._context, self._attempt
        program = find_cli(self._agent.name, env)
        forbid = FORBIDDEN_COMMANDS + (FORBIDDEN_IN_PLACE if context.job.in_place else ())
        permissions = replace(self._plan.permissions, forbid=forbid)
        scratch = context.folder / "attempts" / attempt.key
        scratch.mkdir(parents=True, exist_ok=True)
        model, project = self._plan.model, Path(context.job.project)
        assignment = Assignment(prompt, model, permissions, env, scratch, self._cwd, project)
        command = self._agent.launcher.command(assignment)
        self._progress.session_id = command.session_id
        argv, env = [program, *command.arguments], {**env, **command.env}
        try:
            ended = commands.run(context, argv, self._cwd, env, command.stdin, self._read)
        finally:
            self._progress.denied += assignment.refusals()
            self._record_result()
        if self._calls and not self._progress.tells_exit_codes:
            for end in transcripts.commands(context, self._teammate):
                self._log(end)
        if self._progress.edited and assignment.hook_never_ran():
            cause = "did not run the hook that holds it to its permissions"
            way_on = "see its changes with `ohctl jobs diff`, and check that its hooks are enabled"
            raise Halt("failed", f"{self._agent.label} {cause}; {way_on}")
        if ended.code is None:
            raise Halt("failed", ended.how, ended.failure)
        if not self._progress.succeeded:
            raise self._failure(ended.code, ended)

    def _failure(self, code: int, ended: commands.Ended) -> Halt:
        progress, label = self._progress, self._agent.label
        said = self._context.redact(progress.error or ended.last_words)[:1000]
        trouble = progress.trouble(code)
        if progress.succeeded is None and (words := progress.logged_out_words) and words in said:
            trouble = "login"
        if trouble == "limit":
            self._teammate.resets_at = iso_time(progress.resets_at) if progress.resets_at else None
            return Halt("failed", f"{label} is at its usage limit: {said}", trouble)
        what = (
            f"{ended.how} and gave no result" if progress.succeeded is None else "reported an error"
        )
        hint = f" ({self._agent.launcher.login_hint}{login_note()})" if trouble == "login" else ""
        return Halt("failed", f"{label} {what}: {said}".strip(": ") + hint, trouble)

    def _read(self, line: bytes) -> None:
        context, teammate, progress = self._context, self._teammate, self._progress
        activities = []
        # An event of a shape that we do not know costs that event only.
        with contextlib.suppress(
            ValueError, LookupError, TypeError, AttributeError, RecursionError
        ):
            activities = progress.read(json.loads(line.decode(errors="replace")))
        for activity in activities:
            self._log(activity)
        if progress.tokens is not None:
            teammate.tokens = self._tokens_before + progress.tokens
        if progress.session_id and not teammate.session_id:
            teammate.session_id = str(progress.session_id)
            context.catalog.history.remember_job_session(
                teammate.agent, teammate.session_id, context.job.id
            )
            context.save()
        edited = {os.path.realpath(self._cwd / path) for path in progress.edited[self._edits :]}
        self._edits = len(progress.edited)
        if edited:
            with context.changing():
                self._attempt.edited += sorted(edited.difference(self._attempt.edited))

    def _log(self, activity: Activity) -> None:
        self._calls += 1
        if self._calls > MOST_CALLS_LOGGED:
            return
        if isinstance(activity, ToolUse):
            line = f"uses {activity.name} {self._one_line(activity.target or '')}".strip()
        else:
            command, code = activity
            ending = "refused or cut off" if code is None else f"exit code {code}"
            line = f"ran `{self._one_line(command)}`: {ending}"
        self._context.log(line, self._teammate)

    def _one_line(self, text: object) -> str:
        short = self._context.redact(str(text)).removeprefix(f"{self._cwd}/")[:500]
        return short.replace("\n", " ⏎ ")

    def _record_result(self) -> None:
        teammate, progress, redact = self._teammate, self._progress, self._context.redact
        # A path in a copy would lead the next teammate to a folder that is gone.
        inside = "\0" if self._context.job.in_place else f"{self._cwd}/"
        report = redact(progress.report.replace(inside, ""))
        if len(report) > LONGEST_REPORT:  # its end holds the verdict
            report = f"{report[: LONGEST_REPORT - 2000]}\n…\n{report[-1997:]}"
        teammate.report = report or None
        denied = (redact(call.replace(inside, ""))[:300] for call in progress.denied)
        teammate.denied_permissions = list(dict.fromkeys(denied))[:MOST_DENIALS]
        if progress.cost_usd is not None:
            teammate.add_cost(progress.cost_usd)
        for call in teammate.denied_permissions:
            self._context.log(f"denied {call}", teammate)
