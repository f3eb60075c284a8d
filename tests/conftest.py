import compileall
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.hosts import SSH, SSHD, Network
from tests.support.installation import CHECKOUT
from tests.support.samples import install_samples
from tests.support.sandbox import Sandbox

# A run that was started in the background ignores Ctrl-C, and so would the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_sessionstart():
    """A daemon runs from a copy of the code, where it would compile anew in every test."""
    for package in CHECKOUT.glob("*/openharness_*/"):
        compileall.compile_dir(package, quiet=2)


@pytest.fixture
def sandbox(tmp_path):
    box = Sandbox(tmp_path / "home")
    yield box
    box.close()


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A sandbox whose home holds the sample files. Tests must not change it."""
    box = install_samples(Sandbox(tmp_path_factory.mktemp("samples")))
    yield box
    box.close()


@pytest.fixture
def network(sandbox, tmp_path):
    """Lets the sandbox reach machines on loopback, through the real ssh and sshd."""
    if not (SSH and SSHD):
        pytest.skip("needs OpenSSH's client and server")
    network = Network(sandbox, tmp_path / "network")
    yield network
    network.close()
