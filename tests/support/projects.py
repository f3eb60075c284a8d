"""Small projects for the Builder to look at, and ways to look at what it did."""

import json
import os
from pathlib import Path

from tests.support.working_tree import script

SAMPLE_MANIFEST = Path(__file__).parents[1] / "samples" / "manifest.json"

HANDLER = 'package handlers\n\nimport "net/http"\n\nfunc H(w http.ResponseWriter) {}\n'
GO_SERVICE = {
    "go.mod": "module example.com/shop\n\ngo 1.22\n\nrequire (\n\tgithub.com/jackc/pgx/v5 v5.5.0\n"
    "\tgithub.com/gin-gonic/gin v1.9.0 // indirect\n)\n",
    "cmd/shop/main.go": "package main\n\nfunc main() {}\n",
    "internal/store/orders.go": 'package store\n\nimport "github.com/jackc/pgx/v5"\n',
    "internal/store/orders_test.go": "package store\n",
    "migrations/0001_init.up.sql": "create table orders (id int);\n",
    "migrations/0002_total.up.sql": "alter table orders add total int;\n",
    **{f"internal/handlers/h{number}.go": HANDLER for number in range(8)},
}
REACT_APP = {
    "package.json": json.dumps(
        {
            "name": "storefront",
            "private": True,
            "scripts": {"test": "vitest run", "lint": "eslint ."},
            "dependencies": {"react": "^18"},
            "devDependencies": {"vitest": "^2", "express": "^4"},
        }
    ),
    "pnpm-lock.yaml": "lockfileVersion: 9\n",
    "src/components/Cart.tsx": 'import React from "react";\nexport const Cart = () => <p />;\n',
    "src/components/Cart.test.tsx": 'import { test } from "vitest";\n',
}


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def contents(root):
    """Each entry outside .git, with a file's bytes, a link's target, or False for a folder."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in folders + files):
            value = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(root))] = value
    return found


def teammates(manifest):
    return {mate["name"]: mate for phase in manifest["phases"] for mate in phase["teammates"]}


def put_on_path(sandbox, *commands):
    """Stand-ins for agent CLIs, for tests in which it only matters that they are installed."""
    folder = sandbox.home / "bin"
    for command in commands:
        script(folder / command, "")
    sandbox.env["PATH"] = f"{folder}:{sandbox.env['PATH']}"
