// This Pi extension has the command in OPENHARNESS_PI_HOOK judge each tool call.
// Pi has no permissions of its own. It refuses a call if this returns `block`, or throws.

import { spawnSync } from "node:child_process";
import { lstatSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const NAMES = new Map([["bash", "Bash"], ["write", "Write"], ["edit", "Edit"]]);

// This resolves a file's name as Pi's tools do.
function fileOf(name, directory) {
  if (name === "~" || name.startsWith("~/")) return resolve(join(homedir(), name.slice(1)));
  return resolve(directory, name.startsWith("file://") ? fileURLToPath(name) : name);
}

export default function (pi) {
  const hook = process.env.OPENHARNESS_PI_HOOK;
  pi.on("tool_call", ({ toolName, input }, { cwd }) => {
    const edits = toolName === "write" || toolName === "edit";
    const reads = (toolName === "read" || toolName === "grep") && input.path;
    const file = edits || reads ? fileOf(input.path, cwd) : undefined;
    // Pi would go on to other spellings of the name, and edit a file that was not judged.
    if (toolName === "edit" && !lstatSync(file, { throwIfNoEntry: false })) {
      return { block: true, reason: `There is no file ${file}; spell its name as it is listed.` };
    }
    // Earlier versions of Pi drop a leading @ and change odd spaces, but not in a URL.
    if (edits && /^@|[^\S ]/.test(input.path)) input.path = pathToFileURL(file).href;
    const call = {
      tool_name: NAMES.get(toolName) ?? toolName,
      tool_input: { file_path: file, command: input.command },
    };
    const judged = spawnSync("/bin/sh", ["-c", hook], { input: JSON.stringify(call) });
    // A hook that ends before it reads also gives a broken pipe, which says less.
    const reason = judged.stderr?.length ? judged.stderr : (judged.error ?? "the hook failed");
    if (judged.status !== 0) return { block: true, reason: String(reason) };
  });
}
