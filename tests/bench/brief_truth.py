"""What a Claude Code session says, worked out from its raw records with none of the product."""

import re
from typing import NamedTuple

NOT_TYPED = ("<", "[Request interrupted", "Caveat:", "This session is being continued")
BARE = re.compile(
    r"(?i)\W*(yes|yeah|yep|yup|no|nope|ok|okay|sure|go ahead|do it|continue|\d|[a-d]$"
    r"|.*\b(option \w|go with \w)\b)"
)
CHECK = re.compile(
    r"(?m)(^|&& |; )(\w+=\S+ )*(\S*/)?(uv run |npx |python3? -m |mise exec -- )?"
    r"(pytest|unittest|jest|vitest|tsc|ruff check|mypy|eslint|golangci-lint run"
    r"|go (test|vet|build)|cargo (test|build|check|clippy)"
    r"|(make|just|task|mise|npm|pnpm|yarn|bun)( run)? (test|lint|build|check|typecheck))"
)
FAILING = re.compile(
    r"(?m)\bFAIL(ED)?\b|\b[1-9]\d* (failed|errors?|issues?)\b(?! ?\(\d+ fixed)|task failed"
    r"|\.go:\d+:\d+: |error TS\d|^error(\[|:)|^panic: |\*\*\* .*Error"
)
PASSING = re.compile(r"(?m)\bok +\t|^(PASS|OK)$|\d+ passed|\b0 issues|checks passed|result: ok")


class Statement(NamedTuple):
    line: int
    text: str
    after: str = ""
    """For a bare reply, the answer before it."""


class Run(NamedTuple):
    line: int
    command: str
    outcome: str


class Truth:
    """Takes the records one at a time, so that it can be asked at each cut."""

    def __init__(self):
        self.statements, self.runs = [], []
        self.plan = self.plan_status = None
        self._calls, self._queue, self._prompts_after, self._answer = {}, [], {}, ""

    def take(self, line, record):
        content = (record.get("message") or {}).get("content") or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if record.get("type") == "queue-operation":
            self._queued(line, record)
        elif record.get("isMeta") or record.get("isSidechain"):
            return
        for block in blocks:
            if block["type"] == "tool_use":
                self._calls[block["id"]] = block
                if block["name"] == "ExitPlanMode" and block["input"].get("plan"):
                    self.plan, self.plan_status = block["input"]["plan"], "proposed"
            elif block["type"] == "tool_result":
                self._result(line, block, record.get("toolUseResult"))
            elif block["type"] == "text" and record["type"] == "assistant":
                self._answer = block["text"].strip() or self._answer
            elif block["type"] == "text":
                self._typed(line, block["text"].strip(), record.get("parentUuid"))

    def _queued(self, line, record):
        """What is removed from the queue, the agent has read in the middle of its turn."""
        if record["operation"] == "enqueue":
            self._queue.append(record.get("content"))
        elif record["operation"] == "popAll":
            self._queue.clear()
        elif self._queue:
            text = self._queue.pop(0)
            is_typed = isinstance(text, str) and not text.startswith(("<", "{"))
            if record["operation"] == "remove" and is_typed:
                self.statements.append(Statement(line, text))

    def _typed(self, line, text, parent):
        if text.startswith("<command-message>"):
            text = " ".join(re.findall(r"(?s)<command-(?:name|args)>(.*?)</command-", text))
        if not text or text.startswith(NOT_TYPED):
            return
        # A second prompt after the same record takes back the first, and all that followed it.
        if parent and (first := self._prompts_after.get(parent, line)) < line:
            self.statements = [one for one in self.statements if one.line < first]
            self.runs = [one for one in self.runs if one.line < first]
        self._prompts_after[parent] = line
        if text.startswith("Implement the following plan:"):
            self.plan, self.plan_status = text, "approved"
        is_bare = len(text) <= 40 and BARE.match(text)
        self.statements.append(Statement(line, text, self._answer if is_bare else ""))
        self._answer = ""

    def _result(self, line, block, details):
        call = self._calls.get(block["tool_use_id"], {"name": "", "input": {}})
        text = block.get("content") or ""
        if not isinstance(text, str):
            text = "\n".join(one.get("text", "") for one in text)
        is_error = bool(block.get("is_error"))
        if is_error and (said := re.search(r"(?s)the user said:\n(.*?)(\n\nNote: |\Z)", text)):
            self.statements.append(Statement(line, said[1]))
        if call["name"] == "AskUserQuestion" and not is_error:
            answers = details.get("answers", {}).values() if isinstance(details, dict) else ()
            for answer in answers or re.findall(r'(?s)"="(.*?)"(?:, "|\. You can)', text):
                self.statements.append(Statement(line, answer))
        elif call["name"] == "ExitPlanMode" and self.plan_status == "proposed":
            self.plan_status = "refused" if is_error else "approved"
        elif call["name"] == "Bash":
            command = call["input"].get("command", "")
            has_run = not is_error or text.startswith("Exit code")
            if has_run and CHECK.search(command.partition("<<")[0]):
                self.runs.append(Run(line, command, _outcome(command, text, is_error)))


def _outcome(command, output, is_error):
    if FAILING.search(output):
        return "failed"
    if "running in background" in output[:200]:
        return "unknown"
    rest = re.sub(r"'[^']*'|\"[^\"]*\"", "", command[CHECK.search(command).end() :])
    if not re.search(r"[|;\n]", rest):
        return "failed" if is_error else "passed"
    return "passed" if PASSING.search(output) or not output.strip() else "unknown"
