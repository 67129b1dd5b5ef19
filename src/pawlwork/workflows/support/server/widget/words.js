// The page's own few words. The answers come in whatever language the customer writes.

const WORDS = {
  en: {
    welcome: "How can we help?",
    asking: "Ask the assistant",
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
    failed: "Sorry, that did not work.",
    stopped: "Stopped.",
    interrupted: "The answer was interrupted.",
    slow: "This is taking longer than usual.",
    voteFailed: "Your vote was not saved.",
    tooLong: "This message is {} characters too long. Please shorten it.",
    conversationTooLong: "This conversation has grown too long. Please start a new one.",
    loading: "Loading…",
    back: "Back to the conversation",
    person: "Talk to a person",
    direct: "Reach our team here: ",
    leaveMessage: "Leave a message, and our team gets it with this conversation.",
    contact: "Your email or phone number",
    message: "Your message",
    sending: "Sending…",
    passedOn: "Your message has gone to our team, with this contact:",
  },
  zh: {
    welcome: "有什么可以帮您？",
    asking: "向助手提问",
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
    failed: "抱歉，操作未能完成。",
    stopped: "已停止。",
    interrupted: "回答已中断。",
    slow: "这次比平时慢，请稍候。",
    voteFailed: "您的评价未能保存。",
    tooLong: "这条消息超出了 {} 个字符，请缩短后再发送。",
    conversationTooLong: "这段对话太长了，请开始新对话。",
    loading: "正在加载…",
    back: "返回对话",
    person: "转人工",
    direct: "您可以在这里联系我们的团队：",
    leaveMessage: "请留言，我们的团队会收到您的留言和这段对话。",
    contact: "您的邮箱或电话",
    message: "您的留言",
    sending: "正在发送…",
    passedOn: "您的留言已转给我们的团队，联系方式：",
  },
};

export const language = navigator.language.startsWith("zh") ? "zh" : "en";
export const words = WORDS[language];

export function translate(root) {
  for (const node of root.querySelectorAll("[data-text]")) node.textContent = words[node.dataset.text];
  for (const node of root.querySelectorAll("[data-label]")) node.setAttribute("aria-label", words[node.dataset.label]);
  for (const node of root.querySelectorAll("button[data-label]")) node.title = words[node.dataset.label];
}
