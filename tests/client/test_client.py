from openharness_client import Client


def test_dir_lists_the_namespaces(tmp_path):
    names = dir(Client(tmp_path, start=False))

    assert {"sessions", "projects", "usage", "harness", "jobs", "daemon", "rpc"} < set(names)
    assert "call" in names
