"""One launch of an agent's CLI: what it is started with, what it does, and how it ends."""

import contextlib
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from openharness_agents import AGENTS
from openharness_agents.contract.launching.launcher import Assignment
from openharness_agents.contract.launching.permissions import FORBIDDEN_COMMANDS, FORBIDDEN_IN_PLACE
from openharness_agents.contract.launching.progress import Activity, ToolUse
from openharness_daemon.process.keychain import login_note
from openharness_daemon.runner.commands import Commands, Ended
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import Attempt, iso_time
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning.plan import TeammatePlan, find_cli
from openharness_daemon.runner.running.transcripts import Transcripts

LONGEST_REPORT = 100_000  # It counts characters. The transcript has the whole report.
MOST_CALLS_LOGGED = 4000
MOST_DENIALS = 100


class Launch:
    def __init__(
        self,
        recorder: Recorder,
        commands: Commands,
        transcripts: Transcripts,
        plan: TeammatePlan,
        attempt: Attempt,
        cwd: Path,
    ) -> None:
        self._recorder, self._job = recorder, recorder.job
        self._commands, self._transcripts = commands, transcripts
        self._plan, self._attempt, self._cwd = plan, attempt, cwd
        self._teammate = plan.record
        self._agent = AGENTS[plan.spec.agent]
        self._progress = self._agent.launcher.progress()
        self._tokens_before = self._teammate.tokens or 0
        self._calls = self._edits = 0

    def run(self, prompt: str, env: Mapping[str, str], scratch: Path) -> None:
        """Record what the CLI does, and raise Halt unless it reports success."""
        program = find_cli(self._agent.name, env)
        forbid = FORBIDDEN_COMMANDS + (FORBIDDEN_IN_PLACE if self._job.in_place else ())
        permissions = replace(self._plan.permissions, forbid=forbid)
        scratch.mkdir(parents=True, exist_ok=True)
        model, project = self._plan.model, Path(self._job.project)
        assignment = Assignment(prompt, model, permissions, env, scratch, self._cwd, project)
        command = self._agent.launcher.command(assignment)
        self._progress.session_id = command.session_id
        argv, env = [program, *command.arguments], {**env, **command.env}
        try:
            ended = self._commands.run(argv, self._cwd, env, command.stdin, self._read)
        finally:
            self._progress.denied += assignment.refusals()
            self._record_result()
        if self._calls and not self._progress.has_exit_codes:
            for end in self._transcripts.commands(self._teammate):
                self._log(end)
        if self._progress.edited and assignment.hook_never_ran():
            cause = "did not run the hook that holds it to its permissions"
            advice = "see its changes with `ohctl jobs diff`, and check that its hooks are enabled"
            raise Halt("failed", f"{self._agent.label} {cause}; {advice}")
        if ended.code is None:
            raise Halt("failed", ended.how, ended.failure)
        if not self._progress.succeeded:
            raise self._failure(ended.code, ended)

    def _failure(self, code: int, ended: Ended) -> Halt:
        progress, label = self._progress, self._agent.label
        said = self._recorder.redact(progress.error or ended.summary)[:1000]
        trouble = progress.failure_cause(code)
        if progress.succeeded is None and (words := progress.logged_out_text) and words in said:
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
        teammate, progress = self._teammate, self._progress
        activities = []
        # An event of an unknown shape is skipped.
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
            self._transcripts.link_to_job(teammate.agent, teammate.session_id)
            self._recorder.save()
        edited = {os.path.realpath(self._cwd / path) for path in progress.edited[self._edits :]}
        self._edits = len(progress.edited)
        if edited:
            with self._recorder.changing():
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
        self._recorder.log(line, self._teammate)

    def _one_line(self, text: object) -> str:
        short = self._recorder.redact(str(text)).removeprefix(f"{self._cwd}/")[:500]
        return short.replace("\n", " ⏎ ")

    def _relative(self, text: str) -> str:
        """An absolute path in a copy would lead the next teammate to a folder that is gone."""
        return text if self._job.in_place else text.replace(f"{self._cwd}/", "")

    def _record_result(self) -> None:
        teammate, progress, redact = self._teammate, self._progress, self._recorder.redact
        report = redact(self._relative(progress.report))
        if len(report) > LONGEST_REPORT:  # The end is kept, since it holds the verdict.
            report = f"{report[: LONGEST_REPORT - 2000]}\n…\n{report[-1997:]}"
        teammate.report = report or None
        denied = (redact(self._relative(call))[:300] for call in progress.denied)
        teammate.denied_permissions = list(dict.fromkeys(denied))[:MOST_DENIALS]
        if progress.cost_usd is not None:
            teammate.add_cost(progress.cost_usd)
        for call in teammate.denied_permissions:
            self._recorder.log(f"denied {call}", teammate)
