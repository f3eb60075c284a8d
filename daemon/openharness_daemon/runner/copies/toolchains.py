"""Makes the tools that run in a copy use the copy's code, and leave the user's alone.

A Python virtual environment names its own place and, with an editable install, the checkout's.
A copied environment is therefore pointed at the copy. An environment that was not copied, because
it is too large or lies outside the project, gets a thin stand-in that imports its packages.
"""

import contextlib
import os
import re
import shlex
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

# These variables name one place for the installed packages or the build output of every checkout.
_SHARED = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "GOWORK")
# Without these, Poetry and Pipenv would install into the system's Python, or into a cache.
_IN_PROJECT = {
    "POETRY_VIRTUALENVS_CREATE": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "PIPENV_VENV_IN_PROJECT": "1",
}
# Installing packages would also install git hooks, which a copy has no use for.
_NO_HOOKS = {"HUSKY": "0", "HUSKY_SKIP_INSTALL": "1", "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1"}
_INSTALLS = [
    f"{pyenv}lib/python*/*-packages/{name}"
    for pyenv in ("", "versions/*/")
    for name in ("*.pth", "__editable__*_finder.py")
]
_INSTALL_FILES = ("*.pth", "*.egg-link", "_*.py")
# The second form is for a path that is too long for the first, or holds a space.
_SHEBANG = re.compile(rb"#!.*/(?:python|pypy)[\d.]*.*\n|#!/bin/sh\n'''exec' .*\n' '''\n")


def for_copy(env: Mapping[str, str], project: Path, top: Path, copy_top: Path) -> dict[str, str]:
    """The environment for commands in `copy_top`, which is a copy of the repository at `top`."""
    result = {name: value for name, value in env.items() if name not in _SHARED}
    result |= _IN_PROJECT | _NO_HOOKS
    marks = [
        *top.glob("*/pyvenv.cfg"),
        *project.glob("*/pyvenv.cfg"),
        *project.glob("*/*/pyvenv.cfg"),
    ]
    places = {mark.parent: copy_top / mark.parent.relative_to(top) for mark in marks}
    venvs = {venv: copy for venv, copy in places.items() if copy.parent.is_dir()}
    active = Path(env.get("VIRTUAL_ENV", ""))
    if active.is_absolute() and (active / "pyvenv.cfg").is_file():
        inside = (copy for venv, copy in venvs.items() if venv.samefile(active))
        venvs[active] = next(inside, copy_top.parent / "venv")
        result["VIRTUAL_ENV"] = str(venvs[active])
    for venv, copy in venvs.items():
        if not os.path.lexists(copy):
            _borrow(venv, copy, top, copy_top)
    if sources := _editable_outside_venvs(env, top):
        result["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *sources]))
    for name in _SEARCH_PATHS & result.keys():
        moved = (_moved(entry, venvs | {top: copy_top}) for entry in result[name].split(os.pathsep))
        result[name] = os.pathsep.join(moved)
    if "PATH" in env:  # A folder of tools may have been left out of the copy.
        entries = f"{result['PATH']}{os.pathsep}{env['PATH']}".split(os.pathsep)
        result["PATH"] = os.pathsep.join(dict.fromkeys(entries))
    return result


def _editable_outside_venvs(env: Mapping[str, str], top: Path) -> list[str]:
    """The checkout's folders that a Python on PATH, or `pip install --user`, imports from."""
    prefixes = [Path(entry).parent for entry in env.get("PATH", "").split(os.pathsep)]
    prefixes = [at for at in prefixes if at.is_absolute() and str(at) != env.get("VIRTUAL_ENV")]
    if user_base := env.get("PYTHONUSERBASE"):
        prefixes.append(Path(user_base))
    elif home := env.get("HOME"):
        prefixes += [Path(home, ".local"), *Path(home).glob("Library/Python/*")]
    files = (file for at in prefixes for pattern in _INSTALLS for file in at.glob(pattern))
    found: list[Path] = []
    for file in files:
        with contextlib.suppress(OSError):
            for line in os.fsdecode(file.read_bytes()).splitlines():
                if line.startswith("MAPPING"):  # setuptools lists each package with its folder.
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


def relocate(venv: Path, copy: Path, top: Path, copy_top: Path) -> None:
    """Point `copy`, which has the files of `venv`, at itself and at the code in `copy_top`."""
    python = shlex.quote(str(copy / "bin/python"))
    shebang = os.fsencode(f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n")
    names = b"|".join(re.escape(bytes(name)) for name in {venv, venv.resolve()})
    # Pythons differ in how `activate` quotes the path, and newer ones do so only where needed.
    as_word = re.compile(
        rb"""(?:(['"])(?:%b)\1|%b|%b)""" % (names, re.escape(_quoted(venv)), names)
    )
    for program in _regular_files(copy, "bin/*"):
        with open(program, "rb") as file:
            is_script = file.read(2) == b"#!" or program.name.startswith("activate")
        content = program.read_bytes() if is_script else b""
        if found := _SHEBANG.match(content):
            _rewrite(program, shebang + content[found.end() :])
        elif program.name.startswith("activate"):
            _rewrite(program, as_word.sub(lambda _: _quoted(copy), content))
    # An editable install is a path in a .pth file, or in a module that such a file imports.
    in_checkout = re.compile(rb"%b(?![^/'\"\r\n])" % re.escape(bytes(top)))
    for file_name in _INSTALL_FILES:
        for install in _regular_files(copy, f"lib/*/site-packages/{file_name}"):
            content, count = in_checkout.subn(lambda _: bytes(copy_top), install.read_bytes())
            if count:
                _rewrite(install, content)


def _quoted(path: Path) -> bytes:
    """Nushell's script needs quotes around a plain path too, which `shlex.quote` leaves out."""
    return b"'%b'" % bytes(path).replace(b"'", b"""'"'"'""")


def _regular_files(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob(pattern) if path.is_file() and not path.is_symlink()]


def _rewrite(file: Path, content: bytes) -> None:
    file.chmod(file.stat().st_mode | stat.S_IWUSR)
    file.write_bytes(content)


def _borrow(venv: Path, copy: Path, top: Path, copy_top: Path) -> None:
    """Nothing in the stand-in links to the original, so no installer can write through to it."""
    (copy / "bin").mkdir(parents=True)
    (copy / ".gitignore").write_text("*\n")
    shutil.copy(venv / "pyvenv.cfg", copy)
    for program in filter(Path.is_file, venv.glob("bin/*")):
        if program.is_symlink() and not program.resolve().is_relative_to(venv.resolve()):
            (copy / "bin" / program.name).symlink_to(program.resolve())
        else:
            shutil.copy(program, copy / "bin")
    packages = {found: copy / found.relative_to(venv) for found in venv.glob("lib/*/site-packages")}
    for borrowed, own in packages.items():
        own.mkdir(parents=True, exist_ok=True)
        for file in (file for name in _INSTALL_FILES for file in borrowed.glob(name)):
            if file.suffix == ".pth" or bytes(top) in file.read_bytes():
                shutil.copy(file, own)
    relocate(venv, copy, top, copy_top)
    for borrowed, own in packages.items():
        (own / "0-borrowed.pth").write_bytes(bytes(borrowed) + b"\n")  # It must load first.
