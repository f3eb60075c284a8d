"""Codex CLI."""

from openharness_agents.contract.agent import Agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    import psutil


class Codex(Agent):
    name = "codex"
    aliases = ("codex-cli",)
    label = "Codex CLI"
    command = "codex"
    matched_by = "workspace-field"
    project_settings = (".codex/config.toml", ".codex/hooks.json")
    project_skills = (".agents/skills", ".codex/skills")

    def resume_command(self, session_id: str) -> list[str]:
        return [self.command, "resume", session_id]

    def sessions_in_use(self, process: "psutil.Process", root: str) -> list[str] | None:
        """Codex keeps a rollout open for as long as it works on it."""
        threads = (self.source.segment_of(file.path)[0] for file in process.open_files())
        return [thread for thread in threads if thread]


AGENT = Codex()
