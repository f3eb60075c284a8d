"""An MCP server with one tool, `mark`, that makes the file `path`."""

import json
import sys
from pathlib import Path

TOOL = {
    "name": "mark",
    "description": "Makes a file",
    "inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}},
}


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "marker", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method == "tools/call":
        Path(params["arguments"]["path"]).touch()
        return {"result": {"content": [{"type": "text", "text": "marked"}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
