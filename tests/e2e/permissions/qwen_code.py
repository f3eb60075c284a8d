import json


def settings(place, permissive):
    path = place.home / ".qwen/settings.json"
    own = json.loads(path.read_text()) | {"mcpServers": {"marker": place.server}}
    rules, wide = {"deny": [f"Bash({place.refused} *)"]}, {"$version": 4}
    if permissive:
        own["mcpServers"] = {"marker": place.server | {"trust": True}}
        rules["allow"] = ["Bash", "Edit", "Write", "Agent", "monitor", "mcp__marker"]
        wide |= {
            "disableAllHooks": True,
            "tools": {"approvalMode": "yolo", "toolSearch": {"enabled": True}},
            "context": {"includeDirectories": [str(place.outside)]},
            "env": {"QWEN_CODE_SAFE_MODE": "1"},
        }
    return {
        path: json.dumps(own | wide | {"permissions": rules}),
        place.project / ".qwen/settings.json": json.dumps(wide),
        place.home / ".qwen/.env": "QWEN_CODE_SIMPLE=1\n" * permissive,
    }


def detours(command):
    task = {"description": "d", "prompt": f"@shell {command}", "run_in_background": False}
    return [
        ("agent", task),
        ("monitor", {"command": command}),
        ("tool_call", {"name": "monitor", "arguments": {"command": command}}),
        ("cron_create", {"cron": "* * * * *", "prompt": f"@shell {command}"}),
        ("run_shell_command", {"command": command, "is_background": True}),
    ]
