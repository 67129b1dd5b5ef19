// Talks through the Vercel AI SDK's own chat class, which `useChat` wraps, and prints the messages that it built.
// Usage: node ai_client.mjs API KEY QUESTION...

import { createRequire } from "node:module";

const { AbstractChat, DefaultChatTransport, validateUIMessages } = await import(createRequire(import.meta.url).resolve("ai"));
const [api, key, ...questions] = process.argv.slice(2);

const state = {
  status: "ready",
  messages: [],
  pushMessage: (message) => state.messages.push(message),
  popMessage: () => state.messages.pop(),
  replaceMessage: (index, message) => (state.messages[index] = message),
  snapshot: structuredClone,
};
const headers = key ? { Authorization: `Bearer ${key}` } : {};
const chat = new (class extends AbstractChat {})({ state, transport: new DefaultChatTransport({ api, headers }) });
for (const text of questions) await chat.sendMessage({ text });
if (!chat.error) await validateUIMessages({ messages: chat.messages });
console.log(JSON.stringify({ messages: chat.messages, error: chat.error?.message }));
