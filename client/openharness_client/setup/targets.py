"""One module per agent: where it reads its settings, and what they must say."""

from openharness_client.errors import InvalidParams
from openharness_client.setup.agents.base import Agent
from openharness_client.setup.agents.claude_code import ClaudeCode
from openharness_client.setup.agents.codex import Codex
from openharness_client.setup.agents.gemini_cli import GeminiCli

AGENTS: tuple[Agent, ...] = (ClaudeCode(), Codex(), GeminiCli())


def find_agent(name: str) -> Agent:
    for agent in AGENTS:
        if name.strip().lower() in (agent.name, *agent.aliases):
            return agent
    known = ", ".join(agent.name for agent in AGENTS)
    raise InvalidParams(f"unknown agent {name!r}; use one of {known}")


def named_agents(names: list[str] | None) -> list[Agent]:
    """The agents of `--agent`, which may be repeated or hold a list with commas."""
    return list(dict.fromkeys(find_agent(name) for text in names or () for name in text.split(",")))
