"""Tells the user's own words from all else that Claude Code writes in the user's name."""

import re

from openharness_agents.contract.fields import Content
from openharness_agents.sources.records import Record

INTERRUPTED = "[Request interrupted"
PLAN_OPENING = "Implement the following plan:"

# For records that do not say who wrote them.
_NOT_TYPED = re.compile(
    r"<(?:command-(?:name|message)>|local-command-|bash-(?:input|stdout|stderr)>|ide_"
    r"|[a-z-]{1,40}-(?:notification|hook)>|system-reminder>.*</system-reminder>\Z)",
    re.DOTALL,
)
_PLAN_CLOSING = "\n\nIf you need specific details from before exiting plan mode"
_TRANSCRIPT = re.compile(r"read the full transcript at: [^\n]*/([0-9a-f-]{36})\.jsonl")


def is_by_user(record: Record) -> bool:
    """Newer versions mark who wrote a record that stands in the user's name."""
    is_human = (record.get("origin") or {}).get("kind", "human") == "human"
    is_system = record.get("rowSource") == "harness" or record.get("promptSource") == "system"
    is_prompt = record.get("commandMode", "prompt") == "prompt" and not record.get("isMeta")
    return is_human and is_prompt and not is_system


def typed(texts: list[str]) -> str:
    stripped = (text.strip() for text in texts)
    return "\n\n".join(text for text in stripped if text and not _NOT_TYPED.match(text))


def slash_command(record: Record, texts: list[str]) -> str:
    """One that goes to the model. A local one, such as `/clear`, begins with its name."""
    text = texts[0] if texts else ""
    if not (text.startswith("<command-message>") or "turnOrigin" in record):
        return ""
    name = text.partition("<command-name>")[2].partition("</command-name>")[0]
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
    return f"/{name.removeprefix('/')} {arguments}".strip() if name else ""


def picture(content: Content) -> str:
    has_one = not isinstance(content, str) and any(block["type"] == "image" for block in content)
    return "[picture]" if has_one else ""


def accepted_plan(text: str) -> tuple[str, str | None]:
    """The plan in a prompt that begins with `PLAN_OPENING`, and the session that made it."""
    plan, _, closing = text.removeprefix(PLAN_OPENING).partition(_PLAN_CLOSING)
    planner = _TRANSCRIPT.search(closing)
    return plan.strip(), planner[1] if planner else None
