"""Codex CLI."""

from openharness_agents.contract.agent import Agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    import psutil

    from openharness_agents.contract.agent import InUse


class Codex(Agent):
    name = "codex"
    aliases = ("codex-cli",)
    label = "Codex CLI"
    command = "codex"
    programs = ("*/codex-*-unknown-linux-*", "*/codex-*-apple-darwin")
    tested_version = "0.177.4"
    lacks = (
        "A session that waits for your permission looks like one that is working.",
        "It records no reason for a refusal, and no refusal of a plan.",
        "It records the branch on which a session began, but no later checkout.",
    )
    colour = "cyan"
    resume_word = "resume"
    session_variable = "CODEX_THREAD_ID"
    reads_anywhere = True
    uses_login_shell = True
    project_settings = (".codex/config.toml", ".codex/hooks.json")
    project_skills = (".agents/skills", ".codex/skills")

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        return [self.command, *extra, "--", prompt]  # its sandbox lets any command read

    def own_session(self, env: "Mapping[str, str]", meta: "Mapping[str, object]") -> str | None:
        return str(meta.get("threadId") or "") or super().own_session(env, meta)

    def sessions_in_use(self, process: "psutil.Process", root: str) -> "InUse | None":
        """Codex keeps a rollout open for as long as it works on it."""
        threads = (self.source.segment_of(file.path)[0] for file in process.open_files())
        return dict.fromkeys(filter(None, threads))


AGENT = Codex()
