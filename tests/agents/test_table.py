"""The manual's table says what the tests really run."""

import json

import pytest

from openharness_agents import AGENTS
from tests.support.sandbox import CHECKOUT

E2E = CHECKOUT / "tests/e2e"


@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
def test_the_tested_version_is_that_of_the_package_which_holds_its_command(agent):
    program = E2E / "node_modules/.bin" / agent.command
    if not program.exists():
        pytest.skip("the agent CLIs are missing: run scripts/set-up-tests")
    pinned = json.loads((E2E / "package.json").read_text())["dependencies"]

    versions = [v for name, v in pinned.items() if f"/{name}/" in str(program.readlink())]

    assert versions == [agent.tested_version]
