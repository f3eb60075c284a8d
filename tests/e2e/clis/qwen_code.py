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
    # Other CLIs read the OPENAI_* variables too, so these values go into its settings.
    auth = {"selectedType": "openai", "apiKey": "$MOCK_API_KEY", "baseUrl": f"{url}/v1"}
    return {
        "settings.json": {
            "security": {"auth": auth},
            "model": {"name": "gpt-5.4", "generationConfig": {"maxRetries": 0}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            # No model judges the calls. A headless run has a shell only if a rule names that tool.
            "tools": {"approvalMode": "default", "allowed": ["run_shell_command(true)"]},
            # Its agent for memories would go through the prompt's script once more.
            "memory": {"enableManagedAutoMemory": False, "enableAutoSkill": False},
        }
    }
