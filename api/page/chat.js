// The view that lists conversations, and holds the open one.

import { ifMissing } from "./api.js";
import { button, fill, h, put, section } from "./dom.js";
import { count, day, joined } from "./format.js";
import { go, here, href } from "./route.js";
import { thread } from "./thread.js";

const PAGE = 30;

export function chatView(space) {
  const listing = h("div", {});
  const side = h(
    "nav",
    { class: "side", "aria-label": "Conversations" },
    button("New conversation", () => go("chat", space.name, { id: newId() })),
    listing,
  );
  const element = h("div", { class: "view split" });
  let openId = null;

  function list(offset = 0) {
    fill(listing, async (signal) => {
      const found = await space
        .get(["conversations"], { offset, limit: PAGE + 1 }, signal)
        .catch(ifMissing([]));
      return (
        found.length > 0 &&
        section(
          "Conversations",
          h("ul", {}, found.slice(0, PAGE).map(row)),
          offset > 0 && button("Newer", () => list(offset - PAGE)),
          found.length > PAGE && button("Older", () => list(offset + PAGE)),
        )
      );
    });
  }

  const row = ({ id, opening, messages, updated_at: updatedAt }) =>
    h(
      "li",
      {},
      h(
        "a",
        { href: href("chat", space.name, { id }), "aria-current": `${id === openId}` },
        h("div", { class: "line", dir: "auto" }, opening || id),
        h("div", { class: "muted" }, joined(count(messages, "message"), day(updatedAt))),
      ),
    );

  function show({ id = openId ?? newId() }) {
    if (id !== here().id) history.replaceState(history.state, "", href("chat", space.name, { id }));
    if (id !== openId) put(element, side, thread(space, (openId = id)));
    element.querySelector("input").focus();
    list();
  }

  space.addEventListener("change", () => element.isConnected && list());
  return { element, show };
}

const newId = () => `chat-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
