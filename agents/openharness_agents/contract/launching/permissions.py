"""What a teammate may do, in terms that every launcher translates for its own CLI.

Tools are named as in an agent file, each alone or with a pattern: `Read`, `Bash(git diff:*)`.
"""

import enum
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from openharness_agents.contract.launching import globs
from openharness_agents.contract.launching.commands import spellings

EDIT_TOOLS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
SHELL_TOOL = "Bash"
# These tools reach beyond the project, so a teammate gets one only if its agent file names it.
WEB_TOOLS = ("WebFetch", "WebSearch")
# These tools start subagents, load skills or change the mode, so they need bypassPermissions.
WITHHELD_TOOLS = ("Agent", "Task", "Skill", "Workflow", "EnterPlanMode", "ExitPlanMode")
ANY_FILE = "**"
# The tools of our own MCP server only list sessions.
_OWN_SERVER = "mcp__openharness"

# These commands change what belongs to the user: the stash, branches, settings and remotes.
# With `-c`, git would run any of them under another name.
FORBIDDEN_COMMANDS = tuple(
    f"git {words}"
    for words in (
        *("stash", "checkout -b", "checkout -B", "switch", "config", "push", "worktree"),
        *("-c", "--config-env"),
    )
)
# In the user's own directory, these commands would move HEAD, stage files or discard work.
FORBIDDEN_IN_PLACE = tuple(
    f"git {word}"
    for word in (
        *("add", "am", "bisect", "checkout", "checkout-index", "cherry-pick", "clean", "commit"),
        *("merge", "mv", "pull", "read-tree", "rebase", "reset", "restore", "revert", "rm"),
        *("sparse-checkout", "stage", "update-index"),
    )
)


ToolTable = Mapping[str, tuple[str, ...]]
"""Maps each of a CLI's tools to the tools of an agent file that grant it. `()` means always."""


class Loophole(enum.Enum):
    """What a CLI lets a teammate do beyond its permissions, in the words of the approval text."""

    SANDBOXED_COMMANDS = (
        "cannot enforce `allow`: it runs any command in its sandbox, which may write to the "
        "working directory and the temporary one, and has the further folders and the network "
        "access that your own settings give it"
    )
    READ_ONLY_COMMANDS = (
        "cannot enforce `allow`: it runs any command, in a sandbox where none can write"
    )
    PATTERNS = "enforces a tool's pattern, as in Read(src/**), only for commands and edits"
    INDIRECT_READS = (
        "refuses a read that names a file of Read(…) in `disallowedTools`, but a search of its "
        "folder, a wildcard or a program can still show that file"
    )


