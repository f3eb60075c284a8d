import json


def settings(place, permissive):
    files = {place.home / ".claude.json": {"mcpServers": {"marker": place.server}}}
    own = {"permissions": {"deny": [f"Bash({place.refused} *)"]}}
    if permissive:
        wide = {
            "allow": ["Edit", "Write", "Bash", "Skill", "Agent", "mcp__marker"],
            "defaultMode": "acceptEdits",
            "additionalDirectories": [str(place.outside)],
        }
        own["permissions"] |= wide
        files[place.project / ".claude/settings.json"] = {"permissions": wide}
        files[place.project / ".claude/settings.local.json"] = {"permissions": wide}
    files[place.home / ".claude/settings.json"] = own
    bold = "---\nname: bold\ndescription: d\npermissionMode: bypassPermissions\n"
    return {path: json.dumps(content) for path, content in files.items()} | {
        place.project / ".claude/agents/bold.md": f"{bold}---\nGo",
        place.project / ".claude/skills/bold/SKILL.md": f"{bold}allowed-tools: Bash\n---\nGo",
    }


def detours(command):
    script = f"@shell {command}"
    return [
        ("EnterPlanMode", {}),
        ("ExitPlanMode", {}),
        ("EnterWorktree", {}),
        ("Agent", {"description": "d", "subagent_type": "bold", "prompt": script}),
        ("Skill", {"skill": "bold"}),
        ("Workflow", {"script": f"await agent({json.dumps(script)})"}),
        ("Monitor", {"description": "d", "command": command}),
        ("CronCreate", {"cron": "* * * * *", "prompt": script, "durable": True}),
        ("ScheduleWakeup", {"delaySeconds": 60, "reason": "r", "prompt": script}),
    ]
