"""Qwen Code."""

import os
from typing import TYPE_CHECKING

from openharness_agents.contract.agent import Agent, Unsupported

if TYPE_CHECKING:
    import psutil

    from openharness_agents.contract.agent import InUse


class QwenCode(Agent):
    name = "qwen-code"
    aliases = ("qwen",)
    label = "Qwen Code"
    command = "qwen"
    programs = ("*/qwen-code/cli*.js", "*/qwen-code/lib/cli*.js", "*/qwen-code/dist/cli*.js")
    colour = "bright_magenta"
    session_variable = "QWEN_CODE_SESSION_ID"
    project_files = ("QWEN.md", ".qwenignore", ".qwen/settings.json")
    project_settings = (".qwen/settings.json", ".mcp.json")
    project_skills = (".qwen/skills",)
    tested_version = "0.24.4"
    lacks = (
        "It records no question for a permission, and no Esc while it waits for the model, so "
        "such a turn reads `working` until the next prompt or until it exits.",
        "While it retries after a server error, the turn reads `failed`.",
        "It stops at once only at a quota whose message names a reset. It waits out any other "
        "rate limit, and a fallback starts only once it gives up.",
        "After `init --project`, run `qwen mcp approve openharness` in the project once.",
        "Headless it has no shell, and so no `ohctl brief`, unless a rule of yours names "
        "`run_shell_command`. `--allow-read` leaves that to you.",
        "It adds `$version` to a project's `.qwen/settings.json` that has none, which ends a "
        "team's approval. Start it once in the project before you approve.",
        "It cannot resume a session whose directory is gone. Use `ohctl handoff` for that.",
        "A subagent's tokens count for the session that started it.",
        "It counts cache writes as plain input, so a provider that charges more for them is "
        "priced too low. It does not record its provider.",
        "It takes no reason when you refuse a call or a plan. Your next prompt stands for it.",
        "Once you give a new prompt, a subagent in the background no longer keeps it `working`.",
        "Tool results that it moves into files of their own are not searched.",
        "Sessions that its setting `advanced.runtimeOutputDir` moves are found only if "
        "`QWEN_RUNTIME_DIR` names that folder too.",
        "As a teammate it edits no notebooks, and it runs with hooks on even if you set "
        "`disableAllHooks`. It does not start while one of its own sandboxes is on, or if an "
        "administrator's settings turn hooks off or are not plain JSON.",
    )

    def is_home(self, root: str) -> bool:
        return os.path.exists(f"{root}/settings.json")

    def resume_elsewhere_command(self, session_id: str, path: str) -> list[str]:
        raise Unsupported(
            f"{self.label} resumes a session only in its own directory, which is gone; "
            f"go on with: ohctl handoff {session_id} --to {self.command}"
        )

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        from openharness_agents.mentions import as_text
        from openharness_agents.qwen_code.registration import shell_rules

        if split := [command for command in allowed if "," in command]:
            raise Unsupported(f"{self.label} cannot allow a command with a comma: {split[0]}")
        rules = (f"--allowed-tools={rule}" for rule in shell_rules(allowed))
        return [self.command, *rules, *extra, f"--prompt-interactive={as_text(prompt)}"]

    def sessions_in_use(self, process: "psutil.Process", root: str) -> "InUse | None":
        from openharness_agents.qwen_code.source import sessions_of_process

        return dict.fromkeys(sessions_of_process(root, process.pid, process.create_time())) or None


AGENT = QwenCode()
