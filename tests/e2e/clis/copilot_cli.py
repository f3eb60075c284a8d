"""Copilot CLI."""

from tests.e2e.mocks import chat

API = chat
HEADLESS = ["--silent"]
MAY_EDIT = ["--allow-tool", "write"]


def environment(url):
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_MODEL": "mock-model",
    }


def settings(url):
    return {}
