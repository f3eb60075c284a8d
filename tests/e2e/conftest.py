import contextlib
import os

import pytest

from tests.e2e.harness import APIS, Agents, why_unavailable
from tests.e2e.mocks.server import MockServer


@pytest.fixture
def agents(sandbox):
    """The real agent CLIs on the sandbox's PATH, each talking to a mock of its own."""
    if reason := why_unavailable():
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    with contextlib.ExitStack() as stack:
        mocks = {agent: stack.enter_context(MockServer(api)) for agent, api in APIS.items()}
        yield Agents(sandbox, mocks)
