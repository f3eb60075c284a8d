"""GitHub Copilot CLI."""

import os
from typing import TYPE_CHECKING

from openharness_agents.contract.agent import Agent

if TYPE_CHECKING:
    import psutil

    from openharness_agents.contract.agent import InUse


class CopilotCli(Agent):
    name = "copilot-cli"
    aliases = ("copilot",)
    label = "Copilot CLI"
    command = "copilot"
    colour = "magenta"
    session_variable = "COPILOT_AGENT_SESSION_ID"
    tested_version = "1.0.102"
    lacks = (
        "A session has a title only if you named it, since the name that it makes is your prompt.",
        "Subagents have no sessions of their own. Their edits and usage count as their parent's.",
        "It does not record when a usage limit resets.",
        "Older versions, such as 1.0.78, record tokens only when they exit. Until then, or after a "
        "kill, those of that run are unknown.",
        "As a teammate it can neither edit nor run commands if the project sets `disableAllHooks`.",
        "`init --project` cannot grant `--allow-read`. Run `init` without `--project` for that.",
        "The end of a command in the background is known only if the model reads it.",
        "It reads a project's settings only if you trust the project.",
    )
    project_files = ("AGENTS.md", ".github/copilot-instructions.md")
    project_settings = (
        *(".mcp.json", ".github/mcp.json", ".github/lsp.json", ".github/hooks/*.json"),
        *(".github/copilot/settings.json", ".github/copilot/settings.local.json"),
        *(".claude/settings.json", ".claude/settings.local.json"),
    )
    project_skills = (".github/skills", ".agents/skills", ".claude/skills")

    def resume_command(self, session_id: str) -> list[str]:
        return [self.command, f"--resume={session_id}"]

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        from openharness_agents.copilot_cli import hooks

        plugin = hooks.write_plugin(f"{scratch}/copilot-handoff", hooks.granting(allowed))
        return [self.command, f"--plugin-dir={plugin}", *extra, f"--interactive={prompt}"]

    def sessions_in_use(self, process: "psutil.Process", root: str) -> "InUse | None":
        """It keeps a file open in the folder of each session that it has loaded."""
        places = (os.path.split(file.path) for file in process.open_files())
        held = f"inuse.{process.pid}.hold"
        return {os.path.basename(folder): None for folder, name in places if name == held}


AGENT = CopilotCli()
