"""OpenCode."""

from openharness_agents.contract.agent import Agent


class OpenCode(Agent):
    name = command = "opencode"
    label = "OpenCode"
    matched_by = "workspace-field"
    colour = "green"
    tested_version = "1.19.5"
    lacks = (
        "Sessions from before version 1.2 are listed once OpenCode has moved them into its "
        "database.",
        "`OPENCODE_DB` is followed if it is an absolute path or a name like `opencode-work.db`.",
        "While it waits for a permission, or for a limit to reset, its session shows as working.",
        "It does not tell a command or an MCP server which session is calling, so the newest "
        "session of its directory is taken for its own.",
        "Search covers a very long tool result only as far as the database holds it.",
    )

    def resume_command(self, session_id: str) -> list[str]:
        return [self.command, "--session", session_id]


AGENT = OpenCode()
