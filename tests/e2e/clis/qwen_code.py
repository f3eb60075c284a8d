"""Qwen Code."""

from tests.e2e.mocks import chat

API = chat
HEADLESS = []
MAY_EDIT = ["--approval-mode", "auto-edit"]
EXPANDS_AT_SIGN = True


def environment(url):
    return {}


def settings(url):
    # Not in OPENAI_* variables, which other CLIs read too.
    auth = {"selectedType": "openai", "apiKey": "mock", "baseUrl": f"{url}/v1"}
    return {
        "settings.json": {
            "security": {"auth": auth},
            "model": {"name": "mock-model", "generationConfig": {"maxRetries": 0}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
    }
