"""The hosts that the user has added."""

import fcntl
import json
import os
import re
from typing import NamedTuple

from openharness_client.errors import InvalidParams, OpenHarnessError
from openharness_client.wire.paths import HOSTS_NAME

# A name holds nothing that ssh takes for an option, or that a shell would run in a ProxyCommand.
NAME = re.compile(r"\w[\w.@+-]{0,254}", re.ASCII)


class Host(NamedTuple):
    name: str
    ohctl: str = "ohctl"
    search_path: str = ""
    """The PATH of a login there, which a command run by ssh lacks."""
    for_agents: bool = False


def added_hosts(state_dir: str) -> dict[str, Host]:
    path = os.path.join(state_dir, HOSTS_NAME)
    try:
        with open(path, "rb") as file:
            hosts = [Host(**fields) for fields in json.load(file)]
        if any(list(map(type, host)) != [str, str, str, bool] for host in hosts):
            raise TypeError("a field has the wrong type")
        return {checked_name(host.name): host for host in hosts}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, RecursionError, InvalidParams) as error:
        raise OpenHarnessError(
            f"{path} is damaged ({error}); delete it and add them again"
        ) from None


def host_named(state_dir: str, name: str) -> Host:
    """A host that was not added works too, if `ohctl` is on the PATH that ssh gets there."""
    return added_hosts(state_dir).get(checked_name(name)) or Host(name)


def checked_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise InvalidParams(f"{name[:80]!r} is no host name; use one from your ssh config")
    return name


def store(state_dir: str, name: str, host: Host | None) -> None:
    """Add or replace a host, or with None remove it."""
    path = os.path.join(state_dir, HOSTS_NAME)
    os.makedirs(state_dir, mode=0o700, exist_ok=True)
    with open(f"{path}.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        hosts = {**added_hosts(state_dir), name: host}
        with open(f"{path}.new", "w") as draft:
            json.dump([each._asdict() for each in hosts.values() if each], draft, indent=2)
        os.replace(draft.name, path)
