"""What the event stream of a headless CLI says about its run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

Event = dict[str, Any]
# Begins a short event on stderr, for a plugin of ours that cannot reach its CLI's stdout.
EVENT_MARK = "openharness-event: "


class ToolUse(NamedTuple):
    name: str
    target: str | None = None  # a path, or a shell command

    @classmethod
    def of(cls, name: str, given: Event) -> "ToolUse":
        """From a call's arguments, for a CLI that names them as Claude Code does."""
        target = given.get("command") or given.get("file_path") or given.get("notebook_path")
        return cls(name, target if isinstance(target, str) else None)


class CommandEnd(NamedTuple):
    command: str
    exit_code: int | None  # None for one that was refused, or cut off


Activity = ToolUse | CommandEnd
Trouble = Literal["limit", "login"]


@dataclass
class Progress(ABC):
    """What one run of a CLI has reported so far."""

    tells_exit_codes: ClassVar[bool] = True  # if not, they are read from its session afterwards
    logged_out_words: ClassVar[str] = ""  # what it prints, with no event, for want of credentials

    session_id: str | None = None
    succeeded: bool | None = None  # None until the result event
    error: str | None = None
    report: str = ""
    tokens: int | None = None  # if it tells none, they are read from its session afterwards
    cost_usd: float | None = None
    cause: Trouble | None = None  # for a CLI whose events name it
    resets_at: float | None = None  # when the limit that it met is lifted
    denied: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # absolute, or relative to where it runs

    @abstractmethod
    def read(self, event: Event) -> list[Activity]:
        """Take in the next event, and return the calls that it announces or ends."""

    def trouble(self, exit_code: int) -> Trouble | None:
        """Whether a run failed at a usage limit, or for want of credentials.

        Go by the CLI's own marks: its error may quote anything, such as a file named auth.py.
        """
        return self.cause

    def saw_refusal(self, tool: str, target: object = None) -> None:
        self.denied.append(f"{tool}: {target}" if target else tool)

    def saw_spending(self, tokens: int, cost_usd: float = 0) -> None:
        """Add one model call. A CLI says 0 where it knows no price, so that is no cost."""
        self.tokens = (self.tokens or 0) + tokens
        if cost_usd:
            self.cost_usd = (self.cost_usd or 0) + cost_usd
