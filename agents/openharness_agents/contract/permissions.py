"""What a teammate may do, in terms that every launcher translates for its own CLI."""

from collections.abc import Sequence
from dataclasses import dataclass

# Tools are named as in an agent file, which is Claude Code's format.
EDIT_TOOLS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
SHELL_TOOL = "Bash"

# These change what belongs to the user: the stash, branches, settings and remotes.
FORBIDDEN_COMMANDS = tuple(
    f"git {words}"
    for words in ("stash", "checkout -b", "checkout -B", "switch", "config", "push", "worktree")
)
# In the user's own directory these would also move HEAD, stage files or discard uncommitted work.
FORBIDDEN_IN_PLACE = tuple(
    f"git {word}"
    for word in (
        *("add", "am", "checkout", "cherry-pick", "clean", "commit", "merge", "mv", "pull"),
        *("rebase", "reset", "restore", "revert", "rm"),
    )
)


@dataclass(frozen=True)
class Permissions:
    mode: str  # default, acceptEdits or bypassPermissions
    tools: Sequence[str] | None  # None means all
    allow: Sequence[str]
    forbid: Sequence[str] = ()
    only_edits: Sequence[str] = ()  # globs; where there are any, other edits are denied

    def tool_names(self) -> set[str] | None:
        """Return the tools without their argument patterns, as in `Bash(git:*)`."""
        return None if self.tools is None else {tool.partition("(")[0] for tool in self.tools}

    def has_tool(self, *names: str) -> bool:
        offered = self.tool_names()
        return offered is None or not offered.isdisjoint(names)

    def allowed_commands(self) -> list[str]:
        """The CLIs judge each part of `cd web && npm test` by itself."""
        parts = (part for command in self.allow for part in (command, *command.split(" && ")))
        return list(dict.fromkeys(part.strip() for part in parts if part.strip()))
