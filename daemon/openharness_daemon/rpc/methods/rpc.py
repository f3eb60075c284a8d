import functools
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from openharness_client.errors import PROTOCOL_ERRORS
from openharness_client.results import Change
from openharness_client.version import VERSION
from openharness_daemon.rpc.params import Params
from openharness_daemon.rpc.registry import Call, Method, all_methods, method

OPENRPC_VERSION = "1.3.2"
NOTIFICATION = "sessions.changed"


@method("rpc.discover")
def discover(call: Call, params: Params) -> dict[str, Any]:
    """An OpenRPC document that describes every method."""
    return document()


@functools.cache
def document() -> dict[str, Any]:
    methods = all_methods()
    results = {known.name: known.result for known in methods} | {NOTIFICATION: Change}
    adapters: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = [
        (name, "serialization", _described(result)) for name, result in results.items()
    ]
    adapters += [(known.name, "validation", _described(known.params)) for known in methods]
    schemas, shared = TypeAdapter.json_schemas(
        adapters, ref_template="#/components/schemas/{model}"
    )
    definitions = shared["$defs"]
    names = {known.name: schemas[known.name, "validation"]["items"]["$ref"] for known in methods}
    params = {name: definitions[ref.rpartition("/")[2]] for name, ref in names.items()}
    # The parameters are inlined, so only the definitions that are still referred to are kept.
    references = str([definitions, [schemas[name, "serialization"] for name in results]])
    used = {name: body for name, body in definitions.items() if f"/{name}'" in references}
    return {
        "openrpc": OPENRPC_VERSION,
        "info": {"title": "OpenHarness", "version": VERSION},
        "methods": [
            _describe(known, params[known.name], schemas[known.name, "serialization"]["items"])
            for known in methods
        ],
        "components": {
            "schemas": used,
            "errors": {
                kind.__name__: {"code": kind.code, "message": kind.__doc__}
                for kind in PROTOCOL_ERRORS
            },
        },
    }


def _described(annotation: Any) -> TypeAdapter[Any]:
    """Wrap the type in a list, since only a container takes a config for the typed dicts in it."""
    return TypeAdapter(list[annotation], config=ConfigDict(use_attribute_docstrings=True))


def _describe(known: Method, params: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": known.name,
        "description": known.description,
        "paramStructure": "by-name",
        "params": [
            {
                "name": name,
                "description": schema.get("description", ""),
                "required": name in params.get("required", ()),
                "schema": schema,
            }
            for name, schema in params["properties"].items()
        ],
        "result": {"name": "result", "schema": result},
    }
