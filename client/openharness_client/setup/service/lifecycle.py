"""Installing, checking and removing the login service."""

import contextlib
import re
from pathlib import Path

from openharness_client.errors import OpenHarnessError
from openharness_client.setup import grants
from openharness_client.setup.editing import files, own_files
from openharness_client.setup.findings import Finding, SetupError, Status, attempt
from openharness_client.setup.record import Ledger, Service
from openharness_client.setup.service.launchd import Launchd
from openharness_client.setup.service.manager import Manager, service_environment
from openharness_client.setup.service.systemd import Systemd
from openharness_client.wire import launch

SUBJECT = "service"
MANAGERS = {manager.name: manager for manager in (Systemd(), Launchd())}
_NO_MANAGER = "no user service manager runs here, so clients start the daemon on demand"
_ANY_PATH = "OPENHARNESS_ANY_PATH"
_INIT = "run `openharness init`"


def recover(ledger: Ledger) -> None:
    """Without a record, a file is ours if `init` would write it, whatever PATH it ran with."""
    if ledger.record.service:
        return
    env = service_environment(ledger.state_dir) | {"PATH": _ANY_PATH}
    for manager in MANAGERS.values():
        with contextlib.suppress(SetupError, OSError):
            if text := files.read(manager.path):
                ours = re.escape(manager.render(grants.command("openharnessd"), env))
                if re.fullmatch(ours.replace(_ANY_PATH, ".*"), text):
                    ledger.record.service = _record_of(manager, text)


def install(ledger: Ledger) -> list[Finding]:
    recover(ledger)
    manager = _available_manager()
    if manager is None:
        return [Finding(SUBJECT, "note", _NO_MANAGER)]
    return attempt(SUBJECT, manager.path, lambda: _install(ledger, manager) + manager.caveats())


def uninstall(ledger: Ledger) -> list[Finding]:
    known = ledger.record.service
    return attempt(SUBJECT, Path(known.path), lambda: _uninstall(ledger, known)) if known else []


def check(ledger: Ledger) -> list[Finding]:
    manager, known = _available_manager(), ledger.record.service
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


def _install(ledger: Ledger, manager: Manager) -> list[Finding]:
    path, known = manager.path, ledger.record.service
    daemon = grants.command("openharnessd")
    old, new = files.read(path), manager.render(daemon, service_environment(ledger.state_dir))
    if old not in (None, new) and not (known and files.digest(old or "") == known.digest):
        message = "left alone: you changed it, or it serves another state directory"
        return [Finding(SUBJECT, "warning", message, path, f"to get ours, delete it and {_INIT}")]
    if known and old == new and manager.is_enabled() and manager.is_running():
        return [Finding(SUBJECT, "ok", "already starts the daemon at login", path)]
    status: Status = "planned" if ledger.dry_run else "changed"
    findings = [Finding(SUBJECT, status, "starts the daemon now and at every login", path)]
    if ledger.dry_run:
        return findings
    if old != new:
        ledger.make_folders(path.parent, 0o755)
        own_files.write(path, old, new)
    ledger.record.service = _record_of(manager, new)
    ledger.save()
    outdated = old not in (None, new)
    restart = outdated and _stop_if_idle(ledger)
    manager.activate(restart=restart)
    if outdated and not restart:
        message = "a job is running, so the daemon keeps its old settings until the next login"
        findings.append(Finding(SUBJECT, "note", message))
    return findings


def _record_of(manager: Manager, text: str) -> Service:
    return Service(manager=manager.name, path=str(manager.path), digest=files.digest(text))


def _stop_if_idle(ledger: Ledger) -> bool:
    try:
        launch.stop(str(ledger.state_dir))
    except OpenHarnessError:
        return False
    return True


def _uninstall(ledger: Ledger, known: Service) -> list[Finding]:
    manager, path = MANAGERS[known.manager], Path(known.path)
    live = not ledger.dry_run and manager.is_available()
    if live and (manager.is_enabled() or manager.is_running()):
        manager.deactivate()
    findings = own_files.remove(SUBJECT, path, known.digest, dry_run=ledger.dry_run)
    if not ledger.dry_run:
        # systemd's mark of an enabled unit, in case no manager was there to remove it.
        (path.parent / "default.target.wants" / path.name).unlink(missing_ok=True)
    if live:
        manager.forget()
    ledger.record.service = None
    return findings
