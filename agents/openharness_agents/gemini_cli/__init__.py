"""Gemini CLI."""

from openharness_agents.contract.agent import Agent


class GeminiCli(Agent):
    name = "gemini-cli"
    aliases = ("gemini",)
    label = "Gemini CLI"
    command = "gemini"
    matched_by = "project-hash"
    colour = "magenta"
    project_settings = (".gemini/settings.json",)
    project_skills = (".gemini/skills", ".agents/skills")


AGENT = GeminiCli()
