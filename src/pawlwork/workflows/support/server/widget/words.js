// The page's own few words. The answers come in whatever language the customer writes.

const WORDS = {
  en: {
    welcome: "How can we help?",
    question: "Your question",
    notice: "An AI writes these answers from our help pages, and can be wrong.",
    send: "Send",
    stop: "Stop",
    restart: "New conversation",
    close: "Close",
    sources: "Sources",
    up: "Helpful",
    down: "Not helpful",
    retry: "Try again",
    offline: "The connection broke off.",
  },
  zh: {
    welcome: "有什么可以帮您？",
    question: "您的问题",
    notice: "回答由 AI 根据帮助文档生成，可能有误。",
    send: "发送",
    stop: "停止",
    restart: "新对话",
    close: "关闭",
    sources: "来源",
    up: "有帮助",
    down: "没有帮助",
    retry: "重试",
    offline: "连接已中断。",
  },
};

export const language = navigator.language.startsWith("zh") ? "zh" : "en";
export const words = WORDS[language];

export function translate(root) {
  for (const node of root.querySelectorAll("[data-text]")) node.textContent = words[node.dataset.text];
  for (const node of root.querySelectorAll("[data-label]")) node.setAttribute("aria-label", words[node.dataset.label]);
  for (const node of root.querySelectorAll("button[data-label]")) node.title = words[node.dataset.label];
}
