"""An invented agent that keeps all its sessions in one SQLite database."""

from openharness_agents.contract.agent import Agent


class Notebook(Agent):
    name = "notebook"
    label = "Notebook"
    command = "notebook"


AGENT = Notebook()
