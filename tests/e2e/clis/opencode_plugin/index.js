// OpenCode 2 asks the model before its MCP servers are up. A person takes longer to type a prompt.
import { setTimeout as sleep } from "node:timers/promises"

async function setup(context) {
  if (process.env.OPENHARNESS_OPENCODE) return // a teammate must wait by itself
  await context.session.hook("prompt", async () => {
    const servers = async () => (await context.mcp.list()).data
    while ((await servers()).some((server) => server.status.status === "pending")) await sleep(50)
    if ((await servers()).length) await sleep(1000)
  })
}

export default { id: "patience", setup }
