"""Claude Code."""

from openharness_daemon.agents.base import Agent


class ClaudeCode(Agent):
    name = "claude-code"
    aliases = ("claude",)
    label = "Claude Code"
    command = "claude"
    home_folder = ".claude"
    project_settings = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
    project_skills = (".claude/skills",)
    model_aliases = ("sonnet", "opus", "haiku")
    routine_model = "sonnet"
