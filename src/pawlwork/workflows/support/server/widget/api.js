// The server's two routes. Their addresses are relative, so the page works under any path.

export class Refusal extends Error {}

async function post(route, body, signal) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(`api/${route}`, { method: "POST", headers, body: JSON.stringify(body), signal });
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

export const sendVote = (id, vote) => post("feedback", { id, vote });

export async function* chunksFor(conversation, signal) {
  const messages = conversation.messages.map(({ role, text }) => ({ role, parts: [{ type: "text", text }] }));
  const response = await post("chat", { id: conversation.id, messages }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop();
    for (const event of events.filter((text) => text.startsWith("data: {"))) {
      const chunk = JSON.parse(event.slice("data: ".length));
      if (chunk.type === "error") throw new Refusal(chunk.errorText);
      yield chunk;
      if (chunk.type === "finish") return;
    }
  }
  throw new Error("The stream ended early.");
}
