"""Agent files: Markdown with YAML front matter, which give a teammate its prompt and tools."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from openharness_daemon.teams.files import AGENTS_DIR, agent_path, plain_key

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_PLAIN_FIELD = re.compile(r"^([\w-]+):[ \t]+([^\s\"'\[{|>#].*)$", re.MULTILINE)
_TOOL = re.compile(r"[^\s,(]+(?:\([^()]*\))?")
_TOOL_NAMES = {
    name.lower(): name
    for name in (
        *("Read", "Grep", "Glob", "Edit", "Write", "NotebookEdit", "Bash", "WebFetch", "WebSearch"),
        *("Agent", "Task", "Skill", "TodoWrite"),
    )
} | {"multiedit": "Edit"}
# These limit or widen a subagent, but a job goes by the manifest.
_UNUSED_KEYS = ("permissionMode", "hooks", "mcpServers", "maxTurns")


class MalformedAgentFileError(ValueError):
    pass


@dataclass(frozen=True)
class AgentFile:
    """`tools` is None where the file sets no limit."""

    name: str | None
    description: str
    tools: tuple[str, ...] | None
    model: str | None
    skills: tuple[str, ...]
    prompt: str
    disallowed_tools: tuple[str, ...] = ()
    unused_keys: tuple[str, ...] = ()


def find_agent_file(project: Path, name: str) -> str | None:
    """The path of a teammate's file: the team's, else the user's own agent of that name."""
    paths = (agent_path(name), f"{AGENTS_DIR}/{name}.md")
    return next((path for path in paths if os.path.lexists(project / path)), None)


def parse_agent_file(text: str) -> AgentFile:
    written, prompt = _split_front_matter(text)
    fields = {plain_key(key): value for key, value in written.items()}
    tools = _tools(fields, "tools")
    return AgentFile(
        name=_text(fields, "name"),
        description=_text(fields, "description") or "",
        tools=None if tools and "*" in tools else tools,
        model=_text(fields, "model"),
        skills=_names(fields, "skills") or (),
        prompt=prompt,
        disallowed_tools=_tools(fields, "disallowedTools") or (),
        unused_keys=tuple(key for key in _UNUSED_KEYS if plain_key(key) in fields),
    )


def _split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """The fields and the body. Every scalar stays text, so `no` is not turned into False."""
    match = _FRONT_MATTER.match(text)
    if match is None:
        if text.lstrip().startswith("---"):
            raise MalformedAgentFileError("its front matter has no closing --- line")
        return {}, text.strip()
    fields = _load_yaml(match[1]) or {}
    if not isinstance(fields, dict):
        raise MalformedAgentFileError("its front matter is not a list of `key: value` lines")
    return fields, text[match.end() :].strip()


def _load_yaml(header: str) -> object:
    # People write `description: Use when: x`, which the agents take and YAML does not.
    for candidate in (header, _PLAIN_FIELD.sub(_quoted, header)):
        try:
            return yaml.load(candidate, Loader=yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 2 if error.problem_mark else 1
            cause = f"line {line}: {error.problem}"
        except (yaml.YAMLError, RecursionError):
            cause = "it holds control characters or is nested too deeply"
    raise MalformedAgentFileError(f"its front matter is not valid YAML ({cause})")


def _quoted(field: re.Match[str]) -> str:
    """The field with its value in quotes, less the comment that would become part of it."""
    value = re.split(r"\s#", field[2])[0].strip().replace("'", "''")
    return f"{field[1]}: '{value}'"


def _text(fields: dict[str, Any], key: str) -> str | None:
    value = fields.get(key)
    if value is not None and not isinstance(value, str):
        raise MalformedAgentFileError(f"its `{key}` is not text")
    return value or None


def _tools(fields: dict[str, Any], key: str) -> tuple[str, ...] | None:
    if (written := _names(fields, key)) is None:
        return None
    tools = (tool.removesuffix("(*)").partition("(") for tool in _TOOL.findall(",".join(written)))
    return tuple(_TOOL_NAMES.get(name.lower(), name) + "".join(rest) for name, *rest in tools)


def _names(fields: dict[str, Any], key: str) -> tuple[str, ...] | None:
    value = fields.get(plain_key(key))
    if value is None or value == "":
        return None
    if isinstance(value, str):
        return tuple(_TOOL.findall(value))
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(value)
    raise MalformedAgentFileError(f"its `{key}` is not a list of names")
