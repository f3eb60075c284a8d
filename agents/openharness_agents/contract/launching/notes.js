import { spawn } from "node:child_process"

// The promise resolves to the note for this moment, or to nothing. It never rejects.
function ask(moment, call) {
  return new Promise((resolve) => {
    const options = { stdio: ["pipe", "pipe", "ignore"], timeout: TIMEOUT_MS }
    const child = spawn("/bin/sh", ["-c", COMMANDS[moment]], options)
    let reply = ""
    child.stdout.setEncoding("utf8").on("data", (text) => (reply += text))
    child.on("error", () => resolve(""))
    child.on("exit", (_, signal) => signal && resolve(""))
    child.on("close", () => resolve(reply))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(call))
  })
    .then((reply) => JSON.parse(reply).hookSpecificOutput.additionalContext)
    .catch(() => undefined)
}
