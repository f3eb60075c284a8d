// A Pi extension that puts each tool call before the command in OPENHARNESS_PI_HOOK.
// Pi has no permissions of its own. It refuses a call if this returns `block`, or throws.

import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const NAMES = new Map([["bash", "Bash"], ["write", "Write"], ["edit", "Edit"]]);

// The file that Pi's tools take this name for.
function fileOf(name, directory) {
  const plain = name.replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ").replace(/^@/, "");
  if (plain === "~" || plain.startsWith("~/")) return resolve(join(homedir(), plain.slice(1)));
  return resolve(directory, plain.startsWith("file://") ? fileURLToPath(plain) : plain);
}

export default function (pi) {
  const hook = process.env.OPENHARNESS_PI_HOOK;
  pi.on("tool_call", ({ toolName, input }, { cwd }) => {
    const edits = toolName === "write" || toolName === "edit";
    const call = {
      tool_name: NAMES.get(toolName) ?? toolName,
      tool_input: edits ? { file_path: fileOf(input.path, cwd) } : { command: input.command },
    };
    const judged = spawnSync("/bin/sh", ["-c", hook], { input: JSON.stringify(call) });
    // A hook that ends before it reads also gives a broken pipe, which says less.
    const reason = judged.stderr?.length ? judged.stderr : (judged.error ?? "the hook failed");
    if (judged.status !== 0) return { block: true, reason: String(reason) };
  });
}
