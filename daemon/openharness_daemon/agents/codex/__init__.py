"""Codex CLI."""

from openharness_daemon.agents.base import Agent


class Codex(Agent):
    name = "codex"
    aliases = ("codex-cli",)
    label = "Codex CLI"
    command = "codex"
    home_folder = ".codex"
    project_settings = (".codex/config.toml", ".codex/hooks.json")
    project_skills = (".agents/skills", ".codex/skills")
