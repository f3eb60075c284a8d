"""Gemini CLI."""

import os

from openharness_agents import home_of
from openharness_agents.contract.agent import Agent, Unsupported


class GeminiCli(Agent):
    name = "gemini-cli"
    aliases = ("gemini",)
    label = "Gemini CLI"
    command = "gemini"
    programs = ("*/gemini-cli/dist/index.js",)
    matched_by = "project-hash"
    tested_version = "0.72.0"
    lacks = (
        "A session that waits for your permission looks like one that is working.",
        "When headless it records neither a usage limit nor an error, so both show as interrupted.",
        "Its files do not name the git branch.",
        "It takes no reason when you refuse a call, and does not record how a command in the "
        "background ended.",
        "It does not record the calls that choose a model or compact, so usage omits them.",
        "A fork is known only if `--session-file` was given an absolute path.",
        "Old files hold only a hash of their directory. They are found if that is the project, "
        "one of its worktrees or the directory of another session. Otherwise their `cwd` is "
        "null.",
        "It does not tell an MCP server which session is calling.",
        "It asks before it runs `ohctl` by its full path, so keep `ohctl` on its `PATH`.",
        "It reads no policy from a project, so use `init --allow-read` without `--project`.",
        "It does not tell exit codes while it works, so a job's log gets them when the teammate "
        "ends.",
        "As a teammate it runs only the allowed commands, so each part of a pipe needs an entry. "
        "It can redirect output, or give `replace` a relative path, only if it may edit every "
        "file. It cannot edit through a symlink that was there at the start, except in "
        "`node_modules`.",
    )
    colour = "magenta"
    asks_about_outside_paths = True
    project_files = ("GEMINI.md", ".geminiignore", ".gemini/settings.json")
    project_settings = (".gemini/settings.json",)
    project_skills = (".gemini/skills", ".agents/skills")

    def resume_elsewhere_command(self, session_id: str, path: str) -> list[str]:
        """Gemini CLI finds an id only in the session's own directory, but can resume a copy."""
        return [self.command, "--session-file", path]

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        from openharness_agents.gemini_cli.registration import policy
        from openharness_agents.mentions import as_text

        file, own = f"{scratch}/gemini-handoff-policy.toml", f"{home_of(self.name)}/policies"
        if "," in file + own:  # The CLI would split the path there, and silently lose the rules.
            raise Unsupported(
                f"Gemini CLI cannot load rules from a path with a comma: {file}, {own}"
            )
        with open(file, "w", encoding="utf-8") as rules:
            rules.write(policy(allowed))
        # --policy takes the place of the user's own policies, unless they are named too.
        policies = [f"--policy={path}" for path in (file, own) if os.path.exists(path)]
        return [self.command, *policies, *extra, f"--prompt-interactive={as_text(prompt)}"]


AGENT = GeminiCli()
