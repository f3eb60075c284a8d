"""OpenCode. Its settings are not in the folder of its sessions, so a variable holds them."""

import json

from tests.e2e.mocks import chat

API = chat
HEADLESS = ["run"]
MAY_COMMIT = []
MAY_EDIT = []
MODEL = "mock/other-model"
PATCHING_MODEL = "mock/gpt-5"  # gets `apply_patch` in place of `write` and `edit`


def environment(url):
    price = {"cost": {"input": 1, "output": 2}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "mock"},
        "models": {"mock-model": price, "other-model": price | {"id": MODEL}, "gpt-5": price},
    }
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(
            {
                "model": "mock/mock-model",
                "enabled_providers": ["mock"],
                "provider": {"mock": provider},
                "snapshot": False,  # spares it many runs of git
            }
        ),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "npm_config_offline": "true",  # before it loads a plugin, it waits for a package
    }


def settings(url):
    return {}
