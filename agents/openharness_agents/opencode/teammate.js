// The plugin that holds a headless OpenCode to a teammate's permissions. See launcher.py.
import { spawn } from "node:child_process"

const LONGEST_WAIT_MS = 60_000
const EDITS = ["write", "edit", "multiedit"]

const { agent, hook, hidden, builtIn } = JSON.parse(process.env.OPENHARNESS_OPENCODE)

const announce = (event) => process.stdout.write(JSON.stringify(event) + "\n")

// The user has answered "ask before every edit" by approving the team. A rule that asks about
// certain files or commands stays, and refuses them, since nobody is there to be asked.
function approve(permission = {}) {
  for (const [tool, rules] of Object.entries(permission)) {
    if (["external_directory", "doom_loop"].includes(tool)) continue
    if (rules === "ask") permission[tool] = "allow"
    else if (rules?.["*"] === "ask") rules["*"] = "allow"
  }
  return permission
}

// The call in the words of contract/hook.py. An MCP tool is named SERVER_TOOL here.
function translated(tool, args, servers) {
  if (tool === "bash") return ["Bash", { command: args.command }]
  if (tool === "apply_patch") return [tool, { command: args.patchText }]
  if (EDITS.includes(tool)) return ["Write", { file_path: args.filePath }]
  const start = (server) => server.replace(/[^\w-]/g, "_") + "_"
  const server = !builtIn.includes(tool) && servers.find((name) => tool.startsWith(start(name)))
  return [server ? `mcp__${server}__${tool.slice(start(server).length)}` : tool, {}]
}

function judge(tool_name, tool_input) {
  return new Promise((permit, refuse) => {
    const child = spawn("/bin/sh", ["-c", hook], { stdio: ["pipe", "ignore", "pipe"] })
    let reason = ""
    child.stderr.on("data", (text) => (reason += text))
    child.on("error", refuse)
    child.on("close", (code) => (code === 0 ? permit() : refuse(new Error(reason))))
    child.stdin.on("error", refuse)
    child.stdin.end(JSON.stringify({ tool_name, tool_input }))
  })
}

export const Teammate = async ({ client }) => {
  let servers = []
  return {
    config(config) {
      servers = Object.keys(config.mcp ?? {}).sort((a, b) => b.length - a.length)
      approve(config.permission)
      const usual = Object.entries(approve(config.agent.build?.permission))
      config.agent[agent].permission = Object.fromEntries([
        ...usual.filter(([tool]) => !hidden.includes(tool)),
        ...hidden.map((tool) => [tool, "deny"]),
      ])
      config.experimental = { ...config.experimental, continue_loop_on_deny: true }
      announce({ type: "plugin_loaded" })
    },

    "tool.execute.before"({ tool }, { args }) {
      // OpenCode itself tells of a call only once it has ended.
      announce({ type: "call_started", tool, target: args?.command ?? args?.filePath })
      return judge(...translated(tool, args ?? {}, servers))
    },

    // At a usage limit OpenCode would wait in silence until the reset, which may take days.
    async event({ event }) {
      const { sessionID, status } = event.properties ?? {}
      if (status?.type !== "retry" || status.next - Date.now() < LONGEST_WAIT_MS) return
      announce({ type: "limit", sessionID, message: status.message, resetsAt: status.next / 1000 })
      await client.session.abort({ path: { id: sessionID } })
    },
  }
}
