"""What the daemon needs to know about an agent."""


class Agent:
    name: str
    aliases: tuple[str, ...] = ()
    label: str
    command: str
    home_folder: str
    project_settings: tuple[str, ...] = ()
    """The files in a project that can give the agent hooks or MCP servers."""
    project_skills: tuple[str, ...] = ()
    model_aliases: tuple[str, ...] = ()
    """Model names that only this agent takes."""
    routine_model = "inherit"
    """The model for repetitive work."""