@dataclass(frozen=True)
class Permissions:
    """Unless it bypasses permissions, a teammate may do only what these methods grant."""

    mode: str
    """`default`, `acceptEdits` or `bypassPermissions`."""
    tools: Sequence[str] | None
    """The agent file's `tools`. None means all tools."""
    allow: Sequence[str]
    """The manifest's `allow`."""
    forbid: Sequence[str] = ()
    """The beginnings of commands that are refused even if `allow` covers them."""
    only_edits: Sequence[str] = (ANY_FILE,)
    """Globs, from the working directory, of the only files that the teammate may edit."""
    disallowed: Sequence[str] = ()
    """The agent file's `disallowedTools`."""
    only_allowed: bool = False
    """Whether commands outside `allow` are refused even where a sandbox would contain them."""

    @property
    def bypasses(self) -> bool:
        return self.mode == "bypassPermissions"

    @property
    def gets_every_tool(self) -> bool:
        """Whether the CLI may offer every tool that is not disallowed, even one unknown to us."""
        return self.bypasses and self.tools is None

    @property
    def edits_freely(self) -> bool:
        """Whether the teammate may change any file in the working directory."""
        return self.editable() == [ANY_FILE] and not self.protected()

    @property
    def has_whole_shell(self) -> bool:
        """Whether only `allow` limits the commands, so that a CLI's own limits are enough."""
        is_named = self.tools is None or SHELL_TOOL in self.tools
        return is_named and self.has_tool(SHELL_TOOL) and not self.only_allowed

    def has_tool(self, *names: str) -> bool:
        """Whether the agent file leaves the teammate any of these tools."""
        offered = names if self.tools is None else {tool_name(tool) for tool in self.tools}
        return any(name in offered and name not in self.disallowed for name in names)

    def grants(self, name: str) -> bool:
        """Whether the teammate gets this tool. Some tools need more than `has_tool`."""
        if name in WITHHELD_TOOLS:
            return self.has_tool(name) and self.bypasses
        return self._names_tool(name) if name in WEB_TOOLS else self.has_tool(name)

    def granted(self, table: ToolTable) -> list[str]:
        """The CLI's tools in the table that the teammate gets."""
        return [tool for tool, names in table.items() if not names or any(map(self.grants, names))]

    def _names_tool(self, name: str) -> bool:
        return self.has_tool(name) and (self.bypasses or name in (self.tools or ()))

    def editable(self) -> list[str]:
        """Globs of the files that may be edited. A glob from `//` or `~/` is absolute."""
        if self.mode == "default":
            return []
        tools = [tool for tool in ("Write", "Edit") if self.has_tool(tool)]
        if not tools:
            return ["**/*.ipynb"] if self.only_edits and self._names_tool("NotebookEdit") else []
        if self.tools is None or any(tool in self.tools for tool in tools):
            return list(self.only_edits)
        return _globs(_patterns(self.tools, *tools)) if self.only_edits else []

    def protected(self) -> list[str]:
        """Globs of the files that may not be edited, whatever `editable` says."""
        return _globs(_patterns(self.disallowed, *EDIT_TOOLS))

    def unreadable(self) -> list[str]:
        """Globs of the files that may not be read."""
        return _globs(_patterns(self.disallowed, "Read"))

    def allowed_commands(self) -> list[str]:
        """The allowed commands as they were written. Each may also take further arguments."""
        if not self.has_tool(SHELL_TOOL):
            return []
        in_tools = (pattern.rstrip("*: ") for pattern in _patterns(self.tools or (), SHELL_TOOL))
        in_allow = (re.sub(r"[: ]\*$", "", command.strip()) for command in self.allow)
        return list(dict.fromkeys(filter(None, [*in_allow, *in_tools])))

    def allowed_prefixes(self) -> list[str]:
        """Each way to type an allowed command.

        The parts of `cd web && npm test` are listed too, since the CLIs judge each by itself.
        """
        commands = self.allowed_commands()
        parts = [part.strip() for command in commands for part in command.split(" && ")]
        spelled = [spelling for part in parts if part for spelling in spellings(part)]
        return list(dict.fromkeys([*commands, *spelled]))

    def forbidden_prefixes(self) -> list[str]:
        patterns = _patterns(self.disallowed, SHELL_TOOL)
        fixed = filter(None, (pattern.partition("*")[0].rstrip(": ") for pattern in patterns))
        return [*self.forbid, *(spelling for start in fixed for spelling in spellings(start))]

    def allowed_mcp_tools(self) -> list[str]:
        """Each name is `mcp__SERVER` or `mcp__SERVER__TOOL`."""
        return _mcp_names([_OWN_SERVER] if self.tools is None else self.tools)

    def denied_mcp_tools(self) -> list[str]:
        """The exceptions to `allowed_mcp_tools`."""
        return _mcp_names(self.disallowed)

    def other_patterns(self) -> list[str]:
        """The rules with a pattern that the methods above do not account for."""
        understood = re.compile(rf"[^(]*|({'|'.join(EDIT_TOOLS)})\(.*|{SHELL_TOOL}\([^*].*")
        disallowed = (rule for rule in self.disallowed if tool_name(rule) != "Read")
        rules = [*(self.tools or ()), *disallowed]
        return [rule for rule in rules if not understood.fullmatch(rule)]


def tool_name(tool: str) -> str:
    return tool.partition("(")[0]


def server_and_tool(mcp_name: str) -> tuple[str, str]:
    """Splits `mcp__SERVER__TOOL`. The tool is empty if the name stands for a whole server."""
    server, _, tool = mcp_name.removeprefix("mcp__").partition("__")
    return server, tool


def _patterns(tools: Sequence[str], *names: str) -> list[str]:
    split = (tool.removesuffix(")").partition("(") for tool in tools)
    return [pattern for name, _, pattern in split if name in names and pattern]


def _globs(patterns: list[str]) -> list[str]:
    """Turns patterns into globs. As in .gitignore, a pattern with no slash holds in any folder."""
    choices = (choice for pattern in patterns for choice in globs.choices(pattern))
    anchored = (
        glob if "/" in glob.rstrip("/") or glob == ANY_FILE else f"**/{glob}" for glob in choices
    )
    return [glob.removeprefix("./") + ("**" if glob.endswith("/") else "") for glob in anchored]


def _mcp_names(tools: Sequence[str]) -> list[str]:
    return [tool.removesuffix("__*") for tool in tools if tool.startswith("mcp__")]
