"""Files that are ours as a whole. One that the user wrote or changed is never touched."""

from pathlib import Path

from openharness_agents.contract.launching.registration import WholeFile
from openharness_client.setup import files
from openharness_client.setup.findings import Finding, SetupError
from openharness_client.setup.record import OwnFile, Scope, Setup


def install(setup: Setup, scope: Scope, wanted: WholeFile) -> list[Finding]:
    path, known = wanted.path, setup.record.own_files.get(str(wanted.path))
    old = files.read(path)
    if old == wanted.text:
        return [Finding(scope.agent, "ok", f"already {wanted.purpose}", path)]
    if old is not None and not (known and files.digest(old) == known.digest):
        fix = "to get ours instead, delete it and run `openharness init`"
        return [Finding(scope.agent, "note", "left alone: you wrote or changed it", path, fix)]
    if setup.dry_run:
        return [Finding(scope.agent, "planned", wanted.purpose, path)]
    setup.make_folders(path.parent, 0o777 if scope.project else 0o700)
    write(path, old, wanted.text)
    setup.record.own_files[str(path)] = OwnFile(scope=scope, digest=files.digest(wanted.text))
    setup.save()
    return [Finding(scope.agent, "changed", wanted.purpose, path)]


def uninstall(setup: Setup, path: Path) -> list[Finding]:
    known = setup.record.own_files[str(path)]
    findings = remove(known.scope.agent, path, known.digest, dry_run=setup.dry_run)
    del setup.record.own_files[str(path)]
    setup.save()
    return findings


def remove(subject: str, path: Path, digest: str, *, dry_run: bool) -> list[Finding]:
    old = files.read(path)
    if old is None:
        return []
    if files.digest(old) != digest:
        return [Finding(subject, "note", "left alone: you changed it", path)]
    if not dry_run:
        write(path, old, None)
    return [Finding(subject, "planned" if dry_run else "changed", "removed", path)]


def write(path: Path, old: str | None, new: str | None) -> None:
    if not files.replace(path, old, new, 0o644):
        raise SetupError("another program changed it just now", fix="run this again")
