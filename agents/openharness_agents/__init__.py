"""The one table of agents. Each has a folder here, named after it, that defines `AGENT`.

Every `ohctl` query needs the roots and nothing else, so only they are in this file. The folders
are imported when `AGENTS` is first used.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openharness_agents.contract.agent import Agent

    AGENTS: dict[str, Agent]

# The roots in which each agent keeps sessions, written as in a shell. The first is its home, which
# also holds its settings. A root without a default counts only while its variable is set.
ROOTS: dict[str, tuple[str, ...]] = {
    "claude-code": ("${CLAUDE_CONFIG_DIR:-~/.claude}",),
    "codex": ("${CODEX_HOME:-~/.codex}",),
    "gemini-cli": ("${GEMINI_CLI_HOME:-~}/.gemini", "${GEMINI_CLI_HOME:-~}/.cache/.gemini"),
    "copilot-cli": ("${COPILOT_HOME:-~/.copilot}",),
    "opencode": ("${XDG_DATA_HOME:-~/.local/share}/opencode", "${OPENCODE_DB}"),
    "pi": ("${PI_CODING_AGENT_DIR:-~/.pi/agent}", "${PI_CODING_AGENT_SESSION_DIR}"),
    "qwen-code": ("${QWEN_HOME:-~/.qwen}", "${QWEN_RUNTIME_DIR}"),
}


def _parts(root: str) -> tuple[str, str, str]:
    """The variable, its default, and the rest of the path."""
    inside, _, below = root.removeprefix("${").partition("}")
    variable, _, default = inside.partition(":-")
    return variable, default, below


ROOT_VARIABLES = tuple({_parts(root)[0]: None for roots in ROOTS.values() for root in roots})


def _expanded(root: str, env: Mapping[str, str]) -> str | None:
    variable, default, below = _parts(root)
    value = env.get(variable) or default.replace("~", env.get("HOME") or "~", 1)
    return os.path.abspath(os.path.expanduser(value) + below) if value else None


def roots_of(env: Mapping[str, str] = os.environ) -> list[tuple[str, str]]:
    """Each root with its agent's name, for a process with this environment."""
    named = ((name, _expanded(root, env)) for name, roots in ROOTS.items() for root in roots)
    return [(name, path) for name, path in dict.fromkeys(named) if path]


def home_of(agent: str, env: Mapping[str, str] = os.environ) -> str:
    return _expanded(ROOTS[agent][0], env) or ""


def variables_for(agent: str, path: str) -> dict[str, str]:
    """The variables that make the agent use this root. There are none if it would use it anyway."""
    if (agent, path) in roots_of():
        return {}
    from openharness_agents import AGENTS

    if agent not in ROOTS:
        return {}
    roots = ROOTS[agent] if AGENTS[agent].is_home(path) else ROOTS[agent][1:]
    # The longest suffix is tried first, since a shorter one may fit the same path.
    for variable, _, suffix in sorted(map(_parts, roots), key=lambda parts: -len(parts[2])):
        if path.endswith(suffix):
            return {variable: path.removesuffix(suffix)}
    return {}


def find_agent(name: str) -> Agent:
    """The agent of that name or alias, in any letter case. Raises `ValueError`."""
    from openharness_agents import AGENTS

    for agent in AGENTS.values():
        if name.strip().lower() in (agent.name, *agent.aliases):
            return agent
    raise ValueError(f"unknown agent {name[:80]!r}; allowed: {', '.join(AGENTS)}")


if not TYPE_CHECKING:

    def __getattr__(name):
        if name != "AGENTS":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        folders = {agent: f"{__name__}.{agent.replace('-', '_')}" for agent in ROOTS}
        agents = {agent: import_module(folder).AGENT for agent, folder in folders.items()}
        return globals().setdefault("AGENTS", agents)
