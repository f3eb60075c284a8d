"""Copilot CLI."""

import json
import os
import tempfile

from tests.e2e.mocks import chat

API = chat
HEADLESS = ["--silent"]
MAY_EDIT = ["--allow-tool=write"]
LISTS_SERVERS = ["mcp", "list", "--json"]
TELLS_RESET = False
LOGIN_VARIABLES = ("COPILOT_OFFLINE", "COPILOT_PROVIDER_BASE_URL")
# It would unpack 235 MB into each new home.
UNPACKED = f"{tempfile.gettempdir()}/openharness-tests-copilot-{os.getuid()}"


def environment(url):
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_MODEL": "claude-sonnet-4.5",
        "COPILOT_PKG_CACHE_HOME": UNPACKED,
    }


def settings(url):
    return {}


def trust(home, project):
    (home / ".copilot").mkdir(exist_ok=True)
    (home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(project)]}))
