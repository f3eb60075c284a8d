"""What a teammate may do, in terms that every launcher translates for its own CLI.

Tools are named as in an agent file, each alone or with a pattern: `Read`, `Bash(git diff:*)`.
"""

import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass

from openharness_agents.contract import globs
from openharness_agents.contract.commands import spellings

EDIT_TOOLS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
SHELL_TOOL = "Bash"
# No teammate gets these unless it bypasses: they start subagents, load skills or change the mode.
WITHHELD_TOOLS = ("Agent", "Task", "Skill", "Workflow", "EnterPlanMode", "ExitPlanMode")
ANY_FILE = "**"
_OWN_SERVER = "mcp__openharness"  # its tools only list sessions

# These change what belongs to the user: the stash, branches, settings and remotes.
# With `-c`, git would run any of them under another name.
FORBIDDEN_COMMANDS = tuple(
    f"git {words}"
    for words in (
        *("stash", "checkout -b", "checkout -B", "switch", "config", "push", "worktree"),
        *("-c", "--config-env"),
    )
)
# In the user's own directory these would also move HEAD, stage files or discard uncommitted work.
FORBIDDEN_IN_PLACE = tuple(
    f"git {word}"
    for word in (
        *("add", "am", "bisect", "checkout", "checkout-index", "cherry-pick", "clean", "commit"),
        *("merge", "mv", "pull", "read-tree", "rebase", "reset", "restore", "revert", "rm"),
        *("sparse-checkout", "stage", "update-index"),
    )
)


class Loophole(enum.Enum):
    """What a CLI lets a teammate do beyond its permissions. The gate shows these words."""

    SANDBOXED_COMMANDS = (
        "cannot enforce `allow`: it runs any command in its sandbox, which may write to the "
        "working directory and the temporary one, and has the further folders and the network "
        "access that your own settings give it"
    )
    READ_ONLY_COMMANDS = (
        "cannot enforce `allow`: it runs any command, in a sandbox where none can write"
    )
    PATTERNS = "enforces a tool's pattern, as in Read(src/**), only for commands and edits"


@dataclass(frozen=True)
class Permissions:
    """Unless it `bypasses`, a teammate may read, and do what the methods here grant. No more."""

    mode: str  # default, acceptEdits or bypassPermissions
    tools: Sequence[str] | None  # None means all
    allow: Sequence[str]
    forbid: Sequence[str] = ()
    only_edits: Sequence[str] = (ANY_FILE,)  # globs from the working directory
    disallowed: Sequence[str] = ()
    only_allowed: bool = False  # refuse other commands even where a sandbox would contain them

    @property
    def bypasses(self) -> bool:
        return self.mode == "bypassPermissions"

    @property
    def edits_freely(self) -> bool:
        """Whether it may change any file in the working directory."""
        return self.editable() == [ANY_FILE] and not self.protected()

    @property
    def has_whole_shell(self) -> bool:
        """Whether nothing but `allow` limits its commands, so that a CLI's own way may do."""
        is_named = self.tools is None or SHELL_TOOL in self.tools
        return is_named and self.has_tool(SHELL_TOOL) and not self.only_allowed

    def has_tool(self, *names: str) -> bool:
        offered = names if self.tools is None else {tool_name(tool) for tool in self.tools}
        return any(name in offered and name not in self.disallowed for name in names)

    def asks_for(self, name: str) -> bool:
        """For a tool that reaches beyond the project: it must be named, unless anything goes."""
        return self.has_tool(name) and (self.bypasses or name in (self.tools or ()))

    def editable(self) -> list[str]:
        """Globs of the files that it may edit. One that starts with `//` or `~/` is absolute."""
        if self.mode == "default":
            return []
        tools = [tool for tool in ("Write", "Edit") if self.has_tool(tool)]
        if not tools:
            return ["**/*.ipynb"] if self.only_edits and self.asks_for("NotebookEdit") else []
        if self.tools is None or any(tool in self.tools for tool in tools):
            return list(self.only_edits)
        return _globs(_patterns(self.tools, *tools)) if self.only_edits else []

    def protected(self) -> list[str]:
        """Globs of the files that it may not edit, whatever `editable` says."""
        return _globs(_patterns(self.disallowed, *EDIT_TOOLS))

    def allowed_commands(self) -> list[str]:
        """As they were written. Each may also be run with further arguments."""
        if not self.has_tool(SHELL_TOOL):
            return []
        in_tools = (pattern.rstrip("*: ") for pattern in _patterns(self.tools or (), SHELL_TOOL))
        in_allow = (re.sub(r"[: ]\*$", "", command.strip()) for command in self.allow)
        return list(dict.fromkeys(filter(None, [*in_allow, *in_tools])))

    def allowed_prefixes(self) -> list[str]:
        """Each way to type those. The CLIs judge each part of `cd web && npm test` by itself."""
        commands = self.allowed_commands()
        parts = [part.strip() for command in commands for part in command.split(" && ")]
        spelled = [spelling for part in parts if part for spelling in spellings(part)]
        return list(dict.fromkeys([*commands, *spelled]))

    def forbidden_prefixes(self) -> list[str]:
        patterns = _patterns(self.disallowed, SHELL_TOOL)
        fixed = filter(None, (pattern.partition("*")[0].rstrip(": ") for pattern in patterns))
        return [*self.forbid, *(spelling for start in fixed for spelling in spellings(start))]

    def mcp_tools(self) -> tuple[list[str], list[str]]:
        """Those that it may call, and exceptions: each `mcp__SERVER` or `mcp__SERVER__TOOL`."""
        named = [_OWN_SERVER] if self.tools is None else self.tools
        return _mcp_names(named), _mcp_names(self.disallowed)

    def other_patterns(self) -> list[str]:
        """The tools with a pattern that the methods above do not account for."""
        understood = re.compile(rf"[^(]*|({'|'.join(EDIT_TOOLS)})\(.*|{SHELL_TOOL}\([^*].*")
        rules = [*(self.tools or ()), *self.disallowed]
        return [rule for rule in rules if not understood.fullmatch(rule)]


def tool_name(tool: str) -> str:
    return tool.partition("(")[0]


def _patterns(tools: Sequence[str], *names: str) -> list[str]:
    split = (tool.removesuffix(")").partition("(") for tool in tools)
    return [pattern for name, _, pattern in split if name in names and pattern]


def _globs(patterns: list[str]) -> list[str]:
    """Patterns are written as in .gitignore: one with no slash holds in any folder."""
    choices = (choice for pattern in patterns for choice in globs.choices(pattern))
    anchored = (
        glob if "/" in glob.rstrip("/") or glob == ANY_FILE else f"**/{glob}" for glob in choices
    )
    return [glob.removeprefix("./") + ("**" if glob.endswith("/") else "") for glob in anchored]


def _mcp_names(tools: Sequence[str]) -> list[str]:
    return [tool.removesuffix("__*") for tool in tools if tool.startswith("mcp__")]
