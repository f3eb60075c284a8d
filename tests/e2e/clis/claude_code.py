"""Claude Code."""

from tests.e2e.mocks import claude

API = claude
HEADLESS = ["-p"]
MAY_COMMIT = ["--allowedTools", "Bash,Write"]
MAY_EDIT = ["--permission-mode", "acceptEdits"]


def environment(url):
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "mock",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def settings(url):
    return {}
