"""Pi."""

import json

from tests.e2e.mocks import chat

API = chat
HEADLESS = ["-p"]
MAY_EDIT = MAY_COMMIT = []
TELLS_RESET = False  # it drops the Retry-After header


def environment(url):
    return {"PI_OFFLINE": "1", "MOCK_API_KEY": "mock"}


def trust(home, project):
    (home / ".pi/agent/trust.json").write_text(json.dumps({str(project): True}))


def settings(url):
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": "$MOCK_API_KEY",
        "models": [{"id": "gpt-5.4"}],
    }
    return {
        "models.json": {"providers": {"mock": provider}},
        "settings.json": {
            "defaultProvider": "mock",
            "defaultModel": "gpt-5.4",
            "retry": {"enabled": False},
        },
    }
