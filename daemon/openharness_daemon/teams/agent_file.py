"""Agent files: Markdown with YAML front matter, which give a teammate its prompt and tools."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from openharness_agents.contract.launching import globs
from openharness_agents.contract.launching.permissions import EDIT_TOOLS, SHELL_TOOL
from openharness_daemon.teams.files import AGENTS_DIR, agent_path, plain_key

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_PLAIN_FIELD = re.compile(
    r"""
    ^(?P<key>[\w-]+):[ \t]+
    (?!["'\[{|>\#] | &\w+\s | \*\w+$)         # The value starts with no syntax of YAML's,
    (?P<value>\S.*)$
    (?!(?:\s*\#.*$)*\s*\n[ \t]+[^\s\#])       # and it does not go on in an indented line.
    """,
    re.MULTILINE | re.VERBOSE,
)
_LINE_START = re.compile(r"^[ \xa0]*(-|[\w-]+:)?[ \xa0]*", re.MULTILINE)
_TOOL = re.compile(r"(mcp__[^\s()]+|[\w*.-]+)(?:\((.*)\))?", re.DOTALL | re.ASCII)
_TOOL_NAMES = {
    name.lower(): name
    for name in (
        *("Read", "Grep", "Glob", "Edit", "Write", "NotebookEdit", "Bash", "WebFetch", "WebSearch"),
        *("Agent", "Task", "Skill", "TodoWrite"),
    )
} | {"multiedit": "Edit"}
# These keys limit or widen a subagent, but a job goes by the manifest.
_UNUSED_KEYS = ("permissionMode", "hooks", "mcpServers", "maxTurns")

Fields = dict[str, tuple[yaml.Node, yaml.Node]]
"""The nodes of each key and its value, by the key's plain form. A node knows its line."""


class MalformedAgentFileError(ValueError):
    pass


@dataclass(frozen=True)
class AgentFile:
    name: str | None
    description: str
    tools: tuple[str, ...] | None
    """None if the file sets no limit."""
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
    fields, prompt = _split_front_matter(text)
    tools = _tools(fields, "tools")
    return AgentFile(
        name=_text(fields, "name"),
        description=_text(fields, "description") or "",
        tools=None if tools and "*" in tools else tools,
        model=_text(fields, "model"),
        skills=tuple(_names(fields, "skills") or ()),
        prompt=prompt,
        disallowed_tools=_tools(fields, "disallowedTools") or (),
        unused_keys=tuple(key for key in _UNUSED_KEYS if plain_key(key) in fields),
    )


def _split_front_matter(text: str) -> tuple[Fields, str]:
    """The fields and the body. Every scalar stays text, so `no` is not turned into False."""
    match = _FRONT_MATTER.match(text)
    if match is None:
        if text.lstrip().startswith("---"):
            raise MalformedAgentFileError("its front matter has no closing --- line")
        if re.match(r"\s*```.*\n\s*---", text):
            raise MalformedAgentFileError(
                "its front matter is in a code fence; remove the ``` lines"
            )
        return {}, text.strip()
    # The blank lines give each field its line number in the file.
    header = _parse_yaml("\n" * text.count("\n", 0, match.start(1)) + match[1])
    if not isinstance(header, yaml.MappingNode | None):
        raise MalformedAgentFileError("its front matter is not a list of `key: value` lines")
    fields: Fields = {}
    for key, value in header.value if header else ():
        name = plain_key(str(key.value)) if isinstance(key, yaml.ScalarNode) else ""
        if name in fields and name in ("tools", "disallowedtools"):
            raise _malformed(key, "is given twice; put both lists in one")
        fields[name] = key, value
    return fields, text[match.end() :].strip()


def _parse_yaml(header: str) -> yaml.Node | None:
    try:
        node: yaml.Node | None = yaml.compose(_as_strict_yaml(header), Loader=yaml.BaseLoader)
        return node
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"line {line}: {error.problem}"
    except (yaml.YAMLError, RecursionError):
        cause = "it holds control characters or is nested too deeply"
    raise MalformedAgentFileError(f"its front matter is not valid YAML ({cause})")


def _as_strict_yaml(header: str) -> str:
    """Front matter is looser than YAML: agents accept `description: Use when: x`.

    A plain value on one line means the same text in quotes, so every such value is quoted.
    """
    # Text from a web page has no-break spaces, which YAML does not take for spaces.
    header = _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), header)
    return _PLAIN_FIELD.sub(_quoted, header)


def _quoted(field: re.Match[str]) -> str:
    without_comment = re.split(r"\s#", field["value"])[0]
    value = without_comment.strip().replace("'", "''")
    return f"{field['key']}: '{value}'"


def _malformed(key: yaml.Node, cause: str) -> MalformedAgentFileError:
    return MalformedAgentFileError(f"line {key.start_mark.line + 1}: `{key.value}` {cause}")


def _text(fields: Fields, name: str) -> str | None:
    if name not in fields:
        return None
    key, value = fields[name]
    if not isinstance(value, yaml.ScalarNode):
        raise _malformed(key, "is not text")
    return value.value or None


def _names(fields: Fields, name: str) -> list[str] | None:
    """The items of a list, or of a line that has commas or spaces between them."""
    key, value = fields.get(plain_key(name), (None, None))
    if key is None or value is None or value.value == "":
        return None
    items = value.value if isinstance(value, yaml.SequenceNode) else [value]
    if not all(isinstance(item, yaml.ScalarNode) for item in items):
        raise _malformed(key, "is not a list of names")
    if name == "skills" and isinstance(value, yaml.SequenceNode):
        return [item.value for item in items]  # A skill's name may hold a space.
    # In `[Edit(a,b)]` YAML splits at the comma, so the items are put together again.
    return _split(",".join(item.value for item in items))


def _split(text: str) -> list[str]:
    """Splits at the commas and spaces that stand outside all parentheses."""
    items, start, depth = [], 0, 0
    for mark in re.finditer(r"\\.|[()]|[\s,]", text, re.DOTALL):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth <= 0 and (mark[0] == "," or mark[0].isspace()):
            items.append(text[start : mark.start()])
            start, depth = mark.end(), 0
    return [item for item in (*items, text[start:]) if item]


def _tools(fields: Fields, name: str) -> tuple[str, ...] | None:
    if (written := _names(fields, name)) is None:
        return None
    tools = []
    for text in written:
        try:
            tools.append(_tool(text))
        except ValueError as error:
            key, _ = fields[plain_key(name)]
            raise _malformed(key, f"has {text[:80]!r}: {error}") from None
    return tuple(tools)


def _tool(text: str) -> str:
    """One tool in its usual spelling. Broken text is refused: a part of it could grant too much."""
    depth = 0
    for mark in re.finditer(r"\\.|[()]", text, re.DOTALL):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth < 0:
            raise ValueError("a `)` has no `(`")
        if depth == 0 and mark[0] == ")" and mark.end() < len(text):
            raise ValueError("text follows its closing `)`")
    if depth:
        raise ValueError("a `(` is never closed")
    if not (found := _TOOL.fullmatch(text)):
        raise ValueError("expected a tool such as Read or Edit(docs/**), with no space before `(`")
    name, pattern = _TOOL_NAMES.get(found[1].lower(), found[1]), found[2]
    if pattern is None or (pattern := pattern.strip()) == "*":
        return name
    if not pattern:
        raise ValueError("its pattern is empty")
    if name in (*EDIT_TOOLS, "Read") and (cause := globs.syntax_error(pattern)):
        raise ValueError(cause)
    if name == SHELL_TOOL:
        pattern = pattern.replace("\xa0", " ")
    return f"{name}({pattern})"
