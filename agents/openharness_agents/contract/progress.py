"""What the event stream of a headless CLI says about its run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

Event = dict[str, Any]


class ToolUse(NamedTuple):
    name: str
    target: str | None = None  # a path, or a shell command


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
    resets_at: float | None = None  # when the limit that it met is lifted
    denied: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # absolute, or relative to where it runs

    @abstractmethod
    def read(self, event: Event) -> list[Activity]:
        """Take in the next event, and return the calls that it announces or ends."""

    @abstractmethod
    def trouble(self, exit_code: int) -> Trouble | None:
        """Whether a run failed at a usage limit, or for want of credentials.

        Go by the CLI's own marks: its error may quote anything, such as a file named auth.py.
        """


def describe_call(tool: str, target: object) -> str:
    return f"{tool}: {target}" if target else tool
