"""Pi."""

from tests.e2e.mocks import chat

API = chat
HEADLESS = ["-p"]
MAY_EDIT = MAY_COMMIT = []


def environment(url):
    return {"PI_OFFLINE": "1", "MOCK_API_KEY": "mock"}


def settings(url):
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": "$MOCK_API_KEY",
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
