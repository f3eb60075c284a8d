import compileall
import shutil
import signal

import psutil
import pytest
from hypothesis import HealthCheck, settings

from tests.support.hosts import SSH, SSHD, Network
from tests.support.installation import CHECKOUT
from tests.support.leftovers import kill_processes
from tests.support.samples import install_samples
from tests.support.sandbox import Sandbox

pytest_plugins = ["tests.support.run_folder"]

# Every test in these is slow. Any other test is slow if it has the `slow` marker.
SLOW_PATHS = ("e2e", "faults", "fuzz", "client/hosts", "client/upgrade", "test_packaging.py")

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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """With no path and no `-m`, only the quick tests run."""
    slow_paths = tuple(f"tests/{path}" for path in SLOW_PATHS)
    for item in items:
        if item.nodeid.startswith(slow_paths):
            item.add_marker("slow")
    if config.args_source != config.ArgsSource.ARGS and not config.option.markexpr:
        config.option.markexpr = "not slow"


@pytest.fixture(scope="session")
def shared_code(tmp_path_factory):
    """One copy of the packages, for the daemons of many tests to run from."""
    folder = tmp_path_factory.mktemp("code")
    for package in CHECKOUT.glob("*/openharness_*/"):
        shutil.copytree(package, folder / package.name)
    return folder


@pytest.fixture
def sandbox(tmp_path, shared_code):
    older_pids = set(psutil.pids())
    box = Sandbox(tmp_path / "home", shared_code=shared_code)
    yield box
    try:
        box.close()
    finally:
        # An agent's CLI leaves servers running, and a killed daemon leaves its teammates.
        kill_processes(box.home, spared=older_pids)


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
