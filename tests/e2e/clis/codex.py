"""Codex CLI."""

from tests.e2e.mocks import codex

API = codex
HEADLESS = ["exec", "--skip-git-repo-check"]
MAY_COMMIT = ["--sandbox", "danger-full-access"]  # its sandbox keeps .git read-only
MAY_EDIT = ["--sandbox", "workspace-write"]
SETTINGS = """\
model_provider = "mock"
check_for_update_on_startup = false
# Codex gives a server one second to start, which a loaded machine can miss.
mcp_optional_startup_grace_ms = 30000

[analytics]
enabled = false

[features]
plugins = false

# Its sandbox would otherwise make mount points in /tmp, which all tests share.
[sandbox_workspace_write]
exclude_slash_tmp = true

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def environment(url):
    return {"MOCK_API_KEY": "mock"}


def settings(url):
    return {"config.toml": SETTINGS.format(url=url)}


def remove_sockets(home):
    """Run at a terminal, it starts servers that keep their sockets and locks in /tmp."""
    for link in home.glob(".codex/app-server-*/*.sock"):
        if link.is_symlink():
            socket = link.readlink()
            socket.unlink(missing_ok=True)
            socket.with_suffix(".lock").unlink(missing_ok=True)
