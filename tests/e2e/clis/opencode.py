"""OpenCode."""

from tests.e2e.mocks import chat

API = chat
HEADLESS = ["run"]
MAY_EDIT = []


def environment(url):
    return {
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    }


def settings(url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "mock"},
        "models": {"mock-model": {}},
    }
    return {
        "opencode.json": {
            "model": "mock/mock-model",
            "enabled_providers": ["mock"],
            "provider": {"mock": provider},
        }
    }
