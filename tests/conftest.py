import compileall
import shutil
import signal

import psutil
import pytest
from hypothesis import HealthCheck, settings

from tests.support.hosts import SSH, SSHD, Network
from tests.support.leftovers import kill_processes
from tests.support.samples import install_samples
from tests.support.sandbox import CHECKOUT, Sandbox, open_sandbox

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
    """Compile the code once, since each daemon would otherwise compile its own copy of it."""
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
    with open_sandbox(tmp_path / "home", shared_code) as box:
        yield box


@pytest.fixture(scope="session")
def shared_daemon(tmp_path_factory, shared_code):
    with open_sandbox(tmp_path_factory.mktemp("daemon"), shared_code) as box:
        yield box


@pytest.fixture
def project_sandbox(request, tmp_path_factory, shared_daemon):
    """A new home for a test of one project's teams and jobs, which needs no new daemon.

    A test that stops, patches or inspects the daemon also asks for `sandbox`, and gets its own.
    """
    if "sandbox" in request.fixturenames:
        yield request.getfixturevalue("sandbox")
        return
    older_pids = set(psutil.pids())
    # The home outlasts the test, so that the daemon takes no later project for this one, moved.
    box = Sandbox(tmp_path_factory.mktemp("p") / "home")
    box.env["OPENHARNESS_HOME"] = str(shared_daemon.state_dir)
    shared_daemon.start_daemon()
    yield box
    # A job that has not ended, or whose work could not be stored, would show in the next test.
    states = {job["state"] for job in shared_daemon.call("jobs.list", limit=10)}
    if states & {"queued", "running"} or any(shared_daemon.state_dir.glob("jobs/*")):
        shared_daemon.close()
        shutil.rmtree(shared_daemon.state_dir)
    kill_processes(box.home, spared=older_pids)


@pytest.fixture(scope="module")
def samples(tmp_path_factory, shared_code):
    """A sandbox whose home holds the sample files. Tests must not change it."""
    with open_sandbox(tmp_path_factory.mktemp("samples"), shared_code) as box:
        yield install_samples(box)


@pytest.fixture
def network(sandbox, tmp_path):
    """Lets the sandbox reach machines on loopback, through the real ssh and sshd."""
    if not (SSH and SSHD):
        pytest.skip("needs OpenSSH's client and server")
    network = Network(sandbox, tmp_path / "network")
    yield network
    network.close()
