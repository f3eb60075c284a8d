"""The shim as a process, spoken to line by line."""

import json
import subprocess


class Shim:
    def __init__(self, sandbox, cwd=None, env=None, client="test"):
        self._process = subprocess.Popen(
            ["openharness"],
            cwd=cwd or sandbox.home,
            env={**sandbox.env, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.request("initialize", protocolVersion="2025-06-18", clientInfo={"name": client})

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._process.__exit__(*failure)

    def exchange(self, line):
        self._process.stdin.write(line + b"\n")
        self._process.stdin.flush()
        return json.loads(self._process.stdout.readline())

    def request(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.exchange(json.dumps(request).encode())

    def tool(self, name, _meta=None, **arguments):
        return self.request("tools/call", name=name, arguments=arguments, _meta=_meta)["result"]

    def value(self, name, **arguments):
        result = self.tool(name, **arguments)
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])
