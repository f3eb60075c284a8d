"""Gemini CLI."""

from tests.e2e.mocks import gemini

API = gemini
HEADLESS = []
MAY_COMMIT = ["--approval-mode", "yolo"]
MAY_EDIT = ["--approval-mode", "auto_edit"]
EXPANDS_AT_SIGN = True


def environment(url):
    return {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": "mock",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",  # halves its start-up
    }


def settings(url):
    return {
        "settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
    }
