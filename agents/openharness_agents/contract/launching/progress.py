"""What the event stream of a headless CLI says about its run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

Event = dict[str, Any]
# A plugin of ours that cannot reach its CLI's stdout writes events to stderr, behind this prefix.
EVENT_MARK = "openharness-event: "


class ToolUse(NamedTuple):
    name: str
    target: str | None = None
    """A path, or a shell command."""

    @classmethod
    def of(cls, name: str, given: Event) -> "ToolUse":
        """Reads a call's arguments, for a CLI that names them as Claude Code does."""
        target = given.get("command") or given.get("file_path") or given.get("notebook_path")
        return cls(name, target if isinstance(target, str) else None)


class CommandEnd(NamedTuple):
    command: str
    exit_code: int | None
    """None if the command was refused or cut off."""


Activity = ToolUse | CommandEnd
FailureCause = Literal["limit", "login"]


@dataclass
class Progress(ABC):
    """What one run of a CLI has reported so far."""

    has_exit_codes: ClassVar[bool] = True
    """If the events hold no exit codes, the Runner reads them from the session afterwards."""
    logged_out_text: ClassVar[str] = ""
    """What the CLI prints, without any event, when it has no credentials."""

    session_id: str | None = None
    succeeded: bool | None = None
    """None until the CLI reports its result."""
    error: str | None = None
    report: str = ""
    tokens: int | None = None
    """If the events hold no count, the Runner reads it from the session afterwards."""
    cost_usd: float | None = None
    cause: FailureCause | None = None
    """The cause of a failure, if the events name it."""
    resets_at: float | None = None
    """When the usage limit that stopped the CLI is lifted."""
    denied: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    """Paths that are absolute, or relative to the working directory."""

    @abstractmethod
    def read(self, event: Event) -> list[Activity]:
        """Takes in the next event, and returns the calls that it announces or ends."""

    def failure_cause(self, exit_code: int) -> FailureCause | None:
        """Whether the run failed at a usage limit, or because the CLI has no credentials.

        Only the CLI's fixed words count, since an error may quote a file such as auth.py.
        """
        return self.cause

    def record_refusal(self, tool: str, target: object = None) -> None:
        self.denied.append(f"{tool}: {target}" if target else tool)

    def record_usage(self, tokens: int, cost_usd: float = 0) -> None:
        """Adds one model call. A CLI reports a cost of 0 when it knows no price."""
        self.tokens = (self.tokens or 0) + tokens
        if cost_usd:
            self.cost_usd = (self.cost_usd or 0) + cost_usd
