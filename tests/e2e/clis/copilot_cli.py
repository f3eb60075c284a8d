"""Copilot CLI."""

import json

from tests.e2e.clis import CACHE
from tests.e2e.mocks import chat

API = chat
HEADLESS = ["--silent"]
MAY_COMMIT = ["--allow-all-tools"]
MAY_EDIT = ["--allow-tool=write"]
LISTS_SERVERS = ["mcp", "list", "--json"]
TELLS_RESET = False
LOGIN_VARIABLES = ("COPILOT_OFFLINE", "COPILOT_PROVIDER_BASE_URL")


def environment(url):
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_MODEL": "claude-sonnet-4.5",
        "COPILOT_PKG_CACHE_HOME": str(CACHE / "copilot"),  # It unpacks 235 MB there.
    }


def settings(url):
    return {}


def trust(home, project):
    (home / ".copilot").mkdir(exist_ok=True)
    (home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(project)]}))
