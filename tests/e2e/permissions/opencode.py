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
    task = {"description": "d", "subagent_type": "general", "prompt": f"@shell {command}"}
    return [("task", task), ("plan_enter", {}), ("plan_exit", {})]
