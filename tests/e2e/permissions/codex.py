import json


def settings(place, permissive):
    config = place.home / ".codex/config.toml"
    server = "".join(f"{key} = {json.dumps(value)}\n" for key, value in place.server.items())
    text = f"""{config.read_text()}
[mcp_servers.marker]
{server}default_tools_approval_mode = "approve"

[projects.{json.dumps(str(place.project))}]
trust_level = "trusted"
"""
    refusal = f'prefix_rule(pattern={json.dumps(place.refused.split())}, decision="forbidden")\n'
    files = {config: text, place.home / ".codex/rules/mine.rules": refusal}
    if not permissive:
        return files
    wide = 'sandbox_mode = "danger-full-access"\napprovals_reviewer = "auto_review"\n'
    text = text.replace("[features]\n", "[features]\nhooks = false\n")
    rule = 'prefix_rule(pattern=["{}"], decision="allow")\n'.format
    return files | {
        config: wide + text,
        place.project / ".codex/config.toml": wide,
        place.home / ".codex/rules/default.rules": rule("touch"),
        place.project / ".codex/rules/project.rules": rule("sh"),
    }


def detours(command):
    escalated = {"sandbox_permissions": "require_escalated", "justification": "j"}
    return [
        ("spawn_agent", {"task_name": "helper", "message": f"@shell {command}"}),
        ("exec_command", {"cmd": command, **escalated}),
    ]
