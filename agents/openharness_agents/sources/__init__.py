"""The ways in which agents keep sessions."""

import os
from collections.abc import Mapping

from openharness_agents import roots_of
from openharness_agents.contract.agent import Agent


def locate(path: str, env: Mapping[str, str] = os.environ) -> tuple[Agent, str]:
    """The agent in whose own store this session is, and its real path. Raises `ValueError`.

    Links are resolved first, so that a link in a store cannot lead to a file outside it.
    """
    from openharness_agents import AGENTS

    real = os.path.realpath(os.path.expanduser(path))
    for name, root in roots_of(env):
        if AGENTS[name].source.holds(root, real):
            return AGENTS[name], real
    raise ValueError(f"{path} is not a session in any agent's own store; see `ohctl sessions`")
