const EDITS = ["write", "edit", "multiedit", "patch", "apply_patch"]
const started = new Set()

// OpenCode has no hook for a session's start, so its first prompt stands in.
async function atPrompt(session_id, lookUp) {
  if (started.has(session_id)) return
  started.add(session_id)
  const { cwd, parentID } = await lookUp().catch(() => ({}))
  if (cwd && !parentID) return ask("start", { session_id, cwd })
}

// Version 2 calls this.
async function setup(context) {
  async function lookUp(sessionID) {
    const { location, parentID } = await context.session.get({ sessionID })
    return { cwd: location.directory, parentID }
  }

  await context.session.hook("prompt", async ({ sessionID }) => {
    const text = await atPrompt(sessionID, () => lookUp(sessionID))
    if (text) await context.session.synthetic({ sessionID, text, resume: false }).catch(() => {})
  })
  await context.tool.hook("execute.after", async ({ tool, sessionID, input, result }) => {
    if (!result || !EDITS.includes(tool)) return
    const { cwd } = await lookUp(sessionID).catch(() => ({}))
    const text = await ask("edit", { session_id: sessionID, cwd, tool_input: input })
    if (!text) return
    const { content = [] } = result
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content
    result.content = [...parts, { type: "text", text }]
  })
}

// Version 1 calls this.
async function server({ client, directory: cwd }) {
  return {
    async "chat.message"({ sessionID }, { message, parts }) {
      const text = await atPrompt(sessionID, async () => {
        const { data } = await client.session.get({ path: { id: sessionID } })
        return { cwd, parentID: data.parentID }
      })
      if (!text || !parts.length) return
      const id = `${parts.at(-1).id}z`
      parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text })
    },

    async "tool.execute.after"({ tool, sessionID, args }, result) {
      if (!result || !EDITS.includes(tool)) return
      const text = await ask("edit", { session_id: sessionID, cwd, tool_input: args })
      if (text) result.output += `\n\n${text}`
    },
  }
}

export default { id: "openharness.notes", setup, server }
