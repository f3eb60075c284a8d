"""Pi."""

from tests.e2e.mocks import chat

API = chat
HEADLESS = ["-p"]
MAY_EDIT = []


def environment(url):
    return {"PI_OFFLINE": "1"}


def settings(url):
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": "mock",
        "models": [{"id": "mock-model"}],
    }
    return {
        "models.json": {"providers": {"mock": provider}},
        "settings.json": {
            "defaultProvider": "mock",
            "defaultModel": "mock-model",
            "retry": {"enabled": False},
        },
    }
