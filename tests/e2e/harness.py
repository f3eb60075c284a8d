"""The three real agent CLIs, run in a sandbox against loopback mocks.

`mocks/script.py` describes the prompts that the mocks obey.
"""

import json
import os
import re
import shutil
from pathlib import Path

from tests.e2e.mocks import claude, codex, gemini

BIN = Path(__file__).parent / "node_modules" / ".bin"
APIS = {"claude-code": claude, "codex": codex, "gemini-cli": gemini}
AGENTS = tuple(APIS)
COMMANDS = {"claude-code": "claude", "codex": "codex", "gemini-cli": "gemini"}
HEADLESS = {
    "claude-code": ["-p"],
    "codex": ["exec", "--skip-git-repo-check"],
    "gemini-cli": [],
}
MAY_EDIT = {
    "claude-code": ["--permission-mode", "acceptEdits"],
    "codex": ["--sandbox", "workspace-write"],
    "gemini-cli": ["--approval-mode", "auto_edit"],
}
CODEX_SETTINGS = """\
model_provider = "mock"
check_for_update_on_startup = false
# Codex gives a server one second to start, which a loaded machine can miss.
mcp_optional_startup_grace_ms = 30000

[analytics]
enabled = false

[features]
plugins = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
}


def why_unavailable():
    if not shutil.which("node"):
        return "the agent CLIs need Node, which is not installed"
    if not all((BIN / command).exists() for command in COMMANDS.values()):
        return "the agent CLIs are missing: npm install --prefix tests/e2e --no-package-lock"
    return None


class Agents:
    """Points the sandbox at `mocks`, a running MockServer for each name in AGENTS."""

    def __init__(self, sandbox, mocks):
        self.sandbox = sandbox
        self.mocks = mocks
        sandbox.env.update(self._environment())
        self.write_settings()

    def write_settings(self):
        """Write the agents' settings; call it again after relocating an agent's home."""
        env, home = self.sandbox.env, Path(self.sandbox.home)
        codex_home = Path(env.get("CODEX_HOME", home / ".codex"))
        gemini_home = Path(env.get("GEMINI_CLI_HOME", home)) / ".gemini"
        for path, text in [
            (codex_home / "config.toml", CODEX_SETTINGS.format(url=self.mocks["codex"].url)),
            (gemini_home / "settings.json", json.dumps(GEMINI_SETTINGS, indent=2) + "\n"),
        ]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def run(self, agent, prompt, cwd, *flags, edit=False, env=None, check=True):
        """Run one headless turn. The final answer is the stdout of the returned process."""
        if agent == "gemini-cli":
            prompt = re.sub(r"(?m)^([ \t]*)@", r"\1\\@", prompt)
        argv = [COMMANDS[agent], *HEADLESS[agent], *(MAY_EDIT[agent] if edit else []), *flags]
        return self.sandbox.run(*argv, cwd=cwd, env=env, input=prompt, check=check)

    def requests(self, agent):
        """The body of every request that this agent has sent to its model, oldest first."""
        return list(self.mocks[agent].requests)

    def tool_results(self, agent):
        """The text of each tool result that the model saw in the latest turn that used tools."""
        turns = [APIS[agent].current_turn(request)[1] for request in self.requests(agent)]
        return next(filter(None, reversed(turns)), [])

    def _environment(self):
        node_directory = os.path.dirname(shutil.which("node"))
        # Codex makes none of its helper commands while its home lies in the temporary directory.
        temporary = self.sandbox.home / "tmp"
        temporary.mkdir(exist_ok=True)
        return {
            "TMPDIR": str(temporary),
            "PATH": os.pathsep.join([str(BIN), self.sandbox.env["PATH"], node_directory]),
            "ANTHROPIC_BASE_URL": self.mocks["claude-code"].url,
            "ANTHROPIC_API_KEY": "mock",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MOCK_API_KEY": "mock",
            "GOOGLE_GEMINI_BASE_URL": self.mocks["gemini-cli"].url,
            "GEMINI_API_KEY": "mock",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # halves its start-up
            # A mock refuses to be a proxy, so a CLI that calls home gets no further than loopback.
            "HTTPS_PROXY": self.mocks["codex"].url,
            "NO_PROXY": "127.0.0.1",
            "METADATA_SERVER_DETECTION": "none",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
