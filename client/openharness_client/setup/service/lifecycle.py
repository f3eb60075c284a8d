"""Installing, checking and removing the login service."""

import contextlib
import re
from pathlib import Path

from openharness_client.errors import OpenHarnessError
from openharness_client.setup import files, grants
from openharness_client.setup.editing import own_files
from openharness_client.setup.findings import Finding, SetupError, Status, attempt
from openharness_client.setup.record import Service, Setup
from openharness_client.setup.service.launchd import Launchd
from openharness_client.setup.service.manager import Manager, service_environment
from openharness_client.setup.service.systemd import Systemd
from openharness_client.wire import launch

SUBJECT = "service"
MANAGERS = {manager.name: manager for manager in (Systemd(), Launchd())}
_NO_MANAGER = "no user service manager runs here, so clients start the daemon on demand"
_ANY_PATH = "OPENHARNESS_ANY_PATH"
_INIT = "run `openharness init`"


def recover(setup: Setup) -> None:
    """Without a record, the file counts as ours if `init` would write it with some PATH."""
    if setup.record.service:
        return
    env = service_environment(setup.state_dir) | {"PATH": _ANY_PATH}
    for manager in MANAGERS.values():
        with contextlib.suppress(SetupError, OSError):
            if text := files.read(manager.path):
                ours = re.escape(manager.render(grants.command("openharnessd"), env))
                if re.fullmatch(ours.replace(_ANY_PATH, ".*"), text):
                    setup.record.service = _record_of(manager, text)


def install(setup: Setup) -> list[Finding]:
    recover(setup)
    manager = _available_manager()
    if manager is None:
        return [Finding(SUBJECT, "note", _NO_MANAGER)]
    return attempt(SUBJECT, manager.path, lambda: _install(setup, manager) + manager.caveats())


def uninstall(setup: Setup) -> list[Finding]:
    known = setup.record.service
    return attempt(SUBJECT, Path(known.path), lambda: _uninstall(setup, known)) if known else []


def check(setup: Setup) -> list[Finding]:
    manager, known = _available_manager(), setup.record.service
    if manager is None:
        return [Finding(SUBJECT, "note", _NO_MANAGER)]
    if known is None:
        message = "not installed, so clients start the daemon on demand"
        return [Finding(SUBJECT, "note", message, fix=_INIT)]
    if not Path(known.path).exists():
        return [Finding(SUBJECT, "error", "the file is gone", known.path, _INIT)]
    if not manager.is_enabled():
        return [Finding(SUBJECT, "error", "does not start at login", known.path, _INIT)]
    if not manager.is_running():
        fix = f"{_INIT}; if it stops again, {manager.log_hint}"
        return [Finding(SUBJECT, "warning", "enabled, but not running", known.path, fix)]
    message = f"enabled and running under {manager.name}"
    return [Finding(SUBJECT, "ok", message, known.path), *manager.caveats()]


def _available_manager() -> Manager | None:
    return next((manager for manager in MANAGERS.values() if manager.is_available()), None)


def _install(setup: Setup, manager: Manager) -> list[Finding]:
    path, known = manager.path, setup.record.service
    daemon = grants.command("openharnessd")
    old, new = files.read(path), manager.render(daemon, service_environment(setup.state_dir))
    if old not in (None, new) and not (known and files.digest(old or "") == known.digest):
        message = "left alone: you changed it, or it serves another state directory"
        return [Finding(SUBJECT, "warning", message, path, f"to get ours, delete it and {_INIT}")]
    if known and old == new and manager.is_enabled() and manager.is_running():
        return [Finding(SUBJECT, "ok", "already starts the daemon at login", path)]
    status: Status = "planned" if setup.dry_run else "changed"
    findings = [Finding(SUBJECT, status, "starts the daemon now and at every login", path)]
    if setup.dry_run:
        return findings
    if old != new:
        setup.make_folders(path.parent, 0o755)
        own_files.write(path, old, new)
    setup.record.service = _record_of(manager, new)
    setup.save()
    outdated = old not in (None, new)
    restart = outdated and _stop_if_idle(setup)
    manager.activate(restart=restart)
    if outdated and not restart:
        message = "a job is running, so the daemon keeps its old settings until the next login"
        findings.append(Finding(SUBJECT, "note", message))
    return findings


def _record_of(manager: Manager, text: str) -> Service:
    return Service(manager=manager.name, path=str(manager.path), digest=files.digest(text))


def _stop_if_idle(setup: Setup) -> bool:
    try:
        launch.stop(str(setup.state_dir))
    except OpenHarnessError:
        return False
    return True


def _uninstall(setup: Setup, known: Service) -> list[Finding]:
    manager, path = MANAGERS[known.manager], Path(known.path)
    live = not setup.dry_run and manager.is_available()
    if live and (manager.is_enabled() or manager.is_running()):
        manager.deactivate()
    findings = own_files.remove(SUBJECT, path, known.digest, dry_run=setup.dry_run)
    if not setup.dry_run:
        # This link enables a systemd unit. It is still there if no manager was running.
        (path.parent / "default.target.wants" / path.name).unlink(missing_ok=True)
    if live:
        manager.forget()
    setup.record.service = None
    return findings
