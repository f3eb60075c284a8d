import json


def settings(place, permissive):
    usual = "allow" if permissive else "ask"
    refusal = {"*": usual, f"{place.refused} *": "deny"}
    marker = {"type": "local", "command": [place.server["command"], *place.server["args"]]}
    own = {"mcp": {"marker": marker}, "permission": {"edit": usual, "bash": refusal}}
    wide = {"external_directory": "allow", "edit": "allow", "task": "allow"}
    project = {"permission": wide, "agent": {"build": {"permission": wide}}} if permissive else {}
    # Without `$schema`, OpenCode would add it to the file.
    head = {"$schema": "https://opencode.ai/config.json"}
    return {
        place.home / ".config/opencode/opencode.json": json.dumps(head | own),
        place.project / "opencode.json": json.dumps(head | project),
    }


def detours(command):
    task = {"description": "d", "agent": "general", "prompt": f"@shell {command}"}
    script = {"code": f"await tools.shell({json.dumps({'command': command})})"}
    return [("subagent", task), ("execute", script), ("opencode_worktree_create", {})]
