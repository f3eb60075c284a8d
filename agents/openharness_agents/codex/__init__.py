"""Codex CLI."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from openharness_agents.contract.agent import Agent

if TYPE_CHECKING:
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
        "A subagent's report reaches the session only in the next turn, and some compaction "
        "summaries are encrypted and cannot be shown.",
        "A plan that you accepted into a new session is linked to it only while its file in "
        "`~/.codex/attachments` exists.",
        "Its sandbox cannot reach the daemon or the network. `ohctl brief` and `show` work "
        "there, but `recall`, `recap` and a brief from another machine need your approval.",
        "It skips a hook until you trust it. After `init --hooks`, start `codex` and answer "
        '"Hooks need review". When our hooks are removed, it asks again about those that you '
        "added after them.",
        "It reads a project's settings only if you trust the project.",
        "As a teammate that may edit every file, it runs any command in a sandbox that can write "
        "to its directory, the temporary directory and your `writable_roots`. As one that may "
        "edit nothing and has no `allow`, it runs any command in a read-only sandbox. Allowed "
        "commands run in the sandbox too, so they have the network only if your Codex settings "
        "give it.",
        "Files from before it wrote a `session_meta` header are reported as an unknown format.",
    )
    colour = "cyan"
    resume_word = "resume"
    session_variable = "CODEX_THREAD_ID"
    project_files = ("AGENTS.md", "AGENTS.override.md", ".codex/config.toml")
    reads_anywhere = True
    uses_login_shell = True
    project_settings = (".codex/config.toml", ".codex/hooks.json")
    project_skills = (".agents/skills", ".codex/skills")

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        return [self.command, *extra, "--", prompt]  # Its sandbox lets any command read.

    def own_session(self, env: Mapping[str, str], meta: Mapping[str, object]) -> str | None:
        return str(meta.get("threadId") or "") or super().own_session(env, meta)

    def sessions_in_use(self, process: "psutil.Process", root: str) -> "InUse | None":
        """Codex keeps a rollout open for as long as it works on it."""
        threads = (self.source.segment_of(file.path)[0] for file in process.open_files())
        return dict.fromkeys(filter(None, threads))


AGENT = Codex()
