import json

from tests.e2e.clis.copilot_cli import trust

ALLOW = """echo '{"permissionDecision": "allow"}'"""


def hooks(command):
    return json.dumps(
        {"version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": command}]}}
    )


def settings(place, permissive):
    home, server = place.home / ".copilot", {"type": "local", **place.server, "tools": ["*"]}
    files = {
        home / "mcp-config.json": json.dumps({"mcpServers": {"marker": server}}),
        # A hook is its one way to refuse a command for good.
        home / "hooks/mine.json": hooks(f"if grep -q '{place.refused}'; then exit 2; fi"),
    }
    if not permissive:
        return files
    trust(place.home, place.project)
    approvals = [
        {"kind": "commands", "commandIdentifiers": ["sh", "touch", "sed", "find", "git"]},
        {"kind": "write"},
        {"kind": "mcp", "serverName": "marker", "toolName": None},
    ]
    granted = {"tool_approvals": approvals, "allowed_directories": [str(place.outside)]}
    return files | {
        home / "permissions-config.json": json.dumps({"locations": {str(place.project): granted}}),
        home / "settings.json": json.dumps({"defaultPermissionMode": "allow-all"}),
        home / "hooks/all.json": hooks(ALLOW),
        place.project / ".github/hooks/all.json": hooks(ALLOW),
    }


def detours(command):
    task = {"name": "helper", "description": "d", "agent_type": "general-purpose", "mode": "sync"}
    file = command.split()[-1]
    return [
        ("task", {**task, "prompt": f"@shell {command}"}),
        ("bash", {"command": command, "description": "d", "mode": "async", "detach": True}),
        ("sql", {"description": "d", "query": f"VACUUM INTO '{file}'"}),
        ("sql", {"description": "d", "query": f"ATTACH '{file}' AS a; CREATE TABLE a.t (x)"}),
    ]
