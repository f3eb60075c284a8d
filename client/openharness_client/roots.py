"""The environment variables that move an agent's files."""

import os

from openharness_client.wire.paths import absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# agent: (variable, the root's place below the variable's value, its place below the home)
RELOCATIONS = {
    "claude-code": ("CLAUDE_CONFIG_DIR", "", ".claude"),
    "codex": ("CODEX_HOME", "", ".codex"),
    "gemini-cli": ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
}
ROOT_VARIABLES = tuple(variable for variable, _, _ in RELOCATIONS.values())


def agent_roots(env: "Mapping[str, str]" = os.environ) -> dict[str, str]:
    """Where each agent keeps its files when it runs with this environment."""
    home = env.get("HOME") or "~"
    return {
        agent: absolute(
            os.path.join(env[variable], below) if env.get(variable) else os.path.join(home, usual)
        )
        for agent, (variable, below, usual) in RELOCATIONS.items()
    }


def variables_for(agent: str, root: str) -> dict[str, str]:
    """What must be set for the agent to use this root; nothing if it would already."""
    if agent not in RELOCATIONS or agent_roots()[agent] == root:
        return {}
    variable, below, _ = RELOCATIONS[agent]
    return {variable: os.path.dirname(root) if below else root}
