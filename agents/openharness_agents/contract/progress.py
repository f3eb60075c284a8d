"""What the event stream of a headless CLI says about its run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Event = dict[str, Any]


class ToolUse(NamedTuple):
    name: str
    path: str | None = None


@dataclass
class Progress(ABC):
    """What one run of a CLI has reported so far."""

    session_id: str | None = None
    succeeded: bool | None = None  # None until the result event
    error: str | None = None
    report: str = ""
    tokens: int | None = None
    cost_usd: float | None = None
    denied: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # absolute, or relative to where it runs

    @abstractmethod
    def read(self, event: Event) -> list[ToolUse]:
        """Take in the next event, and return the tool calls that it announces."""

    @abstractmethod
    def needs_login(self, exit_code: int) -> bool:
        """Whether a run failed for want of credentials. Its error may quote any file's name."""


def describe_call(tool: str, target: object) -> str:
    return f"{tool}: {target}" if target else tool
