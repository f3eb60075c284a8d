export default function (pi) {
  const about = (context) => ({ session_id: context.sessionManager.getSessionId(), cwd: context.cwd })

  pi.on("session_start", async (_, context) => {
    const content = await ask("start", about(context))
    if (content) pi.sendMessage({ customType: "openharness", content, display: false })
  })

  pi.on("tool_result", async ({ toolName, input, content, isError }, context) => {
    if (isError || !["write", "edit"].includes(toolName)) return
    const text = await ask("edit", { ...about(context), tool_input: { file_path: input.path } })
    if (text) return { content: [...content, { type: "text", text }] }
  })
}
