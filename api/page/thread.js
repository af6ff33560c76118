// One conversation: its latest messages, and replies as they are written.

import { events, ifMissing } from "./api.js";
import { button, empty, failure, field, fill, form, h, put } from "./dom.js";
import { clip, joined } from "./format.js";
import { byNumber, withCitations } from "./parts.js";

const PAGE = 50;
const LONGEST = 20_000; // characters shown of one message

export function thread(space, id) {
  const path = (last) => ["conversations", id, last];
  const log = h("div", { class: "stack", role: "log" });
  const trouble = h("div", {});
  const complain = (error) => put(trouble, failure(error));
  const input = field("Write a message");
  const send = h("button", { class: "primary" }, "Send");
  const stop = button("Stop", () => space.post(path("interrupt")).catch(complain));

  async function page(from, signal) {
    const { messages, next } = await space.get(
      path("messages"),
      { limit: PAGE, backwards: true, ...from },
      signal,
    );
    const showEarlier = async () => earlier.replaceWith(...(await page({ start: next })));
    const earlier =
      next !== null && button("Show earlier messages", () => showEarlier().catch(complain), "link");
    const said = messages.filter(
      (message) => message.role !== "tool" && (message.content || message.error),
    );
    return [earlier, ...said.map((message) => bubble(space, message, message.citations))].filter(
      Boolean,
    );
  }

  async function say() {
    if (send.hidden) return;
    const message = input.value;
    put(trouble);
    setWriting(true);
    try {
      const response = await space.post(path("chat"), { message });
      input.value = "";
      log.querySelector(".empty")?.remove();
      log.append(bubble(space, { role: "user", content: message }));
      await follow(space, response, log);
    } catch (error) {
      complain(error);
    }
    setWriting(false);
    space.changed();
  }

  function setWriting(writing) {
    [send.hidden, stop.hidden] = [writing, !writing];
    input.focus();
  }

  setWriting(false);
  fill(log, (signal) => page({}, signal).catch(ifMissing(welcome()))).then(() => showEnd(log));
  return h(
    "div",
    { class: "thread" },
    log,
    trouble,
    form({ class: "bar" }, say, input, send, stop),
  );
}

async function follow(space, response, log) {
  const draft = h("div", { class: "card message text", dir: "auto", "aria-busy": "true" });
  log.append(draft);
  let cited = [];
  try {
    for await (const { type, data } of events(response)) {
      if (type === "token") draft.append(data);
      if (type === "citations") cited = data;
      if (type === "done") draft.replaceWith(bubble(space, data, cited));
      showEnd(log);
    }
  } finally {
    draft.removeAttribute("aria-busy");
    if (!draft.textContent) draft.remove();
  }
}

function bubble(space, { role, name, content, status, error }, cited = []) {
  const note = joined(name, role === "system" && role, status !== "complete" && status, error);
  return h(
    "div",
    { class: `card message ${role === "user" ? "user" : ""}` },
    note && h("p", { class: "muted" }, note),
    h(
      "div",
      { class: "text", dir: "auto" },
      withCitations(space, clip(content, LONGEST), byNumber(cited)),
    ),
  );
}

const showEnd = (log) => log.lastElementChild?.scrollIntoView({ block: "nearest" });

const welcome = () =>
  empty(
    "Talk with this space",
    h(
      "p",
      {},
      "Replies need an LLM, and cite what the space holds. What is said here is remembered in it too.",
    ),
  );
