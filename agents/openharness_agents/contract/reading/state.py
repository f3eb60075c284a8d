"""How a session's last turn stands."""

from typing import Literal

State = Literal["working", "waiting", "finished", "interrupted", "limited", "failed"]
UNDER_WAY = ("working", "waiting")
"""These states hold only while the agent runs. After that, the turn is `interrupted`."""
UNFINISHED = ("interrupted", "limited", "failed")
