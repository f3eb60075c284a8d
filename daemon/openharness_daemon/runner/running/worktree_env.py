"""Makes the tools that run in a worktree use the worktree's code, and leave the user's alone.

A virtual environment with an editable install imports the user's checkout wherever it is run, and
`poetry install` or `pip install -e` in a worktree would point it at the worktree for good. So the
worktree gets a thin environment of its own, which borrows the packages of the user's.
"""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

# These name one place for the installed packages or the build output of every checkout.
_SHARED = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "GOWORK")
# Otherwise these would install into the system's Python, or leave an environment in a cache.
_IN_PROJECT = {
    "POETRY_VIRTUALENVS_CREATE": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "PIPENV_VENV_IN_PROJECT": "1",
}
# Installing packages would also install git hooks, which all worktrees share with the user.
_NO_HOOKS = {"HUSKY": "0", "HUSKY_SKIP_INSTALL": "1", "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1"}
_INSTALLS = [
    f"{pyenv}lib/python*/*-packages/{name}"
    for pyenv in ("", "versions/*/")
    for name in ("*.pth", "__editable__*_finder.py")
]
# The second form is for a path that is too long for the first, or holds a space.
_SHEBANG = re.compile(rb"#!.*/(?:python|pypy)[\d.]*.*\n|#!/bin/sh\n'''exec' .*\n' '''\n")


def for_worktree(env: Mapping[str, str], project: Path, cwd: Path) -> dict[str, str]:
    """The environment for commands in `cwd`, the project's counterpart in a worktree."""
    depth = next(n for n, at in enumerate((cwd, *cwd.parents)) if os.path.lexists(at / ".git"))
    top, worktree = (project, *project.parents)[depth], (cwd, *cwd.parents)[depth]
    result = {name: value for name, value in env.items() if name not in _SHARED}
    result |= _IN_PROJECT | _NO_HOOKS
    marks = [
        *top.glob("*/pyvenv.cfg"),
        *project.glob("*/pyvenv.cfg"),
        *project.glob("*/*/pyvenv.cfg"),
    ]
    places = {mark.parent: worktree / mark.parent.relative_to(top) for mark in marks}
    venvs = {venv: copy for venv, copy in places.items() if copy.parent.is_dir()}
    active = Path(env.get("VIRTUAL_ENV", ""))
    if active.is_absolute() and (active / "pyvenv.cfg").is_file():
        inside = (copy for venv, copy in venvs.items() if venv.samefile(active))
        venvs[active] = next(inside, cwd / ".venv-active")
        result["VIRTUAL_ENV"] = str(venvs[active])
    for venv, copy in venvs.items():
        if not os.path.lexists(copy):
            _borrow(venv, copy, top, worktree)
    if sources := _editable_outside_venvs(env, top):
        result["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *sources]))
    for name in _SEARCH_PATHS & result.keys():
        moved = (_moved(entry, venvs | {top: worktree}) for entry in result[name].split(os.pathsep))
        result[name] = os.pathsep.join(moved)
    if "PATH" in env:  # an ignored folder of tools is only in the user's checkout
        entries = f"{result['PATH']}{os.pathsep}{env['PATH']}".split(os.pathsep)
        result["PATH"] = os.pathsep.join(dict.fromkeys(entries))
    return result


def _editable_outside_venvs(env: Mapping[str, str], top: Path) -> list[str]:
    """The checkout's folders that conda's Python, or another on PATH, imports from."""
    prefixes = [Path(entry).parent for entry in env.get("PATH", "").split(os.pathsep)]
    prefixes = [at for at in prefixes if at.is_absolute() and str(at) != env.get("VIRTUAL_ENV")]
    files = (file for at in prefixes for pattern in _INSTALLS for file in at.glob(pattern))
    found: list[Path] = []
    for file in files:
        with contextlib.suppress(OSError):
            for line in os.fsdecode(file.read_bytes()).splitlines():
                if line.startswith("MAPPING"):  # setuptools lists each package with its folder
                    found += (Path(at).parent for at in re.findall("'(/[^']*)'", line))
                elif line.startswith("/"):
                    found.append(Path(line))
    return [str(folder) for folder in dict.fromkeys(found) if folder.is_relative_to(top)]


def _moved(entry: str, places: Mapping[Path, Path]) -> str:
    for old, new in places.items() if os.path.isabs(entry) else ():
        for path in (Path(entry), Path(os.path.realpath(entry))):
            if path.is_relative_to(old):
                return str(new / path.relative_to(old))
    return entry


def _borrow(venv: Path, copy: Path, top: Path, worktree: Path) -> None:
    """Nothing in the copy links to the original, so no installer can write through to it."""
    (copy / "bin").mkdir(parents=True)
    (copy / ".gitignore").write_text("*\n")
    shutil.copy(venv / "pyvenv.cfg", copy)
    python = shlex.quote(str(copy / "bin/python"))
    shebang = os.fsencode(f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n")
    # Pythons differ in how `activate` quotes the path, and newer ones do so only where needed.
    as_word = re.compile(rb"""(['"]?)%b\1""" % re.escape(bytes(venv)))
    # Not `shlex.quote`: Nushell's script needs quotes around a plain path too.
    quoted_copy = b"'%b'" % bytes(copy).replace(b"'", b"""'"'"'""")
    for program in filter(Path.is_file, venv.glob("bin/*")):
        own = copy / "bin" / program.name
        if program.is_symlink() and not program.resolve().is_relative_to(venv.resolve()):
            own.symlink_to(program.resolve())
            continue
        content = program.read_bytes()
        if found := _SHEBANG.match(content):
            content = shebang + content[found.end() :]
        elif program.name.startswith("activate"):
            content = as_word.sub(lambda _: quoted_copy, content)
        own.write_bytes(content)
        shutil.copymode(program, own)
    # An editable install is a path in a .pth file, or in a module that such a file imports.
    not_venv = re.escape(bytes(venv))
    in_checkout = re.compile(rb"(?!%b/)%b(?![^/'\"\r\n])" % (not_venv, re.escape(bytes(top))))
    for packages in venv.glob("lib/*/site-packages"):
        own = copy / packages.relative_to(venv)
        own.mkdir(parents=True)
        for file in (*packages.glob("*.pth"), *packages.glob("_*.py")):
            content, moves = in_checkout.subn(lambda _: bytes(worktree), file.read_bytes())
            if moves or file.suffix == ".pth":
                (own / file.name).write_bytes(content)
        with open(own / "0-borrowed.pth", "ab") as first:  # the others may import from it
            first.write(bytes(packages) + b"\n")
