"""Tells the user's own words from all else that Codex writes in the user's name."""

import os
import re

from openharness_agents.contract.reading.fields import without_elements
from openharness_agents.contract.reading.links import plan_key
from openharness_agents.parsing.records import Record, Unreadable, open_regular

CONTEXT_TAGS = (
    "environment_context|user_instructions|skill|turn_aborted|subagent_notification"
    "|user_shell_command|user_action|hook_prompt"
)
INJECTED = ("# AGENTS.md instructions", *(f"<{tag}>" for tag in CONTEXT_TAGS.split("|")))
BOOKKEEPING = ("ghost_snapshot", "additional_tools")
EDITOR_CONTEXT = ("# Context from my IDE setup:", "# Files mentioned by the user:")
EDITOR_REQUEST = "## My request for Codex:"
QUESTION_REPLY = "<send_user_message_question_reply>"
# Codex sends one of these when the user accepts a plan.
APPROVAL = "Implement the plan."
PLAN_OPENING = "A previous agent produced the plan below"
LONGEST_PLAN = 1 << 20

_PLAN_FILE = re.compile(
    r"Read the approved plan at .*(/attachments/[0-9a-f-]{36}/approved-plan\.md)"
)


def is_injected(item: Record) -> bool:
    role = item.get("role")
    if role is None:
        return item["type"] in BOOKKEEPING
    if role != "user":
        return bool(role != "assistant")
    passthrough = item.get("internal_chat_message_metadata_passthrough") or {}
    kinds = [kind for kind in passthrough.get("content_item_kinds") or () if kind != "unknown"]
    if kinds:
        return not any(kind.startswith("user.") for kind in kinds)
    return all("text" in part and not _own_words(part["text"]) for part in item["content"])


def typed(texts: list[str]) -> str:
    text = "\n\n".join(filter(None, map(_own_words, texts)))
    if text.startswith(EDITOR_CONTEXT):
        return text.rpartition(EDITOR_REQUEST)[2].strip()
    return text


def attached_plan(prompt: str, root: str) -> str | None:
    """The key of the plan that a prompt only names. The file is taken from this root alone."""
    if not (named := _PLAN_FILE.match(prompt, 0, 5000)):
        return None
    path = os.path.realpath(root) + named[1]
    if os.path.realpath(path) != path:
        return None
    try:
        with open_regular(path) as file:
            return plan_key(file.read(LONGEST_PLAN).decode(errors="replace"))
    except (OSError, Unreadable):
        return None


def _own_words(text: str) -> str:
    bare = without_elements(text, CONTEXT_TAGS)
    return "" if bare.startswith(INJECTED) else bare
