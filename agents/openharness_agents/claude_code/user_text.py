"""Tells the user's own words from all else that Claude Code writes in the user's name."""

import re
from typing import NamedTuple

from openharness_agents.contract.reading.fields import Content, without_elements
from openharness_agents.parsing.records import Record

INTERRUPTED = "[Request interrupted"
PLAN_OPENING = "Implement the following plan:"
CONTEXT_TAGS = r"system-reminder|ide_[a-z_]{1,40}|[a-z-]{1,40}-hook"
"""The tags of the elements that Claude Code, an editor or a hook puts beside a prompt."""

# In a record that does not say who wrote it, these openings show that the user did not.
_NOT_TYPED = re.compile(
    r"<(?:command-(?:name|message)>|local-command-|bash-(?:input|stdout|stderr)>|ide_"
    r"|[a-z-]{1,40}-notification>)|Stop hook feedback:\n"
)
_PASTE_MARK = re.compile(r'</?pasted_content id="\w{1,20}">\n?')
_COMMAND = re.compile(r"/[\w:-]+(?:\s|\Z)")
_PLAN_CLOSING = "\n\nIf you need specific details from before exiting plan mode"
_TRANSCRIPT = re.compile(r"read the full transcript at: [^\n]{0,4096}/([0-9a-f-]{36})\.jsonl")


class AcceptedPlan(NamedTuple):
    text: str
    planner: str | None
    """The id of the session that made it."""
    feedback: str


def is_by_user(record: Record) -> bool:
    """Newer versions mark who wrote a record that stands in the user's name."""
    is_human = (record.get("origin") or {}).get("kind", "human") == "human"
    is_system = record.get("rowSource") == "harness" or record.get("promptSource") == "system"
    is_prompt = record.get("commandMode", "prompt") == "prompt" and not record.get("isMeta")
    return "planContent" in record or (is_human and is_prompt and not is_system)


def prompt_in(record: Record, content: Content, texts: list[str]) -> str:
    return typed(texts) or _slash_command(record, texts) or _picture(content)


def typed(texts: list[str]) -> str:
    bare = (without_elements(text, CONTEXT_TAGS) for text in texts)
    text = "\n\n".join(text for text in bare if text and not _NOT_TYPED.match(text))
    return _PASTE_MARK.sub("", text).strip() if "<pasted_content" in text else text


def is_command(content: object) -> bool:
    return isinstance(content, str) and bool(_COMMAND.match(content))


def accepted_plan(prompt: str) -> AcceptedPlan:
    """Parse a prompt that begins with `PLAN_OPENING`."""
    plan, _, closing = prompt.removeprefix(PLAN_OPENING).partition(_PLAN_CLOSING)
    planner = _TRANSCRIPT.search(closing, 0, 5000)
    feedback = closing.partition("User feedback on this plan: ")[2]
    return AcceptedPlan(plan.strip(), planner[1] if planner else None, feedback)


def _slash_command(record: Record, texts: list[str]) -> str:
    """The command, if it goes to the model. A local one, such as `/clear`, begins with its name."""
    text = next((text for text in texts if "<command-name>" in text), "")
    if not (text.startswith("<command-message>") or "turnOrigin" in record):
        return ""
    name = text.partition("<command-name>")[2].partition("</command-name>")[0]
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
    return f"/{name.removeprefix('/')} {arguments}".strip() if name else ""


def _picture(content: Content) -> str:
    has_one = not isinstance(content, str) and any(block["type"] == "image" for block in content)
    return "[picture]" if has_one else ""
