// The server's routes. Their addresses are relative, so the page works under any path.

import { words } from "./words.js";

const TIMEOUT_MS = 10_000;

// Its message is for the customer, in their language.
class Refusal extends Error {}

export const explain = (error) => (error instanceof Refusal ? error.message : words.offline);

async function request(route, body, signal = AbortSignal.timeout(TIMEOUT_MS)) {
  const content = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${route}`, { ...content, signal });
  if (response.ok) return response;
  if (response.status === 413) throw new Refusal(words.conversationTooLong);
  // The other statuses have a message for a programmer, and a proxy's page has none.
  const { error } = [429, 502, 503].includes(response.status) ? await response.json().catch(() => ({})) : {};
  throw new Refusal(typeof error === "string" ? error : words.failed);
}

function bodyFor(id, messages) {
  const said = messages.filter(({ text }) => text);
  return { id, messages: said.map(({ role, text }) => ({ role, parts: [{ type: "text", text }] })) };
}

export const sendVote = (id, vote) => request("feedback", { id, vote });

export async function fetchSource(answerId, number) {
  const response = await request(`sources/${encodeURIComponent(answerId)}/${number}`);
  return response.json();
}

export function sendToPerson(conversation, text, contact) {
  return request("handover", { ...bodyFor(conversation.id, [...conversation.messages, { role: "user", text }]), contact });
}

export async function* chunksFor(conversation, signal) {
  const response = await request("chat", bodyFor(conversation.id, conversation.messages), signal);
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
