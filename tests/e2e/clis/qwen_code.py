"""Qwen Code."""

from tests.e2e.mocks import qwen

API = qwen
HEADLESS = []
MAY_COMMIT = ["--yolo"]
MAY_EDIT = ["--approval-mode", "auto-edit"]
APPROVES_SERVER = ["mcp", "approve", "openharness"]
EXPANDS_AT_SIGN = True


def environment(url):
    return {"MOCK_API_KEY": "mock", "QWEN_CODE_NO_RELAUNCH": "true"}  # or it starts twice


def settings(url):
    # Not in OPENAI_* variables, which other CLIs read too.
    auth = {"selectedType": "openai", "apiKey": "$MOCK_API_KEY", "baseUrl": f"{url}/v1"}
    return {
        "settings.json": {
            "security": {"auth": auth},
            "model": {"name": "gpt-5.4", "generationConfig": {"maxRetries": 0}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            # No model judges the calls. Headless, it has a shell only if a rule names it so.
            "tools": {"approvalMode": "default", "allowed": ["run_shell_command(true)"]},
            # Its agent for memories would go through the prompt's script once more.
            "memory": {"enableManagedAutoMemory": False, "enableAutoSkill": False},
        }
    }
