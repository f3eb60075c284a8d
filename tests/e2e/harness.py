"""The real agent CLIs, run in a sandbox against loopback mocks.

`mocks/script.py` describes the prompts that the mocks obey.
"""

import contextlib
import importlib
import json
import os
import re
import shutil
from pathlib import Path

import psutil
import pytest

import openharness_agents
from tests.e2e.clis import CACHE, codex
from tests.e2e.mocks.server import MockServer
from tests.support.leftovers import kill_processes

BIN = Path(__file__).parent / "node_modules" / ".bin"
# Where the machine's own Node is too old, scripts/set-up-tests puts a newer one there.
NODE = shutil.which("node", path=Path(__file__).parent / ".node" / "bin") or shutil.which("node")
AGENTS = tuple(openharness_agents.AGENTS)
CLIS = {a: importlib.import_module(f"tests.e2e.clis.{a.replace('-', '_')}") for a in AGENTS}
APIS = {agent: cli.API for agent, cli in CLIS.items()}
COMMANDS = {agent: openharness_agents.AGENTS[agent].command for agent in AGENTS}


def why_unavailable():
    if not NODE:
        return "the agent CLIs need Node, which is not installed"
    if not all((BIN / command).exists() for command in COMMANDS.values()):
        return "the agent CLIs are missing: run scripts/set-up-tests"
    return None


@contextlib.contextmanager
def open_agents(sandbox):
    """Put the real CLIs on the sandbox's PATH, each talking to a mock of its own."""
    if reason := why_unavailable():
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    older_pids = set(psutil.pids())
    with contextlib.ExitStack() as stack:
        # These run last first. Codex's servers must be gone before their sockets are removed.
        stack.callback(codex.remove_sockets, sandbox.home)
        stack.callback(kill_processes, sandbox.home, older_pids)
        stack.callback(sandbox.close)
        mocks = {agent: stack.enter_context(MockServer(api)) for agent, api in APIS.items()}
        yield Agents(sandbox, mocks)


class Agents:
    """Points the sandbox at `mocks`, a running MockServer for each name in AGENTS."""

    def __init__(self, sandbox, mocks):
        self.sandbox = sandbox
        self.mocks = mocks
        sandbox.env.update(self._environment())
        self.write_settings()

    def write_settings(self):
        """Write the agents' settings; call it again after relocating an agent's home."""
        for agent, cli in CLIS.items():
            folder = Path(openharness_agents.home_of(agent, self.sandbox.env))
            for name, value in cli.settings(self.mocks[agent].url).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                text = value if isinstance(value, str) else json.dumps(value, indent=2) + "\n"
                (folder / name).write_text(text)

    def run(self, agent, prompt, cwd, *flags, edit=False, env=None, check=True):
        """Run one headless turn. The final answer is the stdout of the returned process."""
        cli = CLIS[agent]
        if getattr(cli, "EXPANDS_AT_SIGN", False):
            prompt = re.sub(r"(?m)^([ \t]*)@", r"\1\\@", prompt)
        argv = [COMMANDS[agent], *cli.HEADLESS, *(cli.MAY_EDIT if edit else []), *flags]
        return self.sandbox.run(*argv, cwd=cwd, env=env, input=prompt, check=check)

    def requests(self, agent):
        """The body of every request that this agent has sent to its model, oldest first."""
        return list(self.mocks[agent].requests)

    def tool_results(self, agent):
        """The text of each tool result that the model saw in the latest turn that used tools."""
        turns = [APIS[agent].current_turn(request)[1] for request in self.requests(agent)]
        return next(filter(None, reversed(turns)), [])

    def _environment(self):
        # Codex makes none of its helper commands while its home lies in the temporary directory.
        temporary = self.sandbox.home / "tmp"
        temporary.mkdir(exist_ok=True)
        # Node's own folder may hold other programs, so only a link goes ahead of the system's.
        node = temporary / "node"
        node.mkdir(exist_ok=True)
        if not (node / "node").exists():
            (node / "node").symlink_to(NODE)
        folders = [BIN, node, self.sandbox.env["PATH"], os.path.dirname(NODE)]
        variables = {}
        for agent, cli in CLIS.items():
            variables |= cli.environment(self.mocks[agent].url)
        return variables | {
            "TMPDIR": str(temporary),
            # These spare the CLIs a tenth to a third of the CPU time of a short run.
            "NODE_COMPILE_CACHE": str(CACHE / "node"),
            "BUN_JSC_useDFGJIT": "0",
            "PATH": os.pathsep.join(map(str, folders)),
            # A mock refuses to be a proxy, so a CLI that calls home gets no further than loopback.
            "HTTPS_PROXY": self.mocks["codex"].url,
            "NO_PROXY": "127.0.0.1",
            "METADATA_SERVER_DETECTION": "none",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
