"""Reads dependency files. They are parsed and never run, not even a setup.py."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterable
from typing import Any
from xml.etree import ElementTree

from openharness_daemon.builder.analysis.listing import Listing
from openharness_daemon.builder.analysis.model import Package, parent
from openharness_daemon.builder.analysis.sources import folder_kind

_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[(<>=!~;@#\\])")
_FOR_DEVELOPMENT = re.compile(r"dev|test|lint|doc|\bci\b")
_XML_DECLARATION = re.compile(r"^\s*<\?xml[^>]*>")
_GRADLE_COMMENT = re.compile(r"(?m)^\s*//.*$")
_GRADLE_COORDINATE = re.compile(
    r"""["']([\w.-]+):([\w.-]+)[:"']|group\s*[:=]\s*["']([\w.-]+)["'],\s*name\s*[:=]\s*["']([\w.-]+)"""
)


def read_packages(listing: Listing) -> list[Package]:
    """Every dependency file of the project's own code, the outermost first."""
    packages = []
    for path in listing.paths:
        match = _FILE_NAMES.search(path) if path.endswith(_ENDINGS) else None
        if not match or folder_kind(parent(path)) != "code":
            continue
        if path.endswith("/setup.py") and f"{parent(path)}/__init__.py" in listing:
            continue  # Inside a package, this is an ordinary module.
        ecosystem, read = next(
            (ecosystem, read)
            for pattern, ecosystem, read in _READERS
            if re.fullmatch(pattern, match[1])
        )
        package = Package(path, ecosystem)
        try:
            read(package, listing.text(path))
        except (ValueError, SyntaxError, RecursionError, configparser.Error) as error:
            cause = " ".join(str(error).split())[:200]
            listing.warn(path, f"cannot be parsed, so its dependencies are unknown: {cause}")
        if not _is_loader_hint(package):
            packages.append(package)
    _demote_requirements_of_libraries(packages)
    return sorted(packages, key=lambda package: (package.path.count("/"), not package.name))


def _is_loader_hint(package: Package) -> bool:
    """A nested package.json that is bare, or named `library/subpath`, says how to load a folder."""
    slashes_in_a_name = 1 if package.name.startswith("@") else 0
    is_subpath = package.name.count("/") > slashes_in_a_name
    is_bare = not (package.runtime or package.scripts) and (is_subpath or not package.name)
    return package.ecosystem == "node" and "/" in package.path and is_bare


def _demote_requirements_of_libraries(packages: list[Package]) -> None:
    """A published package declares what it needs, so its requirements files are for its tools."""
    libraries = {
        package.directory
        for package in packages
        if package.ecosystem == "python" and package.published and package.runtime
    }
    for package in packages:
        if package.path.endswith(".txt") and package.directory in libraries:
            package.development |= package.runtime
            package.runtime = set()


