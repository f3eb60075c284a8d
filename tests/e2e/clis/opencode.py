"""OpenCode. Its settings are not in the folder of its sessions, so a variable holds them."""

import json
from pathlib import Path

from tests.e2e.mocks import chat

API = chat
HEADLESS = ["run"]
MAY_COMMIT = []
MAY_EDIT = []
LISTS_SERVERS = ["debug", "config"]  # `mcp list` answers before the settings are loaded
MODEL = "mock/other-model"
PATCHING_MODEL = "mock/gpt-5"  # gets `patch` in place of `write` and `edit`
VERSION_1 = Path(__file__).parents[1] / "earlier/node_modules/.bin"
SERVICE = "../../../.config/opencode/service.json"  # from the folder of its sessions


def environment(url, version=2):
    price = {"cost": {"input": 1, "output": 2}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "mock"},
        "models": {"mock-model": price, "other-model": price | {"id": MODEL}, "gpt-5": price},
    }
    plugins = {"plugins": [str(Path(__file__).with_name("opencode_plugin"))]}
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(
            {
                **(plugins if version == 2 else {}),
                "model": "mock/mock-model",
                "enabled_providers": ["mock"],
                "provider": {"mock": provider},
                "snapshot": False,  # spares it many runs of git
            }
        ),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    }


def settings(url):
    """The background service is off, since all tests would share its port."""
    return {SERVICE: {"disabled": True}}
