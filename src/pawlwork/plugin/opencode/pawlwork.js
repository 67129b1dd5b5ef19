// Pawlwork's hook for opencode. `pawl init --hook opencode` writes this file, and `--remove` deletes it.
import { execFile } from "node:child_process"

const COMMAND = ["pawl", "hook"]

export const Pawlwork = async ({ client, directory }) => {
  // Inside a Pawlwork run, the run's own gate judges the work.
  if (process.env.PAWL_ROLE) return {}

  // By session: the agent and the model of the last message. A session is here while it has work to be judged.
  const working = new Map()

  function ask(name, session, prompt = "") {
    return new Promise((resolve) => {
      const child = execFile(COMMAND[0], COMMAND.slice(1), (error, output) => {
        try {
          if (error) throw error
          resolve(JSON.parse(output || "{}"))
        } catch (failure) {
          resolve({ systemMessage: `Pawlwork could not judge this work. ${failure.message}` })
        }
      })
      child.stdin.on("error", () => {})
      child.stdin.end(JSON.stringify({ hook_event_name: name, session_id: session, cwd: directory, prompt }))
    })
  }

  async function isSubagent(session) {
    const { data } = await client.session.get({ path: { id: session } })
    return Boolean(data?.parentID)
  }

  async function judge(session, { agent, model }) {
    const reply = await ask("Stop", session)
    if (reply.systemMessage) {
      await client.tui.showToast({ body: { message: reply.systemMessage, variant: "warning", duration: 60000 } })
    }
    if (reply.decision === "block") {
      const parts = [{ type: "text", text: reply.reason }]
      await client.session.promptAsync({ path: { id: session }, body: { agent, model, parts } })
    }
  }

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (await isSubagent(sessionID)) return
      working.set(sessionID, message)
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      await ask("UserPromptSubmit", sessionID, typed.map((part) => part.text).join("\n"))
    },
    event: async ({ event }) => {
      const session = event.properties?.sessionID
      const message = working.get(session)
      // A person who interrupts the agent does not want it sent back.
      if (event.type === "session.error" && event.properties.error?.name === "MessageAbortedError") working.delete(session)
      if (event.type === "session.idle" && working.delete(session)) await judge(session, message)
    },
  }
}
