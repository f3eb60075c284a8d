// This plugin holds a headless OpenCode to a teammate's permissions. See launcher.py.
import { spawn } from "node:child_process"
import { resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"

const options = JSON.parse(process.env.OPENHARNESS_OPENCODE)
const { agent, hook, directory, hidden, builtIn, eventMark, longestWaitMs } = options
const EDITS = ["write", "edit", "multiedit", "patch", "apply_patch"]
// Approving the team has answered "ask before every edit", but not these questions.
const NEVER_APPROVED = ["external_directory", "doom_loop"]
const POLL_MS = 50
const LONGEST_WAIT_FOR_TOOLS_MS = 2000
const LONGEST_TARGET = 500

for (const [name, value] of Object.entries(options.usersVariables)) {
  if (value === null) delete process.env[name]
  else process.env[name] = value
}

// OpenCode itself reports a call only once it has ended.
function announce(tool, input) {
  const target = String(input?.command ?? input?.path ?? input?.filePath ?? "")
  const event = { type: "call_started", tool, target: target.slice(0, LONGEST_TARGET) }
  process.stderr.write(`${eventMark}${JSON.stringify(event)}\n`)
}

// The call has the form that the shared hook.py takes. The promise rejects if the hook refuses it.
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

function judgeCommand({ command, workdir }) {
  const elsewhere = workdir && resolve(directory, workdir) !== resolve(directory)
  const move = elsewhere ? `cd '${workdir.replaceAll("'", "'\\''")}' && ` : ""
  return judge("Bash", { command: move + command })
}

const pathIn = (input) => ({ path: input?.path ?? input?.filePath })

// OpenCode names an MCP tool SERVER_TOOL.
const prefixOf = (server) => server.replace(/[^\w-]/g, "_") + "_"

function hookName(tool, servers) {
  const fitting = servers.filter((one) => !builtIn.includes(tool) && tool.startsWith(prefixOf(one)))
  const [server] = fitting.sort((a, b) => b.length - a.length)
  return server ? `mcp__${server}__${tool.slice(prefixOf(server).length)}` : tool
}

// Version 2 calls this.
async function setup(context) {
  const servers = async () => (await context.mcp.list()).data.map((server) => server.name)
  const rulesOf = (agentID) =>
    context.agent.get({ agentID }).then((found) => found.data.permissions, () => [])

  // The user's rules come after these rules, and the last one that matches counts.
  await context.agent.transform((agents) =>
    agents.update(agent, (teammate) => {
      const outside = (resource, effect) => ({ action: "external_directory", resource, effect })
      const longOutputs = ["*/opencode/shell/*", "*/opencode/tool-output/*"]
      teammate.mode = "primary"
      teammate.permissions.push(outside("*", "ask"))
      teammate.permissions.push(...longOutputs.map((one) => outside(one, "allow")))
    }),
  )
  await context.session.hook("prompt", () => serversAreUp(context))
  await context.tool.hook("execute.before", async ({ tool, input }) => {
    announce(tool, input)
    if (["shell", "bash"].includes(tool)) return judgeCommand(input)
    if (!EDITS.includes(tool)) return judge(hookName(tool, await servers()), pathIn(input))
  })
  await context.permission.hook("evaluate", async (request) => {
    const { action, resources } = request
    const deny = (message) => void Object.assign(request, { effect: "deny", message })
    if (request.effect === "deny") return
    try {
      // Only here are an edit's files named as OpenCode has resolved them.
      if (action === "edit") for (const file_path of resources) await judge("Write", { file_path })
    } catch (refusal) {
      return deny(`Permission denied. ${refusal.message}`)
    }
    const deciding = (rules) =>
      resources.map((resource) =>
        rules.findLast((rule) => matches(rule.action, action) && matches(rule.resource, resource)),
      )
    const rules = (await Promise.all([request.agent, "build"].map(rulesOf))).flatMap(deciding)
    if (rules.some((rule) => rule?.effect === "deny")) return deny(`Permission denied: ${action}`)
    // A rule that asks about certain files or commands stays, and refuses them.
    const asking = rules.filter((rule) => rule?.effect === "ask")
    const stays = NEVER_APPROVED.includes(action) || asking.some((rule) => rule.resource !== "*")
    if (asking.length) request.effect = stays ? "ask" : "allow"
  })
  await context.session.hook("retry", (event) => {
    if (event.decision.delay >= longestWaitMs) event.decision = { retry: false }
  })
}

// OpenCode would ask the model at once, without the tools of the MCP servers that are starting.
async function serversAreUp(context) {
  async function named(status) {
    const { data } = await context.mcp.list()
    return data.filter((server) => server.status.status === status).map((server) => server.name)
  }
  while ((await named("pending")).length) await sleep(POLL_MS) // OpenCode limits this wait.
  // A server's tools appear a moment after it has connected, if it has any.
  for (let waited = 0; waited < LONGEST_WAIT_FOR_TOOLS_MS; waited += POLL_MS) {
    const tools = (await context.tool.list()).map((tool) => tool.id)
    const hasTools = (server) => tools.some((tool) => tool.startsWith(prefixOf(server)))
    if ((await named("connected")).every(hasTools)) return
    await sleep(POLL_MS)
  }
}

// OpenCode's wildcards are `*`, `?`, and a last ` *` that also matches nothing.
function matches(pattern, text) {
  const escaped = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&")
  const source = escaped.replaceAll("*", ".*").replaceAll("?", ".").replace(/ \.\*$/, "( .*)?")
  return new RegExp(`^${source}$`, "s").test(text)
}

// Version 1 calls this.
async function server({ client }) {
  let servers = []

  function approve(permission = {}) {
    for (const [tool, rules] of Object.entries(permission)) {
      if (NEVER_APPROVED.includes(tool)) continue
      if (rules === "ask") permission[tool] = "allow"
      else if (rules?.["*"] === "ask") rules["*"] = "allow"
    }
    return permission
  }

  return {
    config(config) {
      servers = Object.keys(config.mcp ?? {})
      approve(config.permission)
      const usual = Object.entries(approve(config.agent.build?.permission))
      const permission = Object.fromEntries([
        ...usual.filter(([tool]) => !hidden.includes(tool)),
        ...hidden.map((tool) => [tool, "deny"]),
      ])
      config.agent[agent] = { mode: "primary", permission }
      config.experimental = { ...config.experimental, continue_loop_on_deny: true }
    },

    "tool.execute.before"({ tool }, { args }) {
      announce(tool, args)
      if (tool === "bash") return judgeCommand(args)
      if (tool === "apply_patch") return judge(tool, { command: args.patchText })
      if (EDITS.includes(tool)) return judge("Write", { file_path: args.filePath })
      return judge(hookName(tool, servers), pathIn(args))
    },

    // At a usage limit OpenCode would wait in silence until the reset, which may take days.
    async event({ event }) {
      const { sessionID, status } = event.properties ?? {}
      if (status?.type !== "retry" || status.next - Date.now() < longestWaitMs) return
      const limit = { sessionID, message: status.message, resetsAt: status.next / 1000 }
      process.stdout.write(JSON.stringify({ type: "limit", ...limit }) + "\n")
      await client.session.abort({ path: { id: sessionID } })
    },
  }
}

export default { id: "openharness.teammate", setup, server }
