"""One run of one teammate: ready its place, launch its CLI, and read how it went."""

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from openharness_agents import AGENTS
from openharness_agents.contract.launcher import Assignment
from openharness_agents.contract.permissions import FORBIDDEN_COMMANDS, FORBIDDEN_IN_PLACE
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.runner.job.ledger import Ledger
from openharness_daemon.runner.job.records import Attempt, now
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt, trust
from openharness_daemon.runner.planning.plan import Seat, missing_cli
from openharness_daemon.runner.running import environment
from openharness_daemon.runner.running.processes import MARK, Supervised
from openharness_daemon.runner.tree import guard, workplace
from openharness_daemon.teams.team import Team

LONGEST_REPORT = 100_000  # characters; the transcript has all of it
MOST_CALLS_LOGGED = 2000
MOST_DENIALS = 100
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class TeammateRun:
    """`base` is the snapshot to make a worktree from; with None it works in the project."""

    def __init__(self, ledger: Ledger, team: Team, seat: Seat, base: str | None) -> None:
        self._ledger, self._team, self._seat, self._base = ledger, team, seat, base
        self._member = member = ledger.job.member(seat.key)
        self._launcher = AGENTS[member.agent].launcher
        self._progress = self._launcher.progress()
        self._attempt = Attempt(key=f"{member.phase}-{member.name}-{member.attempts + 1}")
        self._cwd = Path(ledger.job.project)
        self._env = environment.for_teammates(ledger.env)
        self._env[MARK] = f"{ledger.job.id}/{self._attempt.key}"
        self._tokens_before = member.tokens or 0
        self._calls = self._edits = 0

    def run(self) -> None:
        """Leaves the member in a final state, with its attempt still to be cleared up."""
        ledger, member = self._ledger, self._member
        text = prompt.compose(self._team, self._seat, ledger.job, member)
        try:
            self._begin()
            if self._base:
                self._enter_worktree(self._base)
            else:  # it may have waited for a free place, behind others of its wave
                trust.check_settings(self._team)
            self._launch(text)
            member.move("succeeded")
        except Exception as error:
            halt = ledger.ending(error)
            member.move(halt.state, ledger.redact(str(halt)), halt.failure)
        self._record_progress()
        # Or a crash while its transcript is read would have finished work done again.
        with contextlib.suppress(OpenHarnessError):  # a full disk is reported by the next save
            ledger.save()
        ledger.log(f"{member.state}: {member.error}" if member.error else member.state, member)

    def _begin(self) -> None:
        ledger, member = self._ledger, self._member
        if self._base:
            name = f"{ledger.job.id}-{self._attempt.key}"
            self._attempt.worktree = str(ledger.folder / "worktrees" / name)
        with ledger.lock:
            member.begin_attempt()
            member.attempt = self._attempt
            ledger.save()
        place = "a worktree" if self._base else "the project directory"
        ledger.log(f"running on {member.agent}, in {place}: {member.isolation_reason}", member)
        scratch = workplace.scratch(ledger, self._attempt)
        scratch.mkdir(parents=True, exist_ok=True)
        if ledger.job.repository:
            self._env |= guard.install(ledger.repo, scratch, self._env)

    def _enter_worktree(self, base: str) -> None:
        self._cwd = workplace.create(self._ledger, self._team, self._attempt, base)
        trust.check_worktree(self._team, self._cwd)
        if command := self._team.manifest.setup:
            self._ledger.log("running the setup command", self._member)
            code, said = self._supervise(["/bin/sh", "-c", command], "", lambda _: None)
            if code:
                raise Halt("failed", f"the setup command {_ending(code)}: {said}")
            # What setup made is not the teammate's work.
            base = workplace.current(self._ledger, self._attempt, base)
            workplace.keep_base(self._ledger, base)
        self._attempt.base = base
        self._ledger.save()

    def _launch(self, text: str) -> None:
        agent = AGENTS[self._member.agent]
        program = shutil.which(agent.command, path=self._env.get("PATH"))
        if not program:
            raise Halt("failed", missing_cli(agent.name))
        forbid = FORBIDDEN_COMMANDS if self._base else FORBIDDEN_COMMANDS + FORBIDDEN_IN_PLACE
        permissions = replace(self._seat.permissions, forbid=forbid)
        scratch = workplace.scratch(self._ledger, self._attempt)
        assignment = Assignment(text, self._seat.model, permissions, self._env, scratch, self._cwd)
        command = self._launcher.command(assignment)
        self._env |= command.env
        code, said = self._supervise([program, *command.arguments], command.stdin, self._read)
        self._progress.denied += assignment.refusals()
        if self._progress.succeeded:
            return
        if self._progress.succeeded is None:
            cause = f"{_ending(code)} and gave no result: {self._progress.error or said}"
        else:
            cause = f"reported an error: {self._progress.error or said}"
        reason = f"{agent.label} {self._ledger.redact(cause)[:1000].strip(': ')}"
        if self._progress.needs_login(code):
            raise Halt("failed", f"{reason} ({self._launcher.login_hint})", "login")
        raise Halt("failed", reason)

    def _supervise(
        self, argv: Sequence[str], stdin: str, on_event: Callable[[bytes], None]
    ) -> tuple[int, str]:
        """Return the exit code and the end of the output."""
        ledger, options = self._ledger, self._ledger.job.options
        deadline = time.monotonic() + options.timeout_seconds

        def check() -> None:
            ledger.check_stop()
            if time.monotonic() > deadline:
                limit = f"{options.timeout_seconds:g} s"
                reason = f"timed out after {limit}; raise the limit with --timeout"
                raise Halt("failed", reason, "timeout")

        check()
        env = self._env | {"PWD": str(self._cwd)}
        with Supervised(argv, self._cwd, env, options.umask) as process:
            self._attempt.pid, self._attempt.pid_created = process.pid, process.created
            ledger.save()
            code = process.run(stdin.encode(errors="replace"), on_event, check)
        said = _TERMINAL_CODE.sub("", ledger.redact(process.tail))
        return code, " ".join(said.split())[-600:]

    def _read(self, line: bytes) -> None:
        ledger, member, progress = self._ledger, self._member, self._progress
        uses = []
        # An event of a shape that we do not know costs that event only.
        with contextlib.suppress(
            ValueError, LookupError, TypeError, AttributeError, RecursionError
        ):
            uses = progress.read(json.loads(line.decode(errors="replace")))
        for use in uses:
            self._calls += 1
            if self._calls <= MOST_CALLS_LOGGED:
                path = str(use.path or "").removeprefix(f"{self._cwd}/")
                ledger.log(ledger.redact(f"uses {use.name} {path}".strip())[:500], member)
        if progress.tokens is not None:
            member.tokens = self._tokens_before + progress.tokens
        if progress.session_id and not member.session_id:
            member.session_id = str(progress.session_id)
            ledger.catalog.history.remember_job_session(
                member.agent, member.session_id, ledger.job.id
            )
            ledger.save()
        edited = {os.path.realpath(self._cwd / path) for path in progress.edited[self._edits :]}
        self._edits = len(progress.edited)
        if edited:
            with ledger.lock:
                self._attempt.edited += sorted(edited.difference(self._attempt.edited))
                self._attempt.edited_at |= {path: workplace.modified_at(path) for path in edited}
                ledger.save()

    def _record_progress(self) -> None:
        member, progress, redact = self._member, self._progress, self._ledger.redact
        member.ended_at = now()
        # A path in a worktree would lead the next teammate to a folder that is gone.
        inside = f"{self._cwd}/" if self._base else "\0"
        member.report = redact(progress.report.replace(inside, ""))[:LONGEST_REPORT] or None
        denied = (redact(call.replace(inside, ""))[:300] for call in progress.denied)
        member.denied_permissions = list(dict.fromkeys(denied))[:MOST_DENIALS]
        if progress.cost_usd is not None:
            member.cost_usd = round((member.cost_usd or 0) + progress.cost_usd, 6)
        for call in member.denied_permissions:
            self._ledger.log(f"denied {call}", member)


def _ending(code: int) -> str:
    return f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
