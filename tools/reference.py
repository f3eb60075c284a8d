"""The command reference, from the parsers, and the method reference, from `rpc.discover`."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from openharness_client.cli.commands.dispatch import build_parser
from openharness_mcp_shim.definitions import TOOLS

Schema = dict[str, Any]

NOTICE = "Generated from the code by `python -m tools.generate`."


def commands() -> str:
    lines = [
        "# Commands",
        "",
        f"{NOTICE} `openharness` takes the same commands as `ohctl`.",
        "",
        "The exit code is 0 on success, 1 on failure and 2 on misuse. `--json` prints the result",
        "of the [socket method](methods.md), with credentials in titles masked. An id may be a",
        "unique prefix.",
    ]
    for parser in _subparsers(build_parser()):
        lines += _command(parser)
    return "\n".join(lines) + "\n"


def _subparsers(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield child
                yield from _subparsers(child)


def _command(parser: argparse.ArgumentParser) -> list[str]:
    """The text is made from the parser's actions, since `--help` differs between Pythons."""
    lines = ["", f"## `{parser.prog}`", "", (parser.description or "").rstrip(".") + "."]
    rows = [
        (f"`{_usage(action)}`", (action.help or "").replace("%%", "%"))
        for action in parser._actions
        if not isinstance(action, argparse._HelpAction | argparse._SubParsersAction)
    ]
    lines += _table(("Argument", "Meaning"), rows)
    if parser.epilog:
        examples = [line.removeprefix("  ") for line in parser.epilog.splitlines()[1:]]
        lines += ["", "```sh", *examples, "```"]
    return lines


def _usage(action: argparse.Action) -> str:
    value = "|".join(map(str, action.choices or ())) or str(action.metavar or action.dest.upper())
    if not action.option_strings:
        return f"[{value}]" if action.nargs == "?" else value
    return ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")


def methods(document: Schema) -> str:
    lines = [
        "# Methods and tools",
        "",
        f"{NOTICE} [The protocol](protocol.md) says how to call them.",
    ]
    for method in document["methods"]:
        lines += ["", f"## `{method['name']}`", "", method["description"]]
        lines += ["", f"Returns {_type(method['result']['schema'])}."]
        lines += _parameters({p["name"]: p["schema"] for p in method["params"]}, _required(method))
    lines += ["", "## MCP tools"]
    for tool in TOOLS:
        lines += ["", f"### `{tool['name']}`", "", tool["description"]]
        lines += _parameters(tool["inputSchema"]["properties"], tool["inputSchema"]["required"])
    lines += ["", "## Types"]
    for name, schema in document["components"]["schemas"].items():
        lines += ["", f"### {name}"]
        if "description" in schema:
            lines += ["", schema["description"]]
        fields = schema.get("properties", {}).items()
        rows = [(f"`{key}`", _type(field), field.get("description", "")) for key, field in fields]
        lines += _table(("Field", "Type", "Meaning"), rows)
    return "\n".join(lines) + "\n"


def _required(method: Schema) -> list[str]:
    return [param["name"] for param in method["params"] if param["required"]]


def _parameters(schemas: dict[str, Schema], required: list[str]) -> list[str]:
    rows = []
    for name, schema in schemas.items():
        default = schema.get("default")
        shown = "" if default is None else f"`{json.dumps(default)}`"
        if name in required:
            shown = "required"
        kind = _type(schema).removesuffix(" or null")
        rows.append((f"`{name}`", kind, shown, schema.get("description", "")))
    return _table(("Parameter", "Type", "Default", "Meaning"), rows)


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if values := schema.get("enum", [schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{value}`" for value in values)
    if schema.get("type") == "array":
        return f"array of {_type(schema.get('items', {}))}"
    return str(schema.get("type", "any"))


def _table(headers: tuple[str, ...], rows: list[Any]) -> list[str]:
    def line(cells: tuple[str, ...]) -> str:
        return "| " + " | ".join(" ".join(c.split()).replace("|", "\\|") for c in cells) + " |"

    return ["", line(headers), "|---" * len(headers) + "|", *map(line, rows)] if rows else []
