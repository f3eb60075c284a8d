"""The part of Codex's reader that follows tool calls to their outcome."""

from collections.abc import Collection
from typing import Any, NamedTuple

from openharness_agents.codex import outputs
from openharness_agents.codex.outputs import PATCH_APPLIED, Output, parsed
from openharness_agents.contract.reading.entry import Encoded, EntryKind, Outcome, Step
from openharness_agents.contract.reading.fields import (
    absolute_or_none,
    checksum,
    edited_paths,
    may_commit,
)
from openharness_agents.contract.reading.reader import OpenCall, Reader, remember
from openharness_agents.parsing.records import Record
from openharness_agents.patches import PATCH_OPENING, patched_files

SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec", "local_shell_call")
SCRIPT_TOOL = "exec"
"""Its input is JavaScript that calls the other tools."""
QUESTION_TOOL = "request_user_input"
SUBAGENT_TOOL = "spawn_agent"
POLL_TOOLS = ("write_stdin", "wait")
# A command's verdict stands at the end of its output.
KEPT_OUTPUT = 64 << 10


class Running(NamedTuple):
    """A command or a script that outlasted its call."""

    call_id: str
    command: str
    output: str = ""
    has_ended: bool = False


class CodexTools(Reader):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        self._turn_cwd: str | None = None
        self._script = Running("", "")
        """The latest script."""
        self._running: dict[str, Running] = {}
        """The commands and scripts that still run, by the handle that polls name."""
        self._polls: dict[str, str] = {}
        """The handle that each open poll names."""
        self._reported = ""
        """The call whose outcome an event gave before its own output."""
        self._questions: dict[str, str] | None = {}
        """The open dialog's questions, by id. It is None once a record has given the answers."""
        self._subagents: dict[int, tuple[str, OpenCall]] = {}
        """The call that started each subagent that has not reported, by its name's checksum."""

    def _call(self, call: Record) -> None:
        tool, call_id = call.get("name") or call["type"], call.get("call_id", "")
        source = call.get("input") or call.get("arguments") or ""
        if not (self.keep or self._matters_to_index(tool, source, call)):
            self.has_reply, self.state = True, "working"
        elif tool == SCRIPT_TOOL:
            self._script_call(call_id, source)
        elif call["type"] == "custom_tool_call":
            paths = edited_paths(self._turn_cwd, *patched_files(source))
            self.saw_call(call_id, tool, source, paths=paths, diff=source if paths else "")
        elif isinstance(source, str) and "action" not in call:
            self._function(call_id, tool, parsed(source), Encoded(source))
        else:
            given: Any = call.get("action") or source
            arguments = {key: value for key, value in given.items() if key != "type"}
            self._function(call_id, tool, arguments, arguments)

    def _matters_to_index(self, tool: str, source: Any, call: Record) -> bool:
        if tool == SCRIPT_TOOL:
            return QUESTION_TOOL in source
        if tool in (QUESTION_TOOL, SUBAGENT_TOOL) or (self._running and tool in POLL_TOOLS):
            return True
        return PATCH_OPENING in source or may_commit(str(source or call.get("action")))

    def _function(self, call_id: str, tool: str, arguments: Record, values: object) -> None:
        """Older versions record an edit only as the text of a patch, perhaps in a command."""
        lists = (value if isinstance(value, list) else [value] for value in arguments.values())
        words = [word for words in lists for word in words if isinstance(word, str)]
        patch = next((word for word in words if PATCH_OPENING in word), "")
        directory = absolute_or_none(arguments.get("workdir")) or self._turn_cwd
        if paths := edited_paths(directory, *patched_files(patch)):
            self.saw_call(call_id, "apply_patch", values, paths=paths, diff=patch)
        elif tool in SHELL_TOOLS:
            command = outputs.command_of(arguments.get("cmd") or arguments.get("command") or "")
            self.saw_call(call_id, tool, values, command=command)
        elif tool == QUESTION_TOOL:
            questions = {one.get("id"): one["question"] for one in arguments["questions"]}
            self._questions = questions if self.keep else {}
            self.saw_call(call_id, tool, values, question=" ".join(questions.values()))
        elif tool == f"{QUESTION_TOOL}_async":  # The turn goes on, and the reply is a message.
            asked = " ".join(one["title"] for one in arguments["questions"])
            self.saw_call(call_id, tool, values, subject=asked)
        elif tool == SUBAGENT_TOOL:
            task = str(arguments.get("task_name") or arguments.get("message") or "")
            self.saw_call(call_id, tool, values, subject=task, delegates=True)
        elif not (tool in POLL_TOOLS and self._poll(call_id, _handle_in(arguments), arguments)):
            self.saw_call(call_id, tool, values, subject=words[0] if words else " ")
            if tool == "update_plan":
                self.saw_todos(Step(step["step"], step["status"]) for step in arguments["plan"])

    def _script_call(self, call_id: str, source: str) -> None:
        """Events tell what a script really ran and edited. Its text only shows what it is for."""
        fields, patch, polled = outputs.script_of(source)
        commands, typed = fields.get("cmd", []), "".join(fields.get("chars", ()))
        if not (commands or patch) and self._poll(call_id, polled, {"chars": typed}):
            return
        edits = (f"edit {name}" for name in patched_files(patch))
        asked = " ".join(fields.get("question", ())) if QUESTION_TOOL in source else ""
        if asked:
            self._questions = {}
        self._script = Running(call_id, commands[0] if self.keep and len(commands) == 1 else "")
        subject = "; ".join([*commands, *edits])
        self.saw_call(
            call_id, SCRIPT_TOOL, Encoded(source), question=asked, subject=subject, diff=patch
        )
        if "update_plan" in source and "step" in fields:
            self.saw_todos(map(Step, fields["step"], fields.get("status", ())))

    def _poll(self, call_id: str, handle: str | None, arguments: Record) -> bool:
        """Whether the call only waits for what runs already, and so is no call of its own."""
        if handle is None or handle not in self._running or self.skips_records:
            return False
        remember(self._polls, call_id, handle)
        self.has_reply, self.state = True, "working"
        return not arguments.get("chars")

    def _output(self, call_id: str, texts: list[str]) -> None:
        call, output = self.open_calls.get(call_id), outputs.output_of(texts)
        if handle := self._polls.pop(call_id, None):
            if call:  # The poll typed something into the process.
                self.saw_result(call_id, "", None, False)
            self._polled(handle, output)
            return
        if call_id == self._reported and not self.skips_records:
            return
        if texts and texts[-1].startswith('{"answers":'):
            self._answers(call_id, texts[-1])
        elif self._subagents and output.text.startswith('{"status":{'):
            for name, status in parsed(output.text).get("status", {}).items():
                self._subagent_status(name, status)
        outcome, command = output.outcome, ""
        if call and call.paths and outcome != "refused":
            outcome = "ok" if PATCH_APPLIED in output.text else "failed"
        elif call and call.delegates:
            started = parsed(output.text)
            name = started.get("agent_id") or started.get("task_name")
            outcome = "running" if name else "failed"
            if name:
                remember(self._subagents, checksum(name), (call_id, call))
        elif output.handle and call:
            command = self._script.command if call_id == self._script.call_id else call.command
            if self.keep or command:
                remember(
                    self._running, output.handle, Running(call_id, command, self._kept(output))
                )
        self.saw_outcome(call_id, outcome, output.text, output.values, output.exit_code, command)

    def _polled(self, handle: str, output: Output) -> None:
        """The last result of a command has its whole output."""
        running = self._running.get(handle)
        if not running or running.has_ended:
            return
        call_id, command, earlier, _ = running
        if output.exit_code is not None or output.outcome == "ok":
            del self._running[handle]
            # A script ends without a code, and events tell how its commands went.
            command = command if output.exit_code is not None else ""
            text = earlier + output.text
            self.saw_outcome(call_id, output.outcome, text, None, output.exit_code, command)
            return
        # A poll that failed or was stopped tells nothing of the command.
        running = running._replace(output=(earlier + self._kept(output))[-KEPT_OUTPUT:])
        self._running[handle] = running
        if output.handle:
            remember(self._running, output.handle, running)
            if output.text.strip():
                self.saw_outcome(call_id, "running", output.text, None, None, command)

    def _kept(self, output: Output) -> str:
        """A reader that the index saves must hold no text."""
        return output.text[-KEPT_OUTPUT:] if self.keep and output.handle else ""

    def _execution(self, call_id: str, run: Record) -> None:
        """A command ended. Its output is not searched here, since the call's result repeats it."""
        if running := self._running.get(str(run.get("process_id"))):
            call_id = running.call_id
            for handle, one in self._running.items():
                if (one.call_id, one.command) == (call_id, running.command):
                    self._running[handle] = Running(call_id, one.command, has_ended=True)
        elif call_id in self.open_calls:
            self._reported = call_id
        else:
            call_id = self._script.call_id or call_id
        code, output = run.get("exit_code"), run.get("aggregated_output") or ""
        outcome: Outcome = "ok" if code == 0 else "failed"
        if run.get("status") == "declined":
            outcome, self._reported = "refused", call_id
        self.saw_outcome(call_id, outcome, output, None, code, outputs.command_of(run["command"]))

    def _verified_answers(self, dialog: Record) -> None:
        """Each question comes with a line for the chosen option, which describes it."""
        self._questions = None
        call_id = (
            dialog["call_id"] if dialog["call_id"] in self.open_calls else self._script.call_id
        )
        for one in dialog["questions"]:
            answer = one["answer"]
            label, _, note = answer.partition("user_note: ")
            question, _, meaning = one["question"].partition(f"\n{label.strip()}: ")
            said = f"{label.strip()} ({meaning})" if meaning else label.strip()
            self.saw_reply(f"{said}\n{note}", answer, call_id, question)

    def _answers(self, call_id: str, text: str) -> None:
        """Older versions have the answers only in the tool's output."""
        questions, self._questions = self._questions, {}
        if questions is None:
            return
        for name, given in parsed(text).get("answers", {}).items():
            said = "\n".join(one.removeprefix("user_note: ") for one in given["answers"])
            self.saw_reply(said, Encoded(text), call_id, questions.get(name, ""))

    def _subagent_status(self, name: str, status: Any) -> None:
        if isinstance(status, dict):
            report = str(status.get("completed") or status.get("errored") or "")
            self._subagent_ended(name, "ok" if "completed" in status else "failed", report)
        elif status in ("shutdown", "interrupted", "not_found"):
            self._subagent_ended(name, "stopped", "")

    def _subagent_ended(self, name: str, outcome: Outcome, report: str) -> None:
        """The report may be recorded only in the next turn, and is then a second result."""
        if started := self._subagents.get(checksum(name)):
            call_id, call = started
            self.open_calls[call_id] = call
            self.saw_outcome(call_id, outcome, report, None)
            if report:
                del self._subagents[checksum(name)]


def _handle_in(arguments: Record) -> str:
    cell = arguments.get("cell_id")
    return f"cell ID {cell}" if cell else str(arguments.get("session_id"))
