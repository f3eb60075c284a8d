"""Gemini CLI."""

from openharness_daemon.agents.base import Agent


class GeminiCli(Agent):
    name = "gemini-cli"
    aliases = ("gemini",)
    label = "Gemini CLI"
    command = "gemini"
    home_folder = ".gemini"
    project_settings = (".gemini/settings.json",)
    project_skills = (".gemini/skills", ".agents/skills")
