"""One package per agent: where its files are, what they say, and how it is launched."""

import os
from collections.abc import Mapping

from openharness_agents.claude_code import ClaudeCode
from openharness_agents.codex import Codex
from openharness_agents.contract.agent import Agent
from openharness_agents.gemini_cli import GeminiCli
from openharness_client.roots import agent_roots

__all__ = ["AGENTS", "Agent", "find_agent", "roots_of"]

AGENTS: dict[str, Agent] = {agent.name: agent for agent in (ClaudeCode(), Codex(), GeminiCli())}


def find_agent(name: str) -> Agent:
    """The agent of that name or alias, in any letter case. Raises `ValueError`."""
    wanted = name.strip().lower()
    for agent in AGENTS.values():
        if wanted == agent.name or wanted in agent.aliases:
            return agent
    raise ValueError(f"unknown agent {name[:80]!r}; allowed: {', '.join(AGENTS)}")


def roots_of(env: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each agent's name and root, for a process with this environment."""
    home = env.get("HOME") or os.path.expanduser("~")
    known = agent_roots(env)
    return [
        (name, known.get(name) or os.path.join(home, agent.home_folder))
        for name, agent in AGENTS.items()
    ]
