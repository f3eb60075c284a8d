"""Rules for the source as a whole. Above all, an agent is one folder and one line."""

import ast
import re
from pathlib import Path

from openharness_agents import AGENTS

CHECKOUT = Path(__file__).parents[1]
TABLE = CHECKOUT / "agents/openharness_agents/__init__.py"
FOLDERS = {TABLE.with_name(name.replace("-", "_")) for name in AGENTS}
NAMES = {agent.command for agent in AGENTS.values()}
# Teams are kept in one agent's format, whichever agents run them.
TEAM_FILES = re.compile(r"\.claude/(agents|commands)")


def words_of_code(source):
    """Its identifiers and its strings, but for sentences and the value of a DEFAULT_."""
    waiting = [ast.parse(source)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Assign) and "DEFAULT_" in ast.unparse(node.targets[0]):
            continue
        waiting += ast.iter_child_nodes(node)
        for _, value in ast.iter_fields(node):
            if isinstance(value, str) and " " not in value and not TEAM_FILES.match(value):
                yield from map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", value))


def test_no_code_outside_an_agents_folder_names_an_agent():
    naming = {
        str(path.relative_to(CHECKOUT)): named
        for package in ("agents", "client", "daemon", "mcp_shim")
        for path in (CHECKOUT / package).rglob("*.py")
        if path != TABLE and FOLDERS.isdisjoint(path.parents)
        if (named := NAMES.intersection(words_of_code(path.read_text())))
    }
    assert naming == {}


def test_that_check_sees_values_variables_identifiers_and_imports():
    for source in ('x == "codex"', 'env["CODEX_HOME"]', "class CodexTurn: ...", "import a.codex"):
        assert "codex" in words_of_code(source)


def test_no_pattern_repeats_a_plain_group_possessively():
    """Before Python 3.11.5, as on Debian 12, that matches wrongly. An atomic group is right."""
    repeats = [
        (path.name, line)
        for package in ("agents", "client", "daemon", "mcp_shim")
        for path in (CHECKOUT / package).rglob("*.py")
        for line in path.read_text().splitlines()
        if re.search(r"\)[*+?]\+", line)
    ]
    assert repeats
    assert [(name, line) for name, line in repeats if "(?>" not in line] == []
