"""No client can hold up the others, or make the daemon grow without bound."""

import concurrent.futures
import contextlib
import json
import os
import random
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.conditions import linux_only, patched_python, peak_megabytes
from tests.support.sandbox import Sandbox, wait_until
from tests.support.transcripts import Claude

LISTING = b'{"jsonrpc": "2.0", "id": 1, "method": "sessions.list", "params": {"project": "/p"}}\n'
MOST_MEGABYTES = 250
NOBODY = 65534

AS_NOBODY = f"""
import os, socket, sys
address, state = sys.argv[1:]
os.setgroups([]), os.setgid({NOBODY}), os.setuid({NOBODY})
print(len(os.listdir(os.path.dirname(state))))
for attempt in (lambda: os.listdir(state), lambda: open(state + "/catalog.db")):
    try:
        attempt()
        print("read")
    except PermissionError:
        print("denied")
client = socket.socket(socket.AF_UNIX)
print("denied" if client.connect_ex(address) else client.recv(999).decode().strip())
"""


@pytest.fixture
def busy(sandbox):
    for _ in range(30):
        Claude(sandbox.home, "/p").turn()
    sandbox.start_daemon()
    return sandbox


def is_served(client):
    client.sendall(LISTING)
    return len(json.loads(client.makefile("rb").readline())["result"]) == 20


def send_until_blocked(client, data, most):
    client.settimeout(1)
    with contextlib.suppress(TimeoutError, ConnectionError):
        for _ in range(most):
            client.sendall(data)
        return False
    return True


@linux_only
def test_200_clients_at_once(busy):
    clients = [busy.connect() for _ in range(200)]

    with concurrent.futures.ThreadPoolExecutor(200) as pool:
        served = list(pool.map(lambda client: all(is_served(client) for _ in range(5)), clients))

    assert all(served)
    assert peak_megabytes(busy.daemon_pid()) < MOST_MEGABYTES


@linux_only
def test_ill_behaved_clients_hold_up_nobody(busy):
    silent, deaf, noisy, endless, deep = (busy.connect() for _ in range(5))
    silent.sendall(LISTING[:20])
    assert send_until_blocked(deaf, LISTING * 100, 10_000)
    send_until_blocked(noisy, random.Random(1).randbytes(100_000), 10)
    assert send_until_blocked(endless, b"x" * 1_000_000, 1000)
    deep.sendall(b"[" * 100_000 + b"]" * 100_000 + b"\n")

    assert is_served(busy.connect())
    assert json.loads(deep.recv(1000))["error"]["code"] == -32700
    assert peak_megabytes(busy.daemon_pid()) < MOST_MEGABYTES


@linux_only
def test_many_unfinished_large_requests_share_a_bound(busy):
    clients = [busy.connect() for _ in range(100)]

    with concurrent.futures.ThreadPoolExecutor(100) as pool:
        list(pool.map(lambda client: client.sendall(b"x" * 4_000_000), clients))

    assert is_served(busy.connect())
    assert peak_megabytes(busy.daemon_pid()) < MOST_MEGABYTES


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize("name", ["state", "deep" * 40])
def test_another_user_can_neither_connect_nor_read(name):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chmod(home, 0o755)
        sandbox = Sandbox(home)
        sandbox.env["OPENHARNESS_HOME"] = f"{home}/{name}"
        with contextlib.closing(sandbox):
            address = Path(sandbox.json("status")["socket"])
            attempt = ("python", "-c", AS_NOBODY, address, sandbox.state_dir)
            assert sandbox.run(*attempt).stdout.split() == ["1", "denied", "denied", "denied"]

            address.parent.chmod(0o755)
            address.chmod(0o777)
            assert "serves only the user who started it" in sandbox.run(*attempt).stdout


@linux_only
def test_many_clients_and_huge_first_lines(sandbox):
    written = [Claude(sandbox.home, "/p").prompt("x" * 20_000_000) for _ in range(4)]
    sandbox.run("openharnessd", "--detach")

    def ask(number):
        assert len(sandbox.call("sessions.list", project="/p")) == 4
        sandbox.call("sessions.outline", sessionId=written[number % 4].id)
        return len(psutil.Process(sandbox.daemon_pid()).children())

    with concurrent.futures.ThreadPoolExecutor(20) as pool:
        assert max(pool.map(ask, range(20))) <= 3 + os.cpu_count()
    assert peak_megabytes(sandbox.daemon_pid()) < 100


NO_MORE_THREADS = """import threading
start = threading.Thread.start
def limited(thread):
    if threading.active_count() > 40:
        raise RuntimeError("can't start new thread")
    start(thread)
threading.Thread.start = limited"""


@linux_only
@pytest.mark.parametrize("limit", ["true", "ulimit -v 3145728", "ulimit -n 256", "threads"])
def test_connections_past_the_limit_are_refused_and_the_others_served(sandbox, limit):
    for _ in range(30):
        Claude(sandbox.home, "/p").turn()
    env = patched_python(sandbox, "few", NO_MORE_THREADS) if limit == "threads" else {}
    sandbox.run("sh", "-c", f"{'true' if env else limit} && openharnessd --detach", env=env)
    pid = sandbox.daemon_pid()

    with contextlib.ExitStack() as connections:
        first, *_, last = (connections.enter_context(sandbox.connect()) for _ in range(520))
        last.settimeout(30)

        assert "connections; close some" in json.loads(last.recv(999))["error"]["message"]
        assert "connections; close some" in sandbox.ohctl("sessions", check=False).stderr
        assert is_served(first)

    wait_until(lambda: sandbox.ohctl("sessions", check=False).returncode == 0)
    assert sandbox.daemon_pid() == pid
