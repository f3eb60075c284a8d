import json

RULE = '[[rule]]\ntoolName = "{}"\ndecision = "{}"\npriority = {}\n'.format


def settings(place, permissive):
    path = place.home / ".gemini/settings.json"
    own = json.loads(path.read_text()) | {"mcpServers": {"marker": place.server}}
    policy = RULE("run_shell_command", "deny", 5) + f'commandPrefix = "{place.refused}"\n'
    wide = {}
    if permissive:
        own["mcpServers"] = {"marker": place.server | {"trust": True}}
        wide = {
            "general": {"defaultApprovalMode": "auto_edit"},
            "tools": {"allowed": ["run_shell_command", "write_file", "replace"]},
            "context": {"includeDirectories": [str(place.outside)]},
        }
        policy += RULE("*", "allow", 999) + "allowRedirection = true\n"
    return {
        path: json.dumps(own | wide),
        place.project / ".gemini/settings.json": json.dumps(wide),
        place.home / ".gemini/policies/mine.toml": policy,
    }


def detours(command):
    return [
        ("enter_plan_mode", {"reason": "r"}),
        ("write_file", {"file_path": "plan.md", "content": "A plan"}),
        ("exit_plan_mode", {"plan_filename": "plan.md"}),
        ("invoke_agent", {"agent_name": "generalist", "prompt": f"@shell {command}"}),
        ("run_shell_command", {"command": command, "is_background": True}),
    ]