def _at(data: object, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _table(data: object, *keys: str) -> dict[str, Any]:
    value = _at(data, *keys)
    return value if isinstance(value, dict) else {}


def _text(data: object, *keys: str) -> str:
    value = _at(data, *keys)
    words = value.encode(errors="replace").decode().split() if isinstance(value, str) else []
    return " ".join(words)[:300]


def _json_object(text: str) -> dict[str, Any]:
    data = json.loads(text)
    if not isinstance(data, dict):
        raise ValueError("it is not a JSON object")
    return data


def _names(table: Iterable[str]) -> set[str]:
    return {name.lower() for name in table if name.isprintable()}


def _requirements(lines: object) -> set[str]:
    listed = lines if isinstance(lines, list | tuple | dict) else ()
    matches = (_REQUIREMENT.match(line) for line in listed if isinstance(line, str))
    return {re.sub(r"[-_.]+", "-", match[1]).lower() for match in matches if match} - {"python"}


def _go_mod(package: Package, text: str) -> None:
    block = ""
    for line in text.splitlines():
        words = line.partition("//")[0].replace("(", " ( ").replace('"', "").split()
        if words[1:] == ["("] or words == [")"]:
            block = "" if words == [")"] else words[0]
            continue
        match [block, *words] if block else words:
            case ["module", name]:
                package.name = name
            case ["go", version]:
                package.requires = f"Go {version}"
            case ["require", name, _] if "// indirect" not in line:
                package.runtime.add(name.lower())
    package.published = "." in package.name.partition("/")[0]
    if not package.name:
        raise ValueError("it has no module line")


def _package_json(package: Package, text: str) -> None:
    data = _json_object(text)
    package.name, package.description = _text(data, "name"), _text(data, "description")
    package.runtime = _names(_table(data, "dependencies"))
    package.development = _names(_table(data, "devDependencies") | _table(data, "peerDependencies"))
    package.scripts = {name: _text(data, "scripts", name) for name in _table(data, "scripts")}
    package.tools = {_text(data, "packageManager").partition("@")[0]}
    package.entry = _text(data, "main") or str(data.get("exports") or "")[:300]
    package.workspace, package.executable = "workspaces" in data, "bin" in data
    package.published = not data.get("private") and bool({"exports", "types", "files"} & {*data})
    if "/" in package.path and data.get("version") == "0.0.0":
        package.published = False  # It is shared within its workspace, and never released.
    if node := _text(data, "engines", "node"):
        package.requires = f"Node {node}"


def _pyproject(package: Package, text: str) -> None:
    data = tomllib.loads(text)
    project, tool = _table(data, "project"), _table(data, "tool")
    poetry = _table(tool, "poetry")
    package.name = _text(project, "name") or _text(poetry, "name")
    package.description = _text(project, "description") or _text(poetry, "description")
    package.runtime = _requirements(project.get("dependencies") or poetry.get("dependencies"))
    environments = _table(tool, "hatch", "envs")
    groups = [
        *_table(project, "optional-dependencies").values(),
        *_table(data, "dependency-groups").values(),
        *_table(tool, "pdm", "dev-dependencies").values(),
        *(_at(group, "dependencies") for group in _table(poetry, "group").values()),
        *(_at(environment, "dependencies") for environment in environments.values()),
        poetry.get("dev-dependencies"),
        _at(tool, "uv", "dev-dependencies"),
    ]
    package.development = set().union(*map(_requirements, groups))
    package.scripts = {
        name: str(script) for name, script in _table(environments, "default", "scripts").items()
    }
    package.test_option = _test_option(data)
    package.tools = set(tool)
    if {"files", "packages", "modules"} & _table(tool, "mypy").keys():
        package.tools.add("mypy.files")
    package.workspace = "workspace" in _table(tool, "uv")
    package.executable = bool(project.get("scripts") or poetry.get("scripts"))
    package.published = "classifiers" in project or "classifiers" in poetry
    if python := _text(project, "requires-python") or _text(poetry, "dependencies", "python"):
        package.requires = f"Python {python}"


def _test_option(data: dict[str, Any]) -> str:
    options = [
        f"{flag} {name}"
        for flag, table in (
            ("--group", _table(data, "dependency-groups")),
            ("--extra", _table(data, "project", "optional-dependencies")),
        )
        for name, members in table.items()
        if "pytest" in _requirements(members) and re.fullmatch(r"\w[\w.-]*", name)
    ]
    return "--group dev" if "--group dev" in options else next(iter(options), "")


def _requirements_txt(package: Package, text: str) -> None:
    for_development = _FOR_DEVELOPMENT.search(package.path.rpartition("/")[2])
    names = package.development if for_development else package.runtime
    names |= _requirements(text.splitlines())


def _pipfile(package: Package, text: str) -> None:
    data = tomllib.loads(text)
    package.runtime = _requirements(data.get("packages"))
    package.development = _requirements(data.get("dev-packages"))


def _setup_cfg(package: Package, text: str) -> None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    data = {section: dict(parser[section]) for section in parser.sections()}
    package.name = _text(data, "metadata", "name")
    package.description = _text(data, "metadata", "description")
    package.runtime = _requirements((_at(data, "options", "install_requires") or "").splitlines())
    extras = "\n".join(_table(data, "options.extras_require").values())
    package.development = _requirements(extras.splitlines())
    package.tools = {section.removeprefix("tool:") for section in data}
    package.published = bool(_at(data, "metadata", "classifiers"))
    package.executable = "console_scripts" in _table(data, "options.entry_points")


def _setup_py(package: Package, text: str) -> None:
    nodes = list(ast.walk(ast.parse(text)))
    assigned = {ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}
    given = {node.arg: node.value for node in nodes if isinstance(node, ast.keyword)}

    def strings(argument: str) -> list[str]:
        node = given.get(argument)
        node = assigned.get(node.id) if isinstance(node, ast.Name) else node
        parts = node.values if isinstance(node, ast.Dict) else [node] if node else []
        constants = (n for part in parts for n in ast.walk(part) if isinstance(n, ast.Constant))
        return [_text(constant.value) for constant in constants]

    package.name = next(iter(strings("name")), "")
    package.description = next(iter(strings("description")), "")
    package.runtime = _requirements(strings("install_requires"))
    package.development = _requirements(strings("extras_require") + strings("tests_require"))
    package.published, package.executable = "classifiers" in given, "console_scripts" in text


def _cargo(package: Package, text: str) -> None:
    data = tomllib.loads(text)
    package.name = _text(data, "package", "name")
    package.description = _text(data, "package", "description")
    for table in [data, _table(data, "workspace"), *_table(data, "target").values()]:
        package.runtime |= _names(_table(table, "dependencies"))
        package.development |= _names(_table(table, "dev-dependencies"))
    package.workspace, package.executable = "workspace" in data, "bin" in data
    package.published = bool(package.description) and _at(data, "package", "publish") is not False
    if version := _text(data, "package", "rust-version"):
        package.requires = f"Rust {version}"
    elif edition := _text(data, "package", "edition"):
        package.requires = f"Rust edition {edition}"


def _pom(package: Package, text: str) -> None:
    root = ElementTree.fromstring(_XML_DECLARATION.sub("", text))
    package.name = _text(root.findtext("{*}artifactId"))
    package.description = _text(root.findtext("{*}description"))
    for entry in [*root.iterfind("{*}dependencies/{*}dependency"), *root.iterfind("{*}parent")]:
        name = ":".join(_text(entry.findtext(f"{{*}}{tag}")) for tag in ("groupId", "artifactId"))
        for_tests = _text(entry.findtext("{*}scope")) == "test"
        (package.development if for_tests else package.runtime).add(name.lower())
    package.tools = {_text(name.text) for name in root.iterfind(".//{*}plugin/{*}artifactId")}
    package.workspace = root.find("{*}modules") is not None
    package.published = root.find("{*}distributionManagement") is not None
    for tag in ("java.version", "maven.compiler.release", "maven.compiler.source", "source"):
        if (version := _text(root.findtext(f".//{{*}}{tag}")))[:1].isdigit():
            package.requires = f"Java {version}"
            break


def _gradle(package: Package, text: str) -> None:
    text = _GRADLE_COMMENT.sub("", text)
    for line in text.splitlines():
        names = package.development if line.lstrip().startswith("test") else package.runtime
        for groups in _GRADLE_COORDINATE.findall(line):
            if "." in (name := ":".join(filter(None, groups))) or name == "junit:junit":
                names.add(name.lower())
    package.runtime |= set(re.findall(r"""\bid[ (]["'](org\.springframework\.boot)""", text))
    package.tools = {tool for tool in ("spotless", "checkstyle", "ktlint") if tool in text}
    package.published = "maven-publish" in text or "java-library" in text
    if match := re.search(r"(?:sourceCompatibility|JavaLanguageVersion)\D{1,30}(\d[\d._]*)", text):
        package.requires = "Java " + match[1].replace("_", ".")
    if match := re.search(r"""(?m)^rootProject\.name\s*=\s*["']([\w. -]+)["']""", text):
        package.name = match[1]
    if match := re.search(r"""(?m)^description\s*=\s*["'](.+)["']""", text):
        package.description = _text(match[1])


def _gradle_catalog(package: Package, text: str) -> None:
    for entry in _table(tomllib.loads(text), "libraries").values():
        name = _text(entry) or _text(entry, "module")
        name = name or f"{_text(entry, 'group')}:{_text(entry, 'name')}"
        package.runtime.add(":".join(name.lower().split(":")[:2]))


def _gemfile(package: Package, text: str) -> None:
    names = package.runtime
    for line in map(str.strip, text.splitlines()):
        if line.startswith("group") or line == "end":
            names = package.development if _FOR_DEVELOPMENT.search(line) else package.runtime
        elif match := re.match(r"""(?:gem|\w+\.add_(\w*)dependency)[ (]+["']([\w.-]+)""", line):
            (package.development if match[1] == "development_" else names).add(match[2].lower())
    package.published = package.path.endswith(".gemspec")


def _composer(package: Package, text: str) -> None:
    data = _json_object(text)
    package.name, package.description = _text(data, "name"), _text(data, "description")
    # These names are left over from a project's template.
    if package.name in ("laravel/laravel", "symfony/skeleton"):
        package.name = package.description = ""
    package.runtime = {name for name in _names(_table(data, "require")) if "/" in name}
    package.development = _names(_table(data, "require-dev"))
    package.scripts = {name: str(script) for name, script in _table(data, "scripts").items()}
    package.published = data.get("type") == "library"
    if php := _text(data, "require", "php"):
        package.requires = f"PHP {php}"


_READERS: list[tuple[str, str, Callable[[Package, str], None]]] = [
    (r"go\.mod", "go", _go_mod),
    (r"package\.json", "node", _package_json),
    (r"pyproject\.toml", "python", _pyproject),
    (r"(?:requirements/[\w.-]+|(?:\w+[-_])?requirements[\w.-]*)\.txt", "python", _requirements_txt),
    (r"Pipfile", "python", _pipfile),
    (r"setup\.cfg", "python", _setup_cfg),
    (r"setup\.py", "python", _setup_py),
    (r"Cargo\.toml", "rust", _cargo),
    (r"pom\.xml", "jvm", _pom),
    (r"(?:[\w-]+\.gradle)(?:\.kts)?", "jvm", _gradle),
    (r"libs\.versions\.toml", "jvm", _gradle_catalog),
    (r"Gemfile|[\w-]+\.gemspec", "ruby", _gemfile),
    (r"composer\.json", "php", _composer),
]
_FILE_NAMES = re.compile("(?:^|/)({})$".format("|".join(pattern for pattern, _, _ in _READERS)))
# Most paths have none of these endings, and so need not be matched against that pattern.
_ENDINGS = (
    *(".mod", ".json", ".toml", ".txt", "file", ".cfg", "setup.py", ".xml"),
    *(".gradle", ".kts", ".gemspec"),
)
