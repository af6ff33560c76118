// Stored messages, each with what can be done from it.

import { button, h } from "./dom.js";
import { clip, joined } from "./format.js";
import { markdown, plain } from "./markdown.js";
import { byNumber, citing } from "./parts.js";

const LONGEST = 40_000; // characters shown of one message
const NOTES = {
  interrupted: "Stopped before its end.",
  truncated: "The model reached its length limit here.",
  withdrawn: "This was withdrawn, since a source that it drew on was deleted.",
  forgotten: "This was forgotten.",
};

export const isShown = ({ role, content, status }) =>
  role !== "tool" && Boolean(content || status !== "complete");

/** `actions` are [label, function] pairs. With `retry`, the message offers that. */
export async function bubble(space, message, actions = [], retry = null) {
  const { id, role, name, status, error, citations = [] } = message;
  const content = clip(message.content, LONGEST);
  const text =
    role === "assistant"
      ? await markdown(content, citing(space, byNumber(citations)))
      : plain(content);
  const speaker = joined(name, role === "system" && "Instructions");
  const again = retry && button("Try again", retry);
  return h(
    "div",
    { class: `turn ${role}`, "data-id": id },
    h(
      "div",
      { class: `card message ${role}` },
      speaker && h("p", { class: "muted" }, speaker),
      content && h("div", { class: "text" }, text),
      status === "failed" && h("p", { class: "failure", role: "alert" }, error, again),
      NOTES[status] && h("p", { class: "row spread notice" }, NOTES[status], again),
    ),
    actions.length > 0 &&
      h(
        "div",
        { class: "row actions" },
        actions.map(([label, act]) => button(label, act, "quiet")),
      ),
  );
}
